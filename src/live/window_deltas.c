#include "live/window_deltas.h"

#include <string.h>

#include "account/wait_lengths.h"

/* Counters wrap, and a snapshot's guess about an unfinished interval can be taken back. */
static uint32_t take_gain(uint32_t *seen, uint32_t now)
{
	int32_t gained = (int32_t)(now - *seen);

	if (gained <= 0)
		return 0;
	*seen = now;
	return (uint32_t)gained;
}

void window_deltas_absorb_histogram(struct histogram *sum, struct kernel_histogram *seen,
				    const struct kernel_histogram *now)
{
	uint64_t total_ns = sub_saturating(now->total_ns, seen->total_ns);

	for (int i = 0; i < HISTOGRAM_BUCKETS; i++) {
		uint32_t count = take_gain(&seen->buckets[i], now->buckets[i]);

		sum->buckets[i] += count;
		sum->count += count;
	}
	sum->total_ns += total_ns;
	seen->total_ns += total_ns;
}

static void absorb_waits(struct traced_thread *thread, const struct thread_record *record)
{
	struct seen_counts *seen = thread->seen;

	if (!seen->fine_waits)
		seen->fine_waits = g_new0(uint32_t, FINE_BUCKETS);
	for (unsigned bucket = 0; bucket < FINE_BUCKETS; bucket++) {
		uint32_t count = take_gain(&seen->fine_waits[bucket], record->fine_waits[bucket]);

		if (count)
			wait_lengths_add(&thread->wait_lengths, bucket, count);
	}
	thread->longest_wait_ns = MAX(thread->longest_wait_ns, record->totals.gil_wait_max_ns);
}

void window_deltas_absorb(struct traced_thread *thread, const struct thread_record *record,
			  bool per_thread_histograms)
{
	if (per_thread_histograms && !thread->histograms)
		thread->histograms = g_new0(struct histogram, HISTOGRAM_COUNT);
	for (int kind = 0; kind < HISTOGRAM_COUNT; kind++) {
		struct kernel_histogram *seen = &thread->seen->histograms[kind];
		struct histogram gained;

		if (!memcmp(seen, &record->histograms[kind], sizeof(*seen)))
			continue;
		gained = (struct histogram){0};
		window_deltas_absorb_histogram(&gained, seen, &record->histograms[kind]);
		histogram_add(&thread->process->histograms[kind], &gained);
		if (thread->histograms)
			histogram_add(&thread->histograms[kind], &gained);
	}
	if (record->totals.gil_waits > thread->totals.gil_waits)
		absorb_waits(thread, record);
	thread->totals = record->totals;
	thread->seen_ns = record->open_cycle.end_ns;
}

