#include "account/folding.h"

#include "account/history.h"
#include "account/wait_lengths.h"
#include "base/compare.h"
#include "model/sums.h"

/* Sleep counts for little in choosing the threads to keep. */
#define SLEEP_DISCOUNT 1000

static uint64_t significance(const struct thread_report *row)
{
	return row->wall_ns - row->state_ns[STATE_SLEEP] +
	       row->state_ns[STATE_SLEEP] / SLEEP_DISCOUNT;
}

static int by_significance(const void *left, const void *right)
{
	const struct thread_tally *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE(significance(b->row), significance(a->row));
}

static void fold_thread(struct tally *tally, struct process_tally *process,
			struct thread_tally *thread)
{
	struct thread_tally *sum = tally_folded_thread(process);
	g_autoptr(GPtrArray) weights = nullptr;

	sums_add_thread(sum->row, thread->row);
	for (int kind = 0; thread->row->histograms && kind < HISTOGRAM_COUNT; kind++)
		histogram_add(thread_report_histogram(sum->row, kind),
			      &thread->row->histograms[kind]);
	sum->running_blame_ns += thread->running_blame_ns;
	sum->free_gil_ns += thread->free_gil_ns;
	wait_lengths_merge(&sum->wait_lengths, thread->wait_lengths);
	tally_close_stop(tally, thread);
	if (thread->weights)
		weights = g_ptr_array_ref(thread->weights);
	tally_drop_thread(tally, thread); /* first, to make room for its weights */
	for (unsigned i = 0; weights && i < weights->len; i++)
		tally_add_weight(tally, sum, WEIGHT_STOPS, weights->pdata[i]);
}

static void fold_marked(struct tally *tally, struct process_tally *process, GHashTable *marked)
{
	unsigned kept = 0;

	for (unsigned i = 0; i < process->threads->len; i++) {
		struct thread_tally *thread = process->threads->pdata[i];

		if (g_hash_table_contains(marked, GSIZE_TO_POINTER(thread->row->key)) &&
		    thread != process->folded)
			fold_thread(tally, process, thread);
		else
			process->threads->pdata[kept++] = thread;
	}
	g_ptr_array_set_size(process->threads, (int)kept);
}

/* One process stands for all that exited with one GIL source. Its key has pid 0 in its low half. */
static void fold_process(struct tally *tally, struct process_tally *process)
{
	enum gil_source gil = process->row->gil;
	struct process_tally *summary = tally_process(tally, (uint64_t)(gil + 1) << 32);

	g_free(summary->row->comm);
	summary->row->comm = g_strdup("(exited)");
	summary->row->gil = gil;
	summary->row->exited = true;
	for (int kind = 0; kind < HISTOGRAM_COUNT; kind++)
		histogram_add(&summary->row->histograms[kind], &process->row->histograms[kind]);
	history_merge(tally, summary->row->history, process->row->history);
	fold_thread(tally, summary, g_ptr_array_steal_index(process->threads, 0));
	tally_drop_process(tally, process);
}

static bool is_emptied(const struct process_tally *process)
{
	return (uint32_t)process->row->key && process->row->exited && process->folded &&
	       process->threads->len == 1;
}

static GPtrArray *list_exited(const struct tally *tally)
{
	GPtrArray *exited = g_ptr_array_new();

	for (unsigned i = 0; i < tally->processes->len; i++) {
		const struct process_tally *process = tally->processes->pdata[i];

		for (unsigned j = 0; j < process->threads->len; j++) {
			struct thread_tally *thread = process->threads->pdata[j];

			if (thread->row->exited && thread != process->folded)
				g_ptr_array_add(exited, thread);
		}
	}
	return exited;
}

/* How many of the first threads fit in `factor` times what is kept. */
static unsigned count_within(const struct tally *tally, const GPtrArray *exited, unsigned factor)
{
	unsigned count = 0, rows = 0, weights = 0;

	for (; count < exited->len; count++) {
		const struct thread_tally *thread = exited->pdata[count];
		bool is_main = thread->row->tid == thread->process->row->pid;

		rows += is_main && tally->report->settings.sample_hz ? ROWS_PER_PROFILED_PROCESS
								     : 1;
		weights += thread->weights ? thread->weights->len : 0;
		if (rows > factor * EXITED_THREADS_KEPT ||
		    (weights > factor * EXITED_WEIGHTS_KEPT && count >= MIN_EXITED_THREADS_KEPT))
			break;
	}
	return count;
}

void folding_apply(struct tally *tally)
{
	g_autoptr(GPtrArray) exited = list_exited(tally);
	g_autoptr(GHashTable) marked = nullptr;
	unsigned kept = 0;

	if (count_within(tally, exited, 2) == exited->len)
		return;
	g_ptr_array_sort(exited, by_significance);
	marked = g_hash_table_new(nullptr, nullptr);
	for (unsigned i = count_within(tally, exited, 1); i < exited->len; i++) {
		const struct thread_tally *thread = exited->pdata[i];

		g_hash_table_add(marked, GSIZE_TO_POINTER(thread->row->key));
	}
	tally_fold_wakers(tally, marked);
	tally->report->losses[LOSS_FOLDED_THREADS] += g_hash_table_size(marked);

	/* Folding may add a summary to the end of the list. */
	for (unsigned i = 0; i < tally->processes->len; i++) {
		struct process_tally *process = tally->processes->pdata[i];

		fold_marked(tally, process, marked);
		if (is_emptied(process))
			fold_process(tally, process);
		else
			tally->processes->pdata[kept++] = process;
	}
	g_ptr_array_set_size(tally->processes, (int)kept);
}
