/*
 * A sleep is judged first by its own stack and reason. Where that leaves doubt, as between a
 * heartbeat's timer and a worker's, the rest of the thread's time decides.
 */
#include "analysis/waits.h"

#include "analysis/contention.h"
#include "analysis/tally.h"

/* Of a thread's time: how much is work in one that is not quiet, never idle, and a real consumer.
 */
#define ACTIVE_PERCENT 10
#define NEVER_IDLE_PERCENT 85
#define CONSUMER_PERCENT 2
#define PARKED_CPU_NS (100 * NS_PER_US)
#define LONG_PIPE_WAIT_NS (500 * NS_PER_MS)
/* A thread that was handed work this often is a worker, and its timers are part of the work. */
#define WORKER_JOBS 5

enum guess {
	GUESS_WORKING,
	GUESS_IDLE,
	GUESS_CONTENDED,
	GUESS_IDLE_IF_QUIET,	/* unless the thread does other work */
	GUESS_IDLE_UNLESS_ALONE /* unless no thread does any work */
};

/* All the rows of one thread that differ only in their resource or waker. */
struct sleep {
	const struct thread_report *thread;
	uint32_t stack;
	uint32_t tags;
	enum activity activity;

	struct wait_site site;
	uint64_t ns;
	uint64_t count;
	const struct profile_row *woken; /* the heaviest row that has a waker */
	enum guess guess;
	enum wait_role role;
	const struct thread_report *upstream;
};

struct waits {
	GHashTable *sleeps;    /* a set of struct sleep */
	GHashTable *idle_ns;   /* by thread */
	GHashTable *processes; /* by thread */
};

static guint sleep_hash(const void *key)
{
	const struct sleep *sleep = key;

	return (g_direct_hash(sleep->thread) * 31 + sleep->stack) * 31 + sleep->activity;
}

static gboolean sleep_equal(const void *left, const void *right)
{
	const struct sleep *a = left, *b = right;

	return a->thread == b->thread && a->stack == b->stack && a->tags == b->tags &&
	       a->activity == b->activity;
}

static struct sleep key_of(const struct profile_row *row)
{
	return (struct sleep){.thread = row->thread,
			      .stack = row->stack,
			      .tags = row->tags,
			      .activity = row->activity};
}

static struct sleep *sleep_of(const struct waits *waits, const struct profile_row *row)
{
	struct sleep key = key_of(row);

	return row->state == STATE_SLEEP ? g_hash_table_lookup(waits->sleeps, &key) : nullptr;
}

static enum guess guess_outside_jobs(const struct sleep *sleep)
{
	const struct wait_site *site = &sleep->site;
	bool parked = sleep->thread->state_ns[STATE_ON_CPU] < PARKED_CPU_NS;

	if (site->in_subprocess)
		return parked ? GUESS_IDLE_UNLESS_ALONE : GUESS_WORKING;
	switch (sleep->activity) {
	case SLEEP_NETWORK:
		if (site->primitive == PRIMITIVE_QUEUE)
			return GUESS_IDLE;
		return parked || !site->depth ? GUESS_IDLE_UNLESS_ALONE : GUESS_WORKING;
	case SLEEP_PIPE:
		if (parked || !site->depth || site->primitive != PRIMITIVE_NONE ||
		    sleep->ns / MAX(sleep->count, 1) >= LONG_PIPE_WAIT_NS)
			return GUESS_IDLE;
		return GUESS_WORKING;
	case SLEEP_TIMER:
		return site->depth ? GUESS_IDLE_IF_QUIET : GUESS_IDLE;
	default:
		return GUESS_IDLE;
	}
}

static enum guess guess(const struct sleep *sleep, const struct profile_row *row,
			GHashTable *contended)
{
	const struct wait_site *site = &sleep->site;

	if (sleep->tags & (IN_BLOCKED_HOLD | IN_STOP_THE_WORLD) ||
	    (sleep->tags & IN_LOOP_STEP && !site->forked_from_coroutine) ||
	    sleep->activity == SLEEP_STOPPED || sleep->activity == SLEEP_DISK || site->in_coroutine)
		return GUESS_WORKING;
	if (sleep->tags & IN_ACCEPT || site->awaits_work)
		return GUESS_IDLE;
	if (contention_is_possible(row, site) && g_hash_table_contains(contended, site->caller))
		return GUESS_CONTENDED;
	if (site->puts)
		return GUESS_WORKING;
	if (sleep->tags & IN_CLIENT_WAIT)
		return site->job == JOB_REQUEST && site->depth ? GUESS_WORKING : GUESS_IDLE;
	if (site->job == JOB_NONE)
		return guess_outside_jobs(sleep);
	/* An executor may be given a consumer's endless loop. */
	if (site->job == JOB_SUBMITTED && site->depth == 1 && sleep->activity == SLEEP_LOCK &&
	    site->primitive != PRIMITIVE_FUTURE && site->primitive != PRIMITIVE_NONE)
		return GUESS_IDLE;
	return GUESS_WORKING;
}

