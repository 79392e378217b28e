/* What the parts of the Firefox Profiler writer share. The format's tables are columns. */
#pragma once

#include <stdio.h>

#include "account/timeline.h"
#include "report/catalog.h"

enum gecko_category {
	CATEGORY_OTHER,
	CATEGORY_PYTHON,
	CATEGORY_NATIVE,
	CATEGORY_KERNEL,
	CATEGORY_GIL,
	CATEGORY_CPU,
	CATEGORY_CODE_TYPE,
	CATEGORY_GC,
	CATEGORY_FIRST_STATE, /* plus an enum thread_state, or STATE_UNKNOWN */
};

struct gecko_writer {
	FILE *out;
	const struct report *report;
	const struct timeline_result *timeline;
	const struct stack_table *source; /* of the timeline's stacks */
	struct stack_table *stacks;	  /* the file's: those that it uses, and their labels */
	uint32_t *copies;		  /* by stack of `source`; EMPTY_STACK until it is copied */
	struct catalog catalog;
	GHashTable *threads; /* from key to struct thread_report */
	GHashTable *memos;
};

/* Results worth keeping, since millions of rows repeat a few of them. */
enum gecko_memo {
	MEMO_LEAF,
	MEMO_MARKER_NAME,
	MEMO_STATE,
	MEMO_SYSCALL,
	MEMO_THREAD_NAME,
	MEMO_FUNCTION,
};

typedef uint32_t gecko_memo_fn(struct gecko_writer *writer, uint64_t key);

/* `key` has at most 60 bits. */
uint32_t gecko_memo(struct gecko_writer *writer, enum gecko_memo memo, uint64_t key,
		    gecko_memo_fn *compute);

/* The file's number for one of the timeline's stacks. */
uint32_t gecko_copy_stack(struct gecko_writer *writer, uint32_t stack);

/* Each writes `prefix` and then a number, several times faster than printf. */
void gecko_put_integer(struct gecko_writer *writer, const char *prefix, uint64_t value);
void gecko_put_ms(struct gecko_writer *writer, const char *prefix, uint64_t ns);
void gecko_put_time(struct gecko_writer *writer, const char *prefix, uint64_t monotonic_ns);
void gecko_put_stack(struct gecko_writer *writer, const char *prefix, uint32_t stack);

static inline void gecko_put(struct gecko_writer *writer, const char *text)
{
	for (; *text; text++)
		putc_unlocked(*text, writer->out);
}

/* A table is its length, then any number of columns, then "}". */
#define GECKO_TABLE(writer, prefix, length) gecko_put_integer(writer, prefix "{\"length\":", length)

/* Runs `put_cell` for each row `i`. */
#define GECKO_COLUMN(writer, name, length, put_cell)                                               \
	do {                                                                                       \
		gecko_put(writer, ",\"" name "\":[");                                              \
		for (size_t i = 0; i < (length); i++) {                                            \
			gecko_put(writer, i ? "," : "");                                           \
			put_cell;                                                                  \
		}                                                                                  \
		gecko_put(writer, "]");                                                            \
	} while (0)

/* Each writes one member of an object, after a comma. */
void gecko_write_marker_schemas(struct gecko_writer *writer);
void gecko_write_markers(struct gecko_writer *writer, const struct track *track);
void gecko_write_samples(struct gecko_writer *writer, const GArray *pieces, uint64_t slice_ns);
void gecko_write_shared(struct gecko_writer *writer); /* last, since the others add to it */
