/* Which of the charges for the GIL and the collector are large enough to be findings. */
#include "analysis/gil_charges.h"
#include "analysis/rules.h"
#include "analysis/wait_sites.h"
#include "base/saturating.h"

/* Of the mean thread's waiting, how much a thread must suffer to count as a victim. */
#define VICTIM_PERCENT 10
#define ON_DUTY_PERCENT 25 /* of a convoy's waiting */

/* What each kind must cost, of the time that the process could run. */
#define TURNS_PERCENT 10
#define CONVOY_PERCENT 5
#define FREQUENT_PERCENT 15 /* what a thread must lose, at a switch interval a wait */
#define FREQUENT_WAITS 10
#define STARVED_NS (200 * NS_PER_MS)
#define STALLS_PERCENT 1
#define GC_PERCENT 5
#define GC_PAUSE_NS (100 * NS_PER_MS) /* with a pause this long, STALLS_PERCENT is enough */
#define GC_ALONE_PERCENT 20	      /* of the CPU time, if nobody waits */
#define SATURATED_PERCENT 70
/* Turn-taking below saturation must also cost this much of the GIL's use, and of the work. */
#define QUEUEING_PERCENT 50
#define WORK_PERCENT 10
#define UNEXPLAINED_PERCENT 10 /* of the time that threads wanted to run */

/* The process's life, less the time in which it was stopped or its GIL was stuck for lack of CPU.
 */
static uint64_t available_ns(const struct charges *charges)
{
	const struct process_summary *summary = charges->inquiry->summary;
	uint64_t lost_ns =
		summary->stopped_ns + charges->held_ns[FINDING_CPU_STARVED] + charges->late_ns;

	return MAX(summary->life_ns - MIN(lost_ns, summary->life_ns), summary->life_ns / 20);
}

/* Threads that each run a little also meet now and then, and more often on a busy machine. */
static bool are_turns_costly(const struct charges *charges, enum finding_kind kind)
{
	const struct inquiry *inquiry = charges->inquiry;
	uint64_t cost_ns = charges->cost_ns[kind], held_ns = charges->held_ns[kind];
	uint64_t blamed_ns = kind == FINDING_THRASHING
				     ? cost_ns
				     : MIN(cost_ns, inquiry_sum(charges->blamed[kind]));
	uint64_t stalled_ns = charges->held_ns[FINDING_LONG_HOLD] +
			      charges->held_ns[FINDING_BLOCKED_HOLDING] +
			      charges->held_ns[FINDING_GC];

	/* Turns can fill only the time that other kinds of hold leave. */
	if (reaches(held_ns, SATURATED_PERCENT, sub_saturating(available_ns(charges), stalled_ns)))
		return reaches(blamed_ns, TURNS_PERCENT, available_ns(charges));
	/* A queue that formed behind a holder without a CPU is still there once it runs. */
	blamed_ns = portion(blamed_ns, held_ns, held_ns + charges->held_ns[FINDING_CPU_STARVED]);
	return reaches(blamed_ns, TURNS_PERCENT, available_ns(charges)) &&
	       reaches(blamed_ns, QUEUEING_PERCENT, held_ns) &&
	       reaches(blamed_ns, WORK_PERCENT, inquiry_work_ns(inquiry, inquiry->rows[VIEW_WALL]));
}

/* Whether the thread has requests, jobs or an event loop to attend to, or much work of its own. */
static bool has_duties(const struct inquiry *inquiry, const struct thread_report *thread)
{
	const GPtrArray *rows = inquiry_rows_of(inquiry, thread);

	for (unsigned i = 0; i < rows->len; i++) {
		const struct profile_row *row = rows->pdata[i];
		struct wait_site site = wait_sites_read(inquiry->context->origins, row->stack);

		if ((site.job != JOB_NONE && !site.awaits_work) || site.in_loop)
			return true;
	}
	return reaches(inquiry_work_ns(inquiry, rows), FREQUENT_PERCENT, thread->wall_ns);
}

