#include "recording/reader.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <zlib.h>

#include "recording/decoder.h"
#include "recording/layout.h"

struct reader {
	FILE *in;
	struct decoder decoder;
	GByteArray *segment; /* its blocks wait here, packed, until the last has come */
	struct recording_outcome outcome;
};

static bool stop(struct reader *reader, enum recording_status status)
{
	reader->outcome.status = status;
	return false;
}

static bool damaged(struct reader *reader, const char *fault)
{
	reader->outcome.fault = fault;
	return stop(reader, RECORDING_DAMAGED);
}

static bool take(struct reader *reader, void *bytes, size_t size)
{
	size_t got = fread(bytes, 1, size, reader->in);

	reader->outcome.cut_bytes += got;
	if (got == size)
		return true;
	reader->outcome.error = ferror(reader->in) ? -errno : 0;
	return stop(reader, reader->outcome.error ? RECORDING_UNREADABLE : RECORDING_CUT);
}

static bool read_file_header(struct reader *reader)
{
	struct file_header header = {};
	bool whole = take(reader, &header, sizeof(header));

	if (!reader->outcome.error &&
	    memcmp(header.magic, RECORDING_MAGIC, sizeof(header.magic)) != 0)
		return stop(reader, RECORDING_FOREIGN);
	reader->outcome.version = le32toh(header.version);
	if (whole && reader->outcome.version > RECORDING_VERSION)
		return stop(reader, RECORDING_NEWER);
	return whole && (reader->outcome.version || damaged(reader, "version"));
}

/* Leaves the header in this machine's byte order. */
static bool read_block_header(struct reader *reader, struct block_header *header)
{
	if (!take(reader, header, sizeof(*header)))
		return false;
	header->kind = le32toh(header->kind);
	header->packed_size = le32toh(header->packed_size);
	header->size = le32toh(header->size);
	if (header->crc != block_header_make(header->kind, header->packed_size, header->size).crc ||
	    header->kind < BLOCK_WITHIN_SEGMENT || header->kind > BLOCK_ENDS_FILE)
		return damaged(reader, "block header");
	if (header->size > MAX_BLOCK_SIZE || header->packed_size > compressBound(header->size) ||
	    header->size > (uint64_t)header->packed_size * MAX_INFLATION ||
	    reader->segment->len + header->packed_size > MAX_SEGMENT_PACKED_SIZE)
		return stop(reader, RECORDING_OVERSIZED);
	return true;
}

static bool decode_block(struct reader *reader, const struct block_header *header,
			 const uint8_t *packed)
{
	g_autofree uint8_t *message = g_malloc(header->size + 1);
	uLongf size = header->size;

	if (uncompress(message, &size, packed, header->packed_size) != Z_OK || size != header->size)
		return damaged(reader, "compressed data");
	if (decoder_add(&reader->decoder, message, size, header->kind == BLOCK_ENDS_SEGMENT))
		return true;
	return reader->decoder.fault ? damaged(reader, reader->decoder.fault)
				     : stop(reader, RECORDING_OVERSIZED);
}

static bool decode_segment(struct reader *reader)
{
	struct block_header header;

	for (size_t at = 0; at < reader->segment->len; at += header.packed_size) {
		memcpy(&header, reader->segment->data + at, sizeof(header));
		at += sizeof(header);
		if (!decode_block(reader, &header, reader->segment->data + at))
			return false;
	}
	g_byte_array_set_size(reader->segment, 0);
	reader->outcome.cut_bytes = 0;
	reader->outcome.segments++;
	return true;
}

/* Returns false at the end of the file, whatever the status. */
static bool read_block(struct reader *reader)
{
	GByteArray *segment = reader->segment;
	struct block_header header;

	if (!read_block_header(reader, &header))
		return false;
	if (header.kind == BLOCK_ENDS_FILE) {
		/* Two recordings that were joined must not pass for the first alone. */
		if (getc(reader->in) != EOF)
			return damaged(reader, "data after the end");
		return stop(reader, segment->len ? RECORDING_CUT : RECORDING_WHOLE);
	}
	g_byte_array_append(segment, (const uint8_t *)&header, sizeof(header));
	g_byte_array_set_size(segment, segment->len + header.packed_size);
	if (!take(reader, segment->data + segment->len - header.packed_size, header.packed_size))
		return false;
	return header.kind != BLOCK_ENDS_SEGMENT || decode_segment(reader);
}

struct recording_outcome recording_read(FILE *in, trace_event_fn *on_event, void *context)
{
	g_autoptr(GByteArray) segment = g_byte_array_new();
	struct reader reader = {.in = in, .segment = segment};

	decoder_init(&reader.decoder, on_event, context);
	for (bool more = read_file_header(&reader); more;)
		more = read_block(&reader);
	reader.outcome.unknown_columns = reader.decoder.unknown_columns;
	decoder_clear(&reader.decoder);
	return reader.outcome;
}
