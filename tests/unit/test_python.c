/* Reads every installed interpreter from outside, and compares with its own account of itself. */
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "python/objects.h"
#include "python/runtime.h"

#include <cmocka.h>

#define WORKLOAD "tests/workloads/own_account.py"
#define DEADLINE_S 120

struct target {
	GPid child;
	int input;
	GPtrArray *threads; /* the words of each "thread" line */
	struct process *process;
	struct python *python;
};

static int find(struct process *process, struct python **python)
{
	struct python_finder *finder = python_finder_new();
	int status = python_find(finder, process, python);

	python_finder_free(finder);
	return status;
}

static uint64_t number(const char *text)
{
	return g_ascii_strtoull(text, nullptr, 10);
}

static FILE *spawn(struct target *target, const char *interpreter, const char *mode)
{
	const char *arguments[] = {interpreter, "-S", "-Wignore", WORKLOAD, mode, nullptr};
	int output;

	*target = (struct target){
		.threads = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev)};
	assert_true(g_spawn_async_with_pipes(
		nullptr, (char **)arguments, nullptr, G_SPAWN_DO_NOT_REAP_CHILD, nullptr, nullptr,
		&target->child, &target->input, &output, nullptr, nullptr));
	return fdopen(output, "r");
}

static void await_ready(struct target *target, FILE *output)
{
	g_auto(GStrv) process = nullptr;
	char line[256] = "";

	while (fgets(line, sizeof(line), output) && !g_str_equal(g_strchomp(line), "ready")) {
		if (g_str_has_prefix(line, "thread"))
			g_ptr_array_add(target->threads, g_strsplit(line, "\t", 0));
		else if (!process)
			process = g_strsplit(line, "\t", 0);
	}
	fclose(output);
	assert_string_equal(line, "ready");
	if (!process)
		abort();
	assert_int_equal(process_open((int)number(process[1]), &target->process), 0);
	assert_int_equal(find(target->process, &target->python), PYTHON_READY);
	assert_string_equal(python_version(target->python), process[2]);
}

static void start(struct target *target, void **state, const char *mode)
{
	await_ready(target, spawn(target, *state, mode));
}

static void finish(struct target *target)
{
	close(target->input);
	waitpid(target->child, nullptr, 0);
	g_ptr_array_unref(target->threads);
	python_unref(target->python);
	process_unref(target->process);
}

static struct python_thread only_thread(const struct python *python)
{
	g_autoptr(GArray) threads = python_threads(python);

	assert_int_equal(threads->len, 1);
	return g_array_index(threads, struct python_thread, 0);
}

static void assert_threads_match(const struct target *target)
{
	const struct python_runtime *runtime = python_runtime(target->python);
	g_autoptr(GArray) threads = python_threads(target->python);
	g_autoptr(GHashTable) names = python_thread_names(target->python);
	guint matches = 0;

	assert_int_equal(threads->len, target->threads->len);
	assert_int_equal(g_hash_table_size(names), threads->len);
	for (guint i = 0; i < threads->len * threads->len; i++) {
		struct python_thread *found =
			&g_array_index(threads, struct python_thread, i / threads->len);
		char **truth = g_ptr_array_index(target->threads, i % threads->len);

		if (found->thread_pointer + runtime->thread_id_offset != number(truth[1]))
			continue;
		matches++;
		assert_int_equal(found->inner_tid, number(truth[2]));
		assert_int_equal(found->tstate, number(truth[3]));
		assert_int_equal(found->gil, runtime->gil);
		assert_string_equal(
			g_hash_table_lookup(names, GSIZE_TO_POINTER(found->thread_pointer)),
			truth[4]);
	}
	assert_int_equal(matches, threads->len);
}

static void reads_threads_and_their_names(void **state)
{
	struct target target;

	start(&target, state, "threads");
	assert_threads_match(&target);
	finish(&target);
}

static void reads_a_forked_child(void **state)
{
	struct target target;

	start(&target, state, "fork");
	g_ptr_array_remove_range(target.threads, 0, target.threads->len - 1);
	assert_threads_match(&target);
	finish(&target);
}

