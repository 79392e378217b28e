/* A stretch of one thread's time, with one state and one stack. */
#pragma once

#include <glib.h>

#include "account/time_bins.h"

#define STACK_NOT_SAMPLED (STACK_LEFT_OUT - 1)

struct piece {
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t ns; /* its weight, which its length only approximates */
	uint32_t stack;
	uint16_t tags;
	uint8_t state; /* may be STATE_UNKNOWN */
};

static inline struct piece *piece_at(const GArray *pieces, guint index)
{
	return &g_array_index(pieces, struct piece, index);
}

static inline void pieces_append(GArray *pieces, struct piece piece)
{
	if (piece.ns)
		g_array_append_val(pieces, piece);
}

/* Cuts the share `part` of `whole` off the front of a piece's length and weight. */
static inline struct piece piece_cut(struct piece *piece, uint64_t part, uint64_t whole)
{
	struct piece front = *piece;

	if (part < whole) {
		front.end_ns = front.start_ns +
			       (uint64_t)((unsigned __int128)(piece->end_ns - piece->start_ns) *
					  part / whole);
		front.ns = (uint64_t)((unsigned __int128)piece->ns * part / whole);
	}
	piece->start_ns = front.end_ns;
	piece->ns -= front.ns;
	return front;
}
