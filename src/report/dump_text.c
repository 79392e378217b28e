#include "report/dump_text.h"

#include "base/compare.h"
#include "base/text.h"
#include "model/report.h"
#include "report/stack_list.h"
#include "report/syscall_names.h"
#include "report/wall_time.h"
#include "report/why_phrases.h"

#define THREADS_NAMED 6
#define CREATORS_SHOWN 10
#define FRAME_INDENT 6

static int compare_waits(const struct dump_wait *a, const struct dump_wait *b)
{
	return COMPARE(b->holder, a->holder)
		       ?: COMPARE(a->reason, b->reason)
		       ?: COMPARE(a->lock, b->lock)
		       ?: COMPARE(a->endless, b->endless)
		       ?: COMPARE(a->holder_gone, b->holder_gone)
		       ?: g_strcmp0(a->resource, b->resource);
}

/* Equal threads share a paragraph. Deadlocks come first, and holders before waiters. */
static int compare_threads(const void *first, const void *second)
{
	const struct dump_thread *a = *(void *const *)first, *b = *(void *const *)second;

	return COMPARE(a->wait.deadlock - 1, b->wait.deadlock - 1)
		       ?: COMPARE(a->role, b->role)
		       ?: COMPARE(a->gil, b->gil)
		       ?: COMPARE(b->lock_waiters, a->lock_waiters)
		       ?: COMPARE(b->python, a->python)
		       ?: COMPARE(a->state, b->state)
		       ?: compare_waits(&a->wait, &b->wait)
		       ?: COMPARE(a->stack, b->stack) ?: COMPARE(a->syscall, b->syscall);
}

static void write_gil_name(FILE *out, const struct dump_process *process, unsigned index)
{
	if (process->gils->len > 1)
		fprintf(out, "GIL %u", index);
	else
		fputs("the GIL", out);
}

/* What follows "waiting for". */
static void write_lock(FILE *out, const struct dump_process *process,
		       const struct dump_thread *thread)
{
	static const char *const locks[] = {
		[DUMP_LOCK_UNKNOWN] = "a lock",	       [DUMP_LOCK_PLAIN] = "a Lock",
		[DUMP_LOCK_RECURSIVE] = "an RLock",    [DUMP_LOCK_IMPORT] = "the import lock",
		[DUMP_LOCK_CONDITION] = "a Condition", [DUMP_LOCK_JOIN] = "the end of",
		[DUMP_LOCK_MUTEX] = "a native mutex",
	};
	const struct dump_wait *wait = &thread->wait;
	const struct dump_thread *holder =
		wait->holder == NO_THREAD ? nullptr : dump_thread_at(process, wait->holder);
	g_autofree char *module = text_printable(wait->resource ?: "");

	if (wait->lock == DUMP_LOCK_GIL)
		write_gil_name(out, process, thread->gil);
	else
		fprintf(out, "%s%s%s", locks[wait->lock], *module ? " of " : "", module);
	if (holder == thread) {
		fputs(" that it holds itself", out);
	} else if (holder) {
		fputs(wait->lock == DUMP_LOCK_JOIN ? " " : " held by ", out);
		stack_list_write_thread(out, holder->name, holder->tid);
	} else if (wait->holder_gone) {
		fputs(" whose owner is gone", out);
	} else if (wait->lock == DUMP_LOCK_JOIN) {
		fputs(" a thread", out);
	} else if (wait->lock == DUMP_LOCK_PLAIN || wait->lock == DUMP_LOCK_IMPORT) {
		fputs(" whose holder is not known", out);
	}
}

static const char *preposition(const struct dump_wait *wait)
{
	if (wait->tags & IN_ACCEPT)
		return "for a connection to";
	if (wait->tags & IN_CLIENT_WAIT)
		return "for a client of";
	if (wait->reason == SLEEP_LOCK)
		return "to lock";
	return wait->reason == SLEEP_CHILD ? "for the child" : "on";
}

static void write_wait(FILE *out, const struct dump_process *process,
		       const struct dump_thread *thread)
{
	const struct dump_wait *wait = &thread->wait;
	g_autofree char *resource = text_printable(wait->resource ?: "");

	if (wait->lock == DUMP_LOCK_GIL)
		return;
	if (wait->lock != DUMP_LOCK_UNKNOWN) {
		fputs(", waiting for ", out);
		write_lock(out, process, thread);
		fputs(wait->endless ? "" : ", with a time-out", out);
	} else if (*resource) {
		fprintf(out, ", waiting %s %s", preposition(wait), resource);
	} else if (wait->reason == SLEEP_NETWORK || wait->reason == SLEEP_DISK) {
		fprintf(out, ", waiting on the %s", activity_name(wait->reason));
	} else if (wait->reason == SLEEP_PIPE || wait->reason == SLEEP_CHILD) {
		fprintf(out, ", waiting on a %s", activity_name(wait->reason));
	}
}

