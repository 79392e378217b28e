/*
 * /proc gives a blocked thread's ip and sp, but not its rbp, which code built with frame pointers
 * needs for its very first step. This works it out from the function's prologue, on x86-64.
 */
#pragma once

#include "target/process.h"

/* Whether `mov %rsp,%rbp` ends at `address`. */
bool frame_pointer_is_set_at(const struct process *process, uint64_t address);

/* For a function that set its frame pointer at `prologue`, and is now at `ip`. 0 if in doubt. */
uint64_t frame_pointer_infer(const struct process *process, uint64_t prologue, uint64_t ip,
			     uint64_t sp);
