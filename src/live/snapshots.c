#include "live/snapshots.h"

#include "live/records.h"

/* A thread that is missing from a snapshot is in the middle of sending its last record. */
#define EXIT_GRACE_US 500

/* Snapshots that only look for stacks to walk again take at most this share of the time. */
#define REWALK_COST_FACTOR 100

/* With `give_up`, ends each thread that is missing from two snapshots in a row. */
static unsigned count_missing(struct tracer *tracer, uint64_t now, bool give_up)
{
	unsigned missing = 0;

	for (unsigned i = 0; i < tracer_process_count(tracer); i++) {
		const struct traced_process *process = tracer_process(tracer, i);

		for (unsigned j = 0; process->live_threads && j < process->threads->len; j++) {
			struct traced_thread *thread = process->threads->pdata[j];

			if (thread->end_ns || thread->seen_ns >= now ||
			    thread->identity.start_ns >= now)
				continue;
			missing++;
			if (give_up && thread->missed_snapshot) {
				thread->seen_ns = MAX(thread->seen_ns, thread->identity.start_ns);
				records_end_thread(tracer, thread);
			}
			thread->missed_snapshot |= give_up;
		}
	}
	return missing;
}

int snapshots_take(struct snapshots *snapshots, struct tracer *tracer, uint64_t now)
{
	int error;

	tracer->snapshot_wanted = tracer->rewalk_wanted = false;
	snapshots->taken_ns = now;
	snapshots->lost_exits = capture_losses(tracer->capture, LOSS_THREAD_EXITS);
	capture_drain(tracer->capture);
	error = capture_snapshot(tracer->capture, now);
	snapshots->cost_ns = clock_kernel_ns() - now;
	capture_drain(tracer->capture);
	if (!error && count_missing(tracer, now, false)) {
		g_usleep(EXIT_GRACE_US);
		capture_drain(tracer->capture);
		/* One that is still missing next time lost its last record: LOSS_THREAD_EXITS. */
		tracer->snapshot_wanted = count_missing(tracer, now, true) != 0;
	}
	return error;
}

bool snapshots_are_due(const struct snapshots *snapshots, const struct tracer *tracer, uint64_t now)
{
	uint64_t age_ns = now - snapshots->taken_ns;

	return tracer->snapshot_wanted ||
	       (tracer->rewalk_wanted && age_ns > REWALK_COST_FACTOR * snapshots->cost_ns) ||
	       (age_ns > NS_PER_SECOND &&
		capture_losses(tracer->capture, LOSS_THREAD_EXITS) != snapshots->lost_exits);
}
