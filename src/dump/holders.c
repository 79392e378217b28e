#include "dump/holders.h"

#include <linux/futex.h>

#include "python/locks.h"

/* The start of glibc's pthread_mutex_t, whose first word is the futex. */
struct glibc_mutex {
	uint32_t word;
	uint32_t recursion;
	int32_t owner;
	uint32_t users;
	uint32_t kind;
};

#define GLIBC_MUTEX_CONTENDED 2
#define GLIBC_MUTEX_KIND_BITS 0x3ff
#define MUSL_MUTEX_RECORDS_OWNER 0xf /* in the type, which is the word before the futex */

/* The inner tid of the owner, or 0 if the futex is no mutex that records one. */
static int mutex_owner(const struct process *memory, const struct task_status *status, bool musl)
{
	struct glibc_mutex mutex;
	uint32_t type;

	/* The owner of a shared mutex may be in another PID namespace. */
	if (!(status->arguments[1] & FUTEX_PRIVATE_FLAG) ||
	    process_read(memory, status->futex, &mutex, sizeof(mutex)))
		return 0;
	if (musl) {
		if (process_read(memory, status->futex - sizeof(type), &type, sizeof(type)) ||
		    !type || type & ~MUSL_MUTEX_RECORDS_OWNER || !(mutex.word & FUTEX_WAITERS))
			return 0;
		return (int)(mutex.word & FUTEX_TID_MASK);
	}
	if (!mutex.users || mutex.kind & ~GLIBC_MUTEX_KIND_BITS)
		return 0;
	if (mutex.word != GLIBC_MUTEX_CONTENDED &&
	    mutex.word != (FUTEX_WAITERS | (uint32_t)mutex.owner))
		return 0;
	return mutex.owner;
}

struct finder {
	const struct process *memory;
	bool musl;
	struct python_locks *locks;
	/* Each gives a thread's index, plus 1. */
	GHashTable *by_python;
	GHashTable *by_inner_tid;
};

static int index_in(GHashTable *table, const void *key)
{
	return key ? GPOINTER_TO_INT(g_hash_table_lookup(table, key)) - 1 : NO_THREAD;
}

static void find_holder(const struct finder *finder, const struct thread_sample *sample,
			struct dump_wait *wait)
{
	static const enum dump_lock kinds[] = {
		[PYTHON_LOCK_UNKNOWN] = DUMP_LOCK_UNKNOWN,
		[PYTHON_LOCK_PLAIN] = DUMP_LOCK_PLAIN,
		[PYTHON_LOCK_RECURSIVE] = DUMP_LOCK_RECURSIVE,
		[PYTHON_LOCK_MODULE] = DUMP_LOCK_IMPORT,
		[PYTHON_LOCK_IMPORT] = DUMP_LOCK_IMPORT,
		[PYTHON_LOCK_CONDITION] = DUMP_LOCK_CONDITION,
		[PYTHON_LOCK_JOIN] = DUMP_LOCK_JOIN,
	};
	struct python_lock lock;

	wait->holder = index_in(
		finder->by_inner_tid,
		GINT_TO_POINTER(mutex_owner(finder->memory, &sample->status, finder->musl)));
	if (wait->holder != NO_THREAD) {
		wait->lock = DUMP_LOCK_MUTEX;
		return;
	}
	if (!sample->python)
		return;
	lock = python_locks_awaited(finder->locks, sample->python, sample->status.futex);
	wait->lock = kinds[lock.kind];
	wait->holder = index_in(finder->by_python, lock.holder);
	wait->holder_gone = lock.holder_gone;
	wait->resource = lock.module;
}

void holders_find(struct dump_process *process, const GArray *samples, const struct process *memory,
		  const struct python *python, const GArray *pythons)
{
	g_autoptr(GHashTable) by_python = g_hash_table_new(nullptr, nullptr);
	g_autoptr(GHashTable) by_inner_tid = g_hash_table_new(nullptr, nullptr);
	struct finder finder = {
		.memory = memory,
		.musl = python && python_runtime(python)->condvar_waits_on_stack,
		.locks = python ? python_locks_new(python, pythons) : nullptr,
		.by_python = by_python,
		.by_inner_tid = by_inner_tid,
	};

	for (unsigned i = 0; i < samples->len; i++) {
		const struct thread_sample *sample =
			&g_array_index(samples, struct thread_sample, i);

		g_hash_table_insert(by_python, (void *)sample->python, GINT_TO_POINTER(i + 1));
		g_hash_table_insert(by_inner_tid, GINT_TO_POINTER(sample->inner_tid),
				    GINT_TO_POINTER(i + 1));
	}
	for (unsigned i = 0; i < samples->len; i++) {
		const struct thread_sample *sample =
			&g_array_index(samples, struct thread_sample, i);
		struct dump_thread *thread = dump_thread_at(process, i);
		struct dump_wait *wait = &thread->wait;

		thread->lock_waiters = 0;
		g_free(wait->resource);
		*wait = (struct dump_wait){.holder = NO_THREAD};
		if (thread->role == DUMP_WAITS_FOR_GIL) {
			int holder =
				g_array_index(process->gils, struct dump_gil, thread->gil).holder;

			/* Each of its sleeps times out, but only to start another. */
			*wait = (struct dump_wait){
				.lock = DUMP_LOCK_GIL, .holder = holder, .endless = true};
		} else if (sample->status.futex) {
			wait->endless = !sample->status.arguments[FUTEX_TIMEOUT_ARGUMENT];
			if (memory)
				find_holder(&finder, sample, wait);
		}
	}
	for (unsigned i = 0; i < samples->len; i++) {
		const struct dump_wait *wait = &dump_thread_at(process, i)->wait;

		if (dump_wait_is_contended(wait) && wait->holder != (int)i)
			dump_thread_at(process, wait->holder)->lock_waiters++;
	}
	python_locks_free(finder.locks);
}

/* A thread waits for at most one other, so following the holders ends, or reaches one cycle. */
unsigned holders_mark_cycles(struct dump_process *process, const bool *eligible)
{
	unsigned count = process->threads->len;
	g_autofree unsigned *reached_from = g_new0(unsigned, count); /* the walk's start, plus 1 */

	process->deadlocks = 0;
	for (unsigned i = 0; i < count; i++)
		dump_thread_at(process, i)->wait.deadlock = 0;
	for (unsigned start = 0; start < count; start++) {
		int at = (int)start;
		struct dump_wait *wait;

		while (at != NO_THREAD && !reached_from[at]) {
			reached_from[at] = start + 1;
			wait = &dump_thread_at(process, at)->wait;
			at = wait->endless && (!eligible || eligible[at]) ? wait->holder
									  : NO_THREAD;
		}
		if (at == NO_THREAD || reached_from[at] != start + 1)
			continue;
		process->deadlocks++;
		for (; !(wait = &dump_thread_at(process, at)->wait)->deadlock; at = wait->holder)
			wait->deadlock = process->deadlocks;
	}
	return process->deadlocks;
}
