/* The flame graphs of one file, each upright and inverted, which share one budget of bytes. */
#pragma once

#include "analysis/flame.h"
#include "analysis/waits.h"

/* What a sample is coloured by: an enum thread_state, or waiting for work. */
#define TONE_IDLE STATE_COUNT
#define TONE_COUNT (TONE_IDLE + 1)

/* A graph's part of the budget, relative to the others. */
enum flame_priority {
	FLAME_DETAIL = 1,
	FLAME_MAIN = 4,
};

struct flame_graph {
	char *id;
	char *title;
	char *about; /* a sentence for the reader */
	enum flame_priority priority;
	GArray *samples;       /* struct flame_sample, whose group is owner * TONE_COUNT + tone */
	struct flame trees[2]; /* upright and inverted, once the set is built */
};

/* A set is an array of struct flame_graph, which it owns. */
GPtrArray *flame_set_new(void);
struct flame_graph *flame_set_add(GPtrArray *set, const char *id, const char *title,
				  const char *about, enum flame_priority priority);
void flame_set_build(GPtrArray *set, const struct stack_table *stacks, size_t budget_bytes);

/* The sample for a row, under `owner`, such as a thread. */
struct flame_sample flame_sample_of(const struct waits *waits, const struct profile_row *row,
				    unsigned owner);

/* Splits the time of a thread, or of a sum of threads, of which `working_ns` was not idle. */
void flame_tones_of(const struct thread_report *thread, uint64_t working_ns,
		    uint64_t tone_ns[TONE_COUNT]);
