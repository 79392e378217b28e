#include "recording/layout.h"

#include <endian.h>
#include <stddef.h>
#include <zlib.h>

struct block_header block_header_make(enum block_kind kind, uint32_t packed_size, uint32_t size)
{
	struct block_header header = {htole32(kind), htole32(packed_size), htole32(size), 0};

	header.crc = htole32(crc32(0, (const Bytef *)&header, offsetof(struct block_header, crc)));
	return header;
}
