/* What the files of session/ share. */
#pragma once

#include <signal.h>

#include "capture/capture.h"
#include "live/registry.h"
#include "live/session.h"
#include "resolve/resolver.h"
#include "target/launch.h"

struct session {
	struct session_options options;
	struct launch launch;
	struct capture *capture;
	struct registry registry;
	struct python_finder *finder;
	struct stack_table *stacks;
	struct native *native;
	struct resolver *resolver;
	GHashTable *short_lived_creators;
	GArray *walks; /* threads whose stack has yet to be walked; may be NULL */

	int poll_fd;
	int signal_fd;
	int64_t clock_offset_ns; /* of the tracer's time namespace */
	uint64_t start_ns;	 /* 0 until tracing begins */
	uint64_t window_start_ns;
	uint64_t end_ns; /* 0 until the last window is taken */
	uint64_t snapshot_ns;
	uint64_t weights_read_ns;
	uint64_t busy_until_ns; /* threads are coming or going, mostly without a wake-up */
	uint64_t names_allowed_ns;
	unsigned next_to_label;
	bool snapshot_wanted;
	bool rewalk_wanted; /* unwind tables have come in, which threads may have blocked without */
	uint64_t snapshot_cost_ns;
	bool ended;
	int probe_error; /* the first failure to attach --uprobes or --gc */

	uint64_t stacks_defined;
	uint64_t exits_lost_at_snapshot;
	uint64_t shortfalls[LOSS_COUNT];
	uint64_t reported_losses[LOSS_COUNT];
	struct idle_record seen_idle;
};

static inline struct traced_process *session_process(const struct session *session, unsigned index)
{
	return session->registry.processes->pdata[index];
}

/* What to add to session_now() to get the time of day. */
uint64_t session_unix_offset(const struct session *session);

/* records.c */
void records_handle(void *session, const void *record, size_t size);
void records_walk_blocked(struct session *session);

/* span_events.c: to the options' callbacks. */
void span_events_cycle(struct session *session, const struct cycle *cycle);
void span_events_span(struct session *session, const struct span_event *event);
void span_events_stall(struct session *session, const struct stall *stall, uint64_t now);
void span_events_creation(struct session *session, const struct traced_thread *thread,
			  int creator_tid);
void span_events_unfinished(struct session *session, const struct thread_record *record);

/* interpreters.c */
void interpreters_inherit(struct session *session, struct traced_process *child,
			  const struct traced_process *parent, uint64_t fork_ns);
void interpreters_notice(struct session *session, struct traced_process *process,
			 const struct thread_identity *identity);
uint64_t interpreters_update(struct session *session); /* returns when it is next due */
void interpreters_release(struct session *session, struct traced_process *process);
bool interpreters_wants_native(const struct session *session, const struct traced_process *process);

/* labels.c: thread names, and the GIL's settings. */
void labels_notice_thread(struct session *session, struct traced_process *process);
uint64_t labels_update(struct session *session); /* returns when it is next due */
void labels_refresh(struct session *session, bool regardless_of_cost);
void labels_read_gil(struct traced_process *process);

/* attachments.c: what is attached to, or noted of, one interpreter. */
void attachments_add(struct session *session, struct traced_process *process);
void attachments_notice_exit(struct session *session, struct traced_thread *thread);
void attachments_notice_end(struct session *session, struct traced_process *process,
			    uint64_t end_ns);
void attachments_count_gap(struct session *session, struct traced_process *process,
			   uint64_t until_ns);
void attachments_remove(struct session *session, struct traced_process *process);

/* window.c */
int window_snapshot(struct session *session, uint64_t now);
void window_upkeep(struct session *session);

/* announce.c */
int announce_tracing(const struct session *session);
