#include "analysis/gil_charges.h"

#include "base/saturating.h"

#define DEFAULT_SWITCH_INTERVAL_NS (5 * NS_PER_MS)
/* A hand-over that leaves the GIL free for longer than this was waiting for a CPU. */
#define PROMPT_HAND_OVER_NS (250 * NS_PER_US)
/* Samples are tagged only once a hold is long. With this many tagged, its start counts too. */
#define LONG_STACK_PERCENT 10
#define BUSY_LONG_STACK_PERCENT 40
/* Of a switch interval: GIL time for each wait, and the mean wait of a thread in a convoy. */
#define COMPUTING_TURN_PERCENT 50
#define IO_TURN_PERCENT 25
#define CONVOY_WAIT_PERCENT 50
/* Of the ordinary waiting, how much computing threads cause in a convoy. */
#define CONVOY_BLAME_PERCENT 50
#define STARVED_RUN_PERCENT 10 /* of its waiting, that a thread behind retakes runs */
#define RIVAL_PERCENT 5	       /* of the ordinary holding, in a thread that competes for the GIL */
/* Threads thrash if they run for less than this between waits, and hardly sleep. */
#define THRASHING_TURN_NS (200 * NS_PER_US)
#define THRASHING_SLEEP_PERCENT 10
#define SHORT_OF_CPU_PERCENT 25 /* of the time that threads were runnable */
#define MIXED_LINE_PERCENT 10	/* of a line's running, both with the GIL and without it */

/* What one stack did while it had the GIL. */
struct hold {
	uint64_t blame_ns;
	uint64_t long_ns;
};

static struct hold *hold_at(const struct charges *charges, uint32_t stack)
{
	struct hold *hold = g_hash_table_lookup(charges->holds, GUINT_TO_POINTER(stack));

	if (!hold)
		g_hash_table_insert(charges->holds, GUINT_TO_POINTER(stack),
				    hold = g_new0(struct hold, 1));
	return hold;
}

/* The kind of hold in a row of gil-blame or gil-held. An ordinary one is cpu-bound-threads. */
static enum finding_kind kind_of_hold(const struct charges *charges, const struct profile_row *row)
{
	const struct hold *hold = hold_at(charges, row->stack);

	if (row->tags & IN_PREEMPTED_HOLD)
		return FINDING_CPU_STARVED;
	if (row->tags & IN_GC)
		return FINDING_GC;
	if (row->tags & IN_BLOCKED_HOLD)
		return FINDING_BLOCKED_HOLDING;
	if (hold->long_ns && reaches(hold->long_ns, charges->long_percent, hold->blame_ns))
		return FINDING_LONG_HOLD;
	return FINDING_CPU_BOUND_THREADS;
}

static bool has_one_cpu(const struct process_summary *summary)
{
	return summary->cpus_allowed > 0 && summary->cpus_allowed <= 1;
}

/* Of the time that the threads were runnable. */
static unsigned queued_percent(const struct thread_report *all)
{
	uint64_t queued_ns = all->state_ns[STATE_RUN_QUEUE];

	return (unsigned)portion(100, queued_ns, queued_ns + all->state_ns[STATE_ON_CPU]);
}

/* While the waiters have no CPU on which to ask for the GIL, any code has a few long holds. */
static unsigned long_stack_percent(const struct thread_report *all)
{
	return MIN(LONG_STACK_PERCENT + queued_percent(all), BUSY_LONG_STACK_PERCENT);
}

static void sum_holds(struct charges *charges)
{
	GPtrArray *const *rows = charges->inquiry->rows;

	for (unsigned i = 0; i < rows[VIEW_GIL_BLAME]->len; i++) {
		const struct profile_row *row = rows[VIEW_GIL_BLAME]->pdata[i];
		struct hold *hold = hold_at(charges, row->stack);

		hold->blame_ns += row->ns;
		hold->long_ns +=
			(row->tags & (IN_LONG_HOLD | IN_RETAKES)) == IN_LONG_HOLD ? row->ns : 0;
	}
	for (unsigned i = 0; i < rows[VIEW_GIL_HELD]->len; i++) {
		const struct profile_row *row = rows[VIEW_GIL_HELD]->pdata[i];

		if (!(row->tags & IN_PREEMPTED_HOLD))
			tally_add(charges->held_by_thread, row->thread, row->ns);
		if (row->activity != SLEEP_STOPPED)
			charges->held_ns[kind_of_hold(charges, row)] += row->ns;
	}
}

