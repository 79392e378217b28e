#include "analysis/listing.h"

#include "analysis/tally.h"
#include "base/compare.h"
#include "model/sums.h"

/* Shares are compared in whole percents, so that near-equal lines do not swap at each refresh. */
#define STEPS 100
#define WORKING_PERCENT 1 /* of its time, from which a thread is not idle */

struct sorting {
	enum listing_order order;
	bool reversed;
	uint64_t window_ns;
};

const char *listing_order_name(enum listing_order order)
{
	static const char *const names[ORDER_COUNT] = {
		"busy", "GIL wait", "CPU", "run queue", "longest wait", "name", "id",
	};

	return names[order];
}

static uint64_t magnitude(const struct listing_line *line, const struct sorting *sorting)
{
	const struct thread_report *figures = &line->figures;
	uint64_t ns, step_ns = MAX(sorting->window_ns / STEPS, 1);

	switch (sorting->order) {
	case ORDER_BUSY:
		/* Threads that work all the time, as in a saturated pool, go by their time awake.
		 */
		ns = line->working_ns + figures->wall_ns - figures->state_ns[STATE_SLEEP];
		break;
	case ORDER_GIL_WAIT:
		ns = figures->state_ns[STATE_GIL_WAIT];
		break;
	case ORDER_ON_CPU:
		ns = figures->state_ns[STATE_ON_CPU];
		break;
	case ORDER_RUN_QUEUE:
		ns = figures->state_ns[STATE_RUN_QUEUE];
		break;
	case ORDER_LONGEST_WAIT:
		return figures->gil_wait_max_ns;
	default:
		return 0;
	}
	return (ns + step_ns / 2) / step_ns + (ns != 0);
}

static int compare_lines(const void *left, const void *right, void *context)
{
	const struct listing_line *first = left, *second = right;
	const struct thread_report *a = &first->figures, *b = &second->figures;
	const struct sorting *sorting = context;
	int order = sorting->order == ORDER_NAME
			    ? strverscmp(a->name ?: "", b->name ?: "")
			    : COMPARE(magnitude(second, sorting), magnitude(first, sorting));

	if (!order && sorting->order == ORDER_BUSY)
		order = COMPARE(!!first->idle_threads, !!second->idle_threads);
	order = order ?: COMPARE(a->tid, b->tid);
	return sorting->reversed ? -order : order;
}

static GArray *lines_new(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct listing_line));
}

char *listing_name_stem(const char *name)
{
	const char *target = name ? strstr(name, " (") : nullptr; /* as in "Thread-7 (serve)" */
	char *stem = target ? g_strndup(name, target - name) : g_strdup(name ?: "");

	for (size_t length = strlen(stem); length && g_ascii_isdigit(stem[length - 1]);)
		stem[--length] = '\0';
	return stem;
}

/* The stack of each thread's heaviest row. */
static GHashTable *find_main_stacks(const struct profile *profile)
{
	GHashTable *stacks = g_hash_table_new(nullptr, nullptr);
	g_autoptr(GHashTable) heaviest_ns = tally_new();

	for (guint i = 0; i < profile->rows[VIEW_WALL]->len; i++) {
		const struct profile_row *row =
			&g_array_index(profile->rows[VIEW_WALL], struct profile_row, i);

		if (row->ns <= tally_of(heaviest_ns, row->thread))
			continue;
		g_hash_table_insert(heaviest_ns, (void *)row->thread, GSIZE_TO_POINTER(row->ns));
		g_hash_table_insert(stacks, (void *)row->thread, GUINT_TO_POINTER(row->stack));
	}
	return stacks;
}

struct merging {
	const struct waits *waits;
	GHashTable *main_stacks; /* nullptr if no threads are merged */
	uint64_t shown_key;
};

/* The same for idle threads that may share a line, and nullptr for any other. Free it. */
static char *idle_kind(const struct merging *merging, const struct thread_report *thread)
{
	g_autofree char *stem = nullptr;

	if (!merging->main_stacks || thread->exited || thread->blocked.holder ||
	    reaches(waits_working_ns(merging->waits, thread), WORKING_PERCENT, thread->wall_ns))
		return nullptr;
	stem = listing_name_stem(thread->name);
	return g_strdup_printf("%p %s", g_hash_table_lookup(merging->main_stacks, thread), stem);
}

static void merge_thread(struct listing_line *line, const struct listing_line *other, bool shown)
{
	const struct thread_report *thread = &other->figures;
	struct thread_report *sum = &line->figures;

	sums_add_thread(sum, thread);
	line->working_ns += other->working_ns;
	line->idle_threads = MAX(line->idle_threads, 1) + 1;
	sum->folded = sum->gil_wait_p50_ns = sum->gil_wait_p99_ns = 0;
	if (shown) {
		sum->key = thread->key;
		sum->tid = thread->tid;
		sum->name = thread->name;
	}
}

static void add_threads(GArray *listing, const struct process_report *process,
			const struct merging *merging, struct sorting *sorting)
{
	g_autoptr(GHashTable) idle_lines =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
	g_autoptr(GArray) threads = lines_new();

	for (guint i = 0; i < process->threads->len; i++) {
		const struct thread_report *thread = process->threads->pdata[i];
		struct listing_line line = {.process = process,
					    .working_ns = waits_working_ns(merging->waits, thread),
					    .figures = *thread};
		g_autofree char *kind = idle_kind(merging, thread);
		void *index;

		if (kind && g_hash_table_lookup_extended(idle_lines, kind, nullptr, &index)) {
			merge_thread(&g_array_index(threads, struct listing_line,
						    GPOINTER_TO_UINT(index)),
				     &line, thread->key == merging->shown_key);
			continue;
		}
		if (kind)
			g_hash_table_insert(idle_lines, g_steal_pointer(&kind),
					    GUINT_TO_POINTER(threads->len));
		g_array_append_val(threads, line);
	}
	g_array_sort_with_data(threads, compare_lines, sorting);
	g_array_append_vals(listing, threads->data, threads->len);
}

GArray *listing_new(const struct diagnosis *diagnosis, const struct listing_options *options)
{
	const struct report *report = diagnosis->report;
	struct sorting sorting = {options->order, options->reversed,
				  report->end_ns - report->start_ns};
	g_autoptr(GHashTable) main_stacks =
		options->every_thread ? nullptr : find_main_stacks(diagnosis->profile);
	struct merging merging = {diagnosis->waits, main_stacks, options->shown_key};
	g_autoptr(GArray) processes = lines_new();
	GArray *listing = lines_new();

	for (guint i = 0; i < report->processes->len; i++) {
		const struct process_report *process = report->processes->pdata[i];
		struct listing_line line = {
			.process = process,
			.is_process = true,
			.figures = {.tid = process->pid, .name = process->comm}};

		sums_add_threads(&line.figures, process->threads);
		for (guint j = 0; j < process->threads->len; j++)
			line.working_ns +=
				waits_working_ns(diagnosis->waits, process->threads->pdata[j]);
		g_array_append_val(processes, line);
	}
	g_array_sort_with_data(processes, compare_lines, &sorting);
	for (guint i = 0; i < processes->len; i++) {
		const struct listing_line *line = &g_array_index(processes, struct listing_line, i);

		g_array_append_vals(listing, line, 1);
		add_threads(listing, line->process, &merging, &sorting);
	}
	return listing;
}
