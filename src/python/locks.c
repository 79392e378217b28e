/*
 * An RLock and a module's import lock record their owner. A plain Lock does not, so its holder is
 * the one thread that is inside a `with` block on it.
 *
 * Lock and RLock start alike in every version: the object header, then either a pointer to the
 * semaphore that waiters sleep on, or from 3.13.1 a PyMutex. An RLock's owner is the next word.
 */
#include "python/locks.h"

#include "base/clock.h"
#include "python/frames.h"
#include "python/runtime.h"

#define MAX_MODULE_NAME_LENGTH 256
#define MAX_GENERATOR_NESTING 4
#define FIRST_MINOR_WITH_PARKING 13
#define LONG_DIGIT_BITS 30
/* Real processes take milliseconds. Corrupt ones could multiply every limit by the others. */
#define MAX_CPU_NS 1000000000

struct python_locks {
	const struct python *python;
	const GArray *threads;
	struct frame_reader reader;
	uint64_t start_ns;
	/*
	 * The index, plus 1, of the thread in a `with` block on each lock, or SEVERAL. Keyed by
	 * the Lock object, or by the interpreter for its import lock. nullptr until it is needed.
	 */
	GHashTable *holders;
};

#define SEVERAL G_MAXUINT

/* A PyMutex's waiter sleeps on a semaphore on its own stack, after the address of the mutex. */
struct wait {
	uint64_t futex;
	uint64_t parked_on;
};

struct python_locks *python_locks_new(const struct python *python, const GArray *threads)
{
	struct python_locks *locks = g_new(struct python_locks, 1);

	*locks = (struct python_locks){
		.python = python,
		.threads = threads,
		.reader = {python_heap_new(python), &python->offsets},
		.start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID),
	};
	return locks;
}

void python_locks_free(struct python_locks *locks)
{
	if (!locks)
		return;
	python_heap_free(locks->reader.heap);
	g_clear_pointer(&locks->holders, g_hash_table_unref);
	g_free(locks);
}

static bool is_late(const struct python_locks *locks)
{
	return clock_ns(CLOCK_THREAD_CPUTIME_ID) - locks->start_ns > MAX_CPU_NS;
}

static bool is_a(const struct python_locks *locks, uint64_t object, const char *type)
{
	return python_type_is(locks->reader.heap, object, type);
}

static uint64_t attribute(const struct python_locks *locks, uint64_t object, const char *name)
{
	return python_attribute(locks->reader.heap, object, name);
}

/* The `index`th word after an object's header. */
static uint64_t field(const struct python_locks *locks, uint64_t object, unsigned index)
{
	return python_heap_word(locks->reader.heap, object + locks->reader.offsets->object_size +
							    index * sizeof(uint64_t));
}

static bool is_awaited(const struct python_locks *locks, uint64_t lock, struct wait wait)
{
	return lock && (field(locks, lock, 0) == wait.futex ||
			lock + locks->reader.offsets->object_size == wait.parked_on);
}

/* The value of an int that holds a pthread_self(), which takes one or two digits, or 0. */
static uint64_t read_ident(const struct python_locks *locks, uint64_t object)
{
	uint64_t count =
		field(locks, object, 0) >> (locks->reader.offsets->event.minor >= 12 ? 3 : 0);
	uint64_t digits = field(locks, object, 1);

	if (!is_a(locks, object, "int") || count < 1 || count > 2)
		return 0;
	return (uint32_t)digits | (count == 2 ? digits >> 32 << LONG_DIGIT_BITS : 0);
}

static struct python_lock owned_by(const struct python_locks *locks, enum python_lock_kind kind,
				   uint64_t ident)
{
	uint64_t thread_pointer = ident - locks->python->runtime.thread_id_offset;

	for (unsigned i = 0; ident && i < locks->threads->len; i++) {
		const struct python_thread *thread =
			&g_array_index(locks->threads, struct python_thread, i);

		if (thread->thread_pointer == thread_pointer)
			return (struct python_lock){.kind = kind, .holder = thread};
	}
	return (struct python_lock){.kind = kind, .holder_gone = ident && kind != PYTHON_LOCK_JOIN};
}