/* With one thread that never lets go, nothing shows which of 3.15's variables outlasts the GIL. */
static void finds_the_same_path_while_the_gil_is_held(void **state)
{
	struct python *again = nullptr;
	struct target holder, sleeper;
	bool enabled;

	start(&sleeper, state, "sleep");
	start(&holder, state, "hold");
	assert_int_equal(python_gil_enabled(holder.python, &enabled), 0);
	assert_int_equal(enabled, !python_runtime(holder.python)->layout.free_threaded);
	while (enabled && !only_thread(holder.python).holds_gil)
		g_thread_yield();
	while (only_thread(sleeper.python).holds_gil)
		g_thread_yield();
	assert_int_equal(find(holder.process, &again), PYTHON_READY);
	assert_memory_equal(&python_runtime(again)->tstate_path,
			    &python_runtime(sleeper.python)->tstate_path,
			    sizeof(struct tstate_path));
	python_unref(again);
	finish(&holder);
	finish(&sleeper);
}

static void sees_a_collection(void **state)
{
	for (int32_t collecting = 0; collecting <= 1; collecting++) {
		struct target target;
		int32_t flag;

		start(&target, state, collecting ? "collect" : "sleep");
		assert_int_equal(process_read(target.process,
					      python_runtime(target.python)->collecting, &flag,
					      sizeof(flag)),
				 0);
		assert_int_equal(flag, collecting);
		finish(&target);
	}
}

static void tells_nothing_wrong_during_start_up(void **state)
{
	struct python *early = nullptr;
	struct process *process;
	struct target target;
	FILE *output = spawn(&target, *state, "sleep");
	int status = PYTHON_ABSENT;

	assert_int_equal(process_open(target.child, &process), 0);
	while (status != PYTHON_READY) {
		g_clear_pointer(&early, python_unref);
		status = find(process, &early);
		assert_true(status >= 0 && status != PYTHON_UNSUPPORTED);
	}
	await_ready(&target, output);
	assert_string_equal(python_version(early), python_version(target.python));
	assert_memory_equal(python_runtime(early), python_runtime(target.python),
			    sizeof(struct python_runtime));
	python_unref(early);
	process_unref(process);
	finish(&target);
}

static void follows_a_thread_into_a_subinterpreter(void **state)
{
	struct python_thread thread;
	struct target target;

	start(&target, state, "subinterpreter");
	thread = only_thread(target.python);
	assert_int_not_equal(thread.tstate, number(((char **)target.threads->pdata[0])[3]));
	assert_int_not_equal(thread.gil, python_runtime(target.python)->gil);
	assert_true(libc_is_monotonic_condvar(
		target.python->libc, target.process,
		thread.gil + python_runtime(target.python)->layout.gil_cond));
	finish(&target);
}

static void sees_the_gil_turned_on(void **state)
{
	struct target target;
	bool enabled = false;

	g_setenv("PYTHON_GIL", "1", TRUE);
	start(&target, state, "sleep");
	g_unsetenv("PYTHON_GIL");
	assert_int_equal(python_gil_enabled(target.python, &enabled), 0);
	assert_true(enabled);
	assert_int_not_equal(python_runtime(target.python)->layout.interp_stop_the_world, 0);
	finish(&target);
}

/* As in the live tests, what is not installed is skipped visibly, and CI allows no skips. */
static void is_not_installed(void **state)
{
	if (!g_strcmp0(g_getenv("CI"), "true"))
		fail_msg("%s is missing: run tools/setup test", (char *)*state);
	skip();
}

static int test_interpreter(char *path)
{
	const struct CMUnitTest everywhere[] = {
		cmocka_unit_test_prestate(reads_threads_and_their_names, path),
		cmocka_unit_test_prestate(reads_a_forked_child, path),
		cmocka_unit_test_prestate(finds_the_same_path_while_the_gil_is_held, path),
		cmocka_unit_test_prestate(sees_a_collection, path),
		cmocka_unit_test_prestate(tells_nothing_wrong_during_start_up, path),
	};
	const struct CMUnitTest recent[] = {
		cmocka_unit_test_prestate(follows_a_thread_into_a_subinterpreter, path)};
	const struct CMUnitTest free_threaded[] = {
		cmocka_unit_test_prestate(sees_the_gil_turned_on, path)};
	const struct CMUnitTest missing[] = {cmocka_unit_test_prestate(is_not_installed, path)};
	int failures;

	print_message("%s\n", path);
	if (access(path, X_OK))
		return cmocka_run_group_tests(missing, nullptr, nullptr);
	alarm(DEADLINE_S);
	failures = cmocka_run_group_tests(everywhere, nullptr, nullptr);
	if (g_regex_match_simple("3\\.1[3-9]", path, 0, 0))
		failures += cmocka_run_group_tests(recent, nullptr, nullptr);
	if (g_regex_match_simple("3\\.[\\d.]+t", path, 0, 0))
		failures += cmocka_run_group_tests(free_threaded, nullptr, nullptr);
	return failures;
}

