/* Gives names to the frames of one stack, after reading whatever BPF could not. */
#pragma once

#include "native/native.h"
#include "python/walker.h"
#include "resolve/blocked_thread.h"
#include "resolve/codes.h"

struct namer {
	struct stack_table *stacks;
	struct native *native; /* may be nullptr */
	struct codes *codes;
	GHashTable *pythons; /* struct python by image */
	struct python_walker *walker;
	struct kernel_symbols *kernel; /* loaded on first use */
};

/* Borrows `stacks` and `native`. */
void namer_init(struct namer *namer, struct stack_table *stacks, struct native *native);
void namer_clear(struct namer *namer);

/* Both return a stack of the table. The record's size has been checked. */
uint32_t namer_name_record(struct namer *namer, const struct stack_header *record);
uint32_t namer_walk_thread(struct namer *namer, const struct blocked_thread *thread);