static void write_state(FILE *out, const struct dump_process *process,
			const struct dump_thread *thread)
{
	static const char *const states[] = {
		[DUMP_RUNNING] = "running", [DUMP_UNINTERRUPTIBLE] = "in uninterruptible sleep",
		[DUMP_SLEEP] = "asleep",    [DUMP_STOPPED] = "stopped",
		[DUMP_EXITED] = "exited",   [DUMP_GIL_WAIT] = "",
	};

	if (thread->role != DUMP_NO_ROLE) {
		fputs(thread->role == DUMP_HOLDS_GIL ? "HOLDING " : "WAITING for ", out);
		write_gil_name(out, process, thread->gil);
		fputs(thread->state == DUMP_GIL_WAIT ? "" : ", ", out);
	}
	fputs(states[thread->state], out);
	if (thread->syscall >= 0 && thread->role != DUMP_WAITS_FOR_GIL) {
		g_autofree char *name = syscall_name(thread->syscall);

		fprintf(out, " in %s", name);
	}
	write_wait(out, process, thread);
	if (thread->lock_waiters)
		fprintf(out, "; HOLDING a lock that %u thread%s", thread->lock_waiters,
			thread->lock_waiters == 1 ? " wants" : "s want");
	if (thread->collecting)
		fputs(", while a garbage collection (GC) is in progress", out);
}

static void write_group(FILE *out, const struct dump *dump, const struct dump_process *process,
			const struct dump_thread *const *threads, unsigned count)
{
	fputs("\n  ", out);
	if (count > 1)
		fprintf(out, "%u threads", count);
	else
		stack_list_write_thread(out, threads[0]->name, threads[0]->tid);
	fputs(": ", out);
	write_state(out, process, threads[0]);
	for (unsigned i = 0; count > 1 && i < MIN(count, THREADS_NAMED); i++) {
		fputs(i ? ", " : "\n    ", out);
		stack_list_write_thread(out, threads[i]->name, threads[i]->tid);
	}
	if (count > THREADS_NAMED)
		fprintf(out, " and %u more", count - THREADS_NAMED);
	fputc('\n', out);
	stack_list_write(out, dump->stacks, threads[0]->stack, FRAME_INDENT, UINT_MAX);
	if (threads[0]->stack == EMPTY_STACK && process->runtime <= DUMP_GIL_DISABLED)
		fprintf(out, "%*s[%s]\n", FRAME_INDENT, "",
			threads[0]->python ? "no Python frames" : "not a Python thread");
}

static void write_gil(FILE *out, const struct dump_process *process, unsigned index)
{
	const struct dump_gil *gil = &g_array_index(process->gils, struct dump_gil, index);

	fputs("  ", out);
	write_gil_name(out, process, index);
	if (gil->holder != NO_THREAD) {
		const struct dump_thread *holder =
			&g_array_index(process->threads, struct dump_thread, gil->holder);

		fputs(" is held by ", out);
		stack_list_write_thread(out, holder->name, holder->tid);
	} else {
		fputs(gil->held ? " is changing hands, or its holder has exited" : " is free", out);
	}
	if (gil->waiters)
		fprintf(out, "; %u thread%s waiting", gil->waiters, text_plural(gil->waiters));
	fputc('\n', out);
}

static void write_deadlock(FILE *out, const struct origins *origins,
			   const struct dump_process *process, unsigned deadlock)
{
	g_autoptr(GPtrArray) threads = dump_deadlock_threads(process, deadlock);

	fprintf(out, "  DEADLOCK of %u thread%s:\n", threads->len, text_plural(threads->len));
	for (unsigned i = 0; i < threads->len; i++) {
		const struct dump_thread *thread = threads->pdata[i];
		const struct frame *frame = culprits_of_stack(origins, thread->stack).frame;
		g_autofree char *place = frame ? why_words_place(frame) : nullptr;

		fputs("    ", out);
		stack_list_write_thread(out, thread->name, thread->tid);
		fputs(" waits for ", out);
		write_lock(out, process, thread);
		fprintf(out, "%s%s\n", place ? ", in " : "", place ?: "");
	}
}

/* No proof of a deadlock, since a signal or another process could still release a lock. */
static bool is_all_blocked(const struct dump_process *process)
{
	for (unsigned i = 0; i < process->threads->len; i++) {
		const struct dump_wait *wait = &dump_thread_at(process, i)->wait;

		if (!wait->endless || wait->lock == DUMP_LOCK_GIL)
			return false;
	}
	return true;
}

