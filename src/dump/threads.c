/* Reads one process's threads while they run, and makes what it says of the GIL hang together. */
#include "dump/threads.h"

#include <fcntl.h>
#include <unistd.h>

#include "resolve/resolver.h"
#include "target/tasks.h"

#define IMAGE 1 /* the only one that the resolver is told of */
/* The GIL can change hands during a look, and a waiter runs for a moment at each retry. */
#define LOOKS 6
#define LOOK_GAP_US 300

struct gil {
	uint64_t address;
	struct gil_head head;
};

/* What lies behind the struct dump_thread of the same index. */
struct sighting {
	const struct python_thread *python; /* NULL if it has no thread state */
	uint64_t futex;
};

struct reader {
	struct dump_process *process;
	int tasks;
	GArray *sightings;
	struct python *python;
	struct resolver *resolver;
	GArray *gils;
	GHashTable *queued_futexes; /* on musl, the index of the GIL that each one waits for */
};

static uint64_t read_word(const struct reader *reader, uint64_t address)
{
	uint64_t word;

	return process_read(python_process(reader->python), address, &word, sizeof(word)) ? 0
											  : word;
}

static void note_gil(struct reader *reader, uint64_t address)
{
	struct gil gil = {.address = address};

	for (unsigned i = reader->gils->len; i--;)
		if (g_array_index(reader->gils, struct gil, i).address == address)
			return;
	if (address)
		g_array_append_val(reader->gils, gil);
}

static void read_queue(struct reader *reader, uint64_t condvar, unsigned index)
{
	uint64_t waiter = read_word(reader, condvar + MUSL_COND_HEAD);

	for (unsigned i = 0; waiter && i < reader->sightings->len; i++) {
		g_hash_table_insert(reader->queued_futexes,
				    GSIZE_TO_POINTER(waiter + MUSL_WAITER_FUTEX),
				    GUINT_TO_POINTER(index));
		waiter = read_word(reader, waiter + MUSL_WAITER_NEXT);
	}
}

/* Returns whether every GIL is as it was last read. */
static bool read_gils(struct reader *reader)
{
	bool same = true;

	for (unsigned i = 0; i < reader->gils->len; i++) {
		const struct python_runtime *runtime = python_runtime(reader->python);
		struct gil *gil = &g_array_index(reader->gils, struct gil, i);
		struct gil_head head;

		if (process_read(python_process(reader->python), gil->address, &head, sizeof(head)))
			head = (struct gil_head){0};
		same &= head.locked == gil->head.locked &&
			head.switch_number == gil->head.switch_number;
		gil->head = head;
		if (runtime->condvar_waits_on_stack) {
			read_queue(reader, gil->address + runtime->layout.gil_cond, i);
			read_queue(reader, gil->address + runtime->layout.gil_switch_cond, i);
		}
	}
	return same;
}

static bool is_collecting(const struct reader *reader, uint64_t tstate)
{
	const struct python_runtime *runtime = python_runtime(reader->python);
	const struct python_layout *layout = &runtime->layout;

	return (uint32_t)read_word(
		reader, layout->interp_gil ? read_word(reader, tstate + layout->tstate_interp) +
						     layout->interp_collecting
					   : runtime->collecting);
}

static void find_role(const struct reader *reader, const struct sighting *sighting,
		      struct dump_thread *thread)
{
	void *index;

	thread->role = DUMP_NO_ROLE;
	thread->gil = 0;
	for (unsigned i = 0; i < reader->gils->len; i++) {
		const struct gil *gil = &g_array_index(reader->gils, struct gil, i);

		if (sighting->futex - gil->address <
		    python_runtime(reader->python)->layout.gil_size)
			thread->role = DUMP_WAITS_FOR_GIL;
		else if (sighting->python && gil->head.locked == 1 &&
			 gil->head.last_holder == sighting->python->tstate)
			thread->role = DUMP_HOLDS_GIL;
		else
			continue;
		thread->gil = i;
		break;
	}
	if (g_hash_table_lookup_extended(reader->queued_futexes, GSIZE_TO_POINTER(sighting->futex),
					 NULL, &index)) {
		thread->role = DUMP_WAITS_FOR_GIL;
		thread->gil = GPOINTER_TO_UINT(index);
	}
	if (thread->role == DUMP_WAITS_FOR_GIL && thread->state == DUMP_SLEEP)
		thread->state = DUMP_GIL_WAIT;
}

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

static void look_at(struct reader *reader, struct sighting *sighting, struct dump_thread *thread)
{
	struct task_status status;

	if (!tasks_read(reader->tasks, thread->tid, &status))
		status = (struct task_status){.state = 'X', .syscall = TASK_NO_SYSCALL};
	if (!thread->name)
		thread->name = g_utf8_make_valid(status.comm, -1);
	thread->state = state_of(status.state);
	thread->syscall = status.syscall;
	sighting->futex = status.futex;
	thread->stack = EMPTY_STACK;
	/* Another thread may have its thread pointer by now. */
	if (thread->state == DUMP_EXITED)
		sighting->python = NULL;
	find_role(reader, sighting, thread);
	thread->collecting = false;
	if (!sighting->python)
		return;
	thread->collecting =
		thread->role == DUMP_HOLDS_GIL && is_collecting(reader, sighting->python->tstate);
	thread->stack = resolver_walk_thread(
		reader->resolver,
		&(struct blocked_thread){.image = IMAGE,
					 .tid = thread->tid,
					 .thread_pointer = sighting->python->thread_pointer});
}

