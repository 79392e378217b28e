/* Threads that are ready to run but get no CPU, and why they get none. */
#include "analysis/rules.h"

#define LIFE_PERCENT 10
#define WORK_PERCENT 15
#define WANTED_PERCENT 25      /* of the time that threads wanted to run */
#define THROTTLED_PERCENT 10   /* of the process's life */
#define CROWDED_PERCENT 125    /* threads that want to run, of the CPUs allowed */
#define OWN_USE_PERCENT 60     /* of the CPUs allowed */
#define POOL_PERCENT 25	       /* of the demand */
#define POOL_THREAD_PERCENT 10 /* of its life, that a pool's thread wants to run */

static uint64_t runnable_ns(const struct thread_report *thread)
{
	return thread->state_ns[STATE_ON_CPU] + thread->state_ns[STATE_RUN_QUEUE];
}

static bool is_pool_thread(const struct inquiry *inquiry, const struct thread_report *thread)
{
	const struct stack_table *stacks = inquiry->context->profile->stacks;
	const GPtrArray *rows = inquiry_rows_of(inquiry, thread);

	if (!reaches(runnable_ns(thread), POOL_THREAD_PERCENT, thread->wall_ns) || thread->folded ||
	    thread->gil_waits)
		return false;
	for (unsigned i = 0; i < rows->len; i++) {
		const struct frame *frame =
			stack_culprit(stacks, ((const struct profile_row *)rows->pdata[i])->stack);

		if (frame && frame->kind == FRAME_PYTHON)
			return false;
	}
	return true;
}

void rules_add_demand(const struct inquiry *inquiry)
{
	const struct process_summary *summary = inquiry->summary;
	const GPtrArray *threads = summary->process->threads;
	struct demand *demand = &inquiry->context->demand;
	bool has_frames = gil_source_is_measured(summary->process->gil) ||
			  summary->process->gil == GIL_DISABLED;

	demand->ran_ns += summary->sum.state_ns[STATE_ON_CPU];
	demand->queued_ns += summary->sum.state_ns[STATE_RUN_QUEUE];
	demand->span_ns = MAX(demand->span_ns, summary->life_ns);
	for (unsigned i = 0; has_frames && i < threads->len; i++) {
		if (is_pool_thread(inquiry, threads->pdata[i])) {
			demand->pool_ns += runnable_ns(threads->pdata[i]);
			g_hash_table_add(inquiry->context->pool_threads, threads->pdata[i]);
		}
	}
}

static bool has_pools(const struct demand *demand)
{
	return demand->pool_ns &&
	       reaches(demand->pool_ns, POOL_PERCENT, demand->ran_ns + demand->queued_ns);
}

static enum starvation_cause find_cause(const struct inquiry *inquiry)
{
	const struct process_report *process = inquiry->summary->process;
	const struct demand *demand = &inquiry->context->demand;
	unsigned machine_cpus = inquiry->context->profile->report->settings.machine_cpus;
	uint64_t supply_ns = demand->span_ns * (process->cpus ?: machine_cpus);
	bool crowded =
		supply_ns && reaches(demand->ran_ns + demand->queued_ns + inquiry->one_cpu_ns,
				     CROWDED_PERCENT, supply_ns);

	if (process->quota_millicpus &&
	    reaches(process->throttled_ns, THROTTLED_PERCENT, inquiry->summary->life_ns))
		return CAUSE_QUOTA;
	if (crowded && has_pools(demand))
		return CAUSE_OWN_THREADS;
	if (crowded && process->cpus && process->cpus < machine_cpus)
		return CAUSE_AFFINITY;
	/* Beside busy neighbours, threads that need little CPU also queue in numbers. */
	if (crowded && reaches(demand->ran_ns, OWN_USE_PERCENT, supply_ns))
		return CAUSE_OWN_THREADS;
	return CAUSE_NEIGHBOURS;
}

/* No code is at fault for a lack of CPU, so the Python code that uses the most stands in. */
static GPtrArray *busiest_rows(const struct inquiry *inquiry)
{
	const GPtrArray *running = inquiry->rows[VIEW_CPU];
	GPtrArray *rows = g_ptr_array_new();

	for (unsigned i = 0; i < running->len; i++)
		if (!g_hash_table_contains(inquiry->context->pool_threads,
					   ((const struct profile_row *)running->pdata[i])->thread))
			g_ptr_array_add(rows, running->pdata[i]);
	if (!rows->len)
		g_ptr_array_extend(rows, inquiry->rows[VIEW_CPU], nullptr, nullptr);
	return rows;
}

/* If CPUs are not short, a holder that was preempted now and then is part of taking turns. */
void rules_cpu(struct inquiry *inquiry)
{
	const struct process_summary *summary = inquiry->summary;
	const struct demand *demand = &inquiry->context->demand;
	const GPtrArray *rows = inquiry->rows[VIEW_WALL];
	g_autoptr(GPtrArray) queued = g_ptr_array_new();
	g_autoptr(GPtrArray) busiest = nullptr;
	struct finding *finding;
	uint64_t cost_ns;

	for (unsigned i = 0; i < rows->len; i++) {
		struct profile_row *row = rows->pdata[i];

		if (row->state == STATE_RUN_QUEUE && !inquiry_is_claimed(inquiry, row))
			g_ptr_array_add(queued, row);
	}
	cost_ns = inquiry_sum(queued) + inquiry->behind_ns + inquiry->one_cpu_ns;
	if (!reaches(cost_ns, LIFE_PERCENT, summary->life_ns) ||
	    !reaches(cost_ns, WORK_PERCENT, inquiry_work_ns(inquiry, rows)) ||
	    !reaches(cost_ns, WANTED_PERCENT,
		     summary->sum.wall_ns - summary->sum.state_ns[STATE_SLEEP])) {
		if (inquiry->turns)
			g_array_index(inquiry->context->findings, struct finding,
				      inquiry->turns - 1)
				.cost_ns += inquiry->behind_ns;
		return;
	}

	inquiry_claim(inquiry, queued);
	busiest = busiest_rows(inquiry);
	finding = inquiry_report(inquiry, FINDING_CPU_STARVED, cost_ns, busiest, queued);
	finding->victims = summary->sum;
	finding->cause = find_cause(inquiry);
	finding->behind_ns = inquiry->behind_ns;
	finding->one_cpu_ns = inquiry->one_cpu_ns;
	finding->runnable_threads =
		(double)(demand->ran_ns + demand->queued_ns) / (double)MAX(demand->span_ns, 1);
	if (has_pools(demand))
		finding->pool_threads = g_hash_table_size(inquiry->context->pool_threads);
}
