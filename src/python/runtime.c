/* Works out a runtime's layout, and checks it against the target's memory. */
#include "python/runtime.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#define GIL_NOT_CREATED (-1)
#define INTERPRETER_SCAN (32 << 10)
/* The count follows the array, but patch releases of 3.14 have put a word between the two. */
#define QSBR_COUNT_PLACES 2
#define ATTEMPTS 3
#define RETRY_DELAY_US 1000

static int check_gil(const struct python *python)
{
	const struct python_layout *layout = &python->offsets.event;
	uint64_t gil = python->runtime.gil;
	struct gil_head head;

	if (!gil)
		return -EAGAIN;
	if (process_read(python->process, gil, &head, sizeof(head)))
		return -EINVAL;
	if (head.locked == GIL_NOT_CREATED)
		return -EAGAIN;
	/* The interval is not checked: sys.setswitchinterval() can give it any value. */
	if ((head.locked != 0 && head.locked != 1) || head.last_holder % sizeof(uint64_t) ||
	    (!layout->free_threaded && !head.switch_number) ||
	    !libc_is_monotonic_condvar(python->libc, python->process, gil + layout->gil_cond) ||
	    !libc_is_monotonic_condvar(python->libc, python->process,
				       gil + layout->gil_switch_cond))
		return -EINVAL;
	return 0;
}

/* Builds with Py_TRACE_REFS have a larger object header, which moves every object's fields. */
static int check_objects(const struct python *python)
{
	uint64_t type = python->symbols.string_type;
	char name[sizeof("str")];

	if (!type)
		return 0;
	if (process_read(python->process,
			 python_read_pointer(python, type + python->offsets.type_name), name,
			 sizeof(name)))
		return -EINVAL;
	return memcmp(name, "str", sizeof(name)) == 0 ? 0 : -EINVAL;
}

/*
 * The stop-the-world state is not published, and moves between patch releases. Next to it is the
 * state for safe memory reclamation, recognisable by an array whose last entry points back to it.
 */
static uint32_t find_stop_the_world(const struct python *python, uint64_t interpreter)
{
	const struct python_offsets *offsets = &python->offsets;
	g_autofree uint64_t *words = g_malloc(INTERPRETER_SCAN);
	size_t array = offsets->qsbr_array / sizeof(*words);

	if (process_read(python->process, interpreter, words, INTERPRETER_SCAN))
		return 0;
	for (size_t i = 0; i + array + QSBR_COUNT_PLACES < INTERPRETER_SCAN / sizeof(*words); i++) {
		/* It starts with a sequence number, which is always odd. */
		for (size_t place = 1;
		     words[i] & 1 && words[i + array] && place <= QSBR_COUNT_PLACES; place++) {
			uint64_t count = words[i + array + place];
			uint64_t last = words[i + array] + (count - 1) * offsets->qsbr_entry_size;

			if (count &&
			    python_read_pointer(python, last + offsets->qsbr_entry_shared) ==
				    interpreter + i * sizeof(*words))
				return i * sizeof(*words) - offsets->stop_the_world_to_qsbr;
		}
	}
	return 0;
}

static void describe_interpreter(struct python *python, uint64_t interpreter)
{
	const struct python_offsets *offsets = &python->offsets;
	struct python_runtime *runtime = &python->runtime;

	*runtime = (struct python_runtime){
		.gil = python_interpreter_gil(python, interpreter),
		.condvar_waits_on_stack = python->libc->is_musl,
		.layout = offsets->event,
	};
	runtime->layout.code_type = python->symbols.code_type;
	if (offsets->interp_gil != NO_FIELD)
		runtime->layout.interp_gil = offsets->interp_gil;
	if (offsets->interp_gc == NO_FIELD) {
		runtime->collecting = python->symbols.runtime + offsets->runtime_collecting;
	} else {
		runtime->layout.interp_collecting = offsets->interp_gc + offsets->gc_collecting;
		runtime->collecting = interpreter + runtime->layout.interp_collecting;
	}
	if (offsets->event.free_threaded)
		runtime->layout.interp_stop_the_world = find_stop_the_world(python, interpreter);
}

