#include "analysis/flame_owners.h"

#include "base/compare.h"
#include "model/sums.h"

/* A process or a thread. */
struct ranked {
	const void *entry;
	uint64_t working_ns;
};

static int by_work(const void *left, const void *right)
{
	return COMPARE(((const struct ranked *)right)->working_ns,
		       ((const struct ranked *)left)->working_ns);
}

static const void *entry_at(const GArray *ranking, unsigned index)
{
	return g_array_index(ranking, struct ranked, index).entry;
}

/* Returns the sum of their work. */
static uint64_t append_threads(GArray *ranking, const struct waits *waits,
			       const struct process_report *process)
{
	uint64_t working_ns = 0;

	for (unsigned i = 0; i < process->threads->len; i++) {
		struct ranked thread = {process->threads->pdata[i],
					waits_working_ns(waits, process->threads->pdata[i])};

		g_array_append_val(ranking, thread);
		working_ns += thread.working_ns;
	}
	return working_ns;
}

static GArray *rank_processes(const struct report *report, const struct waits *waits)
{
	GArray *processes = g_array_new(FALSE, FALSE, sizeof(struct ranked));
	g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(struct ranked));

	for (unsigned i = 0; i < report->processes->len; i++) {
		struct ranked process = {report->processes->pdata[i], 0};

		process.working_ns = append_threads(threads, waits, process.entry);
		g_array_append_val(processes, process);
	}
	g_array_sort(processes, by_work);
	return processes;
}

static GHashTable *choose_threads(const GArray *processes, const struct waits *waits)
{
	g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(struct ranked));
	GHashTable *chosen = g_hash_table_new(nullptr, nullptr);

	for (unsigned i = 0; i < MIN(processes->len, MAX_OWNER_PROCESSES); i++)
		append_threads(threads, waits, entry_at(processes, i));
	g_array_sort(threads, by_work);
	for (unsigned i = 0; i < MIN(threads->len, MAX_OWNER_THREADS); i++)
		g_hash_table_add(chosen, (void *)entry_at(threads, i));
	return chosen;
}

static struct flame_owner *newest(const struct flame_owners *owners)
{
	return &g_array_index(owners->list, struct flame_owner, owners->list->len - 1);
}

static void give_to_newest(struct flame_owners *owners, const void *process_or_thread)
{
	g_hash_table_insert(owners->indexes, (void *)process_or_thread,
			    GUINT_TO_POINTER(owners->list->len - 1));
}

static void add_process(struct flame_owners *owners, const struct process_report *process,
			GHashTable *chosen)
{
	g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(struct ranked));
	struct flame_owner owner = {
		.kind = OWNER_NO_THREAD, .process = process, .process_owner = owners->list->len};

	if (chosen)
		g_array_append_val(owners->list, owner);
	give_to_newest(owners, process);
	append_threads(threads, owners->waits, process);
	/* The sort is stable, so the chosen threads come first here as they did among all. */
	g_array_sort(threads, by_work);
	for (unsigned i = 0; i < threads->len; i++) {
		const struct ranked *thread = &g_array_index(threads, struct ranked, i);

		if (chosen && newest(owners)->kind != OWNER_OTHER_THREADS) {
			bool is_chosen = g_hash_table_contains(chosen, thread->entry);

			owner.kind = is_chosen ? OWNER_THREAD : OWNER_OTHER_THREADS;
			owner.thread = is_chosen ? thread->entry : nullptr;
			g_array_append_val(owners->list, owner);
		}
		give_to_newest(owners, thread->entry);
		sums_add_thread(&newest(owners)->sum, thread->entry);
		newest(owners)->working_ns += thread->working_ns;
	}
}

struct flame_owners *flame_owners_new(const struct report *report, const struct waits *waits)
{
	struct flame_owners *owners = g_new(struct flame_owners, 1);
	g_autoptr(GArray) processes = rank_processes(report, waits);
	g_autoptr(GHashTable) chosen = choose_threads(processes, waits);

	*owners = (struct flame_owners){g_array_new(FALSE, FALSE, sizeof(struct flame_owner)),
					g_hash_table_new(nullptr, nullptr), waits};
	for (unsigned i = 0; i < processes->len; i++) {
		struct flame_owner others = {.kind = OWNER_OTHER_PROCESSES,
					     .process_owner = owners->list->len};

		if (i == MAX_OWNER_PROCESSES)
			g_array_append_val(owners->list, others);
		add_process(owners, entry_at(processes, i),
			    i < MAX_OWNER_PROCESSES ? chosen : nullptr);
	}
	return owners;
}

void flame_owners_free(struct flame_owners *owners)
{
	g_hash_table_unref(owners->indexes);
	g_array_unref(owners->list);
	g_free(owners);
}

void flame_owners_add_row(const struct flame_owners *owners, struct flame_graph *graph,
			  const struct profile_row *row)
{
	const void *key = row->thread ? (const void *)row->thread : row->process;
	struct flame_sample sample = flame_sample_of(
		owners->waits, row, GPOINTER_TO_UINT(g_hash_table_lookup(owners->indexes, key)));

	g_array_append_val(graph->samples, sample);
}

void flame_owners_add_view(const struct flame_owners *owners, struct flame_graph *graph,
			   const struct profile *profile, enum view view)
{
	for (unsigned i = 0; i < profile->rows[view]->len; i++)
		flame_owners_add_row(owners, graph,
				     &g_array_index(profile->rows[view], struct profile_row, i));
}