/* What the doubtful sleeps are judged by. */
struct evidence {
	GHashTable *active_ns; /* by thread: its sure work, and the waiting for it to unlock */
	GHashTable *jobs;      /* by thread: how often it was handed work */
	uint64_t work_ns;
};

static void add_row(struct waits *waits, struct evidence *evidence, const struct profile_row *row,
		    const struct origins *origins, GHashTable *contended)
{
	struct sleep *sleep = sleep_of(waits, row), key = key_of(row);

	if (!sleep) {
		sleep = g_memdup2(&key, sizeof(key));
		sleep->site = wait_sites_read(origins, row->stack);
		g_hash_table_add(waits->sleeps, sleep);
	}
	sleep->ns += row->ns;
	sleep->count += row->count;
	sleep->guess = guess(sleep, row, contended);
	if (row->peer && (!sleep->woken || row->ns > sleep->woken->ns))
		sleep->woken = row;
	if (row->peer && sleep->guess == GUESS_CONTENDED)
		tally_add(evidence->active_ns, row->peer, row->ns);
}

static void weigh(struct evidence *evidence, const struct sleep *sleep)
{
	if (sleep->guess == GUESS_WORKING || sleep->guess == GUESS_CONTENDED) {
		tally_add(evidence->active_ns, sleep->thread, sleep->ns);
		evidence->work_ns += sleep->ns;
	} else if (sleep->guess == GUESS_IDLE && (sleep->woken || sleep->tags & IN_ACCEPT)) {
		tally_add(evidence->jobs, sleep->thread, sleep->count);
	}
}

static enum wait_role settle(const struct sleep *sleep, const struct evidence *evidence,
			     const struct report *report)
{
	const struct thread_report *thread = sleep->thread;
	bool alone = !reaches(evidence->work_ns, ACTIVE_PERCENT, report->end_ns - report->start_ns);

	switch (sleep->guess) {
	case GUESS_IDLE:
		return WAIT_IDLE;
	case GUESS_CONTENDED:
		return WAIT_CONTENDED;
	case GUESS_IDLE_UNLESS_ALONE:
		return alone && sleep->site.caller ? WAIT_WORKING : WAIT_IDLE;
	case GUESS_IDLE_IF_QUIET:
		if (reaches(tally_of(evidence->active_ns, thread), ACTIVE_PERCENT,
			    thread->wall_ns) ||
		    tally_of(evidence->jobs, thread) >= WORKER_JOBS)
			return WAIT_WORKING;
		/* A heartbeat sleeps in its own loop; a retry sleeps in what its loop calls. */
		return alone && sleep->site.depth > 1 && sleep->count > 1 ? WAIT_WORKING
									  : WAIT_IDLE;
	default:
		return WAIT_WORKING;
	}
}

static bool is_never_idle(const struct waits *waits, const struct thread_report *thread)
{
	return reaches(waits_working_ns(waits, thread), NEVER_IDLE_PERCENT, thread->wall_ns);
}

/* Maps each thread to itself if it is never idle, or else to such a thread of its process. */
static GHashTable *find_busy_threads(const struct waits *waits, const struct report *report)
{
	GHashTable *busy = g_hash_table_new(nullptr, nullptr);

	for (unsigned i = 0; i < report->processes->len; i++) {
		const GPtrArray *threads =
			((const struct process_report *)report->processes->pdata[i])->threads;
		struct thread_report *busiest = nullptr;

		for (unsigned j = 0; j < threads->len; j++) {
			struct thread_report *thread = threads->pdata[j];

			if (is_never_idle(waits, thread) &&
			    (!busiest || thread->wall_ns > busiest->wall_ns))
				busiest = thread;
		}
		for (unsigned j = 0; j < threads->len; j++)
			g_hash_table_insert(busy, threads->pdata[j],
					    is_never_idle(waits, threads->pdata[j])
						    ? threads->pdata[j]
						    : busiest);
	}
	return busy;
}

