/* The unwinder of bpf/walk/unwinder.h, run in user space. */
#pragma once

#include "abi/events.h"
#include "abi/native.h"
#include "native/layout.h"

struct walker;

struct walker *walker_new(void);
void walker_free(struct walker *walker);

void walker_run(struct walker *walker, const struct process *process, const struct layout *layout,
		uint32_t epoch, const struct user_registers *registers, struct native_stack *stack);

/* Goes on from the last frame of a stack that ends in NATIVE_UNREAD_CALLER. */
void walker_continue(struct walker *walker, const struct process *process,
		     const struct layout *layout, struct native_stack *stack);
