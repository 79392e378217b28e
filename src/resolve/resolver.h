/* Turns the stack ids of the BPF side into stacks of named frames. */
#pragma once

#include "abi/events.h"
#include "model/stacks.h"
#include "native/native.h"
#include "python/python.h"
#include "resolve/blocked_thread.h"

struct resolver;

/* Borrows `stacks` and `native`, which is nullptr if no native frames are captured. */
struct resolver *resolver_new(struct stack_table *stacks, struct native *native);
void resolver_free(struct resolver *resolver);

/*
 * Caps the memory of the resolver and of its table. A stack that finds no room resolves to
 * LABEL_PAST_LIMIT, and is counted.
 */
void resolver_limit_memory(struct resolver *resolver);
uint64_t resolver_stacks_refused(const struct resolver *resolver);

/*
 * Frees the ids and stacks that are no longer used. Every id still in use must have been passed to
 * resolver_stack() since the last call. Renumbers the table, so keep ids and not stacks. If it
 * returns true, have the BPF side define its ids afresh: the next call frees those that it has not.
 */
bool resolver_collect(struct resolver *resolver);

/* Takes a reference. Call it before the BPF side is told of the interpreter. */
void resolver_add_python(struct resolver *resolver, uint64_t image, struct python *python);

/* The image is gone, and its records have been handled. Its stack ids still resolve. */
void resolver_forget_image(struct resolver *resolver, uint64_t image);

/*
 * Handles an EVENT_STACK or EVENT_CODE. A forked child's records can come before the child is
 * added, and it may be dead by then.
 */
void resolver_handle_record(struct resolver *resolver, const void *record, size_t size);

/* EMPTY_STACK for STACK_NONE, and a LABEL_LOST frame for an id that was never defined. */
uint32_t resolver_stack(struct resolver *resolver, uint64_t stack_id);

/* Walks a thread from user space, without pausing it. */
uint32_t resolver_walk_thread(struct resolver *resolver, const struct blocked_thread *thread);

/* The same, but returns an id for resolver_stack(). */
uint64_t resolver_walk_thread_id(struct resolver *resolver, const struct blocked_thread *thread);