/* Every waiter pays for each hand-over, and there is about one hand-over a wait. */
static void charge_free_gil(struct charges *charges, uint64_t ns)
{
	double waiters = MAX((double)charges->all->state_ns[STATE_GIL_WAIT] /
				     (double)charges->inquiry->summary->life_ns,
			     1);
	double allowed_ns = (double)charges->all->gil_waits * PROMPT_HAND_OVER_NS * waiters;
	uint64_t prompt_ns = (double)ns < allowed_ns ? ns : (uint64_t)allowed_ns;

	charges->cost_ns[FINDING_CPU_BOUND_THREADS] += prompt_ns;
	charges->cost_ns[FINDING_CPU_STARVED] += ns - prompt_ns;
	charges->late_ns += (uint64_t)((double)(ns - prompt_ns) / waiters);
}

static void charge_holds(struct charges *charges)
{
	struct inquiry *inquiry = charges->inquiry;
	const GPtrArray *blame = inquiry->rows[VIEW_GIL_BLAME];

	for (unsigned i = 0; i < blame->len; i++) {
		struct profile_row *row = blame->pdata[i];
		enum finding_kind kind = kind_of_hold(charges, row);

		if (row->activity == SLEEP_STOPPED)
			continue;
		if (row->thread) {
			charges->cost_ns[kind] += row->ns;
			g_ptr_array_add(charges->blamed[kind], row);
		} else if (stack_ends_in(inquiry->context->profile->stacks, row->stack,
					 LABEL_GIL_FREE)) {
			charge_free_gil(charges, row->ns);
		} else {
			inquiry->unexplained_ns += row->ns;
		}
	}
}

/* Whether the thread had the GIL for this much of a switch interval between its waits. */
static bool turn_reaches(const struct charges *charges, const struct thread_report *thread,
			 unsigned percent)
{
	return reaches(tally_of(charges->held_by_thread, thread) / MAX(thread->gil_waits, 1),
		       percent, charges->interval_ns);
}

/* A thread that sleeps with the GIL has long turns too. */
static bool computes(const struct charges *charges, const struct thread_report *thread)
{
	return turn_reaches(charges, thread, COMPUTING_TURN_PERCENT) &&
	       reaches(thread->state_ns[STATE_ON_CPU] / MAX(thread->gil_waits, 1),
		       COMPUTING_TURN_PERCENT, charges->interval_ns);
}

bool gil_charges_in_convoy(const struct charges *charges, const struct thread_report *thread)
{
	/* Each retake wakes a starved thread in vain. One sample can make that pass for a turn. */
	if (charges->retakes && !reaches(thread->state_ns[STATE_ON_CPU], STARVED_RUN_PERCENT,
					 thread->state_ns[STATE_GIL_WAIT]))
		return true;
	if (turn_reaches(charges, thread, IO_TURN_PERCENT))
		return false;
	/* Retakes can starve a thread for the whole trace, so that no wait of it ends. */
	if (!thread->gil_waits)
		return charges->retakes && thread->state_ns[STATE_GIL_WAIT];
	/* Behind retakes most waits are brief, and a few are very long. */
	return (charges->retakes &&
		thread->state_ns[STATE_SLEEP] > thread->state_ns[STATE_ON_CPU]) ||
	       reaches(thread->state_ns[STATE_GIL_WAIT] / thread->gil_waits, CONVOY_WAIT_PERCENT,
		       charges->interval_ns);
}

/*
 * A waiter sleeps out its switch interval whether or not the holder has a CPU. Holds of every kind
 * are preempted, so the convoy takes no more than its share of the waiting behind those.
 */
static void charge_intervals(struct charges *charges, uint64_t intervals_ns)
{
	const uint64_t *cost_ns = charges->cost_ns;
	uint64_t running_ns = cost_ns[FINDING_CONVOY] + cost_ns[FINDING_CPU_BOUND_THREADS] +
			      cost_ns[FINDING_LONG_HOLD] + cost_ns[FINDING_GC];

	charges->timed_ns = MIN(sub_saturating(intervals_ns, cost_ns[FINDING_CONVOY]),
				portion(inquiry_sum(charges->blamed[FINDING_CPU_STARVED]),
					cost_ns[FINDING_CONVOY], running_ns));
}

