#include "live/thread_deltas.h"

#include <string.h>

/* Buckets wrap, and a snapshot's guess about an unfinished interval can be taken back. */
static uint32_t take_increase(uint32_t *seen, uint32_t now)
{
	int32_t increase = (int32_t)(now - *seen);

	if (increase <= 0)
		return 0;
	*seen = now;
	return (uint32_t)increase;
}

/* What `total` has gained over `reported`, up to `limit`. The rest waits for the next segment. */
static uint64_t take_count(__u64 *reported, uint64_t total, uint64_t limit)
{
	uint64_t count = MIN(sub_saturating(total, *reported), limit);

	*reported += count;
	return count;
}

void thread_deltas_absorb_histogram(struct histogram *sum, struct kernel_histogram *seen,
				    const struct kernel_histogram *now)
{
	for (int i = 0; i < HISTOGRAM_BUCKETS; i++) {
		uint32_t count = take_increase(&seen->buckets[i], now->buckets[i]);

		sum->buckets[i] += count;
		sum->count += count;
	}
	sum->total_ns += take_count(&seen->total_ns, now->total_ns, UINT64_MAX);
}

static void absorb_waits(struct traced_thread *thread, const struct thread_record *record)
{
	struct seen_counts *seen = thread->seen;

	if (!seen->fine_waits)
		seen->fine_waits = g_new0(uint32_t, FINE_BUCKETS);
	if (!thread->wait_lengths)
		thread->wait_lengths = g_array_new(FALSE, FALSE, sizeof(struct trace_wait_length));
	for (unsigned bucket = 0; bucket < FINE_BUCKETS; bucket++) {
		struct trace_wait_length length = {
			thread->identity.key, bucket,
			take_increase(&seen->fine_waits[bucket], record->fine_waits[bucket])};

		if (length.count)
			g_array_append_val(thread->wait_lengths, length);
	}
	thread->longest_wait_ns = MAX(thread->longest_wait_ns, record->totals.gil_wait_max_ns);
}

void thread_deltas_absorb(struct traced_thread *thread, const struct thread_record *record)
{
	for (int kind = 0; kind < HISTOGRAM_COUNT; kind++) {
		struct kernel_histogram *seen = &thread->seen->histograms[kind];

		if (!memcmp(seen, &record->histograms[kind], sizeof(*seen)))
			continue;
		if (!thread->histograms[kind])
			thread->histograms[kind] = g_new0(struct histogram, 1);
		thread_deltas_absorb_histogram(thread->histograms[kind], seen,
					       &record->histograms[kind]);
	}
	if (record->totals.gil_waits > thread->totals.gil_waits)
		absorb_waits(thread, record);
	thread->totals = record->totals;
	thread->open_cycle = record->open_cycle;
	thread->seen_ns = record->open_cycle.end_ns;
	thread->missed_snapshot = false;
}

static enum thread_state largest_state(const uint64_t state_ns[STATE_COUNT])
{
	enum thread_state largest = STATE_SLEEP;

	for (int state = 0; state < STATE_COUNT; state++)
		if (state_ns[state] > state_ns[largest])
			largest = state;
	return largest;
}

/*
 * A thread is read a little after the segment's edge, and the split of an unfinished interval can
 * change once it ends. So the largest state is cut or padded to fit the wall time, and the
 * difference is carried over. Returns the part of it that the late read does not explain.
 */
static uint64_t take_states(struct traced_thread *thread, struct trace_thread *event,
			    uint64_t read_late_ns)
{
	uint64_t *state_ns = event->state_ns, sum = 0, padding, excess;

	for (int state = 0; state < STATE_COUNT; state++) {
		state_ns[state] = sub_saturating(thread->totals.state_ns[state],
						 thread->reported.state_ns[state]);
		sum += state_ns[state];
	}
	padding = sub_saturating(event->wall_ns, sum);
	excess = sub_saturating(sum, event->wall_ns);
	state_ns[largest_state(state_ns)] += padding;
	for (uint64_t left = excess; left;) {
		uint64_t *largest = &state_ns[largest_state(state_ns)];
		uint64_t cut = MIN(*largest, left);

		*largest -= cut;
		left -= cut;
	}
	for (int state = 0; state < STATE_COUNT; state++)
		thread->reported.state_ns[state] += state_ns[state];
	return padding + sub_saturating(excess, read_late_ns);
}

uint64_t thread_deltas_take(struct traced_thread *thread, uint64_t start_ns, uint64_t end_ns,
			    struct trace_thread *event)
{
	const struct thread_totals *totals = &thread->totals;
	struct thread_totals *reported = &thread->reported;
	uint64_t carried_ns = thread->correction_ns;

	event->wall_ns = sub_saturating(MIN(thread->seen_ns, end_ns),
					MAX(thread->identity.start_ns, start_ns));
	thread->correction_ns = take_states(thread, event, sub_saturating(thread->seen_ns, end_ns));
	for (int counter = 0; counter < COUNTER_COUNT; counter++)
		event->counters[counter] = take_count(&reported->counters[counter],
						      totals->counters[counter], UINT64_MAX);
	event->gil_waits = take_count(&reported->gil_waits, totals->gil_waits, UINT64_MAX);
	event->gil_takes = take_count(&reported->gil_takes, totals->gil_takes, UINT64_MAX);
	event->gil_hold_ns =
		take_count(&reported->gil_hold_ns, totals->gil_hold_ns, event->wall_ns);
	event->running_blame_ns =
		take_count(&reported->running_blame_ns, totals->running_blame_ns, UINT64_MAX);
	event->free_gil_ns = take_count(&reported->free_gil_ns, totals->free_gil_ns, UINT64_MAX);
	event->gil_wait_max_ns = thread->longest_wait_ns;
	thread->longest_wait_ns = 0;

	/* A difference that is still being carried was counted when it arose. */
	return loss_beyond_rounding(sub_saturating(thread->correction_ns, carried_ns),
				    event->wall_ns);
}

void thread_deltas_emit_distributions(struct traced_thread *thread, struct emitter *emitter)
{
	g_autoptr(GArray) lengths = g_steal_pointer(&thread->wait_lengths);

	for (int kind = 0; kind < HISTOGRAM_COUNT; kind++) {
		g_autofree struct histogram *histogram = g_steal_pointer(&thread->histograms[kind]);

		if (histogram)
			emitter_send(emitter,
				     &(struct trace_event){.type = TRACE_HISTOGRAM,
							   .histogram = {thread->identity.key, kind,
									 *histogram}});
	}
	for (unsigned i = 0; lengths && i < lengths->len; i++)
		emitter_send(emitter,
			     &(struct trace_event){.type = TRACE_WAIT_LENGTH,
						   .wait_length = g_array_index(
							   lengths, struct trace_wait_length, i)});
}
