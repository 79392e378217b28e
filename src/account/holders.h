/* Names the holder of a wait, from the recent holds that made someone wait. */
#pragma once

#include "model/marker.h"

struct holders;

struct holders *holders_new(void);
void holders_free(struct holders *holders);

/* Takes a MARKER_BLOCKER. Those of one GIL should come roughly in order of time. */
void holders_add(struct holders *holders, const struct marker *blocker);

/*
 * Finds the thread that held the GIL for most of the wait, and the stack it did most of that in.
 * A holder that the wait already names stays, unless this one held for longer.
 */
void holders_name(struct holders *holders, struct marker *wait);

/* Forgets the blockers that were added before the last few calls of this. */
void holders_age(struct holders *holders);