/* -EAGAIN where something is plainly not there yet, -EINVAL where it looks wrong. */
static int load_layout(struct python *python)
{
	uint64_t list = python->symbols.runtime + python->offsets.runtime_interpreters;
	uint64_t interpreter = python_read_pointer(python, list + sizeof(uint64_t));
	int error;

	if (!interpreter)
		return -EAGAIN;
	describe_interpreter(python, interpreter);
	error = check_gil(python);
	if (!error)
		error = check_objects(python);
	return error ? error : python_find_tstate_path(python);
}

static bool is_initialized(const struct python *python)
{
	uint64_t flag = python->symbols.runtime + python->offsets.runtime_initialized;

	return (uint32_t)python_read_pointer(python, flag) != 0;
}

/* The libc is told by content too: it is the one whose layouts fit. */
static enum python_status load_with_any_libc(struct python *python, struct python_build *build,
					     const struct published_offsets *published)
{
	enum python_status status = PYTHON_UNSUPPORTED;

	for (int i = 0; i < LIBC_COUNT; i++) {
		bool was_initialized;
		int error;

		python->libc = &libcs[i];
		build->mutex_size = python->libc->mutex_size;
		if (python_offsets_for(build, published, &python->offsets))
			return PYTHON_UNSUPPORTED;
		was_initialized = is_initialized(python);
		error = load_layout(python);
		if (!error)
			return PYTHON_READY;
		if (error == -EAGAIN || !was_initialized || !is_initialized(python))
			status = PYTHON_STARTING;
	}
	return status;
}

int python_load(struct python *python)
{
	struct published_offsets published = {};
	struct python_build build = {};
	enum python_status status;
	int error = 0;

	/* Older runtimes are smaller than this, but never the last thing in their mapping. */
	if (python->symbols.runtime)
		error = process_read(python->process, python->symbols.runtime, &published,
				     sizeof(published));
	if (!error)
		error = python_read_version(python, &published, &build);
	if (error == -ENOTSUP || (!error && !python->symbols.runtime))
		return PYTHON_UNSUPPORTED;
	status = error ? PYTHON_STARTING : load_with_any_libc(python, &build, &published);
	/* A forked child rebuilds its GIL, so one bad look at a known build is no verdict. */
	for (int attempt = 1;
	     status == PYTHON_UNSUPPORTED && python->offsets.event.minor && attempt < ATTEMPTS;
	     attempt++) {
		g_usleep(RETRY_DELAY_US);
		status = load_with_any_libc(python, &build, &published);
	}
	return status != PYTHON_READY && process_is_gone(python->process) ? -ESRCH : (int)status;
}

static void python_clear(void *data)
{
	struct python *python = data;

	process_unref(python->process);
	g_free(python->code.path);
}

struct python *python_ref(struct python *python)
{
	return g_atomic_rc_box_acquire(python);
}

void python_unref(struct python *python)
{
	if (python)
		g_atomic_rc_box_release_full(python, python_clear);
}

const char *python_version(const struct python *python)
{
	return python->version[0] ? python->version : "unknown";
}

const struct python_runtime *python_runtime(const struct python *python)
{
	return &python->runtime;
}

struct process *python_process(const struct python *python)
{
	return python->process;
}

int python_gil_enabled(const struct python *python, bool *enabled)
{
	const struct python_runtime *runtime = &python->runtime;
	int32_t count = INT_MAX;
	int error = 0;

	if (runtime->layout.free_threaded)
		error = process_read(python->process, runtime->gil - runtime->layout.gil_head,
				     &count, sizeof(count));
	/* A smaller count only means that an extension is being imported, and will drop again. */
	if (!error)
		*enabled = count == INT_MAX;
	return error;
}

int python_open_cond_signal(const struct python *python, int *fd, uint64_t *offset)
{
	return libc_open_function(python->process, &python->code, "pthread_cond_signal", fd,
				  offset);
}
