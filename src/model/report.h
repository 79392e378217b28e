/* Where each thread's time went in one window. Strings are valid UTF-8, but untrusted. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "abi/states.h"
#include "model/losses.h"

struct histogram {
	uint64_t count;
	uint64_t total_ns;
	uint64_t buckets[HISTOGRAM_BUCKETS];
};

enum gil_source {
	GIL_SCHEDULER,
	GIL_UPROBES,
	GIL_DISABLED,
	GIL_NOT_PYTHON,
	GIL_UNSUPPORTED,
	GIL_UNREADABLE, /* whether it is Python is not known */
	GIL_SOURCE_COUNT,
};

/* How a run was set up, as far as that decides what its figures mean. */
struct run_settings {
	uint64_t histogram_unit_ns;
	uint64_t stall_ns;  /* 0 if stalls were not watched */
	uint32_t sample_hz; /* 0 without stacks */
	uint32_t machine_cpus;
	bool timeline;
	bool uprobes;
	bool untraced_children; /* a target had descendants that were not followed */
};

/* The stop that a thread was in when the window ended. */
struct blocked_on {
	uint64_t since_ns; /* 0 if it was running; no earlier than the start of the run */
	uint64_t holder;   /* the key of the thread that held the lock; 0 if none is known */
	uint32_t deadlock; /* the same for all threads of one cycle; 0 if it is in none */
};

struct thread_report {
	uint64_t key;	 /* unlike a tid, never reused */
	int tid;	 /* 0 in a row that stands for many threads */
	uint64_t folded; /* how many exited threads this row sums; 0 for a single thread */
	char *name;
	bool exited;
	uint64_t wall_ns;
	uint64_t state_ns[STATE_COUNT]; /* adds up to wall_ns */
	uint64_t counters[COUNTER_COUNT];
	struct blocked_on blocked;

	/* Of the waits that ended in the window; meaningful if gil_source_is_measured(). */
	uint64_t gil_waits;
	uint64_t gil_wait_p50_ns;
	uint64_t gil_wait_p99_ns;
	uint64_t gil_wait_max_ns;

	bool holds_measured; /* whether the next two are */
	uint64_t gil_takes;
	uint64_t gil_hold_ns;

	struct histogram *histograms; /* HISTOGRAM_COUNT of them, or nullptr unless asked for */
};

/* The states of all of a process's threads over one stretch of a window. */
struct state_slice {
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t state_ns[STATE_COUNT];
};

struct process_report {
	uint64_t key; /* unlike a pid, never reused */
	int pid;
	int parent_pid; /* 0 if unknown */
	char *comm;
	char *cmdline; /* as ps shows it; nullptr if unknown */
	char *python;  /* such as "3.11.2"; nullptr if not Python */
	bool exited;
	enum gil_source gil;
	uint64_t switch_interval_ns; /* 0 if unknown */
	unsigned cpus; /* that its threads may run on; 0 if unknown, as without a profile */
	unsigned quota_millicpus; /* the tightest quota of its cgroups; 0 if there is none */
	uint64_t throttled_ns;	  /* how long that quota kept its cgroup from running */
	GPtrArray *threads;	  /* struct thread_report, in the order first seen */
	struct histogram histograms[HISTOGRAM_COUNT];
	GArray *history; /* struct state_slice, in order; empty without a profile */
};

struct report {
	uint64_t start_ns; /* CLOCK_MONOTONIC */
	uint64_t end_ns;
	uint64_t start_unix_ns;
	struct run_settings settings;
	uint64_t exact_stop_ns; /* the stacks of shorter stops were sampled; 0 if none was */
	GPtrArray *processes;	/* struct process_report, in the order first seen */
	struct histogram idle[HISTOGRAM_COUNT]; /* the idle task's; empty unless asked for */
	uint64_t losses[LOSS_COUNT];
};

struct report *report_new(void);
void report_free(struct report *report);

struct process_report *process_report_new(void);
void process_report_free(struct process_report *process);
void thread_report_free(struct thread_report *thread);

/* Makes the thread's histograms if it has none. */
struct histogram *thread_report_histogram(struct thread_report *thread, enum histogram_kind kind);

bool report_has_losses(const struct report *report);

/* As in JSON, such as "network"; nullptr for ACTIVITY_UNKNOWN. */
const char *activity_name(enum activity activity);

void histogram_add(struct histogram *sum, const struct histogram *part);

static inline bool gil_source_is_measured(enum gil_source source)
{
	return source == GIL_SCHEDULER || source == GIL_UPROBES;
}
