/* What the BPF side tells user space about threads. */
#pragma once

#include "abi/events.h"
#include "abi/states.h"

#define COMM_SIZE 16

struct thread_identity {
	__u64 key; /* keys, unlike ids, are never reused */
	__u64 process_key;
	__u64 image;
	__u64 thread_pointer;
	__u64 executable_pages; /* changes when a library is loaded */
	__u64 start_ns;		/* when the thread, or else its tracing, began */
	__u64 image_ns;		/* the same, or its last exec */
	__u32 tid;
	__u32 pid;
	char comm[COMM_SIZE];
	char process_comm[COMM_SIZE];
};

/* Counters only grow, and user space subtracts, so no event falls between a read and a clear. */
struct thread_totals {
	__u64 state_ns[STATE_COUNT];
	__u64 gil_waits;
	__u64 gil_wait_max_ns; /* since the last snapshot */
	__u64 gil_takes;
	__u64 gil_hold_ns;
	__u64 running_blame_ns; /* what others waited while this thread ran with the GIL */
	__u64 free_gil_ns; /* what others waited with the GIL free, as this thread saw it end */
	__u64 counters[COUNTER_COUNT];
};

struct kernel_histogram {
	__u64 total_ns;
	__u32 buckets[HISTOGRAM_BUCKETS];
};

/*
 * For percentiles, GIL waits are also counted in ticks of 256 ns, with 16 even steps to each
 * doubling. A step's middle is within 3.2% of any wait in it, from 4 us to 68 s.
 */
#define FINE_TICK_BITS 8
#define FINE_STEP_BITS 4
#define FINE_BUCKETS 400

/* The cycles before one that is sent, back to the last one that was. */
struct summed_cycles {
	__u64 since_ns; /* 0 if there are none */
	__u64 state_ns[STATE_COUNT];
};

/* A thread's time from one switch-out to the next, or to a snapshot. */
struct cycle {
	__u32 kind;
	__s32 syscall;
	__u64 thread;
	__u64 out_ns;
	__u64 in_ns; /* equals end_ns while the thread is off CPU */
	__u64 end_ns;
	__u64 state_ns[STATE_COUNT];
	__u64 blame_ns; /* what others waited while this thread was off CPU with the GIL */
	__u64 stack;
	__u64 resource;	   /* see abi/resource.h; 0 if there is none */
	__u64 waker;	   /* the key of the traced thread that ended the sleep; or 0 */
	__u64 waker_stack; /* STACK_NONE without a `waker` */
	__u32 waker_tid;   /* with a timeline; also of an untraced waker, and of a GIL wait's */
	__u16 tags;
	__u16 activity; /* why it slept; ACTIVITY_UNKNOWN unless it did */
	struct summed_cycles summed;
};

/* One GIL wait, and the longest hold that the waiter saw during it. */
struct stall {
	__u32 kind;
	__u32 holder_tags;
	__u64 thread;
	__u64 start_ns; /* 0 if there is no wait */
	__u64 end_ns;	/* 0 while it lasts */
	__u64 gil;
	__u64 stack;
	__u64 holder_thread_pointer; /* 0 if no hold was seen */
	__u64 holder_stack;
	__u64 hold_number;
	__u64 hold_ns;
};

/*
 * A long stretch in which a thread's context_ver did not change. Its frames tell whether that is a
 * step of an event loop: see core/loop_step.h.
 */
struct loop_step {
	__u32 kind;
	__u16 switches; /* the thread has been seen to change contexts or greenlets */
	__u16 polling;	/* in a snapshot: it is asleep as an idle loop would be */
	__u64 thread;
	__u64 start_ns; /* 0 if there is none */
	__u64 end_ns;	/* in a snapshot, the last instant that is known to be in it */
	__u64 own_ns;	/* on CPU or asleep */
	__u64 stack;	/* where most of that time went; STACK_NONE if it was not walked */
};

/* A snapshot of a thread, or the record of its exit. `fine_waits` is left off if it is empty. */
struct thread_record {
	__u32 kind;
	__u16 size;
	__u16 on_cpu;
	__u64 switch_interval_us; /* as the thread last read it from its GIL; 0 if it never has */
	struct thread_totals totals; /* open_cycle included */
	struct kernel_histogram histograms[HISTOGRAM_COUNT];
	struct thread_identity identity;
	struct cycle open_cycle;
	struct stall open_wait;
	struct loop_step open_step;
	struct user_registers registers;
	__u64 hold_since_ns;	/* with uprobes; 0 if the thread does not hold the GIL */
	__u64 blocker_since_ns; /* 0 unless it is making others wait */
	__u64 blocker_stack;
	__u64 gil;
	__u32 fine_waits[FINE_BUCKETS];
};

/* EVENT_THREAD_START and EVENT_IMAGE_CHANGED. */
struct thread_notice {
	__u32 kind;
	__u32 creator_tid;
	__u64 creator_process_key;
	__u64 creator_stack;
	struct thread_identity identity;
};

struct span_event {
	__u32 kind;
	__u32 span_kind;
	__u64 thread;
	__u64 start_ns;
	__u64 end_ns;
	__u64 gil;
	__u64 stack;
	__u32 tags;
	__u32 activity; /* of a SPAN_SAMPLE */
};

/* The fields of a key of stops are those of struct cycle. */
struct weight_key {
	__u64 thread;
	__u64 stack;
	__u64 resource;
	__u64 waker;
	__u64 waker_stack;
	__u32 segment; /* the global of that name, as it was when the weight was added */
	__u16 tags;
	__u8 activity;
	__u8 sampled; /* of timer samples, and not of stops */
};

static inline struct weight_key cycle_weight_key(const struct cycle *cycle)
{
	return (struct weight_key){
		.thread = cycle->thread,
		.stack = cycle->stack,
		.resource = cycle->resource,
		.waker = cycle->waker,
		.waker_stack = cycle->waker_stack,
		.tags = cycle->tags,
		.activity = cycle->activity,
	};
}

struct weight {
	__u64 state_ns[STATE_COUNT]; /* of stops */
	__u64 blame; /* of stops, the nanoseconds that others waited; of samples, the waiters */
	__u64 count; /* of stops or of samples */
};

/*
 * A weight that bypassed the map, because the map was full or because its cycle began before the
 * global `segment_start_ns`. A snapshot has then reported the cycle's first part already.
 */
struct weight_event {
	__u32 kind;
	__u32 padding;
	__u64 out_ns; /* of a cycle that began in an earlier segment; or else 0 */
	struct weight_key key;
	struct weight weight;
};

/* One for each CPU. */
struct idle_record {
	__u64 switched_ns;
	struct kernel_histogram on_cpu;
	struct kernel_histogram off_cpu;
};

/* What a pass over all tasks does. */
enum task_iter {
	TASK_ITER_LIST,	    /* one identity for each target thread; traces nothing yet */
	TASK_ITER_SNAPSHOT, /* starts tracing target threads that are new, and records them all */
};

static_assert(sizeof(struct cycle) == 160, "no hidden padding");
static_assert(sizeof(struct weight_key) == 48, "map keys are compared byte by byte");
static_assert(sizeof(struct thread_record) == 2904 + 8 * COUNTER_COUNT, "no hidden padding");
