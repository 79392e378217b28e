/* Reads DWARF's little-endian encodings from untrusted bytes. */
#pragma once

#include <stdint.h>
#include <string.h>

/* A read past the end gives 0 and sets `failed`, so callers check once, when they are done. */
struct cursor {
	const uint8_t *at;
	const uint8_t *end;
	bool failed;
};

static inline bool cursor_has_more(const struct cursor *cursor)
{
	return !cursor->failed && cursor->at < cursor->end;
}

static inline struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
	const uint8_t *start = cursor->at;

	if (start > cursor->end || size > (uint64_t)(cursor->end - start))
		cursor->failed = true;
	else
		cursor->at += size;
	return (struct cursor){start, cursor->at, cursor->failed};
}

static inline uint64_t cursor_fixed(struct cursor *cursor, unsigned size)
{
	struct cursor bytes = cursor_take(cursor, size);
	uint64_t value = 0;

	if (!bytes.failed)
		memcpy(&value, bytes.at, size);
	return value;
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint64_t byte = cursor_fixed(cursor, 1);

		value |= (byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		if (is_signed && (byte & 0x40) && shift + 7 < 64)
			value |= UINT64_MAX << (shift + 7);
		return value;
	}
	cursor->failed = true;
	return 0;
}

static inline uint64_t cursor_unsigned(struct cursor *cursor)
{
	return cursor_leb128(cursor, false);
}

/* Two's complement in an unsigned type, so that arithmetic on a hostile value is defined. */
static inline uint64_t cursor_signed(struct cursor *cursor)
{
	return cursor_leb128(cursor, true);
}

/* A length, then that many bytes. */
static inline struct cursor cursor_block(struct cursor *cursor)
{
	return cursor_take(cursor, cursor_unsigned(cursor));
}
