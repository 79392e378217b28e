#include "analysis/findings.h"

#include "model/sums.h"

#define DEFAULT_SWITCH_INTERVAL_NS (5 * NS_PER_MS)
#define MIN_COST_NS (50 * NS_PER_MS)
/* A hand-over that leaves the GIL free for longer than this was waiting for a CPU. */
#define PROMPT_HAND_OVER_NS (250 * NS_PER_US)
/* Samples are marked only once a hold is long. With this many marked, its start counts too. */
#define LONG_STACK_PERCENT 25
/* Of a switch interval: GIL time for each wait, and the mean wait of a thread in a convoy. */
#define COMPUTING_TURN_PERCENT 50
#define IO_TURN_PERCENT 25
#define CONVOY_WAIT_PERCENT 50
/* Of the ordinary waiting, how much computing threads cause in a convoy. */
#define CONVOY_BLAME_PERCENT 50
/* Of the mean thread's waiting, how much a thread must suffer to be counted in the evidence. */
#define VICTIM_PERCENT 10
/* Of the time that threads wanted to run. */
#define UNEXPLAINED_PERCENT 10

/* What a finding must cost, in percent of each of three times. */
static const struct {
	const char *name;
	unsigned of_life;
	unsigned of_gil_wait;
	unsigned of_wanted;
} kinds[FINDING_KIND_COUNT] = {
	[FINDING_CPU_BOUND_THREADS] = {"cpu-bound-threads", .of_life = 10, .of_wanted = 10},
	[FINDING_CONVOY] = {"convoy", .of_life = 5, .of_gil_wait = 10},
	[FINDING_LONG_HOLD] = {"long-hold", .of_life = 1, .of_gil_wait = 5},
	[FINDING_BLOCKED_HOLDING] = {"blocked-holding", .of_life = 1, .of_gil_wait = 5},
	[FINDING_GC] = {"gc", .of_life = 1, .of_gil_wait = 5},
	[FINDING_CPU_STARVED] = {"cpu-starved", .of_life = 10, .of_wanted = 25},
};

struct inquiry {
	const struct stack_table *stacks;
	const struct process_report *process;
	GPtrArray *const *rows;
	struct thread_report all;
	uint64_t life_ns;
	uint64_t interval_ns;
	GHashTable *held_by_thread;
	GHashTable *long_by_stack;
	GHashTable *blame_by_stack;

	/* Each nanosecond of waiting goes into one of these. */
	uint64_t cost_ns[FINDING_KIND_COUNT];
	uint64_t unexplained_ns;

	uint64_t one_cpu_ns;
	GPtrArray *blamed[FINDING_KIND_COUNT];
	uint64_t held_ns[FINDING_KIND_COUNT];
};

const char *finding_kind_name(enum finding_kind kind)
{
	return kinds[kind].name;
}

static bool reaches(uint64_t part, unsigned percent, uint64_t whole)
{
	return (double)part * 100 >= (double)whole * percent;
}

static uint64_t sum_of(GHashTable *sums, const void *key)
{
	return GPOINTER_TO_SIZE(g_hash_table_lookup(sums, key));
}

static void add_to(GHashTable *sums, const void *key, uint64_t ns)
{
	g_hash_table_insert(sums, (void *)key, GSIZE_TO_POINTER(sum_of(sums, key) + ns));
}

/* The kind of hold in a row of gil-blame or gil-held. An ordinary one is cpu-bound-threads. */
static enum finding_kind kind_of_hold(const struct inquiry *inquiry, const struct profile_row *row)
{
	const void *stack = GUINT_TO_POINTER(row->stack);
	uint64_t long_ns = sum_of(inquiry->long_by_stack, stack);

	if (row->tags & IN_PREEMPTED_HOLD)
		return FINDING_CPU_STARVED;
	if (row->tags & IN_GC)
		return FINDING_GC;
	if (row->tags & IN_BLOCKED_HOLD)
		return FINDING_BLOCKED_HOLDING;
	if (row->tags & IN_LONG_HOLD ||
	    (long_ns &&
	     reaches(long_ns, LONG_STACK_PERCENT, sum_of(inquiry->blame_by_stack, stack))))
		return FINDING_LONG_HOLD;
	return FINDING_CPU_BOUND_THREADS;
}

