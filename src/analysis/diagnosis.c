#include "analysis/diagnosis.h"

#include "analysis/rules.h"
#include "analysis/wait_sites.h"
#include "base/compare.h"
#include "model/sums.h"

/* For all the workers of a service together. */
#define MIN_COST_NS (50 * NS_PER_MS)
#define IDLE_PERCENT 3 /* of the window */
#define GAP_PERCENT 10 /* of a process's thread time */
/* Of a process's life. */
#define STOPPED_PERCENT 5
#define WHOLLY_STOPPED_PERCENT 90
#define SUPERVISOR_PERCENT 5
#define SATURATED_PERCENT 90
#define SPARE_PERCENT 50 /* of an event loop's time, that it is idle */

static bool has_python(const struct report *report)
{
	for (unsigned i = 0; i < report->processes->len; i++)
		if (((struct process_report *)report->processes->pdata[i])->gil != GIL_NOT_PYTHON)
			return true;
	return false;
}

static double cpus_allowed(const struct process_report *process)
{
	double quota = process->quota_millicpus / 1000.0;

	return quota > 0 && (!process->cpus || quota < process->cpus) ? quota : process->cpus;
}

static struct process_summary summarise(const struct diagnosis *diagnosis,
					const struct process_report *process)
{
	const struct report *report = diagnosis->report;
	struct process_summary summary = {.process = process,
					  .cpus_allowed = cpus_allowed(process)};
	uint64_t gap_ns;

	sums_add_threads(&summary.sum, process->threads);
	for (unsigned i = 0; i < process->threads->len; i++) {
		const struct thread_report *thread = process->threads->pdata[i];

		summary.life_ns = MAX(summary.life_ns, thread->wall_ns);
		summary.working_ns += waits_working_ns(diagnosis->waits, thread);
	}
	summary.life_ns = MAX(MIN(summary.life_ns, report->end_ns - report->start_ns), 1);
	summary.stopped_ns =
		portion(summary.life_ns, summary.sum.counters[sleep_counter(SLEEP_STOPPED)],
			summary.sum.wall_ns);
	gap_ns = summary.sum.counters[COUNTER_GIL_GAP_NS];
	summary.gil_unwatched =
		process->gil == GIL_UNSUPPORTED || process->gil == GIL_UNREADABLE ||
		(gap_ns >= MIN_COST_NS && reaches(gap_ns, GAP_PERCENT, summary.sum.wall_ns));
	return summary;
}

static void inquiry_free(void *pointer)
{
	struct inquiry *inquiry = pointer;

	for (int view = 0; view < VIEW_COUNT; view++)
		g_ptr_array_unref(inquiry->rows[view]);
	g_ptr_array_unref(inquiry->loop_stalls);
	g_free(inquiry);
}

static void deal_rows(const struct context *context, GHashTable *by_process)
{
	const struct profile *profile = context->profile;

	for (int view = 0; view < VIEW_COUNT; view++) {
		for (unsigned i = 0; i < profile->rows[view]->len; i++) {
			struct profile_row *row =
				&g_array_index(profile->rows[view], struct profile_row, i);
			struct inquiry *inquiry = g_hash_table_lookup(by_process, row->process);

			g_ptr_array_add(inquiry->rows[view], row);
			if (view == VIEW_WALL)
				g_ptr_array_add(lists_at(context->rows_by_thread, row->thread),
						row);
		}
	}
	for (unsigned i = 0; i < profile->loop_stalls->len; i++) {
		struct loop_stall_row *row =
			&g_array_index(profile->loop_stalls, struct loop_stall_row, i);
		struct inquiry *inquiry = g_hash_table_lookup(by_process, row->process);

		g_ptr_array_add(inquiry->loop_stalls, row);
	}
}

