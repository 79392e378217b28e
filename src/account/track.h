/* One thread's time as a row of pieces, each with one state and one stack. */
#pragma once

#include "account/piece.h"
#include "account/track_lists.h"

struct track track_of_thread(const struct track *all, uint64_t thread);

/*
 * An array of struct piece, in order and within the report's window. Time that the report counts
 * and the track lacks is STATE_UNKNOWN.
 */
GArray *track_pieces(const struct track *track, const struct report *report,
		     const struct thread_report *thread);
