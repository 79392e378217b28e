#include "analysis/counters.h"

#include "base/compare.h"
#include "model/sums.h"

/* Each new name is a new set of series, and some servers retitle themselves for each request. */
#define MAX_RENAMES 4

static void process_counters_free(void *pointer)
{
	struct process_counters *process = pointer;

	g_free(process->comm);
	g_free(process->python);
	g_free(process);
}

struct counters *counters_new(struct counters_limits limits)
{
	struct counters *counters = g_new0(struct counters, 1);

	counters->limits = limits;
	counters->processes = g_ptr_array_new_with_free_func(process_counters_free);
	counters->rest[REST_WITH_GIL].comm = "[with GIL]";
	counters->rest[REST_WITH_GIL].gil = GIL_SCHEDULER;
	counters->rest[REST_WITHOUT_GIL].comm = "[without GIL]";
	counters->rest[REST_WITHOUT_GIL].gil = GIL_NOT_PYTHON;
	return counters;
}

void counters_free(struct counters *counters)
{
	g_ptr_array_unref(counters->processes);
	g_free(counters);
}

static void count(struct process_counters *sum, const struct process_report *process,
		  const struct report *report)
{
	for (guint i = 0; i < process->threads->len; i++) {
		const struct thread_report *thread = process->threads->pdata[i];

		sum->threads += !thread->exited && !thread->folded;
		for (int state = 0; state < STATE_COUNT; state++)
			sum->state_ns[state] += thread->state_ns[state];
	}
	histogram_add(&sum->gil_waits, &process->histograms[HISTOGRAM_GIL_WAIT]);
	sum->seen_ns = report->end_ns;
}

static void update(struct process_counters *own, const struct process_report *process,
		   const struct report *report)
{
	if (own->renames <= MAX_RENAMES && g_strcmp0(own->comm, process->comm ?: "")) {
		own->renames++;
		g_free(own->comm);
		own->comm = g_strdup(process->comm ?: "");
	}
	g_free(own->python);
	own->python = g_strdup(process->python);
	own->gil = process->gil;
	count(own, process, report);
}

static struct process_counters *
admit(struct counters *counters, const struct process_report *process, const struct report *report)
{
	struct process_counters *own = g_new0(struct process_counters, 1);

	own->key = process->key;
	own->pid = process->pid;
	own->since_s = report->start_unix_ns / NS_PER_SECOND;
	for (guint i = 0; i < counters->processes->len; i++) {
		const struct process_counters *earlier = counters->processes->pdata[i];

		if (earlier->pid == own->pid)
			own->since_s = MAX(own->since_s, earlier->since_s + 1);
	}
	g_ptr_array_add(counters->processes, own);
	return own;
}

/* One that came and went within a report would make series of one value, which have no rate. */
static void place_newcomer(struct counters *counters, const struct process_report *process,
			   const struct report *report)
{
	bool wanted = !process->exited && (process->python || !counters->limits.pythons_only);
	int rest = gil_source_is_measured(process->gil) ? REST_WITH_GIL : REST_WITHOUT_GIL;

	if (wanted && counters->processes->len < counters->limits.most_processes) {
		update(admit(counters, process, report), process, report);
		return;
	}
	counters->crowded_out += wanted;
	count(&counters->rest[rest], process, report);
}

static int compare_claims(const void *left, const void *right)
{
	const struct process_report *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE(!a->python, !b->python)
		       ?: COMPARE(b->histograms[HISTOGRAM_GIL_WAIT].total_ns,
				  a->histograms[HISTOGRAM_GIL_WAIT].total_ns);
}

static void expire(struct counters *counters, uint64_t now)
{
	for (guint i = counters->processes->len; i--;) {
		const struct process_counters *own = counters->processes->pdata[i];

		if (now - own->seen_ns > counters->limits.expiry_ns)
			g_ptr_array_remove_index(counters->processes, i);
	}
}

void counters_add(struct counters *counters, const struct report *report)
{
	g_autoptr(GHashTable) known = g_hash_table_new(g_int64_hash, g_int64_equal);
	g_autoptr(GPtrArray) newcomers = g_ptr_array_new();

	counters->crowded_out = 0;
	for (int rest = 0; rest < REST_COUNT; rest++)
		counters->rest[rest].threads = 0;
	for (guint i = 0; i < counters->processes->len; i++) {
		struct process_counters *own = counters->processes->pdata[i];

		own->threads = 0;
		g_hash_table_insert(known, &own->key, own);
	}
	for (guint i = 0; i < report->processes->len; i++) {
		struct process_report *process = report->processes->pdata[i];
		struct process_counters *own = g_hash_table_lookup(known, &process->key);

		if (own)
			update(own, process, report);
		else
			g_ptr_array_add(newcomers, process);
	}
	expire(counters, report->end_ns);
	g_ptr_array_sort(newcomers, compare_claims);
	for (guint i = 0; i < newcomers->len; i++)
		place_newcomer(counters, newcomers->pdata[i], report);

	sums_add_losses(counters->losses, report->losses);
	counters->histogram_unit_ns = report->settings.histogram_unit_ns;
	counters->end_unix_ns = report->start_unix_ns + (report->end_ns - report->start_ns);
}