/* A struct inquiry for each of the diagnosis's processes. */
static GPtrArray *open_inquiries(const struct diagnosis *diagnosis, struct context *context)
{
	GPtrArray *inquiries = g_ptr_array_new_with_free_func(inquiry_free);
	g_autoptr(GHashTable) by_process = g_hash_table_new(nullptr, nullptr);

	for (unsigned i = 0; i < diagnosis->processes->len; i++) {
		struct inquiry *inquiry = g_new0(struct inquiry, 1);
		const struct process_report *process = diagnosis_process(diagnosis, i)->process;

		inquiry->context = context;
		inquiry->summary = diagnosis_process(diagnosis, i);
		inquiry->loop_stalls = g_ptr_array_new();
		for (int view = 0; view < VIEW_COUNT; view++)
			inquiry->rows[view] = g_ptr_array_new();
		g_ptr_array_add(inquiries, inquiry);
		g_hash_table_insert(by_process, (void *)process, inquiry);
		for (unsigned j = 0; j < process->threads->len; j++) {
			struct thread_report *thread = process->threads->pdata[j];

			g_hash_table_insert(context->threads_by_key, &thread->key, thread);
		}
	}
	deal_rows(context, by_process);
	return inquiries;
}

static int by_cost(const void *left, const void *right)
{
	return COMPARE(((const struct finding *)right)->cost_ns,
		       ((const struct finding *)left)->cost_ns);
}

/* A deadlock has no end, so it comes first whatever it has cost so far. */
static int by_problem_cost(const void *left, const void *right)
{
	const struct problem *a = left, *b = right;
	const struct finding *of_a = problem_costliest(a), *of_b = problem_costliest(b);

	return COMPARE(of_b->kind == FINDING_DEADLOCK, of_a->kind == FINDING_DEADLOCK)
		       ?: COMPARE(b->cost_ns, a->cost_ns);
}

/* A lack of CPU is one problem, whatever code suffers it. */
static char *problem_key(const struct finding *finding)
{
	const struct frame *frame = finding->culprits.top[0].frame ?: finding->victim.frame;

	if (!frame || finding->kind == FINDING_CPU_STARVED)
		return g_strdup_printf("%d %d", finding->kind, finding->cause);
	return g_strdup_printf("%d %d %p %p", finding->kind, finding->pooled,
			       (const void *)frame->function, (const void *)frame->file);
}

static void problem_clear(void *problem)
{
	g_ptr_array_unref(((struct problem *)problem)->findings);
}

static GArray *group_problems(GArray *findings)
{
	g_autoptr(GHashTable) indexes =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
	GArray *problems = g_array_new(FALSE, FALSE, sizeof(struct problem));

	g_array_set_clear_func(problems, problem_clear);
	for (unsigned i = 0; i < findings->len; i++) {
		struct finding *finding = &g_array_index(findings, struct finding, i);
		g_autofree char *key = problem_key(finding);
		struct problem *problem;

		if (!g_hash_table_contains(indexes, key)) {
			g_hash_table_insert(indexes, g_strdup(key),
					    GUINT_TO_POINTER(problems->len));
			g_array_append_val(problems, ((struct problem){g_ptr_array_new(), 0}));
		}
		problem = &g_array_index(problems, struct problem, tally_of(indexes, key));
		g_ptr_array_add(problem->findings, finding);
		problem->cost_ns += finding->cost_ns;
	}
	g_array_sort(problems, by_problem_cost);
	return problems;
}

/* Takes the candidates, and keeps those whose problem costs enough. */
static void keep_findings(struct diagnosis *diagnosis, GArray *candidates)
{
	g_autoptr(GArray) problems = group_problems(candidates);

	for (unsigned i = 0; i < problems->len; i++) {
		const struct problem *problem = &g_array_index(problems, struct problem, i);

		for (unsigned j = 0; j < problem->findings->len; j++) {
			struct finding *finding = problem->findings->pdata[j];

			if (problem->cost_ns >= MIN_COST_NS || finding->kind == FINDING_DEADLOCK)
				g_array_append_val(diagnosis->findings, *finding);
			else
				finding_clear(finding);
		}
	}
	g_array_unref(candidates);
	g_array_sort(diagnosis->findings, by_cost);
	diagnosis->problems = group_problems(diagnosis->findings);
}

/* A loop that is never idle because it waits for the GIL or a CPU does not lack workers. */
static bool is_kept_busy(const struct thread_report *thread, uint64_t life_ns)
{
	const uint64_t *ns = thread->state_ns;

	return reaches(thread->wall_ns, SATURATED_PERCENT, life_ns) &&
	       reaches(ns[STATE_ON_CPU], SATURATED_PERCENT, ns[STATE_ON_CPU] + ns[STATE_SLEEP]) &&
	       ns[STATE_ON_CPU] > ns[STATE_GIL_WAIT];
}

