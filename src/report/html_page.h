/* The parts that the report's page and the page of a comparison share. */
#pragma once

#include <stdio.h>

#include "analysis/flame_owners.h"

/* For the flame graphs. With the rest of a page it stays under 5 MB, which tickets accept. */
#define HTML_BUDGET_BYTES 4000000

struct html_link {
	const char *id; /* of a section; nullptr ends a list */
	const char *name;
};

struct html_page {
	FILE *out;
	const char *title; /* printable */
	const struct html_link *links;
	const char *script; /* runs after flame.js and page.js */
};

void html_page_begin(const struct html_page *page);
void html_page_end(const struct html_page *page, const GPtrArray *set,
		   const struct origins *origins, const struct flame_owners *owners);

/* The flame graph's section, with a tab for each view. The caller's filters go between these. */
void html_page_begin_stacks(FILE *out, enum view first);
void html_page_end_stacks(FILE *out, const char *legend_markup);

/* Parts of a bar that is `whole_ns` long. */
void html_page_write_bar(FILE *out, const uint64_t tone_ns[TONE_COUNT], uint64_t whole_ns);

/* The markup of a legend for the colours. Free it. */
char *html_page_tone_keys(void);

/* `notes` holds printable strings. */
void html_page_write_notes(FILE *out, const GPtrArray *notes);
