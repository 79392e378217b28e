/* Loads and attaches the BPF programs, and hands their raw records to a callback. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "abi/process.h"
#include "abi/thread.h"

struct capture;
struct unwind_sink;

/* A record starts with its enum event_kind. */
typedef void capture_record_fn(void *context, const void *record, size_t size);

struct capture_options {
	struct settings settings;
	const int *pids;
	size_t pid_count;
	unsigned sample_hz; /* for a profile, a timeline or the steps of event loops */
	bool gc;
	capture_record_fn *on_record;
	void *context;
};

/* These report their own failures. Nothing is traced before the first snapshot. */
int capture_open(const struct capture_options *options, struct capture **capture);
void capture_close(struct capture *capture);

typedef void capture_identity_fn(void *context, const struct thread_identity *identity);
int capture_list(struct capture *capture, capture_identity_fn *visit, void *context);

/* Starts tracing any target that is new, and delivers a record of every thread as of `now`. */
int capture_snapshot(struct capture *capture, uint64_t now);

/* Stops weights and spans from changing. */
void capture_freeze(struct capture *capture);

/* Has every stack and code id defined again at its next use. */
void capture_forget_stacks(struct capture *capture);

/* The length from which every stop since the last call has its stack; 0 if all have. */
uint64_t capture_take_exact_stop_ns(struct capture *capture);

/* Wakes an edge-triggered poll when records want reading. Most records come without a wake-up. */
int capture_fd(const struct capture *capture);

/* Delivers at least all that is in the ring now. Returns whether it caught up. */
bool capture_drain(struct capture *capture);

/* These two fail silently, as the process may just have gone. */
int capture_set_python(struct capture *capture, int pid, uint64_t image,
		       const struct python_runtime *runtime);
int capture_set_holder(struct capture *capture, int pid, const struct holder_at_attach *holder);

/* From here on, weights are summed apart from those so far. */
void capture_begin_segment(struct capture *capture, uint64_t start_ns);

/*
 * Visits and removes the weights of earlier segments, or `all`. A snapshot must come first, as it
 * waits for any switch that is still adding to them. Reports its own failures.
 */
typedef void capture_weight_fn(void *context, const struct weight_key *key,
			       const struct weight *weight);
int capture_take_weights(struct capture *capture, bool all, capture_weight_fn *visit,
			 void *context);

/* All three count from the start of the run. */
uint64_t capture_losses(const struct capture *capture, enum loss loss);
uint64_t capture_skipped_events(const struct capture *capture);
int capture_read_idle(const struct capture *capture, struct idle_record *sum);

/* nullptr unless native frames are captured. */
struct unwind_sink *capture_unwind_sink(const struct capture *capture);