static const struct thread_report *find_saturated_loop(const struct inquiry *inquiry)
{
	const GPtrArray *rows = inquiry->rows[VIEW_CPU];

	for (unsigned i = 0; i < rows->len; i++) {
		const struct profile_row *row = rows->pdata[i];
		const struct thread_report *thread = row->thread;

		if (is_kept_busy(thread, inquiry->summary->life_ns) &&
		    wait_sites_read(inquiry->context->origins, row->stack).in_coroutine)
			return thread;
	}
	return nullptr;
}

static const struct thread_report *find_spare_loop(const struct diagnosis *diagnosis)
{
	const GArray *rows = diagnosis->profile->rows[VIEW_WALL];
	g_autoptr(GHashTable) loops = g_hash_table_new(nullptr, nullptr);
	const struct thread_report *busiest = nullptr;
	uint64_t loops_ns = 0, most_ns = 0;

	for (unsigned i = 0; i < rows->len; i++) {
		const struct profile_row *row = &g_array_index(rows, struct profile_row, i);
		uint64_t ns;

		if (g_hash_table_contains(loops, row->thread) ||
		    !wait_sites_read(diagnosis->origins, row->stack).in_loop)
			continue;
		g_hash_table_add(loops, (void *)row->thread);
		ns = waits_working_ns(diagnosis->waits, row->thread);
		if (!reaches(row->thread->wall_ns - ns, SPARE_PERCENT, row->thread->wall_ns))
			return nullptr;
		loops_ns += ns;
		if (!busiest || ns > most_ns) {
			busiest = row->thread;
			most_ns = ns;
		}
	}
	return loops_ns >= diagnosis->working_ns / 2 ? busiest : nullptr;
}

static void judge(struct diagnosis *diagnosis, struct inquiry *inquiry)
{
	const struct process_summary *summary = inquiry->summary;

	inquiry->saturated_loop = find_saturated_loop(inquiry);
	rules_deadlock(inquiry);
	rules_loop(inquiry);
	rules_lock(inquiry);
	rules_gil(inquiry);
	rules_cpu(inquiry);
	diagnosis->saturated_loop = diagnosis->saturated_loop ?: inquiry->saturated_loop;
	diagnosis->unexplained_ns += inquiry->unexplained_ns;
	diagnosis->working_ns += summary->working_ns;
	sums_add_threads(&diagnosis->sum, summary->process->threads);
	if (reaches(summary->stopped_ns, STOPPED_PERCENT, summary->life_ns) &&
	    (!diagnosis->stopped || summary->stopped_ns > diagnosis->stopped->stopped_ns))
		diagnosis->stopped = summary;
}

static void judge_all(struct diagnosis *diagnosis)
{
	g_autoptr(GHashTable) rows_by_thread = lists_new();
	g_autoptr(GHashTable) threads_by_key = g_hash_table_new(g_int64_hash, g_int64_equal);
	g_autoptr(GHashTable) pool_threads = g_hash_table_new(nullptr, nullptr);
	g_autoptr(GHashTable) claimed = g_hash_table_new(nullptr, nullptr);
	struct context context = {
		.profile = diagnosis->profile,
		.origins = diagnosis->origins,
		.waits = diagnosis->waits,
		.rows_by_thread = rows_by_thread,
		.threads_by_key = threads_by_key,
		.pool_threads = pool_threads,
		.claimed = claimed,
		.findings = g_array_new(FALSE, FALSE, sizeof(struct finding)),
	};
	g_autoptr(GPtrArray) inquiries = open_inquiries(diagnosis, &context);
	g_autoptr(GPtrArray) all = g_ptr_array_new();
	g_autoptr(GPtrArray) judged = g_ptr_array_new();

	for (unsigned i = 0; i < inquiries->len; i++)
		rules_add_demand(inquiries->pdata[i]);
	for (unsigned i = 0; i < inquiries->len; i++) {
		struct inquiry *inquiry = inquiries->pdata[i];

		g_array_index(diagnosis->processes, struct process_summary, i).gil_held_ns =
			inquiry_sum(inquiry->rows[VIEW_GIL_HELD]);
		g_ptr_array_extend(all, inquiry->rows[VIEW_WALL], nullptr, nullptr);
		if (inquiry->summary->judged) {
			judge(diagnosis, inquiry);
			g_ptr_array_extend(judged, inquiry->rows[VIEW_WALL], nullptr, nullptr);
		}
	}
	keep_findings(diagnosis, context.findings);
	if (diagnosis->unexplained_ns < MIN_COST_NS)
		diagnosis->unexplained_ns = 0;
	diagnosis->time = spending_sum(diagnosis->origins, diagnosis->waits, all, false);
	diagnosis->overview = spending_sum(diagnosis->origins, diagnosis->waits, judged, true);
}

