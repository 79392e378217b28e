/* What can be learnt from all the kept markers together. */
#pragma once

#include <glib.h>

#include "model/marker.h"

static inline GArray *markers_new(guint room)
{
	return g_array_sized_new(FALSE, FALSE, sizeof(struct marker), room);
}

static inline struct marker *marker_at(const GArray *markers, guint index)
{
	return &g_array_index(markers, struct marker, index);
}

/* By thread, then start, then kind. */
void markers_sort(GArray *markers);

/* Names the holders of waits that ended only after holders.c had forgotten their blockers. */
void markers_name_holders(GArray *markers);

/* A step of an event loop comes in parts, one for each segment. Sorted in and out. */
void markers_join_loop_steps(GArray *markers);

/* Python code is any hold, and native code is time on CPU without the GIL. Sorted in and out. */
void markers_add_code_types(GArray *markers);
