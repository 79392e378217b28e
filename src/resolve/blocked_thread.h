/* A thread to walk from user space, and which kinds of frame are wanted besides Python's. */
#pragma once

#include <stdint.h>

#include "abi/events.h"

struct blocked_thread {
	uint64_t image;
	int tid;
	uint64_t thread_pointer;
	uint64_t since_ns; /* optional: blocked since then, which lets walks share their reads */
	struct user_registers registers;
	bool native_frames;
	bool kernel_frames;
};
