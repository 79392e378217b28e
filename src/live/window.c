/* Takes snapshots, and cuts the run into windows. */
#include "account/folding.h"
#include "account/views.h"
#include "live/internal.h"
#include "live/weights.h"
#include "live/window_deltas.h"

/* Often enough that no 32-bit bucket can wrap unseen. */
#define SNAPSHOT_GAP_NS (60 * NS_PER_SECOND)
/* How often the weights of exited threads leave the kernel's map. */
#define WEIGHTS_GAP_NS (2 * NS_PER_SECOND)
/* A thread that is missing from a snapshot is in the middle of sending its last record. */
#define EXIT_GRACE_US 500

/* Snapshots that only look for stacks to walk again take at most this share of the time. */
#define REWALK_COST_FACTOR 100

struct weights_read {
	struct session *session;
	uint64_t start_ns;
	bool live_threads;
};

static bool take_weight(void *context, const struct weight_key *key, const struct weight *weight)
{
	const struct weights_read *read = context;
	struct traced_thread *thread = registry_thread(&read->session->registry, key->thread);

	if (!thread) { /* it has only just started, or else was reported for the last time */
		capture_drain(read->session->capture);
		thread = registry_thread(&read->session->registry, key->thread);
	}
	if (!thread)
		return false;
	if (thread->end_ns && thread->end_ns < read->start_ns) {
		struct stack_weight *entry = weights_entry(thread, key);

		entry->in_kernel = (struct weight){0};
		weight_add(&entry->delivered, weight);
		return false;
	}
	if (read->live_threads)
		weights_entry(thread, key)->in_kernel = *weight;
	return true;
}

static void read_weights(struct session *session, bool live_threads)
{
	struct weights_read read = {session, session_now(session), live_threads};

	session->weights_read_ns = read.start_ns;
	if (session->options.sample_hz)
		capture_read_weights(session->capture, take_weight, &read);
}

static unsigned visit_missing(struct session *session, uint64_t now, bool give_up)
{
	unsigned missing = 0;

	for (unsigned i = 0; i < session->registry.processes->len; i++) {
		const struct traced_process *process = session_process(session, i);

		for (unsigned j = 0; process->live_threads && j < process->threads->len; j++) {
			struct traced_thread *thread = process->threads->pdata[j];

			if (thread->end_ns || thread->seen_ns >= now ||
			    thread->identity.start_ns >= now)
				continue;
			missing++;
			if (give_up && thread->missed_snapshot) {
				thread->seen_ns = MAX(thread->seen_ns, thread->identity.start_ns);
				registry_end_thread(&session->registry, thread, thread->seen_ns);
			}
			thread->missed_snapshot |= give_up;
		}
	}
	return missing;
}

int window_snapshot(struct session *session, uint64_t now)
{
	int error;

	session->snapshot_wanted = session->rewalk_wanted = false;
	session->snapshot_ns = now;
	capture_drain(session->capture);
	error = capture_snapshot(session->capture, now);
	session->snapshot_cost_ns = session_now(session) - now;
	capture_drain(session->capture);
	if (!error && visit_missing(session, now, false)) {
		g_usleep(EXIT_GRACE_US);
		capture_drain(session->capture);
		/* One that is still missing next time lost its last record, which the kernel
		 * counted. */
		session->snapshot_wanted = visit_missing(session, now, true) != 0;
	}
	return error;
}

void window_upkeep(struct session *session)
{
	uint64_t now = session_now(session);
	uint64_t exits_lost = capture_losses(session->capture, LOSS_THREAD_EXITS);
	bool fold = folding_is_due(&session->registry);

	if (session->snapshot_wanted ||
	    (session->rewalk_wanted &&
	     now - session->snapshot_ns > REWALK_COST_FACTOR * session->snapshot_cost_ns) ||
	    now - session->snapshot_ns > SNAPSHOT_GAP_NS ||
	    (exits_lost != session->exits_lost_at_snapshot &&
	     now - session->snapshot_ns > NS_PER_SECOND)) {
		session->exits_lost_at_snapshot = exits_lost;
		window_snapshot(session, now);
	}
	if (fold ||
	    (session->registry.exited_threads && now - session->weights_read_ns > WEIGHTS_GAP_NS))
		read_weights(session, false);
	if (fold)
		session->shortfalls[LOSS_FOLDED_THREADS] +=
			folding_fold(&session->registry, session->weights_read_ns);
}

