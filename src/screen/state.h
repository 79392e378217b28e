/* The dashboard's state, shared by its keys and its layout. */
#pragma once

#include "account/account.h"
#include "screen/panes.h"
#include "screen/source.h"

/* All that one refresh shows. Counted with g_rc_box, so that a pause can keep one. */
struct scene {
	struct window window;
	struct diagnosis *diagnosis;
	struct heat *heat;
};

enum page {
	PAGE_OVERVIEW,
	PAGE_RANKING, /* one of them, on the whole screen */
	PAGE_STACK,
	PAGE_HELP,
};

/* By key, so that it stays with its thread as the lines move. */
struct selection {
	bool any;
	bool is_process;
	uint64_t process_key;
	uint64_t thread_key;
};

struct dashboard {
	struct dashboard_source source;
	struct heat *heat;
	struct report *totals; /* only its losses, since the start */
	struct scene *latest;  /* nullptr until the first report */
	struct scene *shown;
	GArray *listing;		 /* of the scene shown */
	GArray *rankings[RANKING_COUNT]; /* likewise, and of the selected process; nullptr without a
					    scene */
	const struct process_report *ranked_process;
	unsigned
		loop_pane_refreshes; /* how many more it stays for, so that the panes do not jump */

	enum page page;
	bool paused;
	enum ranking zoomed;
	struct listing_options options;
	struct selection selection;
	int selected; /* its line in the listing; -1 if it is in none */

	int first_line; /* these three are settled by drawing */
	int first_text_line;
	int page_lines;

	char *stack_heading;
	char **stack_text;
};

static inline const struct listing_line *dashboard_line(const struct dashboard *dashboard,
							int index)
{
	return index < 0 ? nullptr : &g_array_index(dashboard->listing, struct listing_line, index);
}
