#include "analysis/wait_sites.h"

#include "analysis/modules.h"

/* The first that matches counts. The outermost of a stack's innermost such frames names the wait.
 */
static const struct {
	const char *file;
	const char *function; /* nullptr for any */
	enum primitive primitive;
} primitives[] = {
	{"threading.py", "join", PRIMITIVE_JOIN},
	{"threading.py", "_wait_for_tstate_lock", PRIMITIVE_JOIN},
	{"threading.py", "_shutdown", PRIMITIVE_JOIN},
	{"threading.py", "acquire", PRIMITIVE_SEMAPHORE},
	{"threading.py", "release", PRIMITIVE_SEMAPHORE},
	{"threading.py", "start", PRIMITIVE_EVENT},
	{"threading.py", "set", PRIMITIVE_EVENT},
	{"threading.py", "_wait", PRIMITIVE_EVENT},
	{"threading.py", "__enter__", PRIMITIVE_NONE},
	{"threading.py", "__exit__", PRIMITIVE_NONE},
	{"threading.py", nullptr, PRIMITIVE_CONDITION},
	{"queue.py", "join", PRIMITIVE_JOIN},
	{"queue.py", nullptr, PRIMITIVE_QUEUE},
	{"concurrent/futures/thread.py", "shutdown", PRIMITIVE_FUTURE},
	{"concurrent/futures/thread.py", "submit", PRIMITIVE_QUEUE},
	{"concurrent/futures/process.py", "shutdown", PRIMITIVE_FUTURE},
	{"concurrent/futures/process.py", "_chain_from_iterable_of_lists", PRIMITIVE_FUTURE},
	{"concurrent/futures/_base.py", nullptr, PRIMITIVE_FUTURE},
	{"multiprocessing/pool.py", "get", PRIMITIVE_FUTURE},
	{"multiprocessing/pool.py", "wait", PRIMITIVE_FUTURE},
	{"multiprocessing/pool.py", "next", PRIMITIVE_FUTURE},
	{"multiprocessing/process.py", "join", PRIMITIVE_JOIN},
	{"multiprocessing/popen_fork.py", nullptr, PRIMITIVE_JOIN},
	{"multiprocessing/queues.py", nullptr, PRIMITIVE_QUEUE},
	{"multiprocessing/connection.py", nullptr, PRIMITIVE_QUEUE},
	{"multiprocessing/synchronize.py", "wait", PRIMITIVE_EVENT},
	{"multiprocessing/synchronize.py", nullptr, PRIMITIVE_NONE},
	{"selectors.py", nullptr, PRIMITIVE_NONE},
};

/* Returns whether the frame is part of a primitive. */
static bool read_primitive(struct wait_site *site, const struct frame *frame)
{
	for (size_t i = 0; i < G_N_ELEMENTS(primitives); i++) {
		enum primitive found = primitives[i].primitive;

		if (!modules_match(frame->file, primitives[i].file) ||
		    (primitives[i].function &&
		     !modules_function_is(frame->function, primitives[i].function)))
			continue;
		/* Event.wait and Barrier.wait are a `wait` that calls Condition's `wait`. */
		if (found == PRIMITIVE_CONDITION && site->primitive != PRIMITIVE_NONE)
			found = modules_function_is(frame->function, "wait") ? PRIMITIVE_EVENT
									     : site->primitive;
		site->primitive = found ?: site->primitive;
		site->puts |=
			found == PRIMITIVE_QUEUE && modules_function_is(frame->function, "put");
		return true;
	}
	return false;
}

/* A pool of threads has such a name too, but its idle workers are in none of these functions. */
static bool takes_from_pool(const struct frame *frame)
{
	const char *path = modules_path(frame->file),
		   *name = strrchr(frame->function, '.') ?: frame->function;

	return (strstr(path, "/pool") || strstr(path, "pool.py") ||
		strstr(frame->function, "Pool.")) &&
	       (strstr(name, "get") || strstr(name, "acquire") || strstr(name, "conn"));
}