static void write_runtime(FILE *out, const struct dump *dump, const struct dump_process *process)
{
	if (process->runtime == DUMP_GIL_DISABLED)
		fputs("  the GIL is disabled\n", out);
	else if (process->runtime == DUMP_STARTING)
		fputs("  the interpreter is not running yet, or no longer, so it has no stacks\n",
		      out);
	else if (process->runtime == DUMP_UNSUPPORTED)
		fputs("  this version is unsupported, so no stacks: use 3.8 to 3.15, or a newer "
		      "gilscope\n",
		      out);
	else if (process->python_child)
		fprintf(out, "  its child %d is Python: use -p %d, or add -f to include children\n",
			process->python_child, process->python_child);
	else if (process->runtime == DUMP_NOT_PYTHON && !dump->native)
		fputs("  `gilscope dump --native` shows its stacks\n", out);
	for (unsigned i = 0; i < process->gils->len; i++)
		write_gil(out, process, i);
}

static void write_process(FILE *out, const struct dump *dump, const struct origins *origins,
			  const struct dump_process *process)
{
	g_autofree char *version = text_printable(process->python ?: "");
	g_autoptr(GPtrArray) threads = g_ptr_array_new();
	unsigned count = process->threads->len;

	wall_time_write(out, dump->unix_ns);
	fputc(' ', out);
	stack_list_write_thread(out, process->comm, process->pid);
	fprintf(out, ": %s%s, %u thread%s\n", process->python ? "Python " : "not Python", version,
		count, text_plural(count));
	if (process->frozen)
		fputs("  FROZEN by its cgroup, as by `docker pause`\n", out);
	for (unsigned deadlock = 1; deadlock <= process->deadlocks; deadlock++)
		write_deadlock(out, origins, process, deadlock);
	if (!process->deadlocks && is_all_blocked(process))
		fputs("  every thread is waiting on a lock or condition, with no time-out\n", out);
	write_runtime(out, dump, process);
	for (unsigned i = 0; i < count; i++)
		g_ptr_array_add(threads, &g_array_index(process->threads, struct dump_thread, i));
	g_ptr_array_sort(threads, compare_threads);
	for (unsigned start = 0, end = 0; start < count; start = end) {
		while (end < count &&
		       !compare_threads(&threads->pdata[start], &threads->pdata[end]))
			end++;
		write_group(out, dump, process, (const struct dump_thread **)&threads->pdata[start],
			    end - start);
	}
	fputc('\n', out);
}

void dump_text_write(FILE *out, const struct dump *dump)
{
	struct origins *origins = origins_new(dump->stacks, nullptr);

	for (unsigned i = 0; i < dump->processes->len; i++)
		write_process(out, dump, origins, dump->processes->pdata[i]);
	origins_free(origins);
	if (!dump->processes->len)
		fputs("No Python process was found.\n", out);
	if (dump->not_python)
		fprintf(out, "Left out, not Python: %u process%s.\n", dump->not_python,
			dump->not_python == 1 ? "" : "es");
	if (dump->unreadable)
		fprintf(out, "Left out, unreadable: %u process%s. Run gilscope as root.\n",
			dump->unreadable, dump->unreadable == 1 ? "" : "es");
}

static int compare_counts(const void *a, const void *b, void *counts)
{
	return COMPARE(GPOINTER_TO_SIZE(g_hash_table_lookup(counts, b)),
		       GPOINTER_TO_SIZE(g_hash_table_lookup(counts, a)));
}

void dump_text_write_creators(FILE *out, const struct stack_table *stacks, GHashTable *counts,
			      uint64_t life_ns)
{
	g_autoptr(GList) creators =
		g_list_sort_with_data(g_hash_table_get_keys(counts), compare_counts, counts);
	unsigned shown = 0;
	size_t others = 0;

	if (!creators)
		return;
	fprintf(out, "Threads that lived under %s, since tracing began:\n",
		text_duration(life_ns).text);
	for (const GList *creator = creators; creator; creator = creator->next) {
		size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, creator->data));

		if (shown++ >= CREATORS_SHOWN) {
			others += count;
			continue;
		}
		fprintf(out, "\n  %zu started by\n", count);
		stack_list_write(out, stacks, GPOINTER_TO_UINT(creator->data), FRAME_INDENT,
				 UINT_MAX);
	}
	if (others)
		fprintf(out, "\n  %zu started elsewhere\n", others);
	fputc('\n', out);
}
