/* Threads that can never go on: a cycle of locks, or jobs that all wait for what no job will give.
 */
#include "analysis/rules.h"
#include "analysis/wait_sites.h"

#define MIN_STUCK_NS (500 * NS_PER_MS)
#define STUCK_PERCENT 50 /* of the process's life */
#define PROGRESS_PERCENT 10

static uint64_t blocked_ns(const struct inquiry *inquiry, const struct thread_report *thread)
{
	uint64_t end_ns = inquiry->context->profile->report->end_ns;
	uint64_t since_ns = thread->blocked.since_ns;

	return since_ns && since_ns < end_ns ? MIN(end_ns - since_ns, thread->wall_ns) : 0;
}

/* The wait on a lock that nobody ended. */
static struct profile_row *last_wait(const struct inquiry *inquiry,
				     const struct thread_report *thread)
{
	const GPtrArray *rows = inquiry_rows_of(inquiry, thread);
	struct profile_row *last = nullptr;

	for (unsigned i = 0; i < rows->len; i++) {
		struct profile_row *row = rows->pdata[i];

		if (row->state == STATE_SLEEP && row->activity == SLEEP_LOCK && !row->peer &&
		    !(row->tags & IN_TIMED_WAIT) && (!last || row->ns > last->ns))
			last = row;
	}
	return last;
}

/* The cycle that the thread is in, or is queued behind; 0 if there is none. */
static uint32_t cycle_ahead(const struct inquiry *inquiry, const struct thread_report *thread)
{
	for (int links = 0; thread && links < CYCLE_THREADS_KEPT; links++) {
		if (thread->blocked.deadlock)
			return thread->blocked.deadlock;
		thread = inquiry_holder_of(inquiry, thread);
	}
	return 0;
}

static void trace_cycle(const struct inquiry *inquiry, struct finding *finding,
			const struct thread_report *thread)
{
	for (unsigned i = 0; thread && i < MIN(finding->cycle_length, CYCLE_THREADS_KEPT); i++) {
		const struct profile_row *row = last_wait(inquiry, thread);

		if (row)
			finding->cycle[i] =
				culprits_of_stack(inquiry->context->origins, row->stack);
		finding->cycle[i].thread = thread;
		thread = inquiry_holder_of(inquiry, thread);
	}
}

static void report_cycle(const struct inquiry *inquiry, const GPtrArray *threads)
{
	g_autoptr(GPtrArray) members = g_ptr_array_new();
	g_autoptr(GPtrArray) waits = g_ptr_array_new();
	const struct thread_report *first = nullptr;
	uint64_t cost_ns = 0, longest_ns = 0;
	struct finding *finding;
	unsigned length = 0;

	for (unsigned i = 0; i < threads->len; i++) {
		const struct thread_report *thread = threads->pdata[i];
		struct profile_row *row = last_wait(inquiry, thread);

		cost_ns += blocked_ns(inquiry, thread);
		longest_ns = MAX(longest_ns, blocked_ns(inquiry, thread));
		if (row)
			g_ptr_array_add(waits, row);
		if (row && thread->blocked.deadlock)
			g_ptr_array_add(members, row);
		if (thread->blocked.deadlock && !length++)
			first = thread;
	}
	inquiry_claim(inquiry, waits);
	if (!first)
		return;
	finding = inquiry_report(inquiry, FINDING_DEADLOCK, cost_ns, members, waits);
	finding->cycle_length = length;
	finding->longest_ns = longest_ns;
	trace_cycle(inquiry, finding, finding->culprits.top[0].thread ?: first);
}

static void report_cycles(const struct inquiry *inquiry)
{
	const GPtrArray *threads = inquiry->summary->process->threads;
	g_autoptr(GHashTable) by_cycle = lists_new();
	g_autoptr(GPtrArray) cycles = g_ptr_array_new();

	for (unsigned i = 0; i < threads->len; i++) {
		uint32_t cycle = cycle_ahead(inquiry, threads->pdata[i]);
		GPtrArray *stuck = cycle ? lists_at(by_cycle, GUINT_TO_POINTER(cycle)) : nullptr;

		if (stuck && !stuck->len)
			g_ptr_array_add(cycles, stuck);
		if (stuck)
			g_ptr_array_add(stuck, threads->pdata[i]);
	}
	for (unsigned i = 0; i < cycles->len; i++)
		report_cycle(inquiry, cycles->pdata[i]);
}