/* Nobody is kept waiting when a heartbeat or a library's helper thread is a little late. */
static bool serves_someone(const struct charges *charges, const struct thread_report *thread)
{
	const struct inquiry *inquiry = charges->inquiry;
	const GPtrArray *rows = inquiry_rows_of(inquiry, thread);
	uint64_t lost_ns = thread->gil_waits * MAX(charges->interval_ns, NS_PER_MS);
	bool frequent = (thread->gil_waits >= FREQUENT_WAITS &&
			 reaches(lost_ns, FREQUENT_PERCENT, thread->wall_ns)) ||
			thread->state_ns[STATE_GIL_WAIT] > MAX(thread->wall_ns / 2, STARVED_NS);

	for (unsigned i = 0; frequent && i < rows->len; i++) {
		const struct profile_row *row = rows->pdata[i];
		struct wait_site site = wait_sites_read(inquiry->context->origins, row->stack);

		if (row->state == STATE_GIL_WAIT && (site.depth || !site.caller))
			return true;
	}
	return has_duties(inquiry, thread);
}

/* Whether nearly all of the convoy's waiting is in threads such as heartbeats. */
static bool delays_only_background(const struct charges *charges)
{
	const GPtrArray *threads = charges->inquiry->summary->process->threads;
	uint64_t queued_ns = 0, on_duty_ns = 0;

	for (unsigned i = 0; i < threads->len; i++) {
		const struct thread_report *thread = threads->pdata[i];

		if (!gil_charges_in_convoy(charges, thread))
			continue;
		queued_ns += thread->state_ns[STATE_GIL_WAIT];
		if (has_duties(charges->inquiry, thread))
			on_duty_ns += thread->state_ns[STATE_GIL_WAIT];
	}
	return !reaches(on_duty_ns, ON_DUTY_PERCENT, queued_ns);
}

static bool is_convoy_costly(const struct charges *charges)
{
	const struct inquiry *inquiry = charges->inquiry;
	const GPtrArray *threads = inquiry->summary->process->threads;
	uint64_t queued_ns = 0, serving_ns = 0, cost_ns;

	for (unsigned i = 0; i < threads->len; i++) {
		const struct thread_report *thread = threads->pdata[i];

		if (!gil_charges_in_convoy(charges, thread))
			continue;
		queued_ns += thread->state_ns[STATE_GIL_WAIT];
		serving_ns +=
			serves_someone(charges, thread) ? thread->state_ns[STATE_GIL_WAIT] : 0;
	}
	cost_ns = portion(charges->cost_ns[FINDING_CONVOY], serving_ns, queued_ns);
	return reaches(cost_ns, CONVOY_PERCENT, available_ns(charges)) &&
	       reaches(cost_ns, CONVOY_PERCENT, inquiry_work_ns(inquiry, inquiry->rows[VIEW_WALL]));
}

static bool is_collector_costly(const struct charges *charges)
{
	uint64_t ns = charges->held_ns[FINDING_GC], waited_ns = charges->cost_ns[FINDING_GC];
	bool long_pause = MIN(charges->all->gil_wait_max_ns, ns) >= GC_PAUSE_NS &&
			  waited_ns > charges->all->state_ns[STATE_GIL_WAIT] / 2;

	if (!ns || !reaches(ns, long_pause ? STALLS_PERCENT : GC_PERCENT, available_ns(charges)))
		return false;
	return waited_ns > ns / 2 ||
	       reaches(charges->alone_ns, GC_ALONE_PERCENT, charges->all->state_ns[STATE_ON_CPU]);
}

static bool is_worth_telling(const struct charges *charges, enum finding_kind kind)
{
	uint64_t cost_ns = charges->cost_ns[kind];

	switch (kind) {
	case FINDING_CPU_BOUND_THREADS:
	case FINDING_THRASHING:
		return are_turns_costly(charges, kind);
	case FINDING_CONVOY:
		return cost_ns && is_convoy_costly(charges);
	case FINDING_LONG_HOLD:
	case FINDING_BLOCKED_HOLDING:
		return reaches(MIN(cost_ns, charges->held_ns[kind]), STALLS_PERCENT,
			       charges->inquiry->summary->life_ns);
	case FINDING_GC:
		return is_collector_costly(charges);
	default:
		return false;
	}
}