static uint64_t loss_total(const struct session *session, int loss)
{
	if (loss == LOSS_SKIPPED_EVENTS)
		return capture_skipped_events(session->capture);
	if (loss == LOSS_LIBRARIES && session->native)
		return native_libraries_refused(session->native);
	return session->shortfalls[loss] + capture_losses(session->capture, loss);
}

static void report_losses(struct session *session, struct report *report)
{
	for (int loss = 0; loss < LOSS_COUNT; loss++) {
		uint64_t total = loss_total(session, loss);

		report->losses[loss] = sub_saturating(total, session->reported_losses[loss]);
		session->reported_losses[loss] = total;
	}
}

struct session_progress session_progress(const struct session *session)
{
	struct session_progress progress = {.stacks = session->stacks_defined};

	for (int loss = 0; loss <= LOSS_GILS; loss++)
		progress.losses += loss_total(session, loss);
	return progress;
}

static void report_idle(struct session *session, struct report *report)
{
	struct idle_record idle;

	capture_read_idle(session->capture, &idle);
	window_deltas_absorb_histogram(&report->idle[HISTOGRAM_ON_CPU], &session->seen_idle.on_cpu,
				       &idle.on_cpu);
	window_deltas_absorb_histogram(&report->idle[HISTOGRAM_OFF_CPU],
				       &session->seen_idle.off_cpu, &idle.off_cpu);
}

static void report_process(struct session *session, struct traced_process *process,
			   struct window *window)
{
	struct process_report *entry = window_deltas_report_process(window->report, process);
	struct views views = {.profile = window->profile,
			      .stacks = session->stacks,
			      .resolver = session->resolver,
			      .sample_period_ns =
				      NS_PER_SECOND / MAX(session->options.sample_hz, 1)};

	attachments_count_gap(session, process, window->report->end_ns);
	if (!entry)
		return;
	if (window->profile)
		views_begin_process(&views, entry);
	for (unsigned i = 0; i < process->threads->len; i++) {
		struct traced_thread *thread = process->threads->pdata[i];
		const struct thread_report *row;

		if (!window_deltas_is_in_window(thread, window->report))
			continue;
		row = window_deltas_report_thread(window->report, entry, thread);
		if (window->profile)
			views_add_thread(&views, row, thread);
	}
	if (window->profile)
		views_end_process(&views);
}

static bool was_reported(struct traced_thread *thread, void *report)
{
	return window_deltas_is_in_window(thread, report);
}

int session_take(struct session *session, bool last, struct window *window)
{
	struct report *report;
	uint64_t now;
	int error;

	/* Weights come first: an interval that ends in between is then late, but never counted
	 * twice. */
	if (last)
		capture_freeze(session->capture);
	else
		read_weights(session, true);
	now = session_now(session);
	session->end_ns = last ? now : 0;
	error = window_snapshot(session, now);
	if (error)
		return error;
	interpreters_update(session);
	records_walk_blocked(session);
	labels_refresh(session, last);
	if (last || session->registry.exited_threads)
		read_weights(session, last);

	report = report_new();
	report->start_ns = session->window_start_ns;
	report->end_ns = session->window_start_ns = now;
	report->start_unix_ns = report->start_ns + session_unix_offset(session);
	report->settings.histogram_unit_ns = session->options.histogram_unit_ns;
	*window = (struct window){
		report, session->options.sample_hz ? profile_new(report, session->stacks) : NULL};
	for (unsigned i = 0; i < session->registry.processes->len; i++)
		report_process(session, session_process(session, i), window);
	if (session->options.include_idle)
		report_idle(session, report);
	report_losses(session, report);
	registry_remove(&session->registry, was_reported, report);
	return 0;
}

void window_clear(struct window *window)
{
	g_clear_pointer(&window->profile, profile_free);
	g_clear_pointer(&window->report, report_free);
}