static void task_iter_holds(struct inquiry *inquiry)
{
	const GPtrArray *blame = inquiry->rows[VIEW_GIL_BLAME],
			*held = inquiry->rows[VIEW_GIL_HELD];

	for (unsigned i = 0; i < blame->len; i++) {
		const struct profile_row *row = blame->pdata[i];

		add_to(inquiry->blame_by_stack, GUINT_TO_POINTER(row->stack), row->ns);
		if (row->tags & IN_LONG_HOLD)
			add_to(inquiry->long_by_stack, GUINT_TO_POINTER(row->stack), row->ns);
	}
	for (unsigned i = 0; i < held->len; i++) {
		const struct profile_row *row = held->pdata[i];

		add_to(inquiry->held_by_thread, row->thread, row->ns);
		inquiry->held_ns[kind_of_hold(inquiry, row)] += row->ns;
	}
}

/* Every waiter pays for each hand-over, and there is about one hand-over a wait. */
static void charge_free_gil(struct inquiry *inquiry, uint64_t ns)
{
	double waiters = (double)inquiry->all.state_ns[STATE_GIL_WAIT] / (double)inquiry->life_ns;
	double allowed_ns = (double)inquiry->all.gil_waits * PROMPT_HAND_OVER_NS * MAX(waiters, 1);
	uint64_t prompt_ns = (double)ns < allowed_ns ? ns : (uint64_t)allowed_ns;

	inquiry->cost_ns[FINDING_CPU_BOUND_THREADS] += prompt_ns;
	inquiry->cost_ns[FINDING_CPU_STARVED] += ns - prompt_ns;
}

static void charge_holds(struct inquiry *inquiry)
{
	const GPtrArray *blame = inquiry->rows[VIEW_GIL_BLAME];

	for (unsigned i = 0; i < blame->len; i++) {
		struct profile_row *row = blame->pdata[i];
		enum finding_kind kind = kind_of_hold(inquiry, row);

		if (row->thread) {
			inquiry->cost_ns[kind] += row->ns;
			g_ptr_array_add(inquiry->blamed[kind], row);
		} else if (stack_ends_in(inquiry->stacks, row->stack, LABEL_GIL_FREE)) {
			charge_free_gil(inquiry, row->ns);
		} else {
			inquiry->unexplained_ns += row->ns;
		}
	}
}

/* Whether the thread had the GIL for this much of a switch interval between its waits. */
static bool turn_reaches(const struct inquiry *inquiry, const struct thread_report *thread,
			 unsigned percent)
{
	return reaches(sum_of(inquiry->held_by_thread, thread) / MAX(thread->gil_waits, 1), percent,
		       inquiry->interval_ns);
}

static bool is_in_convoy(const struct inquiry *inquiry, const struct thread_report *thread)
{
	return thread->gil_waits && !turn_reaches(inquiry, thread, IO_TURN_PERCENT) &&
	       reaches(thread->state_ns[STATE_GIL_WAIT] / thread->gil_waits, CONVOY_WAIT_PERCENT,
		       inquiry->interval_ns);
}

/* Moves the I/O threads' part of the ordinary waiting to the convoy, if computing threads cause it.
 */