static bool is_victim(const struct charges *charges, enum finding_kind kind,
		      const struct thread_report *thread)
{
	bool in_convoy = charges->cost_ns[FINDING_CONVOY] && gil_charges_in_convoy(charges, thread);

	if (kind == FINDING_CONVOY)
		return in_convoy;
	return !(kind == FINDING_CPU_BOUND_THREADS && in_convoy) &&
	       reaches(thread->state_ns[STATE_GIL_WAIT], VICTIM_PERCENT,
		       charges->all->state_ns[STATE_GIL_WAIT] / MAX(charges->all->folded, 1));
}

static enum finding_kind costliest_turns(const struct charges *charges)
{
	enum finding_kind kind =
		charges->cost_ns[FINDING_THRASHING] ? FINDING_THRASHING : FINDING_CPU_BOUND_THREADS;

	return charges->cost_ns[FINDING_CONVOY] > charges->cost_ns[kind] ? FINDING_CONVOY : kind;
}

static void report(const struct charges *charges, enum finding_kind kind)
{
	const GPtrArray *waits = charges->inquiry->rows[VIEW_GIL_WAIT],
			*blamed = charges->blamed[kind];
	g_autoptr(GPtrArray) suffered = g_ptr_array_new();
	uint64_t wait_ns = charges->all->state_ns[STATE_GIL_WAIT], cost_ns = charges->cost_ns[kind];
	uint64_t alone_ns = kind == FINDING_GC ? charges->alone_ns : 0;
	struct finding *finding;

	/* Only now, so that a busy machine cannot lift a convoy over its thresholds. */
	if (kind == FINDING_CONVOY) {
		cost_ns += charges->timed_ns;
		charges->inquiry->behind_ns -= charges->timed_ns;
	}
	for (unsigned i = 0; cost_ns && i < waits->len; i++)
		if (is_victim(charges, kind, ((struct profile_row *)waits->pdata[i])->thread))
			g_ptr_array_add(suffered, waits->pdata[i]);
	finding = inquiry_report(charges->inquiry, kind, cost_ns + alone_ns, charges->blamed[kind],
				 suffered);
	finding->other_wait_ns = wait_ns - MIN(wait_ns, cost_ns);
	finding->held_ns = charges->held_ns[kind];
	finding->alone_ns = alone_ns;
	finding->retakes = charges->retakes && kind <= FINDING_CONVOY;
	finding->curbed = charges->curbed && kind == FINDING_THRASHING;
	finding->side_effect =
		kind == FINDING_CONVOY && charges->inquiry->saturated_loop &&
		finding->culprits.top[0].thread == charges->inquiry->saturated_loop &&
		delays_only_background(charges);
	if (kind == costliest_turns(charges))
		charges->inquiry->turns = charges->inquiry->context->findings->len;
	if (kind == FINDING_BLOCKED_HOLDING)
		finding->meanwhile = inquiry_meanwhile(charges->inquiry, blamed);
	if (kind == FINDING_GC)
		inquiry_claim(charges->inquiry, blamed);
}

void rules_gil(struct inquiry *inquiry)
{
	const struct thread_report *all = &inquiry->summary->sum;
	struct charges charges = gil_charges_make(inquiry);

	for (int kind = 0; kind < FINDING_KIND_COUNT; kind++)
		if (is_worth_telling(&charges, kind))
			report(&charges, kind);
	gil_charges_clear(&charges);
	if (!reaches(inquiry->unexplained_ns, UNEXPLAINED_PERCENT,
		     all->wall_ns - all->state_ns[STATE_SLEEP]))
		inquiry->unexplained_ns = 0;
}