/* Moves the I/O threads' part of the ordinary waiting to the convoy, if computing causes it. */
static void charge_convoy(struct charges *charges)
{
	const GPtrArray *ordinary = charges->blamed[FINDING_CPU_BOUND_THREADS];
	const GPtrArray *threads = charges->inquiry->summary->process->threads;
	uint64_t *ordinary_ns = &charges->cost_ns[FINDING_CPU_BOUND_THREADS];
	uint64_t computing_ns = 0, retakes_ns = 0, queued_ns = 0, timed_ns = 0, rivals = 0;

	for (unsigned i = 0; i < ordinary->len; i++) {
		struct profile_row *row = ordinary->pdata[i];

		retakes_ns += row->tags & IN_RETAKES ? row->ns : 0;
		if (row->tags & IN_RETAKES || computes(charges, row->thread)) {
			computing_ns += row->ns;
			g_ptr_array_add(charges->blamed[FINDING_CONVOY], row);
		}
	}
	charges->retakes = retakes_ns > inquiry_sum(ordinary) / 2;
	for (unsigned i = 0; i < threads->len; i++) {
		const struct thread_report *thread = threads->pdata[i];

		if (gil_charges_in_convoy(charges, thread)) {
			queued_ns += thread->state_ns[STATE_GIL_WAIT];
			timed_ns += MIN(thread->state_ns[STATE_GIL_WAIT],
					thread->gil_waits * charges->interval_ns);
		} else if (reaches(tally_of(charges->held_by_thread, thread), RIVAL_PERCENT,
				   charges->held_ns[FINDING_CPU_BOUND_THREADS])) {
			rivals += MAX(thread->folded, 1);
		}
	}
	if (!queued_ns || !reaches(computing_ns, CONVOY_BLAME_PERCENT, inquiry_sum(ordinary)))
		return;
	/* If one thread alone computes, what little it waits is part of the convoy too. */
	if (rivals == 1)
		queued_ns = charges->all->state_ns[STATE_GIL_WAIT];
	charges->cost_ns[FINDING_CONVOY] =
		portion(*ordinary_ns, queued_ns, charges->all->state_ns[STATE_GIL_WAIT]);
	*ordinary_ns -= charges->cost_ns[FINDING_CONVOY];
	charge_intervals(charges, timed_ns);
}

/* A thread that does I/O sleeps between its short turns. One that thrashes only computes. */
static bool hardly_sleeps(const struct thread_report *thread)
{
	return !reaches(thread->state_ns[STATE_SLEEP], THRASHING_SLEEP_PERCENT, thread->wall_ns);
}

static bool thrashes(const struct thread_report *thread)
{
	return thread->gil_waits && hardly_sleeps(thread) &&
	       thread->state_ns[STATE_ON_CPU] / thread->gil_waits < THRASHING_TURN_NS;
}

/*
 * With no CPU to spare, a woken waiter misses most releases, so the turns are long. The releases
 * still show: the line at which the threads wait runs now with the GIL and now without it.
 */
static uint64_t waiting_at_releases(const struct charges *charges)
{
	const struct stack_table *stacks = charges->inquiry->context->profile->stacks;
	const GPtrArray *running = charges->inquiry->rows[VIEW_CPU];
	const GPtrArray *waits = charges->inquiry->rows[VIEW_GIL_WAIT];
	g_autoptr(GHashTable) held = tally_new();
	g_autoptr(GHashTable) released = tally_new();
	uint64_t ns = 0;

	for (unsigned i = 0; i < running->len; i++) {
		const struct profile_row *row = running->pdata[i];

		tally_add(row->tags & IN_HOLD ? held : released, stack_culprit(stacks, row->stack),
			  row->ns);
	}
	for (unsigned i = 0; i < waits->len; i++) {
		const struct profile_row *row = waits->pdata[i];
		const struct frame *line = stack_culprit(stacks, row->stack);
		uint64_t held_ns = tally_of(held, line), released_ns = tally_of(released, line);

		if (line && held_ns && hardly_sleeps(row->thread) &&
		    reaches(MIN(held_ns, released_ns), MIXED_LINE_PERCENT, held_ns + released_ns))
			ns += row->ns;
	}
	return ns;
}