/* This process is the target here: it embeds Python late, when the first 32 keys are taken. */
static void finds_a_library_as_it_is_loaded_and_started(void **state)
{
	const char *name = g_getenv("GILSCOPE_TEST_LIBPYTHON") ?: "libpython3.11.so.1.0";
	struct python *python = nullptr;
	struct process *process;
	pthread_key_t key;
	void *library, *tstate;
	uint64_t offset;
	int fd;

	assert_int_equal(process_open(getpid(), &process), 0);
	assert_int_equal(find(process, &python), PYTHON_ABSENT);
	library = dlopen(name, RTLD_NOW | RTLD_GLOBAL);
	if (!library)
		fail_msg("%s is missing: run tools/setup test", name);
	assert_int_equal(find(process, &python), PYTHON_STARTING);
	python_unref(python);

	for (int i = 0; i < 40; i++)
		pthread_key_create(&key, nullptr);
	((void (*)(int))dlsym(library, "Py_InitializeEx"))(0);
	assert_int_equal(find(process, &python), PYTHON_READY);
	assert_true(only_thread(python).holds_gil);
	tstate = ((void *(*)(void))dlsym(library, "PyEval_SaveThread"))();
	assert_false(only_thread(python).holds_gil);
	assert_int_equal(python_current_tstate(python, (uintptr_t)__builtin_thread_pointer()),
			 (uintptr_t)tstate);
	assert_int_equal(python_open_cond_signal(python, &fd, &offset), 0);
	close(fd);

	/* A list that runs in a circle, and then a GIL that cannot be one. */
	memcpy((char *)tstate + python->offsets.tstate_next, &tstate, sizeof(tstate));
	assert_int_equal(only_thread(python).inner_tid, getpid());
	((struct gil_head *)GSIZE_TO_POINTER(python_runtime(python)->gil))->locked = 7;
	python_unref(python);
	assert_int_equal(find(process, &python), PYTHON_UNSUPPORTED);
	assert_true(g_str_has_prefix(python_version(python), "3."));
	python_unref(python);
	process_unref(process);
}

static void decodes_every_kind_of_string(void **state)
{
	g_autofree char *narrow = python_decode_string("a\xe9\0", 3, 1);
	g_autofree char *wide = python_decode_string((uint16_t[]){0x416, 0xd83d, 0xde00}, 3, 2);
	g_autofree char *astral = python_decode_string((uint32_t[]){0x1f600, 0x110000}, 2, 4);

	assert_string_equal(narrow, "aé\ufffd");
	assert_string_equal(wide, "Ж\ufffd\ufffd");
	assert_string_equal(astral, "\U0001f600\ufffd");
}

/* The embedded interpreter is never finalised. */
const char *__lsan_default_suppressions(void) /* NOLINT(bugprone-reserved-identifier) */
{
	return "leak:libpython";
}

/* Arguments name other interpreters to test instead. */
int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(decodes_every_kind_of_string),
		cmocka_unit_test(finds_a_library_as_it_is_loaded_and_started),
	};
	static const char *const names[] = {"3.8",  "3.9",  "3.10",  "3.11",  "3.12",	 "3.13",
					    "3.14", "3.15", "3.13t", "3.14t", "3.14.0t", "musl"};
	int failures = count > 1 ? 0 : test_interpreter("/usr/bin/python3");

	for (int i = 1; i < count; i++)
		failures += test_interpreter(arguments[i]);
	for (size_t i = 0; count == 1 && i < G_N_ELEMENTS(names); i++) {
		g_autofree char *path = g_strdup_printf(
			"%s/py%s/bin/python", g_getenv("GILSCOPE_CACHE") ?: "/var/cache/gilscope",
			names[i]);

		failures += test_interpreter(path);
	}
	return failures + cmocka_run_group_tests(tests, nullptr, nullptr);
}
