/* Divides an exact total in proportion to shares, so that the parts add up to it exactly. */
#pragma once

#include <stdint.h>

struct apportion {
	uint64_t total;
	uint64_t shares; /* the sum of all that apportion_next() will be given */
	uint64_t shares_taken;
	uint64_t total_given;
};

/* Returns the part for one share. The running sum is rounded, and not each part. */
static inline uint64_t apportion_next(struct apportion *apportion, uint64_t share)
{
	uint64_t before = apportion->total_given;

	if (!apportion->shares)
		return 0;
	apportion->shares_taken += share;
	apportion->total_given = (uint64_t)((unsigned __int128)apportion->shares_taken *
					    apportion->total / apportion->shares);
	return apportion->total_given - before;
}
