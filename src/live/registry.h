/* The processes and threads of a run: those alive, and those that exited in the open segment. */
#pragma once

#include <errno.h>

#include "abi/thread.h"
#include "base/saturating.h"
#include "model/report.h"
#include "python/python.h"
#include "target/cpu_quota.h"

/* The last counts seen of a live thread, to subtract from the next. */
struct seen_counts {
	struct kernel_histogram histograms[HISTOGRAM_COUNT];
	uint32_t *fine_waits; /* FINE_BUCKETS of them, from its first wait */
};

/* How much has been emitted of a stop that crosses the edge of a segment. */
struct emitted_stop {
	uint64_t out_ns;
	struct weight weight;
	bool ended;
};

/* What is known of the steps of a thread's event loop, if it runs one. */
struct loop_progress {
	bool switches;		/* see struct loop_step */
	uint64_t emitted_ns;	/* spans cover its steps up to here */
	uint64_t open_start_ns; /* of the last step that was emitted before it ended */
	uint64_t ended_start_ns;
	uint64_t walked_start_ns; /* of the last step that user space walked */
	bool walked_outside;	  /* that step was no event loop's */
};

struct traced_thread {
	struct thread_identity identity;
	struct traced_process *process;
	char *name;	  /* Python's; nullptr until read */
	uint64_t end_ns;  /* 0 while it lives */
	uint64_t seen_ns; /* of its last record */
	bool missed_snapshot;
	bool is_done; /* its exit has been emitted */

	/* For thread_deltas.c. */
	struct thread_totals totals;
	struct thread_totals reported;
	struct seen_counts *seen;
	uint64_t correction_ns; /* carried over to the next segment */
	uint64_t longest_wait_ns;
	GArray *wait_lengths; /* struct trace_wait_length; nullptr if there are none to emit */
	struct histogram
		*histograms[HISTOGRAM_COUNT]; /* each nullptr if there is nothing to emit */

	/* For weight_events.c. */
	struct cycle open_cycle; /* as of its last record */
	struct emitted_stop emitted_stop;

	/* For blocked.c. */
	struct blocked_on blocked; /* as last read; zero if no holder was found */

	/* For stack_ids.c. */
	uint64_t creator_stack_id;
	uint64_t attach_stack_id;
	uint64_t lacking_id; /* a stack that lacked unwind tables, and what it was with them */
	uint64_t rewalked_id;
	uint64_t walked_out_ns; /* a stop that the kernel had yet to walk, and its stack */
	uint64_t walked_id;

	struct loop_progress loop; /* for loop_events.c */

	bool timeline_closed;
	uint64_t ended_stall_ns; /* the start of the last stall that was emitted as ended */
};

/*
 * The search for an interpreter in a process's present image, and what is attached to it. A "look"
 * is one attempt of that search.
 */
struct interpreter_watch {
	uint64_t image;	   /* 0 when nothing is watched */
	uint64_t since_ns; /* the fork or exec that made it, or else the start of its tracing */
	struct process *handle;
	struct python *python;
	enum python_status status;
	int error;
	uint64_t executable_pages;
	bool has_new_code;    /* since the last look that saw the image */
	uint64_t examined_ns; /* when that was; 0 if there has been none */
	uint64_t look_ns;     /* when to look next; 0 for not unless something changes */
	uint64_t first_look_ns;
	uint64_t last_look_ns;
	uint64_t earliest_look_ns;
	uint64_t names_ns; /* when to read thread names next; 0 for at the next report */
	uint64_t facts_ns; /* when the facts were last read with them */
	uint64_t newest_thread_ns;
	bool needs_attachments;
	bool has_c_threads; /* see NATIVE_FOR_C_THREADS */
	bool has_gevent_hub;
	uint64_t gevent_pages; /* `executable_pages` when that was last checked */

	struct uprobe *uprobe;
	uint32_t uprobe_tid;	/* 0 until it is attached */
	uint64_t uprobe_gap_ns; /* unseen takes are counted up to here; 0 outside a gap */
	uint64_t probed_since_ns;
	GPtrArray *gc_probes;
};

struct traced_process {
	uint64_t key;
	int pid;
	char comm[COMM_SIZE];
	uint64_t image;
	GPtrArray *threads; /* in the order first seen */
	unsigned live_threads;

	int parent_pid;
	char *cmdline;
	char *python_version;
	enum gil_source gil;
	uint64_t switch_interval_ns;
	uint64_t read_interval_ns; /* the switch interval as last read from its memory */
	unsigned cpus;
	struct cpu_quota quota;
	struct interpreter_watch watch;
};

struct registry {
	GPtrArray *processes; /* in the order first seen */
	GHashTable *processes_by_key;
	GHashTable *threads_by_key;
	unsigned live_threads;
	unsigned exited_threads;
};

/* The other errors mean that the process, or the thread that it was read through, has gone. */
static inline bool watch_is_unreadable(const struct interpreter_watch *watch)
{
	return watch->error && watch->error != -ESRCH && watch->error != -ENOENT &&
	       watch->error != -EAGAIN;
}

/* Tells GILs apart without giving away their addresses, which forked workers share anyway. */
uint64_t traced_gil_id(const struct traced_thread *thread, uint64_t address);

void registry_init(struct registry *registry);
void registry_clear(struct registry *registry);

/* Finds the thread and its process, or makes them, and takes in what may have changed. */
struct traced_thread *registry_add_thread(struct registry *registry,
					  const struct thread_identity *identity);

struct traced_process *registry_process(const struct registry *registry, uint64_t key);
struct traced_thread *registry_thread(const struct registry *registry, uint64_t key);

void registry_end_thread(struct registry *registry, struct traced_thread *thread, uint64_t end_ns);

/* Drops the threads that are done, and the unwatched processes that are left empty. */
void registry_remove_done(struct registry *registry);

/* Valid UTF-8, which the caller frees. */
char *registry_thread_name(const struct traced_thread *thread);
char *registry_process_name(const struct traced_process *process);
