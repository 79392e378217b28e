/* Turns the kernel's stack ids into named stacks, and walks the threads that the kernel has not. */
#pragma once

#include "abi/stack.h"
#include "live/tracer.h"
#include "resolve/resolver.h"
#include "resolve/resources.h"

struct stack_ids {
	struct stack_table *stacks;
	struct native *native; /* nullptr unless native frames are captured */
	struct resolver *resolver;
	struct resources *resources;
	GArray *walks;			  /* threads whose stack has yet to be walked */
	GHashTable *short_lived_creators; /* see stack_ids_short_lived_creators(); by stack id */
	GHashTable *loop_places; /* enum loop_place by stack id: a cache for loop_events.c */
	uint64_t defined;	 /* how many stacks the kernel has sent */
};

/* `unwind_sink` is nullptr unless native frames are captured. */
struct stack_ids *stack_ids_new(struct unwind_sink *unwind_sink);
void stack_ids_free(struct stack_ids *ids);

/* Takes in an EVENT_STACK, EVENT_CODE or EVENT_RESOURCE. */
void stack_ids_define(struct stack_ids *ids, const void *record, size_t size);

/* The stack that a thread's stack id stands for, in `ids->stacks`. `thread` may be nullptr. */
uint32_t stack_ids_resolve(struct stack_ids *ids, const struct traced_thread *thread, uint64_t id);

/* The same stack's number in the event stream. */
uint32_t stack_ids_emit(struct tracer *tracer, const struct traced_thread *thread, uint64_t id);

bool stack_ids_wants_native(const struct tracer *tracer, const struct traced_process *process);
void stack_ids_notice_c_thread(struct tracer *tracer, const struct stack_header *stack);

/* Queues a walk from user space, if the stop that a snapshot found has no usable stack. */
void stack_ids_check_stop(struct tracer *tracer, const struct traced_thread *thread,
			  const struct thread_record *record);
void stack_ids_walk_queued(struct tracer *tracer);

/*
 * Walks a stop that the kernel will walk only when it ends. Returns `copy` with that stack filled
 * in, or `record` if it has no such stop.
 */
const struct thread_record *stack_ids_fill_stop(struct tracer *tracer, struct traced_thread *thread,
						const struct thread_record *record,
						struct thread_record *copy);

/* Returns the kernel's `id` for a stop, or if that is missing or torn, stack_ids_fill_stop()'s. */
uint64_t stack_ids_best_of_stop(struct stack_ids *ids, const struct traced_thread *thread,
				uint64_t out_ns, uint64_t id);

/* Between segments: frees the stacks that are no longer used, and renumbers `ids->stacks`. */
void stack_ids_collect(struct tracer *tracer);

/* A live thread's Python stack now, in `ids->stacks`. */
uint32_t stack_ids_walk(struct stack_ids *ids, const struct traced_thread *thread);

/* Counts an exited thread against the stack that started it, if its life was short. */
void stack_ids_count_exit(struct stack_ids *ids, const struct traced_thread *thread);

/* Those counts, keyed by stack in `ids->stacks`. The caller frees the table. */
GHashTable *stack_ids_short_lived_creators(struct stack_ids *ids);