static void move_turns(struct charges *charges, enum finding_kind to)
{
	charges->cost_ns[to] += charges->cost_ns[FINDING_CPU_BOUND_THREADS];
	charges->cost_ns[FINDING_CPU_BOUND_THREADS] = 0;
}

static void charge_thrashing(struct charges *charges)
{
	const GPtrArray *threads = charges->inquiry->summary->process->threads;
	uint64_t half_ns = charges->all->state_ns[STATE_GIL_WAIT] / 2, waited_ns = 0;

	for (unsigned i = 0; i < threads->len; i++) {
		const struct thread_report *thread = threads->pdata[i];

		waited_ns += thrashes(thread) ? thread->state_ns[STATE_GIL_WAIT] : 0;
	}
	charges->curbed = waited_ns <= half_ns && !has_one_cpu(charges->inquiry->summary) &&
			  queued_percent(charges->all) >= SHORT_OF_CPU_PERCENT &&
			  waiting_at_releases(charges) > half_ns;
	/* With a tiny switch interval the turns are short too, but no code is to blame for that. */
	if ((waited_ns <= half_ns && !charges->curbed) || charges->interval_ns <= THRASHING_TURN_NS)
		return;
	move_turns(charges, FINDING_THRASHING);
	charges->held_ns[FINDING_THRASHING] = charges->held_ns[FINDING_CPU_BOUND_THREADS];
	/* A thread waits to take the GIL back in the code that released it. */
	g_ptr_array_extend(charges->blamed[FINDING_THRASHING],
			   charges->inquiry->rows[VIEW_GIL_WAIT], nullptr, nullptr);
}

/* Without a GIL, a collection stops the other threads instead of making them wait for it. */
static void charge_collector(struct charges *charges)
{
	const GPtrArray *rows = charges->inquiry->rows[VIEW_WALL];
	uint64_t paused_ns = 0;

	g_ptr_array_set_size(charges->blamed[FINDING_GC], 0);
	for (unsigned i = 0; i < rows->len; i++) {
		struct profile_row *row = rows->pdata[i];

		if (row->state == STATE_SLEEP && row->tags & IN_STOP_THE_WORLD) {
			paused_ns += row->ns;
		} else if (row->tags & IN_GC &&
			   (row->state == STATE_ON_CPU || row->tags & IN_BLOCKED_HOLD)) {
			g_ptr_array_add(charges->blamed[FINDING_GC], row);
			charges->alone_ns += row->state == STATE_ON_CPU ? row->ns : 0;
		}
	}
	charges->held_ns[FINDING_GC] = inquiry_sum(charges->blamed[FINDING_GC]);
	charges->cost_ns[FINDING_GC] += charges->alone_ns ? paused_ns : 0;
}

struct charges gil_charges_make(struct inquiry *inquiry)
{
	const struct process_summary *summary = inquiry->summary;
	struct charges charges = {
		.inquiry = inquiry,
		.all = &summary->sum,
		.interval_ns = summary->process->switch_interval_ns ?: DEFAULT_SWITCH_INTERVAL_NS,
		.long_percent = long_stack_percent(&summary->sum),
		.holds = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free),
		.held_by_thread = tally_new(),
	};

	for (int kind = 0; kind < FINDING_KIND_COUNT; kind++)
		charges.blamed[kind] = g_ptr_array_new();
	sum_holds(&charges);
	charge_holds(&charges);
	charge_convoy(&charges);
	charge_thrashing(&charges);
	charge_collector(&charges);
	inquiry->behind_ns = charges.cost_ns[FINDING_CPU_STARVED];
	/* With one CPU, threads that compute would take turns without a GIL too. */
	if (has_one_cpu(summary)) {
		inquiry->one_cpu_ns = charges.cost_ns[FINDING_CPU_BOUND_THREADS];
		move_turns(&charges, FINDING_CPU_STARVED);
	}
	return charges;
}

void gil_charges_clear(struct charges *charges)
{
	for (int kind = 0; kind < FINDING_KIND_COUNT; kind++)
		g_ptr_array_unref(charges->blamed[kind]);
	g_hash_table_unref(charges->held_by_thread);
	g_hash_table_unref(charges->holds);
}
