/* What the BPF programs are told about one CPython runtime. Version differences are data. */
#pragma once

#include "abi/types.h"

/* Offsets into CPython's GIL struct, counted from `interval`: the same from 3.8 to 3.15. */
struct gil_head {
	__u64 interval_us;
	__u64 last_holder; /* a thread state; the present holder only while `locked` is 1 */
	__s32 locked;
	__u32 padding;
	__u64 switch_number;
};

/* The thread state that holds the GIL, or 0. */
static inline __u64 gil_holder(const struct gil_head *head)
{
	return head->locked == 1 ? head->last_holder : 0;
}

static inline bool gil_is_held_by(const struct gil_head *head, __u64 tstate)
{
	return tstate && gil_holder(head) == tstate;
}

static inline __u64 gil_interval_ns(const struct gil_head *head)
{
	return head->interval_us * NS_PER_US;
}

/* Byte offsets of the fields that are read at event time. NO_FIELD marks one a version lacks. */
#define NO_FIELD 0xffff

struct python_layout {
	__u8 minor;
	__u8 free_threaded;
	__u16 gil_head; /* `interval` within the GIL struct: 8 on free-threaded builds */
	__u16 gil_cond; /* these three count from gil_head, and depend on the libc */
	__u16 gil_switch_cond;
	__u16 gil_size;
	__u16 tstate_interp;
	__u16 tstate_thread_id;
	__u16 tstate_context_ver;
	__u16 tstate_state; /* free-threaded builds only */
	__u16 tstate_frame; /* the top frame, or the cframe where cframe_frame exists */
	__u16 cframe_frame;
	__u16 frame_previous;
	__u16 frame_code;
	__u16 frame_position; /* f_lasti, prev_instr or instr_ptr */
	__u16 frame_globals;
	__u16 frame_owner;
	__u16 frame_is_entry;
	__u16 frame_tlbc_index;
	__u16 code_name; /* co_qualname where it exists */
	__u16 code_filename;
	__u16 code_flags;
	__u16 code_first_line;
	__u16 code_line_table;
	__u16 code_bytecode; /* co_code_adaptive */
	__u16 code_version;
	__u16 code_first_traceable;
	__u16 code_tlbc;
	__u16 bytes_size;
	__u16 bytes_data;
	__u16 string_length;
	__u16 string_state;
	__u16 string_ascii_data;
	__u16 string_compact_data;
	__u16 string_kind_shift; /* in the state: three bits of kind, then compact, then ascii */
	__u32 interp_gil;	 /* ceval.gil; 0 where the process has only one GIL */
	__u32 interp_collecting; /* 0 where the flag is at python_runtime.collecting */
	__u32 interp_stop_the_world; /* free-threaded builds only; 0 if unknown */
	__u64 code_type;	     /* the address of PyCode_Type; 0 if it is not exported */
};

/*
 * The way from a thread's thread pointer (the fs base, or tpidr_el0) to its current thread state:
 * `depth` times, add the next offset and load the word there.
 */
#define TSTATE_PATH_STEPS 3
struct tstate_path {
	__s32 offsets[TSTATE_PATH_STEPS];
	__u32 depth;
};

struct python_runtime {
	__u64 gil;	  /* the main interpreter's gil_head */
	__u64 collecting; /* the main interpreter's "collecting garbage" flag, an int */
	struct tstate_path tstate_path;
	__s32 thread_id_offset;	      /* pthread_self() minus the thread pointer */
	__u32 condvar_waits_on_stack; /* musl: a condvar's futex is in a node on the waiter's stack
				       */
	struct python_layout layout;
};

/* musl queues a node on each waiter's stack, newest first, and waits on a word in it. */
#define MUSL_COND_HEAD 8
#define MUSL_WAITER_NEXT 8
#define MUSL_WAITER_FUTEX 20

/* Where the flag of the interpreter at `interp` is. Before 3.12 there is only the main one's. */
static inline __u64 python_gc_flag(const struct python_runtime *runtime, __u64 interp)
{
	return runtime->layout.interp_gil ? interp + runtime->layout.interp_collecting
					  : runtime->collecting;
}
