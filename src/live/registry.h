/* The processes and threads of a run: those alive, and those that exited since the last report. */
#pragma once

#include "abi/thread.h"
#include "model/report.h"
#include "python/python.h"

/* The last counts seen of a live thread, to subtract from the next. */
struct seen_counts {
	struct kernel_histogram histograms[HISTOGRAM_COUNT];
	uint32_t *fine_waits; /* FINE_BUCKETS of them, from its first wait */
};

struct traced_thread {
	struct thread_identity identity;
	struct traced_process *process;
	char *name;	  /* Python's; NULL until read */
	uint64_t end_ns;  /* 0 while it lives */
	uint64_t seen_ns; /* of its last record */
	uint64_t folded;  /* in a row that sums exited threads, how many */

	struct thread_totals totals;
	struct thread_totals reported;
	struct seen_counts *seen;

	/* Since the last report. */
	uint64_t longest_wait_ns;
	GArray *wait_lengths;	      /* see wait_lengths.h */
	struct histogram *histograms; /* NULL unless kept for each thread */

	GHashTable *weights; /* see weights.h */
	struct stack_weight *open_weight;
	uint32_t attach_stack;
	uint64_t rewalked_id; /* a stack that lacked unwind tables, and what it was with them */
	uint32_t rewalked_stack;
	bool timeline_closed;
	bool missed_snapshot;
	uint32_t creator_stack;
	uint64_t told_stall_ns; /* the start of the last stall that was reported as ended */
};

/* The search for an interpreter in a process's present image, and what hangs on the result. */
struct interpreter_watch {
	uint64_t image; /* 0 when nothing is watched */
	struct process *handle;
	struct python *python;
	enum python_status status;
	int error;
	uint64_t executable_pages;
	bool has_new_code; /* since the last look */
	uint64_t look_ns;  /* when to look next; 0 for not unless something changes */
	uint64_t first_look_ns;
	uint64_t last_look_ns;
	uint64_t earliest_look_ns;
	uint64_t names_ns; /* when to read thread names next; 0 for at the next report */
	uint64_t newest_thread_ns;
	bool needs_attachments;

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
	struct traced_thread *folded; /* in `threads`, or NULL */

	char *python_version;
	enum gil_source gil;
	uint64_t switch_interval_ns;
	unsigned cpus;
	struct histogram histograms[HISTOGRAM_COUNT]; /* since the last report */
	struct interpreter_watch watch;
};

struct registry {
	GPtrArray *processes; /* in the order first seen */
	GHashTable *processes_by_key;
	GHashTable *threads_by_key;
	unsigned live_threads;
	unsigned exited_threads;
};

/* How far a running total has come; a snapshot's guess may have put `before` ahead. */
static inline uint64_t sub_saturating(uint64_t now, uint64_t before)
{
	return now > before ? now - before : 0;
}

void registry_init(struct registry *registry);
void registry_clear(struct registry *registry);

/* Each finds the entry, or makes it, and takes in what may have changed. */
struct traced_process *registry_note_process(struct registry *registry,
					     const struct thread_identity *identity);
struct traced_thread *registry_note_thread(struct registry *registry,
					   const struct thread_identity *identity);

struct traced_process *registry_process(const struct registry *registry, uint64_t key);
struct traced_thread *registry_thread(const struct registry *registry, uint64_t key);

void registry_end_thread(struct registry *registry, struct traced_thread *thread, uint64_t end_ns);

/* The row that sums a process's exited threads. */
struct traced_thread *registry_folded_row(struct traced_process *process);

/* Drops the exited threads that `gone` picks, and the unwatched processes that are left empty. */
typedef bool registry_filter_fn(struct traced_thread *thread, void *context);
void registry_remove(struct registry *registry, registry_filter_fn *gone, void *context);

/* Valid UTF-8, which the caller frees. */
char *registry_thread_name(const struct traced_thread *thread);
char *registry_process_name(const struct traced_process *process);