static uint64_t unreported_ns(const struct traced_thread *thread, enum thread_state state)
{
	return sub_saturating(thread->totals.state_ns[state], thread->reported.state_ns[state]);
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
 * A thread is read a little after the window's edge, and the split of an unfinished interval can
 * change once it ends. The difference is settled here and carried over, so each report adds up to
 * its wall time and a run's reports add up to the true totals.
 */
static void report_states(struct thread_report *row, struct traced_thread *thread)
{
	uint64_t sum = 0;

	for (int state = 0; state < STATE_COUNT; state++) {
		row->state_ns[state] = unreported_ns(thread, state);
		sum += row->state_ns[state];
	}
	if (thread->folded)
		row->wall_ns = sum;
	row->state_ns[largest_state(row->state_ns)] += sub_saturating(row->wall_ns, sum);
	while (sum > row->wall_ns) {
		uint64_t *largest = &row->state_ns[largest_state(row->state_ns)];
		uint64_t cut = MIN(*largest, sum - row->wall_ns);

		*largest -= cut;
		sum -= cut;
	}
	for (int state = 0; state < STATE_COUNT; state++)
		thread->reported.state_ns[state] += row->state_ns[state];
}

static uint64_t report_count(__u64 *reported, uint64_t total, uint64_t most)
{
	uint64_t count = MIN(sub_saturating(total, *reported), most);

	*reported += count;
	return count;
}

static void report_gil(struct thread_report *row, struct traced_thread *thread)
{
	struct wait_summary waits =
		wait_lengths_summarize(thread->wait_lengths, thread->longest_wait_ns);
	struct thread_totals *reported = &thread->reported;

	row->gil_waits = report_count(&reported->gil_waits, thread->totals.gil_waits, UINT64_MAX);
	row->gil_wait_p50_ns = waits.p50_ns;
	row->gil_wait_p99_ns = waits.p99_ns;
	row->gil_wait_max_ns = waits.max_ns;
	row->holds_measured = thread->process->gil == GIL_UPROBES;
	row->gil_takes = report_count(&reported->gil_takes, thread->totals.gil_takes, UINT64_MAX);
	row->gil_hold_ns =
		report_count(&reported->gil_hold_ns, thread->totals.gil_hold_ns, row->wall_ns);
	g_clear_pointer(&thread->wait_lengths, g_array_unref);
	thread->longest_wait_ns = 0;
}

bool window_deltas_is_in_window(const struct traced_thread *thread, const struct report *report)
{
	return thread->folded || (thread->seen_ns && thread->identity.start_ns < report->end_ns);
}

struct thread_report *window_deltas_report_thread(const struct report *report,
						  struct process_report *process,
						  struct traced_thread *thread)
{
	struct thread_report *row = report_add_thread(process);

	row->key = thread->identity.key;
	row->tid = (int)thread->identity.tid;
	row->folded = thread->folded;
	row->name = registry_thread_name(thread);
	row->exited = thread->end_ns != 0;
	row->wall_ns = sub_saturating(MIN(thread->seen_ns, report->end_ns),
				      MAX(thread->identity.start_ns, report->start_ns));
	row->histograms = g_steal_pointer(&thread->histograms);
	report_states(row, thread);
	report_gil(row, thread);
	return row;
}

struct process_report *window_deltas_report_process(struct report *report,
						    struct traced_process *process)
{
	struct process_report *entry;
	bool in_window = false;

	for (unsigned i = 0; i < process->threads->len && !in_window; i++)
		in_window = window_deltas_is_in_window(process->threads->pdata[i], report);
	if (!in_window)
		return NULL;
	entry = report_add_process(report);
	entry->key = process->key;
	entry->pid = process->pid;
	entry->comm = registry_process_name(process);
	entry->python = g_strdup(process->python_version);
	entry->exited = !process->live_threads;
	entry->gil = process->gil;
	entry->cpus = process->cpus;
	entry->switch_interval_ns = process->switch_interval_ns;
	memcpy(entry->histograms, process->histograms, sizeof(entry->histograms));
	memset(process->histograms, 0, sizeof(process->histograms));
	return entry;
}

void window_deltas_fold(struct traced_thread *row, struct traced_thread *thread)
{
	const struct thread_totals *totals = &thread->totals, *reported = &thread->reported;

	row->folded += MAX(thread->folded, 1);
	for (int state = 0; state < STATE_COUNT; state++)
		row->totals.state_ns[state] += unreported_ns(thread, state);
	row->totals.gil_waits += sub_saturating(totals->gil_waits, reported->gil_waits);
	row->totals.gil_takes += sub_saturating(totals->gil_takes, reported->gil_takes);
	row->totals.gil_hold_ns += sub_saturating(totals->gil_hold_ns, reported->gil_hold_ns);
	row->totals.running_blame_ns +=
		sub_saturating(totals->running_blame_ns, reported->running_blame_ns);
	row->totals.free_gil_ns += sub_saturating(totals->free_gil_ns, reported->free_gil_ns);
	row->longest_wait_ns = MAX(row->longest_wait_ns, thread->longest_wait_ns);
	wait_lengths_merge(&row->wait_lengths, thread->wait_lengths);
	if (thread->histograms && !row->histograms)
		row->histograms = g_new0(struct histogram, HISTOGRAM_COUNT);
	for (int kind = 0; thread->histograms && kind < HISTOGRAM_COUNT; kind++)
		histogram_add(&row->histograms[kind], &thread->histograms[kind]);
}

uint64_t window_deltas_significance(const struct traced_thread *thread)
{
	return unreported_ns(thread, STATE_ON_CPU) + unreported_ns(thread, STATE_GIL_WAIT) +
	       unreported_ns(thread, STATE_RUN_QUEUE) + unreported_ns(thread, STATE_SLEEP) / 1000;
}
