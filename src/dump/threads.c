/* Reads a process's threads while they run, again until what they say of the GIL is consistent. */
#include "dump/threads.h"

#include <fcntl.h>
#include <unistd.h>

#include "dump/gils.h"
#include "dump/holders.h"
#include "dump/sleeps.h"
#include "resolve/resolver.h"

#define IMAGE 1 /* the only one that the resolver is told of */
/* The GIL can change hands during a pass, and a waiter runs for a moment at each retry. */
#define PASSES 6
#define PASSES_IF_HOLDER_BLOCKED 200 /* to catch a GIL's waiter asleep, for a cycle */
#define PASS_GAP_US 300
#define DEADLOCK_CHECKS 3 /* another tool's ptrace stop can spoil one */

struct reader {
	struct dump_process *process;
	int tasks;
	GArray *samples;
	struct process *memory; /* nullptr if it cannot be read */
	struct python *python;
	GArray *pythons;	   /* from python_threads() */
	struct resolver *resolver; /* nullptr if no stacks are wanted */
	bool native;
	struct gils gils;
};

static enum dump_state state_of(char letter)
{
	if (letter == 'R')
		return DUMP_RUNNING;
	if (letter == 'D')
		return DUMP_UNINTERRUPTIBLE;
	if (letter == 'T' || letter == 't')
		return DUMP_STOPPED;
	return letter == 'Z' || letter == 'X' ? DUMP_EXITED : DUMP_SLEEP;
}

static void read_thread(struct reader *reader, struct thread_sample *sample,
			struct dump_thread *thread)
{
	struct task_status *status = &sample->status;
	int tries = 0;

	do {
		if (!tasks_read(reader->tasks, thread->tid, status))
			*status = (struct task_status){.state = 'X', .syscall = TASK_NO_SYSCALL};
	} while (reader->resolver && status->state != 'X' &&
		 !sleeps_read(sample, reader->tasks, reader->process->pid, thread->tid,
			      reader->memory) &&
		 ++tries < PASSES);
	if (!thread->name)
		thread->name = g_utf8_make_valid(status->comm, -1);
	thread->state = state_of(status->state);
	if (reader->process->frozen && thread->state != DUMP_EXITED)
		thread->state = DUMP_STOPPED;
	thread->syscall = status->syscall;
	/* Another thread may have its thread pointer by now. */
	if (thread->state == DUMP_EXITED)
		sample->python = nullptr;
	gils_find_role(&reader->gils, sample, thread);
	thread->collecting = sample->python && thread->role == DUMP_HOLDS_GIL &&
			     gils_is_collecting(&reader->gils, sample->python->tstate);
	if (reader->resolver)
		thread->stack = resolver_walk_thread(
			reader->resolver,
			&(struct blocked_thread){
				.image = IMAGE,
				.tid = thread->tid,
				.thread_pointer =
					sample->python ? sample->python->thread_pointer : 0,
				.registers = {.ip = status->ip, .sp = status->sp},
				.native_frames = reader->native && status->ip,
			});
}

enum pass {
	PASS_ALL,
	PASS_ACTIVE, /* threads that were running, or had to do with a GIL */
	PASS_UNSURE, /* the same, less the waiters: no GIL has changed hands since they were seen */
};

/* Returns whether every running Python thread holds a GIL. */
static bool read_pass(struct reader *reader, enum pass pass)
{
	bool settled = true;

	for (unsigned i = 0; i < reader->samples->len; i++) {
		struct thread_sample *sample =
			&g_array_index(reader->samples, struct thread_sample, i);
		struct dump_thread *thread = dump_thread_at(reader->process, i);
		bool was_active = thread->role != DUMP_NO_ROLE || thread->state == DUMP_RUNNING;

		if (pass == PASS_UNSURE && thread->role == DUMP_WAITS_FOR_GIL)
			continue;
		gils_find_role(&reader->gils, sample, thread);
		if (pass == PASS_ALL || was_active || thread->role != DUMP_NO_ROLE)
			read_thread(reader, sample, thread);
		settled &= !sample->python || thread->state != DUMP_RUNNING ||
			   thread->role == DUMP_HOLDS_GIL;
	}
	return settled;
}

static int max_passes(const struct reader *reader)
{
	for (unsigned i = 0; i < reader->samples->len; i++)
		if (dump_thread_at(reader->process, i)->role == DUMP_HOLDS_GIL &&
		    g_array_index(reader->samples, struct thread_sample, i).status.futex)
			return PASSES_IF_HOLDER_BLOCKED;
	return PASSES;
}

static void read_threads(struct reader *reader)
{
	unsigned count = reader->samples->len;
	bool has_gil = reader->gils.list->len;
	/* On musl, a waiter is out of the queue during a retry, so one reading of it is too few. */
	int min_passes = has_gil && python_runtime(reader->python)->condvar_waits_on_stack ? 2 : 1;
	enum pass pass = PASS_ALL;

	gils_read(&reader->gils, count);
	for (int passes = 1;; passes++) {
		bool settled = read_pass(reader, pass), same = gils_read(&reader->gils, count);

		if (!has_gil || (settled && same && passes >= min_passes) ||
		    passes >= max_passes(reader))
			return;
		g_usleep(PASS_GAP_US);
		same &= gils_read(&reader->gils, count);
		pass = same ? PASS_UNSURE : PASS_ACTIVE;
	}
}