static uint64_t interpreter_of(const struct python_locks *locks, const struct python_thread *thread)
{
	return python_heap_word(locks->reader.heap,
				thread->tstate + locks->reader.offsets->event.tstate_interp);
}

/* The search of one thread's frames, from the innermost outwards. */
struct search {
	struct python_locks *locks;
	unsigned thread;
	GHashTable *given_up; /* locks that Condition.wait() has released inside their block */
	bool in_doubt;	      /* some code from here inwards may have called release() */
};

static void note_holder(const struct search *search, uint64_t key)
{
	GHashTable *holders = search->locks->holders;
	unsigned known = GPOINTER_TO_UINT(g_hash_table_lookup(holders, GSIZE_TO_POINTER(key)));
	bool alone = !known || known == search->thread + 1;

	g_hash_table_insert(holders, GSIZE_TO_POINTER(key),
			    GUINT_TO_POINTER(alone ? search->thread + 1 : SEVERAL));
}

static void note_manager(const struct search *search, uint64_t manager)
{
	struct python_locks *locks = search->locks;
	uint64_t lock =
		is_a(locks, manager, "Condition") ? attribute(locks, manager, "_lock") : manager;

	if (is_a(locks, manager, "_ImportLockContext"))
		note_holder(search, interpreter_of(locks, &g_array_index(locks->threads,
									 struct python_thread,
									 search->thread)));
	else if (is_a(locks, lock, "_thread.lock") && !search->in_doubt &&
		 !g_hash_table_contains(search->given_up, GSIZE_TO_POINTER(lock)))
		note_holder(search, lock);
}

/* Code that names release() before any acquire() lets go of a lock that it did not take. */
static bool releases_first(const struct frame_reader *reader, uint64_t frame)
{
	int release = frames_name_index(reader, frame, "release");

	return release >= 0 &&
	       (unsigned)frames_name_index(reader, frame, "acquire") > (unsigned)release;
}

