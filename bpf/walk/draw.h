/*
 * Samples short stops without bias, by the Horvitz-Thompson estimator: a stop of size s below the
 * threshold T is drawn with chance s / T, and then weighs T / s times its amounts. Its size is its
 * length or, if greater, the waiting that it caused. Compiled both for BPF and for user space.
 */
#pragma once

#include "abi/thread.h"

#define DRAW_SCALE_BITS 12

/* Starts zeroed, but for the seed in `random`. */
struct stop_draw {
	__u64 random;
	__u32 threshold_ns; /* as the stop began; 0 if the budget was kept */
	__u32 point_ns;	    /* uniform below the threshold: a larger stop is drawn */
	__u32 size_ns;	    /* once a short stop has ended; 0 for any other */
	__u32 slept_ns;	    /* until a wake-up whose stack is wanted; 0 without one */
	bool may_be_short;  /* false if it weighs in full whatever its length */
	bool due;	    /* the stop has ended, and its stack is yet to be walked */
	bool follows_idling;
};

static __always_inline void draw_begin(struct stop_draw *draw, __u32 threshold_ns,
				       bool may_be_short)
{
	/* Knuth's MMIX generator, whose high bits are the good ones. */
	draw->random = draw->random * 6364136223846793005 + 1442695040888963407;
	draw->threshold_ns = threshold_ns;
	draw->point_ns = (draw->random >> 32) * threshold_ns >> 32;
	draw->size_ns = draw->slept_ns = 0;
	draw->may_be_short = may_be_short && threshold_ns;
}

/*
 * Whether to walk the stack of the thread that ends the sleep. The same point decides this and the
 * stop's own draw, so a stop whose waker is walked is always drawn.
 */
static __always_inline bool draw_wake(struct stop_draw *draw, __u64 slept_ns)
{
	draw->slept_ns = slept_ns < draw->threshold_ns ? slept_ns | 1 : draw->threshold_ns;
	return !draw->may_be_short || draw->slept_ns > draw->point_ns;
}

static __always_inline void draw_end(struct stop_draw *draw, __u64 length_ns, __u64 blame_ns)
{
	__u64 size_ns = (length_ns > blame_ns ? length_ns : blame_ns) | 1;

	draw->size_ns = draw->may_be_short && size_ns < draw->threshold_ns ? size_ns : 0;
}

static __always_inline bool draw_is_short(const struct stop_draw *draw)
{
	return draw->size_ns;
}

static __always_inline bool draw_has_weight(const struct stop_draw *draw)
{
	return !draw_is_short(draw) || draw->size_ns > draw->point_ns;
}

/* The inverse of the chance that something of this size is drawn, or 0 if it was not. */
static __always_inline __u64 draw_scale(const struct stop_draw *draw, __u64 size_ns)
{
	return size_ns > draw->point_ns ? ((__u64)draw->threshold_ns << DRAW_SCALE_BITS) / size_ns
					: 0;
}

/* Scales the weight of a short stop that was drawn. */
static __always_inline void draw_scale_weight(const struct stop_draw *draw, __u64 length_ns,
					      struct weight *weight)
{
	__u64 scale = draw_scale(draw, draw->size_ns);
	__u64 sleep_scale = draw->slept_ns ? draw_scale(draw, draw->slept_ns) : scale;
	__u64 blocked_ns = weight->state_ns[STATE_GIL_WAIT] + weight->state_ns[STATE_SLEEP];
	__u64 rest_ns = length_ns > blocked_ns ? length_ns - blocked_ns : 0;
	__u64 rounding = (draw->random >> 20) % (1 << DRAW_SCALE_BITS);

	/* Time stolen after the stop had no part in its chance, and would swamp the estimate. */
	if (weight->state_ns[STATE_RUN_QUEUE] > rest_ns)
		weight->state_ns[STATE_RUN_QUEUE] = rest_ns;
	weight->state_ns[STATE_RUN_QUEUE] =
		weight->state_ns[STATE_RUN_QUEUE] * scale >> DRAW_SCALE_BITS;
	weight->state_ns[STATE_GIL_WAIT] =
		weight->state_ns[STATE_GIL_WAIT] * scale >> DRAW_SCALE_BITS;
	weight->state_ns[STATE_SLEEP] =
		weight->state_ns[STATE_SLEEP] * sleep_scale >> DRAW_SCALE_BITS;
	weight->blame = weight->blame * scale >> DRAW_SCALE_BITS;
	weight->count = (sleep_scale + rounding) >> DRAW_SCALE_BITS;
}
