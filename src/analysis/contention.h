/* Finds the places where threads queue for a lock or a pooled thing, and not for a signal. */
#pragma once

#include "analysis/wait_sites.h"
#include "model/profile.h"

/* The set of frames, each the `caller` of a struct wait_site, at which threads contend. */
GHashTable *contention_find(const struct profile *profile, const struct origins *origins);

/* Whether the row is a sleep on a lock, condition or semaphore that could be contended. */
bool contention_is_possible(const struct profile_row *row, const struct wait_site *site);
