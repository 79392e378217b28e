#include "account/folding.h"

#include "live/weights.h"
#include "live/window_deltas.h"

static int by_significance(const void *left, const void *right)
{
	uint64_t a = window_deltas_significance(*(struct traced_thread *const *)left);
	uint64_t b = window_deltas_significance(*(struct traced_thread *const *)right);

	return (a < b) - (a > b);
}

static void fold_into(struct traced_process *process, struct traced_thread *thread,
		      GHashTable *folded)
{
	struct traced_thread *row = registry_folded_row(process);

	window_deltas_fold(row, thread);
	weights_fold(row, thread);
	g_hash_table_add(folded, thread);
}

static bool was_folded(struct traced_thread *thread, void *folded)
{
	return g_hash_table_contains(folded, thread);
}

/* One stands for all exited processes of a kind. No real process has a key with pid 0 in it. */
static struct traced_process *summary_process(struct registry *registry, enum gil_source gil)
{
	struct thread_identity identity = {.process_key = (uint64_t)(gil + 1) << 32,
					   .process_comm = "(exited)"};
	struct traced_process *summary = registry_note_process(registry, &identity);

	summary->gil = gil;
	return summary;
}

static void fold_emptied_processes(struct registry *registry, GHashTable *folded)
{
	for (unsigned i = 0; i < registry->processes->len; i++) {
		struct traced_process *process = registry->processes->pdata[i], *summary;

		if (!process->pid || !process->folded || process->threads->len > 1)
			continue;
		summary = summary_process(registry, process->gil);
		for (int kind = 0; kind < HISTOGRAM_COUNT; kind++)
			histogram_add(&summary->histograms[kind], &process->histograms[kind]);
		memset(process->histograms, 0, sizeof(process->histograms));
		fold_into(summary, process->folded, folded);
	}
}

uint64_t folding_fold(struct registry *registry, uint64_t before_ns)
{
	g_autoptr(GPtrArray) exited = g_ptr_array_new();
	g_autoptr(GHashTable) folded = g_hash_table_new(NULL, NULL);

	for (unsigned i = 0; i < registry->processes->len; i++) {
		const struct traced_process *process = registry->processes->pdata[i];

		for (unsigned j = 0; j < process->threads->len; j++) {
			struct traced_thread *thread = process->threads->pdata[j];

			if (thread->end_ns && thread->end_ns < before_ns && !thread->folded)
				g_ptr_array_add(exited, thread);
		}
	}
	g_ptr_array_sort(exited, by_significance);
	for (unsigned i = EXITED_THREADS_KEPT; i < exited->len; i++) {
		struct traced_thread *thread = exited->pdata[i];

		fold_into(thread->process, thread, folded);
	}
	registry_remove(registry, was_folded, folded);
	g_hash_table_remove_all(folded);
	fold_emptied_processes(registry, folded);
	registry_remove(registry, was_folded, folded);
	return sub_saturating(exited->len, EXITED_THREADS_KEPT);
}