static void charge_convoy(struct inquiry *inquiry)
{
	const GPtrArray *ordinary = inquiry->blamed[FINDING_CPU_BOUND_THREADS];
	uint64_t *ordinary_ns = &inquiry->cost_ns[FINDING_CPU_BOUND_THREADS];
	uint64_t computing_ns = 0, queued_ns = 0;

	for (unsigned i = 0; i < ordinary->len; i++) {
		struct profile_row *row = ordinary->pdata[i];

		if (turn_reaches(inquiry, row->thread, COMPUTING_TURN_PERCENT)) {
			computing_ns += row->ns;
			g_ptr_array_add(inquiry->blamed[FINDING_CONVOY], row);
		}
	}
	for (unsigned i = 0; i < inquiry->process->threads->len; i++) {
		const struct thread_report *thread = inquiry->process->threads->pdata[i];

		if (is_in_convoy(inquiry, thread))
			queued_ns += thread->state_ns[STATE_GIL_WAIT];
	}
	if (!queued_ns || !reaches(computing_ns, CONVOY_BLAME_PERCENT, *ordinary_ns))
		return;
	inquiry->cost_ns[FINDING_CONVOY] = (uint64_t)((unsigned __int128)*ordinary_ns * queued_ns /
						      inquiry->all.state_ns[STATE_GIL_WAIT]);
	*ordinary_ns -= inquiry->cost_ns[FINDING_CONVOY];
}

/* No code is at fault for a lack of CPU, so the code that uses the most stands in. */
static void charge_run_queue(struct inquiry *inquiry)
{
	GPtrArray *blamed = inquiry->blamed[FINDING_CPU_STARVED];

	inquiry->cost_ns[FINDING_CPU_STARVED] += inquiry->all.state_ns[STATE_RUN_QUEUE];
	g_ptr_array_set_size(blamed, 0);
	g_ptr_array_extend(blamed, inquiry->rows[VIEW_CPU], NULL, NULL);
}

/* Without a GIL, a collection stops the other threads instead of making them wait for it. */
static void charge_stopped_world(struct inquiry *inquiry)
{
	const GPtrArray *running = inquiry->rows[VIEW_CPU], *stopped = inquiry->rows[VIEW_OFFCPU];

	for (unsigned i = 0; i < running->len; i++) {
		struct profile_row *row = running->pdata[i];

		if (row->tags & IN_GC) {
			g_ptr_array_add(inquiry->blamed[FINDING_GC], row);
			inquiry->held_ns[FINDING_GC] += row->ns;
		}
	}
	for (unsigned i = 0; i < stopped->len && inquiry->held_ns[FINDING_GC]; i++) {
		const struct profile_row *row = stopped->pdata[i];

		if (row->tags & IN_STOP_THE_WORLD &&
		    stack_ends_in(inquiry->stacks, row->stack, state_label(STATE_SLEEP)))
			inquiry->cost_ns[FINDING_GC] += row->ns;
	}
}

static bool is_worth_telling(const struct inquiry *inquiry, enum finding_kind kind)
{
	uint64_t cost_ns = inquiry->cost_ns[kind];

	return cost_ns >= MIN_COST_NS && reaches(cost_ns, kinds[kind].of_life, inquiry->life_ns) &&
	       reaches(cost_ns, kinds[kind].of_gil_wait, inquiry->all.state_ns[STATE_GIL_WAIT]) &&
	       reaches(cost_ns, kinds[kind].of_wanted, findings_wanted_ns(&inquiry->all));
}

/* With one CPU, threads that compute would take turns without a GIL too. */
static void charge_single_cpu(struct inquiry *inquiry)
{
	inquiry->one_cpu_ns = inquiry->cost_ns[FINDING_CPU_BOUND_THREADS];
	inquiry->cost_ns[FINDING_CPU_STARVED] += inquiry->one_cpu_ns;
	inquiry->cost_ns[FINDING_CPU_BOUND_THREADS] = 0;
}

static bool is_victim(const struct inquiry *inquiry, enum finding_kind kind,
		      const struct thread_report *thread)
{
	bool in_convoy = inquiry->cost_ns[FINDING_CONVOY] && is_in_convoy(inquiry, thread);
	uint64_t wait_ns = thread->state_ns[STATE_GIL_WAIT];

	if (kind == FINDING_CONVOY)
		return in_convoy;
	if (kind == FINDING_CPU_BOUND_THREADS && in_convoy)
		return false;
	return kind == FINDING_CPU_STARVED ||
	       (wait_ns && reaches(wait_ns, VICTIM_PERCENT,
				   inquiry->all.state_ns[STATE_GIL_WAIT] / inquiry->all.folded));
}

