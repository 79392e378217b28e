/* The libraries of the traced images: their unwind tables and their symbols. */
#pragma once

#include "abi/events.h"
#include "model/stacks.h"
#include "target/process.h"

struct native;

/* Where tables go so that BPF can use them; capture/unwind_maps.h makes one. */
struct unwind_sink;

/* `sink` may be nullptr, for unwinding in user space alone. */
struct native *native_new(struct unwind_sink *sink);
void native_free(struct native *native);

/* Reads the image's mappings again, and loads what is new. Cheap when nothing has changed. */
int native_refresh(struct native *native, uint64_t image, struct process *process);

/* Gives a forked child its parent's mappings, so that its frames have names even if it is gone. */
void native_inherit(struct native *native, uint64_t child, uint64_t parent);
void native_forget(struct native *native, uint64_t image);

/* How many libraries went without tables because a limit was reached. */
uint64_t native_libraries_refused(const struct native *native);

/*
 * Names the code at `address`, which lies inside an instruction (a return address less one),
 * and may carry an epoch as in struct native_frame.
 * The frame's strings last until the next call. `in_eval_loop` tells whether this is CPython's
 * _PyEval_EvalFrameDefault, its cold part included.
 */
struct frame native_describe(struct native *native, uint64_t image, uint64_t address,
			     bool *in_eval_loop);

/* The user-space twin of native_walk() in bpf/walk/native_walk.h, for a thread that is blocked. */
struct native_stack;
void native_walk_blocked(struct native *native, uint64_t image,
			 const struct user_registers *registers, struct native_stack *stack);

/* Adds the callers that BPF could not read to a stack that ends in NATIVE_UNREAD_CALLER. */
void native_walk_callers(struct native *native, uint64_t image, struct native_stack *stack);
