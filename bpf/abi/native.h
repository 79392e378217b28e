/* A native stack, as the unwinder leaves it. */
#pragma once

#include "abi/types.h"

#define NATIVE_MAX_FRAMES 512

enum native_end {
	NATIVE_COMPLETE,      /* reached the thread's outermost frame */
	NATIVE_TOO_DEEP,      /* more than NATIVE_MAX_FRAMES */
	NATIVE_NO_TABLE,      /* code with no unwind table, or none loaded yet */
	NATIVE_UNREADABLE,    /* the stack could not be read, or made no sense */
	NATIVE_UNREAD_CALLER, /* the same, past the innermost frame: user space may go on */
};

/*
 * Above these bits a frame's address holds its image's epoch, which goes up when a library is
 * unloaded. So code that later takes the same address is another frame, with its own name.
 */
#define NATIVE_ADDRESS_BITS 48
#define NATIVE_ADDRESS_MASK ((1ULL << NATIVE_ADDRESS_BITS) - 1)

struct native_frame {
	__u64 address; /* inside an instruction: a return address has had one taken off */
	__u64 cfa;     /* the frame's locals lie below this, and above the previous frame's cfa */
};

/* Innermost first. */
struct native_stack {
	__u32 count;
	__u32 end;  /* enum native_end */
	__u64 hash; /* of the addresses alone, so that threads share their stacks */
	__u64 fp;   /* in the last frame, to go on from there if its caller could not be read */
	struct native_frame frames[NATIVE_MAX_FRAMES];
};
