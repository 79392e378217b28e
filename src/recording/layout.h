/* The framing of a recording, and its limits. docs/recording.md describes both. */
#pragma once

#include <stdint.h>

/* As in PNG, the first byte and the line ends show a transfer that took the file for text. */
#define RECORDING_MAGIC "\x89gilscope\r\n\x1a"

/* Raise it when an enum gains a value or a field changes meaning, but not for a new field. */
#define RECORDING_VERSION 1

/* Numbers in both headers are little-endian. */
struct file_header {
	char magic[sizeof(RECORDING_MAGIC) - 1];
	uint32_t version;
};

enum block_kind : uint32_t {
	BLOCK_WITHIN_SEGMENT = 1,
	BLOCK_ENDS_SEGMENT,
	BLOCK_ENDS_FILE, /* empty; a file without it was cut short */
};

/* A zlib stream follows, which holds one Block message. */
struct block_header {
	enum block_kind kind;
	uint32_t packed_size;
	uint32_t size; /* once inflated */
	uint32_t crc;  /* CRC-32 of the three before it, which tells a damaged size from a cut */
};

static_assert(sizeof(struct file_header) == 16 && sizeof(struct block_header) == 16);

/* What the reader refuses to go beyond, and the writer keeps within. */
enum {
	MAX_BLOCK_SIZE = 4 << 20,
	MAX_INFLATION = 64, /* a block's size over its packed size */
	MAX_BLOCK_EVENTS = 1 << 16,
	MAX_BLOCK_COLUMNS = 1 << 10,
	MAX_SEGMENT_PACKED_SIZE = 64 << 20,
	MAX_STRING_SIZE = 1 << 16,
	MAX_STACK_DEPTH = 2048,
	MAX_READER_MEMORY = 512 << 20, /* resident, with all that is kept of the events */
};

/* Both are in the file's byte order. */
struct file_header file_header_make(void);
struct block_header block_header_make(enum block_kind kind, uint32_t packed_size, uint32_t size);
