/* What the parts of the Firefox Profiler writer share. The format's tables are columns. */
#pragma once

#include "account/timeline.h"
#include "report/catalog.h"
#include "report/json.h"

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
	struct json *json;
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
	MEMO_CONSTANT,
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

/* `key` is as in report/json.h. A stack is one of the file's. */
void gecko_put_ms(struct gecko_writer *writer, const char *key, uint64_t ns);
void gecko_put_time(struct gecko_writer *writer, const char *key, uint64_t monotonic_ns);
void gecko_put_stack(struct gecko_writer *writer, const char *key, uint32_t stack);

/* A table is an object with its length and any number of columns. json_end_object() ends it. */
void gecko_begin_table(struct gecko_writer *writer, const char *key, size_t length);

/* Runs `put_cell` for each row `i`. */
#define GECKO_COLUMN(writer, key, length, put_cell)                                                \
	do {                                                                                       \
		json_begin_array((writer)->json, key);                                             \
		for (size_t i = 0; i < (length); i++)                                              \
			(put_cell);                                                                \
		json_end_array((writer)->json);                                                    \
	} while (0)

/* Each writes one member of an object. */
void gecko_write_marker_schemas(struct gecko_writer *writer);
void gecko_write_markers(struct gecko_writer *writer, const struct track *track);
void gecko_write_samples(struct gecko_writer *writer, const GArray *pieces, uint64_t slice_ns);
void gecko_write_shared(struct gecko_writer *writer); /* last, since the others add to it */