static const struct thread_report *upstream_of(const struct waits *waits, const struct sleep *sleep,
					       GHashTable *busy)
{
	const struct wait_site *site = &sleep->site;
	const struct thread_report *thread = sleep->thread, *waker;

	if (!sleep->woken || !site->depth || sleep->role == WAIT_CONTENDED || site->in_coroutine ||
	    site->awaits_work || site->primitive == PRIMITIVE_JOIN || sleep->count < WORKER_JOBS ||
	    (sleep->activity != SLEEP_LOCK && sleep->activity != SLEEP_PIPE &&
	     site->primitive != PRIMITIVE_QUEUE) ||
	    (site->primitive == PRIMITIVE_FUTURE && site->job == JOB_NONE))
		return nullptr;
	waker = g_hash_table_lookup(busy, sleep->woken->peer);
	/* Between processes, multiprocessing's feeder thread passes on what a busy thread made. */
	if (g_hash_table_lookup(waits->processes, sleep->woken->peer) != sleep->woken->process)
		return waker;
	if (waker != sleep->woken->peer ||
	    !reaches(waits_working_ns(waits, thread) - thread->state_ns[STATE_RUN_QUEUE] -
			     thread->state_ns[STATE_GIL_WAIT],
		     CONSUMER_PERCENT, thread->wall_ns))
		return nullptr;
	return waker;
}

static void find_upstream(struct waits *waits, const GPtrArray *sleeps, const struct report *report)
{
	g_autoptr(GHashTable) busy = find_busy_threads(waits, report);

	for (unsigned i = 0; i < sleeps->len; i++) {
		struct sleep *sleep = sleeps->pdata[i];

		sleep->upstream = upstream_of(waits, sleep, busy);
	}
	for (unsigned i = 0; i < sleeps->len; i++) {
		struct sleep *sleep = sleeps->pdata[i];

		if (sleep->upstream && sleep->role == WAIT_IDLE)
			tally_add(waits->idle_ns, sleep->thread, -sleep->ns);
		if (sleep->upstream)
			sleep->role = WAIT_UPSTREAM;
	}
}

struct waits *waits_new(const struct profile *profile, const struct origins *origins)
{
	struct waits *waits = g_new(struct waits, 1);
	g_autoptr(GHashTable) contended = contention_find(profile, origins);
	g_autoptr(GHashTable) active_ns = tally_new();
	g_autoptr(GHashTable) jobs = tally_new();
	g_autoptr(GPtrArray) sleeps = g_ptr_array_new();
	struct evidence evidence = {.active_ns = active_ns, .jobs = jobs};
	const GArray *rows = profile->rows[VIEW_WALL];
	GHashTableIter each;
	void *pointer;

	waits->sleeps = g_hash_table_new_full(sleep_hash, sleep_equal, g_free, nullptr);
	waits->idle_ns = tally_new();
	waits->processes = g_hash_table_new(nullptr, nullptr);
	for (unsigned i = 0; i < rows->len; i++) {
		const struct profile_row *row = &g_array_index(rows, struct profile_row, i);

		g_hash_table_insert(waits->processes, (void *)row->thread, (void *)row->process);
		if (row->state == STATE_SLEEP) {
			add_row(waits, &evidence, row, origins, contended);
		} else if (row->state == STATE_ON_CPU) {
			tally_add(active_ns, row->thread, row->ns);
			evidence.work_ns += row->ns;
		}
	}
	g_hash_table_iter_init(&each, waits->sleeps);
	while (g_hash_table_iter_next(&each, &pointer, nullptr)) {
		weigh(&evidence, pointer);
		g_ptr_array_add(sleeps, pointer);
	}
	for (unsigned i = 0; i < sleeps->len; i++) {
		struct sleep *sleep = sleeps->pdata[i];

		sleep->role = settle(sleep, &evidence, profile->report);
		if (sleep->role == WAIT_IDLE)
			tally_add(waits->idle_ns, sleep->thread, sleep->ns);
	}
	find_upstream(waits, sleeps, profile->report);
	return waits;
}

void waits_free(struct waits *waits)
{
	if (!waits)
		return;
	g_hash_table_unref(waits->sleeps);
	g_hash_table_unref(waits->idle_ns);
	g_hash_table_unref(waits->processes);
	g_free(waits);
}

enum wait_role waits_role(const struct waits *waits, const struct profile_row *row)
{
	const struct sleep *sleep = sleep_of(waits, row);

	return sleep ? sleep->role : WAIT_WORKING;
}

uint64_t waits_working_ns(const struct waits *waits, const struct thread_report *thread)
{
	return thread->wall_ns - MIN(tally_of(waits->idle_ns, thread), thread->wall_ns);
}

const struct thread_report *waits_upstream(const struct waits *waits, const struct profile_row *row)
{
	const struct sleep *sleep = sleep_of(waits, row);

	return sleep ? sleep->upstream : nullptr;
}