/* A child that is gone before it can be read does not spoil the verdict on a service. */
static bool matters(const struct diagnosis *diagnosis, const struct process_summary *summary)
{
	const struct report *report = diagnosis->report;

	return reaches(summary->life_ns, GAP_PERCENT, report->end_ns - report->start_ns) ||
	       summary->sum.state_ns[STATE_ON_CPU] >= MIN_COST_NS;
}

static enum obstacle find_obstacle(struct diagnosis *diagnosis)
{
	const struct process_summary *stopped = diagnosis->stopped;
	const struct report *report = diagnosis->report;

	if (!diagnosis->sum.folded)
		return OBSTACLE_NO_PROCESS;
	diagnosis->obstructed = stopped;
	if (stopped && reaches(stopped->stopped_ns, WHOLLY_STOPPED_PERCENT, stopped->life_ns) &&
	    diagnosis->almost_idle)
		return OBSTACLE_STOPPED;
	diagnosis->obstructed = diagnosis_process(diagnosis, 0);
	if (report->settings.untraced_children &&
	    !reaches(diagnosis->sum.state_ns[STATE_ON_CPU], SUPERVISOR_PERCENT,
		     report->end_ns - report->start_ns))
		return OBSTACLE_UNTRACED_CHILDREN;
	for (unsigned i = 0; i < diagnosis->processes->len; i++) {
		diagnosis->obstructed = diagnosis_process(diagnosis, i);
		if (diagnosis->obstructed->gil_unwatched &&
		    matters(diagnosis, diagnosis->obstructed))
			return OBSTACLE_GIL_UNWATCHED;
	}
	diagnosis->obstructed = nullptr;
	return diagnosis->unexplained_ns ? OBSTACLE_HOLDER_UNSEEN : OBSTACLE_NONE;
}

struct diagnosis *diagnosis_new(const struct profile *profile, const char *const *apps)
{
	struct diagnosis *diagnosis = g_new0(struct diagnosis, 1);
	const struct report *report = diagnosis->report = profile->report;
	bool python_only = has_python(report);

	diagnosis->profile = profile;
	diagnosis->origins = origins_new(profile->stacks, apps);
	diagnosis->waits = waits_new(profile, diagnosis->origins);
	diagnosis->processes = g_array_new(FALSE, FALSE, sizeof(struct process_summary));
	diagnosis->findings = g_array_new(FALSE, FALSE, sizeof(struct finding));
	g_array_set_clear_func(diagnosis->findings, (GDestroyNotify)finding_clear);
	for (unsigned i = 0; i < report->processes->len; i++) {
		struct process_summary summary = summarise(diagnosis, report->processes->pdata[i]);

		summary.judged = !python_only || summary.process->gil != GIL_NOT_PYTHON;
		g_array_append_val(diagnosis->processes, summary);
	}
	judge_all(diagnosis);
	for (unsigned i = 0; i < diagnosis->overview->len; i++)
		if (spending_is_own_work(spending_at(diagnosis->overview, i)))
			diagnosis->own_ns += spending_at(diagnosis->overview, i)->culprit.ns;
	diagnosis->almost_idle =
		!reaches(diagnosis->own_ns, IDLE_PERCENT, report->end_ns - report->start_ns);
	diagnosis->spare_loop = find_spare_loop(diagnosis);
	diagnosis->obstacle = find_obstacle(diagnosis);
	return diagnosis;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
	if (!diagnosis)
		return;
	g_array_unref(diagnosis->overview);
	g_array_unref(diagnosis->time);
	g_array_unref(diagnosis->problems);
	g_array_unref(diagnosis->findings);
	g_array_unref(diagnosis->processes);
	waits_free(diagnosis->waits);
	origins_free(diagnosis->origins);
	g_free(diagnosis);
}
