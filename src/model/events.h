/*
 * The event stream: all that is known of a run, with no address of the target left in it. live/
 * and the reader of a recording produce it. account/ and the writer of a recording consume it.
 *
 * The stream is a row of segments of time, and each can be read without the others:
 * - Strings, frames and stacks are numbered from 1 in the order of their definitions, afresh in
 *   each segment, and are defined before their first use. Number 0 means none.
 * - Counts and durations are those of the segment alone.
 * - A thread comes before its histograms. Spans, stalls and weights may come before their thread.
 * Times are the kernel's CLOCK_MONOTONIC. Keys, unlike pids and tids, are never reused.
 */
#pragma once

#include "model/report.h"
#include "model/span.h"
#include "model/stacks.h"

/* Recordings store the numbers of this file's enums, and recording/fields.c lists its members. */
enum trace_event_type {
	TRACE_SEGMENT_BEGIN,
	TRACE_STRING,
	TRACE_FRAME,
	TRACE_STACK,
	TRACE_PROCESS,
	TRACE_THREAD,
	TRACE_HISTOGRAM,
	TRACE_WAIT_LENGTH,
	TRACE_WEIGHT,
	TRACE_SPAN,
	TRACE_STALL,
	TRACE_LOSS,
	TRACE_SEGMENT_END,
};

struct trace_segment_begin {
	uint64_t start_ns;
	uint64_t start_unix_ns;
	struct run_settings settings;
};

struct trace_segment_end {
	uint64_t end_ns;
	uint64_t exact_stop_ns; /* see struct report */
};

struct trace_frame {
	enum frame_kind kind;
	uint32_t function; /* a string */
	uint32_t file;	   /* a string */
	int32_t line;
	int32_t first_line;
	bool coroutine;
};

struct trace_stack {
	uint32_t parent; /* a stack */
	uint32_t frame;
};

/* The fields are those of struct process_report, as of the segment's end. */
struct trace_process {
	uint64_t key;
	int32_t pid;
	int32_t parent_pid;
	uint32_t comm;	  /* a string */
	uint32_t cmdline; /* a string */
	uint32_t python;  /* a string */
	bool exited;
	enum gil_source gil;
	uint64_t switch_interval_ns;
	uint32_t cpus;
	uint32_t quota_millicpus;
	uint64_t throttled_ns;
};

/* The fields are those of struct thread_report. */
struct trace_thread {
	uint64_t key;
	uint64_t process;
	int32_t tid;
	uint32_t name;		/* a string */
	uint32_t creator_stack; /* 0 if it began before the run */
	bool exited;
	bool holds_measured;
	uint64_t wall_ns;
	uint64_t state_ns[STATE_COUNT];
	uint64_t counters[COUNTER_COUNT];
	uint64_t gil_waits;
	uint64_t gil_wait_max_ns;
	uint64_t gil_takes;
	uint64_t gil_hold_ns;
	uint64_t running_blame_ns; /* what others waited while it ran with the GIL */
	uint64_t free_gil_ns;	   /* what it saw others wait while the GIL was free */
	struct blocked_on blocked;
};

struct trace_histogram {
	uint64_t thread; /* 0 for the idle task */
	enum histogram_kind kind;
	struct histogram histogram;
};

/* How many of a thread's GIL waits fell in one of the FINE_BUCKETS. */
struct trace_wait_length {
	uint64_t thread;
	uint32_t bucket;
	uint32_t count;
};

enum weight_kind {
	WEIGHT_STOPS,	/* time off CPU, of stops that began and ended in the segment */
	WEIGHT_SAMPLES, /* timer samples of a running thread */
	/*
	 * The segment's part of a stop that had not ended by its end, and of one that began before
	 * its start and ended in it. Only the last part knows the waker.
	 */
	WEIGHT_OPEN_STOP,
	WEIGHT_CLOSED_STOP,
};

/*
 * What one stack of one thread weighs. Several weights may share both, and then add up. Where stops
 * are sampled, each amount is already multiplied by the inverse of its chance of being taken.
 */
struct trace_weight {
	uint64_t thread;
	enum weight_kind kind;
	uint32_t stack;
	uint32_t tags;
	enum activity activity;
	uint32_t resource; /* a string */
	uint32_t waker_stack;
	uint64_t waker;			/* a thread; 0 if it is not traced, or none is known */
	uint64_t count;			/* of stops or of samples */
	uint64_t state_ns[STATE_COUNT]; /* of stops */
	uint64_t blame; /* of stops, the nanoseconds that others waited; of samples, the waiters */
};

/* The fields are those of struct stall_report. */
struct trace_stall {
	int32_t pid;
	uint32_t comm; /* a string */
	uint64_t start_ns;
	uint64_t duration_ns;
	bool ongoing;
	bool clipped;
	bool of_loop;
	uint64_t switch_interval_ns;
	struct trace_stall_party {
		uint64_t thread;
		int32_t tid;
		uint32_t name; /* a string */
		uint32_t stack;
	} waiter, holder;
	uint64_t gil;
	uint64_t hold_number;
	uint64_t hold_ns;
	uint32_t holder_tags;
};

struct trace_loss {
	enum loss loss;
	uint64_t count;
};

struct trace_event {
	enum trace_event_type type;
	union {
		struct trace_segment_begin begin;
		const char *string; /* valid UTF-8, and only lent */
		struct trace_frame frame;
		struct trace_stack stack;
		struct trace_process process;
		struct trace_thread thread;
		struct trace_histogram histogram;
		struct trace_wait_length wait_length;
		struct trace_weight weight;
		struct span span;
		struct trace_stall stall;
		struct trace_loss loss;
		struct trace_segment_end end;
	};
};

typedef void trace_event_fn(void *context, const struct trace_event *event);
