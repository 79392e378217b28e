#include "recording/layout.h"

#include <endian.h>
#include <stddef.h>
#include <string.h>
#include <zlib.h>

struct file_header file_header_make(void)
{
	struct file_header header = {.version = htole32(RECORDING_VERSION)};

	memcpy(header.magic, RECORDING_MAGIC, sizeof(header.magic));
	return header;
}

struct block_header block_header_make(enum block_kind kind, uint32_t packed_size, uint32_t size)
{
	struct block_header header = {htole32(kind), htole32(packed_size), htole32(size), 0};

	header.crc = htole32(crc32(0, (const Bytef *)&header, offsetof(struct block_header, crc)));
	return header;
}
