/* What is kept for each Python process. It hangs off the leader's task, and so dies with it. */
#pragma once

#include "abi/python.h"

#define GILS_PER_PROCESS 24
/* How far into a cache line the kernel puts a value of task storage. Only speed depends on it. */
#define TASK_STORAGE_OFFSET 8

/* A hold that another thread found to be over, kept for its holder to collect. */
struct ended_hold {
	__u64 holder; /* a thread state; 0 if there is none */
	__u64 blame_ns;
	__u64 since_ns;
	__u64 until_ns;
};

/* One GIL's waiters and blame. Only BPF writes it: see bpf/core/blame.h. */
struct gil_record {
	__u64 waiting;	      /* the waiters' count and their summed time, packed */
	__u64 waiting_coarse; /* the same in larger units */
	__u64 charged_ns;     /* how much of that time has been charged */
	__u64 hold_since_ns;  /* since when the present hold has made someone wait */
	__u64 waiter_left_ns; /* when a waiter last got a CPU */
	__u64 seen_holder;    /* the thread state last seen with the GIL; 0 after a drop */
	__u64 holder;	      /* the key of the thread that last saw itself hold it; 0 if unknown */
	__u32 retaken_number; /* the switch_number at which a holder last outran a woken waiter */
	bool free;	      /* dropped, and no waiter has run since */
	bool drop_requested;  /* a waiter has timed out during the present hold */
	bool drops_in_collections; /* one has been seen: see blame_find_collector() */
	/* The above fills the one cache line that moves between CPUs at every hand-over. */
	struct ended_hold ended[2];
	__u64 address;
	__u64 drawn_ns;	 /* the end of the last hold on the timeline */
	__u64 collector; /* the key of a thread that dropped the GIL during a collection */
};

struct python_process {
	__u64 image;	 /* the rest means nothing to a thread of another image */
	__u64 frozen_ns; /* the last freeze by cgroup v1: see bpf/core/freezer.h */
	__u64 thawed_ns; /* 0 while it lasts */
	/* How long the holders of the main interpreter's GIL were preempted: see bpf/hooks/stall.h.
	 */
	__u64 preempted_ns;
	__u64 preempted_since_ns; /* 0 unless its holder is preempted now */
	__u64 padding[2];	  /* to the next cache line */
	struct gil_record gils[GILS_PER_PROCESS];
	struct python_runtime runtime;
};

static_assert((TASK_STORAGE_OFFSET + __builtin_offsetof(struct python_process, gils)) % 64 == 0,
	      "the main GIL's record starts a cache line");

/* A hold that began before tracing did shows in no event, so user space reports it. */
struct holder_at_attach {
	__u64 image;
	__u64 since_ns;
	__u64 holder;  /* the thread pointer of whoever held the GIL just after since_ns */
	__u64 uprobes; /* whether they have been firing since then */
};
