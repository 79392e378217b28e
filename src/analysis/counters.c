#include "analysis/counters.h"

#include "analysis/service_name.h"
#include "base/compare.h"
#include "model/sums.h"

/* Each new name is a new set of series, and some servers retitle themselves for each request. */
#define MAX_RENAMES 4

/* One report on its way into the counters. */
struct pass {
	struct counters *counters;
	const struct report *report;
	GHashTable *reported; /* pid to the latest struct process_report */
	GHashTable *counted;  /* pid to struct process_counters, of those in the report */
};

static void process_counters_free(void *pointer)
{
	struct process_counters *process = pointer;

	g_free(process->comm);
	g_free(process->service);
	g_free(process->python);
	g_free(process->recycled);
	g_free(process);
}

struct counters *counters_new(struct counters_limits limits)
{
	struct counters *counters = g_new(struct counters, 1);

	*counters = (struct counters){
		.limits = limits,
		.processes = g_ptr_array_new_with_free_func(process_counters_free),
		.rest[REST_WITH_GIL] = {.comm = "[with GIL]", .gil = GIL_SCHEDULER},
		.rest[REST_WITHOUT_GIL] = {.comm = "[without GIL]", .gil = GIL_NOT_PYTHON},
		.rest[REST_UNMEASURED] = {.comm = "[GIL not measured]", .gil = GIL_UNREADABLE},
	};
	return counters;
}

void counters_free(struct counters *counters)
{
	g_ptr_array_unref(counters->processes);
	g_free(counters);
}

static void count(const struct pass *pass, struct process_counters *total,
		  const struct process_report *process)
{
	for (guint i = 0; i < process->threads->len; i++) {
		const struct thread_report *thread = process->threads->pdata[i];

		total->live_threads += !thread->exited && !thread->folded;
	}
	sums_add_threads(&total->sum, process->threads);
	histogram_add(&total->gil_waits, &process->histograms[HISTOGRAM_GIL_WAIT]);
	total->seen_ns = pass->report->end_ns;
}

/* multiprocessing starts its workers with `python -c`, so these take their parent's name. */
static char *service_of(const struct pass *pass, const struct process_report *process)
{
	const struct process_report *parent =
		g_hash_table_lookup(pass->reported, GINT_TO_POINTER(process->parent_pid));
	char *name = service_name(process->cmdline);

	if (!name && parent && parent->python)
		name = service_name(parent->cmdline);
	return name ?: g_strdup(process->comm ?: "");
}

/* The parent's counters, if the process is one of its workers. */
static struct process_counters *master_of(const struct pass *pass,
					  const struct process_report *process)
{
	struct process_counters *parent =
		g_hash_table_lookup(pass->counted, GINT_TO_POINTER(process->parent_pid));
	g_autofree char *service = parent ? service_of(pass, process) : nullptr;

	return parent && parent->gil == process->gil && !g_strcmp0(parent->service, service)
		       ? parent
		       : nullptr;
}

static void update(const struct pass *pass, struct process_counters *own,
		   const struct process_report *process)
{
	g_autofree char *service = service_of(pass, process);
	bool renamed =
		g_strcmp0(own->comm, process->comm ?: "") || g_strcmp0(own->service, service);

	if (renamed && own->renames <= MAX_RENAMES) {
		own->renames++;
		g_free(own->comm);
		g_free(own->service);
		own->comm = g_strdup(process->comm ?: "");
		own->service = g_steal_pointer(&service);
	}
	g_free(own->python);
	own->python = g_strdup(process->python);
	own->gil = process->gil;
	if (own->recycled)
		own->recycled->gil = process->gil;
	count(pass, own, process);
	g_hash_table_insert(pass->counted, GINT_TO_POINTER(own->pid), own);
}

static struct process_counters *admit(const struct pass *pass, const struct process_report *process)
{
	GPtrArray *processes = pass->counters->processes;
	struct process_counters *own = g_new0(struct process_counters, 1);

