/* The parts of the screen. Each fills its area, heading included, and keeps no state. */
#pragma once

#include "analysis/heat.h"
#include "analysis/listing.h"
#include "analysis/rankings.h"
#include "screen/canvas.h"

/* Of a listing, from line `first`. `selected` is negative if no line is. */
void pane_threads(struct area area, const GArray *listing, int first, int selected);

/* Takes one line: what the characters of the listing's bars mean. */
void pane_state_legend(struct pen *pen, const GArray *listing);

/*
 * `only` is the one process that these two are narrowed to, or nullptr. The first draws from entry
 * `first`, and returns that, moved back so that the area is filled.
 */
int pane_ranking(struct area area, const struct report *report, enum ranking ranking,
		 const GArray *list, const struct process_report *only, int first);
void pane_heat(struct area area, const struct report *report, const struct heat *heat,
	       uint64_t interval_ns, const struct process_report *only);

/* The tallest heat map that fits in `room` lines; 0 if none does. */
int pane_heat_height(int room);

/* A heading and lines of text. Returns `first`, moved back so that the area is filled. */
int pane_text(struct area area, const char *heading, char *const *text, int first);

/* The start of a heading, which names the process that a pane is narrowed to. */
struct pen pane_heading(struct area area, const char *title, const struct report *report,
			const struct process_report *only);

/* Says why there are no GIL figures, and returns true, if there are none. */
bool pane_explain_no_gil(struct area area, const struct report *report,
			 const struct process_report *only);
