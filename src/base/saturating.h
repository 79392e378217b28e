#pragma once

#include <stdint.h>

/* `from - amount`, or 0 if that would be negative. */
static inline uint64_t sub_saturating(uint64_t from, uint64_t amount)
{
	return from > amount ? from - amount : 0;
}
