/*
 * A fake kernel that runs the real BPF programs, compiled for the host. It has one traced process,
 * whose threads are numbered from 0 and have a CPU each. A test moves them and the clock by hand.
 */
#pragma once

#include <stdint.h>

#include "abi/process.h"
#include "abi/thread.h"

#define KERNEL_THREADS 12
#define KERNEL_GILS 32

/* CPython's GIL, as laid out on glibc. */
struct fake_gil {
	struct gil_head head;
	uint32_t cond[12];
	uint32_t mutex[10];
	uint32_t switch_cond[12];
	uint32_t switch_mutex[10];
};

enum kernel_stop {
	KERNEL_SIGSTOP,
	KERNEL_PTRACE,
	KERNEL_FREEZE_V2,
	KERNEL_FREEZE_V1,
};

struct kernel {
	uint64_t now;
	/* The process's memory. Each thread state leads to an interpreter, and that to a GIL. */
	struct {
		struct fake_gil gils[KERNEL_GILS];
		uint64_t interpreters[KERNEL_GILS][2];
		uint64_t tstates[KERNEL_THREADS];
		uint64_t tls[KERNEL_THREADS];
		uint32_t lock;
	} memory;
	bool irq_time_accounting;
	/* Faults. */
	bool hide_next_switch;
	bool ring_full;
	bool out_of_memory;
	void (*before_next_copy)(void); /* runs inside the next snapshot, as another CPU might */
	/* What has come through the ring. */
	uint64_t off_cpu_blame_ns[KERNEL_THREADS];
	uint64_t weighed_blame; /* nanoseconds of stops, and waiters of samples */
	uint32_t sample_tags;
	unsigned stalls;
	struct stall last_stall;
};

extern struct kernel kernel;

/* Starts afresh with this many threads, all asleep on a lock, and none traced yet. */
void kernel_boot(struct settings options, int thread_count);
/* What user space does once it has found the interpreter. */
void kernel_set_python(void);
/* The task iterator's record of one thread, which it starts to trace if need be. Zero if none. */
struct thread_record kernel_snapshot(int thread);
uint64_t kernel_losses(enum loss loss);
uint64_t kernel_tstate(int thread);
/* As if the budget of walks were spent. It lasts only in an `exact` run, which keeps no budget. */
void kernel_set_threshold(uint32_t ns);

void kernel_advance(uint64_t ns);
/* Takes back CPU time from a running thread, as if that much of its slice had gone elsewhere. */
void kernel_steal(int thread, uint64_t ns);
void kernel_interrupt(int thread, uint64_t ns);

/* These switch a running thread out. */
void kernel_futex_wait(int thread, const void *futex, bool timed);
void kernel_sleep(int thread);
void kernel_preempt(int thread);
void kernel_stop(int thread, enum kernel_stop how);
/* Goes back into the call that a stop interrupted, as the kernel does. */
void kernel_restart(int thread);
void kernel_exit(int thread);

/* `waker` is the thread that calls futex wake, or -1 for a timer or a signal. */
void kernel_wake(int thread, int waker);
/* The kernel counts `latency_ns` of the time before this switch-in as CPU time. */
void kernel_run(int thread, uint64_t latency_ns);
void kernel_sample(int thread);

/* The cgroup v1 freezer changes the state of a sleeping thread, and does not wake it. */
void kernel_freeze_in_place(int thread, bool freeze);
void kernel_move_cgroup(int thread, bool inside);
/* Leaves the thread's state as it is in the middle of a switch-out on another CPU. */
void kernel_stall_in_switch(int thread);