static bool runs_condition_wait(const struct python_locks *locks, uint64_t frame)
{
	return frames_runs(&locks->reader, frame, "threading.py", "wait") &&
	       attribute(locks, frames_self(&locks->reader, frame), "_waiters");
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_GENERATOR_NESTING bounds it
static void search_frame(struct search *search, uint64_t frame, int nesting)
{
	struct python_locks *locks = search->locks;
	const struct frame_reader *reader = &locks->reader;
	g_autoptr(GArray) managers = frames_context_managers(reader, frame);

	if (runs_condition_wait(locks, frame))
		g_hash_table_add(
			search->given_up,
			GSIZE_TO_POINTER(attribute(locks, frames_self(reader, frame), "_lock")));
	search->in_doubt = search->in_doubt || releases_first(reader, frame);
	for (unsigned i = managers->len; i-- && !is_late(locks);) {
		uint64_t manager = g_array_index(managers, uint64_t, i);
		uint64_t inner =
			is_a(locks, manager, "_GeneratorContextManager")
				? frames_of_generator(reader, attribute(locks, manager, "gen"))
				: 0;

		if (!inner)
			note_manager(search, manager);
		else if (nesting < MAX_GENERATOR_NESTING)
			search_frame(search, inner, nesting + 1);
	}
}

static void search_threads(struct python_locks *locks)
{
	locks->holders = g_hash_table_new(nullptr, nullptr);
	for (unsigned i = 0; i < locks->threads->len && !is_late(locks); i++) {
		g_autoptr(GHashTable) given_up = g_hash_table_new(nullptr, nullptr);
		g_autoptr(GArray) frames =
			frames_list(&locks->reader,
				    g_array_index(locks->threads, struct python_thread, i).tstate);
		struct search search = {.locks = locks, .thread = i, .given_up = given_up};

		for (unsigned j = 0; j < frames->len && (j % 64 != 63 || !is_late(locks)); j++)
			search_frame(&search, g_array_index(frames, uint64_t, j), 0);
	}
	/* A thread that was not searched might have been a second candidate. */
	if (is_late(locks))
		g_hash_table_remove_all(locks->holders);
}

static struct python_lock entered_by(struct python_locks *locks, enum python_lock_kind kind,
				     uint64_t key)
{
	unsigned holder;

	if (!locks->holders)
		search_threads(locks);
	holder = GPOINTER_TO_UINT(g_hash_table_lookup(locks->holders, GSIZE_TO_POINTER(key)));
	if (!holder || holder == SEVERAL)
		return (struct python_lock){.kind = kind};
	return (struct python_lock){
		.kind = kind,
		.holder = &g_array_index(locks->threads, struct python_thread, holder - 1)};
}

/* The call's object is somewhere on the value stack, and the futex tells it from stale values. */
static struct python_lock awaited_value(struct python_locks *locks, uint64_t frame,
					struct wait wait)
{
	g_autoptr(GArray) values = frames_values(&locks->reader, frame);
	uint64_t around_mutex = wait.parked_on - locks->reader.offsets->object_size;
	struct python_lock unknown = {};

	g_array_prepend_val(values, around_mutex);
	for (unsigned i = 0; i < values->len; i++) {
		uint64_t lock = g_array_index(values, uint64_t, i);

		if (!is_awaited(locks, lock, wait))
			continue;
		if (is_a(locks, lock, "_thread.lock"))
			return entered_by(locks, PYTHON_LOCK_PLAIN, lock);
		if (is_a(locks, lock, "_thread.RLock"))
			return owned_by(locks, PYTHON_LOCK_RECURSIVE, field(locks, lock, 1));
	}
	return unknown;
}

static struct python_lock awaited_module(const struct python_locks *locks, uint64_t module_lock)
{
	struct python_lock lock =
		owned_by(locks, PYTHON_LOCK_MODULE,
			 read_ident(locks, attribute(locks, module_lock, "owner")));

	lock.module = python_read_string(locks->reader.heap, attribute(locks, module_lock, "name"),
					 MAX_MODULE_NAME_LENGTH);
	return lock;
}

struct python_lock python_locks_awaited(struct python_locks *locks,
					const struct python_thread *thread, uint64_t futex)
{
	const struct frame_reader *reader = &locks->reader;
	g_autoptr(GArray) frames = is_late(locks) ? nullptr : frames_list(reader, thread->tstate);
	uint64_t top = frames && frames->len ? g_array_index(frames, uint64_t, 0) : 0;
	uint64_t self = frames_self(reader, top);
	struct wait wait = {.futex = futex};
	struct python_lock lock = {};

	if (!top)
		return lock;
	if (reader->offsets->event.minor >= FIRST_MINOR_WITH_PARKING)
		wait.parked_on = python_heap_word(reader->heap, futex - sizeof(uint64_t));
	if (runs_condition_wait(locks, top) &&
	    !is_awaited(locks, attribute(locks, self, "_lock"), wait))
		return (struct python_lock){.kind = PYTHON_LOCK_CONDITION};
	if (frames_runs(reader, top, "threading.py", "join") ||
	    frames_runs(reader, top, "threading.py", "_wait_for_tstate_lock"))
		return owned_by(locks, PYTHON_LOCK_JOIN,
				read_ident(locks, attribute(locks, self, "_ident")));
	if (is_a(locks, self, "_ModuleLock") &&
	    is_awaited(locks, attribute(locks, self, "wakeup"), wait))
		return awaited_module(locks, self);
	lock = awaited_value(locks, top, wait);
	if (!lock.kind && frames_name_index(reader, top, "acquire_lock") >= 0 &&
	    frames_name_index(reader, top, "_imp") >= 0)
		return entered_by(locks, PYTHON_LOCK_IMPORT, interpreter_of(locks, thread));
	return lock;
}