/* The first look is at everyone, and the others at those who have to do with a GIL. */
static bool look(struct reader *reader, bool first)
{
	/* On musl, a waiter is out of the queue during a retry, so one reading of it is too few. */
	bool settled = !first || !reader->gils->len ||
		       !python_runtime(reader->python)->condvar_waits_on_stack;

	read_gils(reader);
	for (unsigned i = 0; i < reader->sightings->len; i++) {
		struct sighting *sighting = &g_array_index(reader->sightings, struct sighting, i);
		struct dump_thread *thread =
			&g_array_index(reader->process->threads, struct dump_thread, i);
		bool was_active = thread->role != DUMP_NO_ROLE || thread->state == DUMP_RUNNING;

		find_role(reader, sighting, thread);
		if (first || was_active || thread->role != DUMP_NO_ROLE)
			look_at(reader, sighting, thread);
		settled &= !sighting->python || thread->state != DUMP_RUNNING ||
			   thread->role == DUMP_HOLDS_GIL;
	}
	return !reader->gils->len || (read_gils(reader) && settled);
}

static void list_threads(struct reader *reader, const char *directory, const GArray *pythons)
{
	g_autoptr(GArray) tids = tasks_list(directory);
	g_autoptr(GHashTable) by_inner_tid = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) names = pythons ? python_thread_names(reader->python) : NULL;
	bool nested = pythons != NULL; /* until the first thread says otherwise */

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
		struct sighting sighting = {
			.python = g_hash_table_lookup(by_inner_tid, GINT_TO_POINTER(inner))};

		thread.python = sighting.python != NULL;
		if (sighting.python)
			thread.name = g_strdup(g_hash_table_lookup(
				names, GSIZE_TO_POINTER(sighting.python->thread_pointer)));
		g_array_append_val(reader->process->threads, thread);
		g_array_append_val(reader->sightings, sighting);
	}
}

static void sum_up_gils(struct dump_process *process, const GArray *gils)
{
	for (unsigned i = 0; i < gils->len; i++) {
		struct dump_gil gil = {g_array_index(gils, struct gil, i).head.locked == 1, -1, 0};

		g_array_append_val(process->gils, gil);
	}
	for (unsigned i = 0; i < process->threads->len; i++) {
		const struct dump_thread *thread =
			&g_array_index(process->threads, struct dump_thread, i);
		struct dump_gil *gil;

		if (thread->role == DUMP_NO_ROLE)
			continue;
		gil = &g_array_index(process->gils, struct dump_gil, thread->gil);
		gil->waiters += thread->role == DUMP_WAITS_FOR_GIL;
		if (thread->role == DUMP_HOLDS_GIL)
			*gil = (struct dump_gil){true, (int)i, gil->waiters};
	}
}

static void find_gils(struct reader *reader, const GArray *pythons)
{
	bool enabled = true;

	python_gil_enabled(reader->python, &enabled);
	if (!enabled) {
		reader->process->runtime = DUMP_GIL_DISABLED;
		return;
	}
	note_gil(reader, python_runtime(reader->python)->gil);
	for (unsigned i = 0; i < pythons->len; i++)
		note_gil(reader, g_array_index(pythons, struct python_thread, i).gil);
}

void dump_threads(struct dump_process *process, struct python *python, struct stack_table *stacks)
{
	g_autofree char *directory = g_strdup_printf("/proc/%d/task", process->pid);
	g_autoptr(GArray) pythons = python ? python_threads(python) : NULL;
	g_autoptr(GArray) sightings = g_array_new(FALSE, FALSE, sizeof(struct sighting));
	g_autoptr(GArray) gils = g_array_new(FALSE, FALSE, sizeof(struct gil));
	g_autoptr(GHashTable) queued_futexes = g_hash_table_new(NULL, NULL);
	struct reader reader = {
		.process = process,
		.tasks = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC),
		.sightings = sightings,
		.python = python,
		.resolver = resolver_new(stacks, NULL),
		.gils = gils,
		.queued_futexes = queued_futexes,
	};
	struct task_status leader;

	if (tasks_read(reader.tasks, process->pid, &leader)) {
		process->comm = g_utf8_make_valid(leader.comm, -1);
		if (python) {
			resolver_add_python(reader.resolver, IMAGE, python);
			find_gils(&reader, pythons);
		}
		list_threads(&reader, directory, pythons);
		for (int looks = 1; !look(&reader, looks == 1) && looks < LOOKS; looks++)
			g_usleep(LOOK_GAP_US);
		sum_up_gils(process, gils);
	}
	resolver_free(reader.resolver);
	if (reader.tasks >= 0)
		close(reader.tasks);
}