/* A view may wait on a queue or an event for good, to stream what arrives. */
static bool needs_another_job(const struct wait_site *site, bool awaited)
{
	if (site->in_pool || site->primitive == PRIMITIVE_SEMAPHORE)
		return site->job != JOB_NONE || site->depth > 1;
	if (site->job == JOB_REQUEST)
		return site->primitive == PRIMITIVE_QUEUE && site->depth > 1;
	return site->job == JOB_SUBMITTED && awaited && site->depth &&
	       (site->primitive == PRIMITIVE_FUTURE ||
		(site->depth > 1 && site->primitive != PRIMITIVE_EVENT));
}

static struct profile_row *long_wait(const struct inquiry *inquiry,
				     const struct thread_report *thread)
{
	uint64_t ns = blocked_ns(inquiry, thread);
	struct profile_row *row = last_wait(inquiry, thread);

	if (!row || ns < MIN_STUCK_NS || !reaches(ns, STUCK_PERCENT, inquiry->summary->life_ns) ||
	    !reaches(row->ns, STUCK_PERCENT, ns) || thread->blocked.holder ||
	    inquiry_is_claimed(inquiry, row))
		return nullptr;
	return row;
}

static bool awaits_futures(const struct inquiry *inquiry)
{
	const GPtrArray *threads = inquiry->summary->process->threads;

	for (unsigned i = 0; i < threads->len; i++) {
		const struct profile_row *row = long_wait(inquiry, threads->pdata[i]);

		if (row && wait_sites_read(inquiry->context->origins, row->stack).primitive ==
				   PRIMITIVE_FUTURE)
			return true;
	}
	return false;
}

/* Whether the thread worked for longer than the time before the others got stuck allows. */
static bool made_progress(const struct inquiry *inquiry, const struct thread_report *thread,
			  uint64_t stuck_ns)
{
	const GPtrArray *rows = inquiry_rows_of(inquiry, thread);
	uint64_t life_ns = inquiry->summary->life_ns, before_ns = life_ns - MIN(stuck_ns, life_ns);
	uint64_t worked_ns = thread->state_ns[STATE_ON_CPU];
	uint64_t awake_ns = thread->wall_ns - thread->state_ns[STATE_SLEEP];

	/* Many threads that share the GIL or a CPU each run only a little. */
	if ((thread->gil_waits || !thread->state_ns[STATE_GIL_WAIT]) &&
	    awake_ns > before_ns + stuck_ns / 2)
		return true;
	for (unsigned i = 0; i < rows->len; i++) {
		const struct profile_row *row = rows->pdata[i];

		if (row->state == STATE_SLEEP && row->activity != SLEEP_LOCK &&
		    !waits_is_idle(inquiry->context->waits, row))
			worked_ns += row->ns;
	}
	return worked_ns > before_ns && reaches(worked_ns - before_ns, PROGRESS_PERCENT, stuck_ns);
}

static void report_stuck_jobs(const struct inquiry *inquiry)
{
	const GPtrArray *threads = inquiry->summary->process->threads;
	g_autoptr(GPtrArray) waits = g_ptr_array_new();
	uint64_t cost_ns = 0, shortest_ns = UINT64_MAX;
	bool awaited = awaits_futures(inquiry);

	for (unsigned i = 0; i < threads->len; i++) {
		struct profile_row *row = long_wait(inquiry, threads->pdata[i]);
		struct wait_site site;

		if (!row)
			continue;
		site = wait_sites_read(inquiry->context->origins, row->stack);
		if (site.awaits_work || !needs_another_job(&site, awaited))
			continue;
		g_ptr_array_add(waits, row);
		cost_ns += blocked_ns(inquiry, row->thread);
		shortest_ns = MIN(shortest_ns, blocked_ns(inquiry, row->thread));
	}
	if (!waits->len)
		return;
	for (unsigned i = 0; i < threads->len; i++)
		if (made_progress(inquiry, threads->pdata[i], shortest_ns))
			return;
	inquiry_claim(inquiry, waits);
	inquiry_report(inquiry, FINDING_DEADLOCK, cost_ns, waits, waits)->longest_ns = shortest_ns;
}

void rules_deadlock(struct inquiry *inquiry)
{
	report_cycles(inquiry);
	report_stuck_jobs(inquiry);
}