	own->key = process->key;
	own->pid = process->pid;
	own->since_s = pass->report->start_unix_ns / NS_PER_SECOND;
	for (guint i = 0; i < processes->len; i++) {
		const struct process_counters *earlier = processes->pdata[i];

		if (earlier->pid == own->pid)
			own->since_s = MAX(own->since_s, earlier->since_s + 1);
	}
	g_ptr_array_add(processes, own);
	return own;
}

static enum rest rest_for(enum gil_source gil)
{
	if (gil == GIL_UNREADABLE || gil == GIL_UNSUPPORTED)
		return REST_UNMEASURED;
	return gil_source_is_measured(gil) ? REST_WITH_GIL : REST_WITHOUT_GIL;
}

/* A process that came and went within one report would make series of one value, with no rate. */
static void place_newcomer(const struct pass *pass, const struct process_report *process)
{
	struct counters *counters = pass->counters;
	const struct process_counters *master = master_of(pass, process);
	bool wanted = !process->exited && (process->python || !counters->limits.pythons_only);

	if (master && master->recycled) {
		count(pass, master->recycled, process);
	} else if (wanted && counters->processes->len < counters->limits.max_processes) {
		update(pass, admit(pass, process), process);
	} else {
		counters->over_limit += wanted;
		count(pass, &counters->rest[rest_for(process->gil)], process);
	}
}

static void note_exited_workers(const struct pass *pass)
{
	for (guint i = 0; i < pass->report->processes->len; i++) {
		const struct process_report *process = pass->report->processes->pdata[i];
		struct process_counters *master =
			process->exited ? master_of(pass, process) : nullptr;

		if (master && master->live_threads && !master->recycled) {
			master->recycled = g_new0(struct process_counters, 1);
			master->recycled->gil = master->gil;
		}
	}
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

static void clear_gauges(struct counters *counters)
{
	counters->over_limit = 0;
	for (int rest = 0; rest < REST_COUNT; rest++)
		counters->rest[rest].live_threads = 0;
	for (guint i = 0; i < counters->processes->len; i++) {
		struct process_counters *own = counters->processes->pdata[i];

		own->live_threads = 0;
		if (own->recycled)
			own->recycled->live_threads = 0;
	}
}

void counters_add(struct counters *counters, const struct report *report)
{
	g_autoptr(GHashTable) by_key = g_hash_table_new(g_int64_hash, g_int64_equal);
	g_autoptr(GHashTable) reported = g_hash_table_new(nullptr, nullptr);
	g_autoptr(GHashTable) counted = g_hash_table_new(nullptr, nullptr);
	g_autoptr(GPtrArray) newcomers = g_ptr_array_new();
	const struct pass pass = {counters, report, reported, counted};

	clear_gauges(counters);
	for (guint i = 0; i < counters->processes->len; i++) {
		struct process_counters *own = counters->processes->pdata[i];

		g_hash_table_insert(by_key, &own->key, own);
	}
	for (guint i = 0; i < report->processes->len; i++) {
		struct process_report *process = report->processes->pdata[i];

		g_hash_table_insert(reported, GINT_TO_POINTER(process->pid), process);
	}
	for (guint i = 0; i < report->processes->len; i++) {
		struct process_report *process = report->processes->pdata[i];
		struct process_counters *own = g_hash_table_lookup(by_key, &process->key);

		if (own)
			update(&pass, own, process);
		else
			g_ptr_array_add(newcomers, process);
	}
	expire(counters, report->end_ns);
	note_exited_workers(&pass);
	g_ptr_array_sort(newcomers, compare_claims);
	for (guint i = 0; i < newcomers->len; i++)
		place_newcomer(&pass, newcomers->pdata[i]);

	sums_add_losses(counters->losses, report->losses);
	counters->histogram_unit_ns = report->settings.histogram_unit_ns;
	counters->end_unix_ns = report->start_unix_ns + (report->end_ns - report->start_ns);
}