static void read_caller(struct wait_site *site, const struct frame *frame, bool standard,
			bool dispatches)
{
	site->caller = frame;
	site->awaits_work = (dispatches && site->primitive != PRIMITIVE_NONE) ||
			    (standard && modules_function_is(frame->function, "accept"));
	site->in_lock_class =
		site->primitive == PRIMITIVE_CONDITION && strstr(frame->function, "Lock.");
	if (site->in_lock_class)
		site->primitive = PRIMITIVE_NONE;
}

/* uvloop and gevent poll in C, so the function that started the loop is all that shows. */
static bool runs_loop(const struct frame *frame)
{
	static const struct {
		const char *file;
		const char *function;
	} loops[] = {
		{"asyncio/base_events.py", "run_forever"},
		{"asyncio/events.py", "_run"},
		{"asyncio/runners.py", "run"},
		{"gevent/hub.py", "run"},
		{"trio/_core/_run.py", "run"},
		{"uvloop/__init__.py", "run"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(loops); i++)
		if (modules_function_is(frame->function, loops[i].function) &&
		    modules_match(frame->file, loops[i].file))
			return true;
	return false;
}

static bool has_coroutine(const struct stack_table *stacks, uint32_t stack)
{
	for (; stack != EMPTY_STACK; stack = stack_parent(stacks, stack))
		if (stack_frame(stacks, stack)->coroutine)
			return true;
	return false;
}

struct wait_site wait_sites_read(const struct origins *origins, uint32_t stack)
{
	const struct stack_table *stacks = origins_stacks(origins);
	struct wait_site site = {};
	bool dispatched = false;

	for (; stack != EMPTY_STACK; stack = stack_parent(stacks, stack)) {
		const struct dispatcher *dispatcher = origins_dispatcher_at(origins, stack);
		const struct frame *frame = stack_frame(stacks, stack);
		enum origin origin = origins_at(origins, stack);
		bool standard = origin == ORIGIN_STANDARD_LIBRARY;

		if (origin == ORIGIN_NOT_PYTHON ||
		    (!site.caller && standard && !dispatcher && read_primitive(&site, frame)))
			continue;
		if (!site.caller)
			read_caller(&site, frame, standard, dispatcher);
		if (dispatcher && dispatcher->starts_process) {
			site.forked_from_coroutine =
				!site.in_coroutine && has_coroutine(stacks, stack);
			break;
		}
		site.in_loop = site.in_loop || frame->coroutine || runs_loop(frame);
		if (dispatcher) {
			site.job = MAX(site.job, dispatcher->job);
			dispatched = true;
		} else if (!dispatched) {
			site.in_pool |= !site.depth && !standard && origin != ORIGIN_USER &&
					takes_from_pool(frame);
			site.in_subprocess |=
				standard && modules_match(frame->file, "subprocess.py");
			site.in_coroutine |= frame->coroutine;
			site.depth += origin >= ORIGIN_PACKAGE &&
				      (!site.depth || strcmp(frame->function, "<module>") != 0);
		}
	}
	return site;
}

bool wait_sites_looks_idle(const struct wait_site *site, enum activity activity)
{
	if (site->awaits_work)
		return true;
	if (site->in_coroutine || site->in_pool || site->in_subprocess || site->puts ||
	    site->job == JOB_REQUEST)
		return false;
	switch (activity) {
	case SLEEP_LOCK:
		if (!site->depth)
			return true;
		return site->primitive != PRIMITIVE_NONE &&
		       site->primitive != PRIMITIVE_SEMAPHORE &&
		       (site->job == JOB_NONE || site->depth == 1);
	case SLEEP_POLL:
	case SLEEP_TIMER:
	case SLEEP_PIPE:
	case SLEEP_CHILD:
	case SLEEP_OTHER:
	case ACTIVITY_UNKNOWN:
		return site->job == JOB_NONE;
	default:
		return false;
	}
}
