/* The records that define stack ids and code ids. */
#pragma once

#include "abi/native.h"
#include "abi/types.h"

#define PYTHON_MAX_FRAMES 512
#define KERNEL_MAX_FRAMES 127

enum python_end {
	PYTHON_COMPLETE,
	PYTHON_TOO_DEEP, /* more than PYTHON_MAX_FRAMES */
	PYTHON_TORN,	 /* a frame could not be read, or made no sense */
	PYTHON_LOST,	 /* the ring had no room for a code record */
};

struct python_frame {
	__u64 code_id;
	/*
	 * From 3.11, on a frame that was called from C: an address among the locals of the eval
	 * loop that runs it. It differs between threads, so it is no part of the stack's id.
	 */
	__u64 entry;
	__s32 offset; /* into the bytecode: in bytes, but on 3.10 in instructions */
	__u32 padding;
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
};

#define CODE_NAME_BYTES 1024 /* the most that is copied of a function's or a file's name */
#define CODE_TABLE_BYTES 4096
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

_Static_assert(sizeof(struct python_frame) == 24, "no hidden padding");
_Static_assert(sizeof(struct stack_header) == 32, "no hidden padding");
_Static_assert(sizeof(struct code_header) == 88, "no hidden padding");
