/*
 * Gives stacks to the pieces of a track that have none of their own: time on CPU, and stops whose
 * stacks were sampled. The wall view says how much each stack weighs, and the track's samples only
 * say where, so that a timeline and a flame graph of one run agree.
 */
#pragma once

#include "account/piece.h"
#include "account/track_lists.h"

/* Takes `pieces`, and returns them with those of `state` that were STACK_NOT_SAMPLED filled in. */
GArray *track_stacks_fill(const struct track *track, GArray *pieces, enum thread_state state);
