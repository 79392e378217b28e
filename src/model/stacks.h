/* Interned frames and stacks. Strings are valid UTF-8, but untrusted. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "model/labels.h"

enum frame_kind {
	FRAME_PYTHON,
	FRAME_NATIVE,
	FRAME_KERNEL,
	FRAME_LABEL, /* gilscope's own note, such as "[sleep]" or "[truncated]" */
};

struct frame {
	enum frame_kind kind;
	const char *function; /* for a native frame without a symbol, "library+0xoffset" */
	const char *file;     /* the source file or the library; "" if there is none */
	int line;	      /* 0 if unknown */
	int first_line;	      /* of the function; 0 if unknown */
	bool coroutine;	      /* of an `async def` */
	enum label label;     /* set by the table; LABEL_NONE unless it is a FRAME_LABEL */
};

/*
 * Stacks form a tree: each is its parent plus one inner frame. Frame ids count up from 0, and stack
 * ids from EMPTY_STACK, with every parent before its children.
 */
#define EMPTY_STACK 0
struct stack_table;

struct stack_table *stack_table_new(void);
void stack_table_free(struct stack_table *table);

/*
 * Caps the table's memory. A push that finds no room returns a stack of LABEL_PAST_LIMIT alone, as
 * does any push of a frame onto that. Labels have a reserve, so that stacks can still be labelled.
 */
void stack_table_set_limit(struct stack_table *table, size_t bytes);
size_t stack_table_bytes(const struct stack_table *table);
uint64_t stack_table_refusals(const struct stack_table *table);

/*
 * Frees all but the stacks whose entry in `ids` is not 0, and their parents. `ids` has an entry for
 * each stack, and receives the new ids. All other ids, frames and strings become invalid.
 */
void stack_table_retain(struct stack_table *table, uint32_t *ids);

/* These copy the strings. */
uint32_t stack_push(struct stack_table *table, uint32_t parent, const struct frame *frame);
uint32_t stack_push_label(struct stack_table *table, uint32_t parent, enum label label);

/* Returns the id in `table` of a stack from another table. */
uint32_t stack_copy(struct stack_table *table, const struct stack_table *from, uint32_t stack);

/* The table's own copy of a string, which is the same for equal text. Subject to the limit. */
const char *stack_table_intern(struct stack_table *table, const char *text);

/* Whether the innermost frame is this label. */
bool stack_ends_in(const struct stack_table *table, uint32_t stack, enum label label);

/* Not for EMPTY_STACK. */
uint32_t stack_parent(const struct stack_table *table, uint32_t stack);
uint32_t stack_frame_id(const struct stack_table *table, uint32_t stack);
const struct frame *stack_frame(const struct stack_table *table, uint32_t stack);

/* The innermost Python frame, or else the innermost that is no label, or else nullptr. */
const struct frame *stack_culprit(const struct stack_table *table, uint32_t stack);

uint32_t stack_table_stack_count(const struct stack_table *table); /* EMPTY_STACK included */
uint32_t stack_table_frame_count(const struct stack_table *table);
const struct frame *stack_table_frame(const struct stack_table *table, uint32_t frame_id);
