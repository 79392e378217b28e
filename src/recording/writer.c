#include "recording/writer.h"

#include <recording.pb-c.h>
#include <string.h>
#include <zlib.h>

#include "recording/fields.h"
#include "recording/layout.h"

/* A block is closed once its message might be this large. */
#define FULL_BLOCK_SIZE (MAX_BLOCK_SIZE / 2)
#define MAX_VARINT_SIZE 10

struct column {
	int64_t *values;
	size_t count; /* up to the last that is not 0 */
	size_t room;
};

struct recording_writer {
	const struct fields *fields;
	recording_sink_fn *sink;
	void *context;

	/* The open block. */
	GByteArray *types;
	GPtrArray *strings;
	size_t size_bound;
	size_t rows[EVENT_TYPE_COUNT];
	uint64_t last_time_ns[EVENT_TYPE_COUNT];
	struct column columns[]; /* one for each field */
};

static unsigned column_count(const struct fields *fields)
{
	return fields->first[EVENT_TYPE_COUNT];
}

struct recording_writer *recording_writer_new(recording_sink_fn *sink, void *context)
{
	const struct fields *fields = fields_get();
	struct recording_writer *writer =
		g_malloc0(sizeof(*writer) + column_count(fields) * sizeof(struct column));

	writer->fields = fields;
	writer->sink = sink;
	writer->context = context;
	writer->types = g_byte_array_new();
	writer->strings = g_ptr_array_new_with_free_func(g_free);
	return writer;
}

void recording_writer_free(struct recording_writer *writer)
{
	if (!writer)
		return;
	for (unsigned i = 0; i < column_count(writer->fields); i++)
		g_free(writer->columns[i].values);
	g_byte_array_unref(writer->types);
	g_ptr_array_unref(writer->strings);
	g_free(writer);
}

void recording_frame_block(const void *message, size_t size, bool ends_segment,
			   recording_sink_fn *sink, void *context)
{
	uLongf room = compressBound(size), packed_size = room;
	g_autofree struct block_header *block = g_malloc(sizeof(*block) + room);
	/* The tracer's CPU time comes out of a production machine; disk space is cheaper. */
	int status = compress2((Bytef *)(block + 1), &packed_size, message, size, Z_BEST_SPEED);

	/* A block that packs too well would be refused as a decompression bomb. */
	if (status == Z_OK && size > packed_size * MAX_INFLATION) {
		packed_size = room;
		status = compress2((Bytef *)(block + 1), &packed_size, message, size,
				   Z_NO_COMPRESSION);
	}
	if (status != Z_OK) /* with room for the worst case, only for want of memory */
		g_error("cannot compress the recording: %s", zError(status));
	*block = block_header_make(ends_segment ? BLOCK_ENDS_SEGMENT : BLOCK_WITHIN_SEGMENT,
				   packed_size, size);
	sink(context, block, sizeof(*block) + packed_size, ends_segment);
}

static void close_block(struct recording_writer *writer, bool ends_segment)
{
	unsigned count = column_count(writer->fields);
	g_autofree Recording__Column *columns = g_new(Recording__Column, count);
	g_autofree Recording__Column **used = g_new(Recording__Column *, count);
	g_autofree uint8_t *message = nullptr;
	Recording__Block block = RECORDING__BLOCK__INIT;

	block.types = (ProtobufCBinaryData){writer->types->len, writer->types->data};
	block.n_strings = writer->strings->len;
	block.strings = (char **)writer->strings->pdata;
	block.columns = used;
	for (unsigned i = 0; i < count; i++) {
		recording__column__init(&columns[i]);
		columns[i].field = (char *)writer->fields->all[i].name;
		columns[i].index = writer->fields->all[i].index;
		columns[i].n_values = writer->columns[i].count;
		columns[i].values = writer->columns[i].values;
		if (columns[i].n_values)
			used[block.n_columns++] = &columns[i];
		writer->columns[i].count = 0;
	}
	message = g_malloc(recording__block__get_packed_size(&block));
	recording_frame_block(message, recording__block__pack(&block, message), ends_segment,
			      writer->sink, writer->context);

	g_byte_array_set_size(writer->types, 0);
	g_ptr_array_set_size(writer->strings, 0);
	writer->size_bound = 0;
	memset(writer->rows, 0, sizeof(writer->rows));
	memset(writer->last_time_ns, 0, sizeof(writer->last_time_ns));
}

static void column_set(struct column *column, size_t row, uint64_t value)
{
	if (row >= column->room) {
		column->room = 2 * row + 1;
		column->values = g_renew(int64_t, column->values, column->room);
	}
	while (column->count < row)
		column->values[column->count++] = 0;
	column->values[column->count++] = (int64_t)value;
}

static void add_string(struct recording_writer *writer, const char *text)
{
	const char *end;

	/* Cuts an overlong string between two characters. */
	g_utf8_validate_len(text, strnlen(text, MAX_STRING_SIZE), &end);
	g_ptr_array_add(writer->strings, g_strndup(text, end - text));
	writer->size_bound += end - text + MAX_VARINT_SIZE;
}

static void add_row(struct recording_writer *writer, const struct trace_event *event)
{
	const struct fields *fields = writer->fields;
	uint64_t *last_time_ns = &writer->last_time_ns[event->type];
	size_t row = writer->rows[event->type]++;

	for (unsigned i = fields->first[event->type]; i < fields->first[event->type + 1]; i++) {
		uint64_t value = field_load(&fields->all[i], event);

		if (fields->all[i].kind == FIELD_TIME) {
			value -= *last_time_ns;
			*last_time_ns += value;
		}
		if (value)
			column_set(&writer->columns[i], row, value);
		writer->size_bound += MAX_VARINT_SIZE;
	}
}

void recording_writer_add(void *context, const struct trace_event *event)
{
	struct recording_writer *writer = context;

	g_byte_array_append(writer->types, &(uint8_t){event->type}, 1);
	if (event->type == TRACE_STRING)
		add_string(writer, event->string);
	else
		add_row(writer, event);
	if (event->type == TRACE_SEGMENT_END || writer->size_bound >= FULL_BLOCK_SIZE ||
	    writer->types->len == MAX_BLOCK_EVENTS)
		close_block(writer, event->type == TRACE_SEGMENT_END);
}

void recording_write_start(FILE *out)
{
	struct file_header header = file_header_make();

	fwrite(&header, sizeof(header), 1, out);
}

void recording_write_block(void *out, const void *block, size_t size, bool ends_segment)
{
	fwrite(block, size, 1, out);
	if (ends_segment) /* so that the reader of a pipe has it, whatever happens next */
		fflush(out);
}

void recording_write_end(FILE *out)
{
	struct block_header header = block_header_make(BLOCK_ENDS_FILE, 0, 0);

	fwrite(&header, sizeof(header), 1, out);
}