static struct finding describe(const struct inquiry *inquiry, enum finding_kind kind)
{
	const GPtrArray *threads = inquiry->process->threads, *waits = inquiry->rows[VIEW_GIL_WAIT];
	g_autoptr(GPtrArray) victims = g_ptr_array_new();
	g_autoptr(GPtrArray) victims_waits = g_ptr_array_new();
	uint64_t wait_ns = inquiry->all.state_ns[STATE_GIL_WAIT];
	struct finding finding = {
		.kind = kind,
		.process = inquiry->process,
		.cost_ns = inquiry->cost_ns[kind],
		.other_wait_ns = wait_ns - MIN(wait_ns, inquiry->cost_ns[kind]),
		.culprits = culprits_rank(inquiry->stacks, inquiry->blamed[kind]),
		.held_ns = inquiry->held_ns[kind],
		.one_cpu_ns = inquiry->one_cpu_ns,
		.life_ns = inquiry->life_ns,
	};

	for (unsigned i = 0; i < threads->len; i++)
		if (is_victim(inquiry, kind, threads->pdata[i]))
			g_ptr_array_add(victims, threads->pdata[i]);
	sums_add_threads(&finding.victims, victims);
	for (unsigned i = 0; i < waits->len; i++) {
		struct profile_row *row = waits->pdata[i];

		if (is_victim(inquiry, kind, row->thread))
			g_ptr_array_add(victims_waits, row);
	}
	finding.victim = culprits_rank(inquiry->stacks, victims_waits).top[0];
	return finding;
}

static void task_iter_threads(struct inquiry *inquiry, const struct report *report)
{
	sums_add_threads(&inquiry->all, inquiry->process->threads);
	for (unsigned i = 0; i < inquiry->process->threads->len; i++) {
		const struct thread_report *thread = inquiry->process->threads->pdata[i];

		inquiry->life_ns = MAX(inquiry->life_ns, thread->wall_ns);
	}
	inquiry->life_ns = MAX(MIN(inquiry->life_ns, report->end_ns - report->start_ns), 1);
}

uint64_t findings_add(GArray *findings, const struct profile *profile,
		      const struct process_rows *rows)
{
	g_autoptr(GHashTable) held_by_thread = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) long_by_stack = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) blame_by_stack = g_hash_table_new(NULL, NULL);
	struct inquiry inquiry = {
		.stacks = profile->stacks,
		.process = rows->process,
		.rows = rows->rows,
		.interval_ns = rows->process->switch_interval_ns ?: DEFAULT_SWITCH_INTERVAL_NS,
		.held_by_thread = held_by_thread,
		.long_by_stack = long_by_stack,
		.blame_by_stack = blame_by_stack,
	};

	for (int kind = 0; kind < FINDING_KIND_COUNT; kind++)
		inquiry.blamed[kind] = g_ptr_array_new();
	task_iter_threads(&inquiry, profile->report);
	task_iter_holds(&inquiry);
	charge_holds(&inquiry);
	charge_convoy(&inquiry);
	charge_run_queue(&inquiry);
	if (rows->process->cpus == 1)
		charge_single_cpu(&inquiry);
	if (rows->process->gil == GIL_DISABLED)
		charge_stopped_world(&inquiry);

	for (int kind = 0; kind < FINDING_KIND_COUNT; kind++) {
		if (is_worth_telling(&inquiry, kind)) {
			struct finding finding = describe(&inquiry, kind);

			g_array_append_val(findings, finding);
		}
		g_ptr_array_unref(inquiry.blamed[kind]);
	}
	if (inquiry.unexplained_ns < MIN_COST_NS ||
	    !reaches(inquiry.unexplained_ns, UNEXPLAINED_PERCENT, findings_wanted_ns(&inquiry.all)))
		return 0;
	return inquiry.unexplained_ns;
}