static void list_threads(struct reader *reader, const char *directory)
{
	const GArray *pythons = reader->pythons;
	g_autoptr(GArray) tids = tasks_list(directory);
	g_autoptr(GHashTable) by_inner_tid = g_hash_table_new(nullptr, nullptr);
	g_autoptr(GHashTable) names =
		pythons && reader->resolver ? python_thread_names(reader->python) : nullptr;
	bool nested = true; /* until the first thread says otherwise */

	for (unsigned i = 0; pythons && i < pythons->len; i++) {
		struct python_thread *python = &g_array_index(pythons, struct python_thread, i);

		if (python->inner_tid)
			g_hash_table_insert(by_inner_tid, GINT_TO_POINTER(python->inner_tid),
					    python);
	}
	for (unsigned i = 0; i < tids->len; i++) {
		struct dump_thread thread = {.tid = g_array_index(tids, int, i)};
		int inner =
			nested ? tasks_inner_tid(reader->tasks, thread.tid, &nested) : thread.tid;
		struct thread_sample sample = {
			.python = g_hash_table_lookup(by_inner_tid, GINT_TO_POINTER(inner)),
			.inner_tid = inner,
		};

		thread.python = sample.python != nullptr;
		if (sample.python && names)
			thread.name = g_strdup(g_hash_table_lookup(
				names, GSIZE_TO_POINTER(sample.python->thread_pointer)));
		g_array_append_val(reader->process->threads, thread);
		g_array_append_val(reader->samples, sample);
	}
}

static void read_waits(struct reader *reader)
{
	read_threads(reader);
	gils_sum_up(&reader->gils, reader->process);
	holders_find(reader->process, reader->samples, reader->memory, reader->python,
		     reader->pythons);
}

/*
 * Threads are read one after another, so a cycle may be made of waits that never overlapped. Read
 * them all again, and keep the waits that have the same holder, of threads that did not run
 * meanwhile. A GIL's waiter does run, to retry, but cannot get past a holder that did not.
 * Returns whether every cycle stood.
 */
static bool confirm_cycles(struct reader *reader)
{
	struct dump_process *process = reader->process;
	unsigned count = process->threads->len, suspected = holders_mark_cycles(process, nullptr);
	g_autofree bool *confirmed = g_new0(bool, count);
	g_autofree struct {
		struct dump_wait wait;
		uint64_t switches;
	} *before = suspected ? g_malloc0_n(count, sizeof(*before)) : nullptr;

	if (!suspected)
		return true;
	for (unsigned i = 0; i < count; i++) {
		const struct dump_thread *thread = dump_thread_at(process, i);

		before[i].wait = thread->wait;
		if (thread->wait.deadlock)
			before[i].switches = tasks_count_switches(reader->tasks, thread->tid);
	}
	read_waits(reader);
	for (unsigned i = 0; i < count; i++) {
		struct dump_thread *thread = dump_thread_at(process, i);
		struct task_status status;

		confirmed[i] =
			before[i].wait.deadlock && before[i].wait.holder == thread->wait.holder &&
			before[i].wait.lock == thread->wait.lock &&
			(thread->wait.lock == DUMP_LOCK_GIL ||
			 (tasks_read(reader->tasks, thread->tid, &status) && status.futex &&
			  tasks_count_switches(reader->tasks, thread->tid) == before[i].switches));
	}
	return holders_mark_cycles(process, confirmed) == suspected;
}

void dump_threads(struct dump_process *process, struct python *python,
		  const struct dump_detail *detail)
{
	g_autofree char *directory = g_strdup_printf("/proc/%d/task", process->pid);
	g_autoptr(GArray) pythons = python ? python_threads(python) : nullptr;
	g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(struct thread_sample));
	struct reader reader = {
		.process = process,
		.tasks = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC),
		.samples = samples,
		.memory = python ? process_ref(python_process(python)) : nullptr,
		.python = python,
		.pythons = pythons,
		.resolver = detail ? resolver_new(detail->stacks, detail->native) : nullptr,
	};
	struct task_status leader;

	gils_init(&reader.gils);
	g_array_set_clear_func(samples, sleeps_clear);
	if (!python && process_open(process->pid, &reader.memory))
		reader.memory = nullptr;
	if (tasks_read(reader.tasks, process->pid, &leader)) {
		process->comm = g_utf8_make_valid(leader.comm, -1);
		reader.native = detail && detail->native && reader.memory &&
				!native_refresh(detail->native, IMAGE, reader.memory);
		if (python && detail)
			resolver_add_python(reader.resolver, IMAGE, python);
		if (python && !gils_find(&reader.gils, python, pythons))
			process->runtime = DUMP_GIL_DISABLED;
		list_threads(&reader, directory);
		read_waits(&reader);
		for (int checks = 1; !confirm_cycles(&reader) && checks < DEADLOCK_CHECKS; checks++)
			;
		if (detail)
			sleeps_describe(process, samples);
	}
	if (detail && detail->native)
		native_forget(detail->native, IMAGE);
	gils_clear(&reader.gils);
	g_clear_pointer(&reader.resolver, resolver_free);
	g_clear_pointer(&reader.memory, process_unref);
	if (reader.tasks >= 0)
		close(reader.tasks);
}
