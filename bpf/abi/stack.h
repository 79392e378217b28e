/* The records that define stack ids and code ids. */
#pragma once

#include "abi/native.h"
#include "abi/types.h"

#define PYTHON_MAX_FRAMES 512
#define KERNEL_MAX_FRAMES 127

/* Programs of different contexts can interrupt one another, so each has its own scratch space. */
enum stack_context {
	CONTEXT_IRQS_OFF, /* sched_switch and the sampling timer */
	CONTEXT_TASK,	  /* other tracepoints */
	CONTEXT_RESUME,	  /* a thread's return from the scheduler, which may be preempted */
	CONTEXT_COUNT,
};

/*
 * BPF cannot take a page fault, so it cannot read a page that is swapped out, not yet mapped, or
 * made inaccessible for NUMA balancing. It defers such memory: it sends the address, and user space
 * reads it at once. Nothing can change a page without making it readable, so within a period of
 * this length the address is taken to stand for the same content.
 */
#define DEFERRED_PERIOD_NS (1ULL << 28)

enum python_end {
	PYTHON_COMPLETE,
	PYTHON_TOO_DEEP, /* more than PYTHON_MAX_FRAMES */
	PYTHON_TORN,	 /* a frame could not be read, or made no sense */
	PYTHON_LOST,	 /* the ring had no room for a code record */
	/* User space is to go on from stack_header.unread, which is: */
	PYTHON_UNREAD_FRAME,
	PYTHON_UNREAD_TSTATE,
	PYTHON_UNREAD_THREAD, /* a thread pointer */
};

#define UNKNOWN_OFFSET (-0x7fffffff)

struct python_frame {
	__u64 code; /* its id, or its address if `unread` */
	union {
		/*
		 * From 3.11, on a frame that was called from C: an address among the locals of the
		 * eval loop that runs it. It differs between threads, so it is no part of the
		 * stack's id.
		 */
		__u64 entry;
		__u64 globals; /* before 3.11, if `unread` */
	};
	__s32 offset; /* into the bytecode: in bytes, but on 3.10 in instructions */
	__u32 unread;
};

/* Followed by its Python frames, native frames and kernel addresses, each innermost first. */
struct stack_header {
	__u32 kind; /* EVENT_STACK */
	__u16 python_count;
	__u16 native_count;
	__u64 id;
	__u64 image;
	__u16 kernel_count;
	__u8 python_end; /* enum python_end */
	__u8 native_end; /* enum native_end */
	__u32 padding;
	__u64 walked_ns;
	__u64 unread;
	__u64 cframe_link; /* 3.11, if entries are wanted: points to the next frame's cframe */
	__u64 native_fp;   /* as in struct native_stack */
};

/* The most that is copied of each part: the end of a file's name, and the start of the others. */
#define CODE_PART_BYTES 4096ULL
#define CODE_PADDED(size) (((size) + 7ULL) & ~7ULL)

#define CODE_IS_ASYNC 0x280 /* CO_COROUTINE or CO_ASYNC_GENERATOR */

enum code_part {
	CODE_NAME,
	CODE_FILE,
	CODE_LINE_TABLE,
	CODE_PART_COUNT,
};

/* A str or bytes object. User space fetches from `object` whatever was not copied. */
struct object_copy {
	__u64 object;
	__u32 size; /* in bytes */
	__u16 copied;
	__u16 width; /* bytes a character; 0 if the object could not be read */
};

/* Followed by the copied bytes of each part, each CODE_PADDED. */
struct code_header {
	__u32 kind; /* EVENT_CODE */
	__u32 minor;
	__u64 id;
	__u64 image;
	__u64 globals; /* of the frame in which the code was first seen */
	__s32 first_line;
	__u32 flags; /* co_flags */
	struct object_copy parts[CODE_PART_COUNT];
};

static_assert(sizeof(struct python_frame) == 24, "no hidden padding");
static_assert(sizeof(struct stack_header) == 64, "no hidden padding");
static_assert(sizeof(struct code_header) == 88, "no hidden padding");
