#include "reports.h"

#include <glib/gstdio.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "recording/flight.h"
#include "recording/layout.h"
#include "recording/reader.h"

#define WINDOW_SECONDS 5
#define ROOMY 1000000

/* A run whose segments last a second each. */
struct run {
	char *directory;
	struct flight *flight;
	GRand *random;
	uint64_t second;
};

static void start(struct run *run, uint64_t keep_size)
{
	struct flight_options options = {run->directory, WINDOW_SECONDS * NS_PER_SECOND, keep_size};

	assert_int_equal(flight_new(&options, &run->flight), 0);
}

static int set_up(void **state)
{
	struct run *run = *state = g_new0(struct run, 1);

	run->directory = g_dir_make_tmp(nullptr, nullptr);
	run->random = g_rand_new_with_seed(1);
	return 0;
}

static GPtrArray *list(const struct run *run)
{
	g_autoptr(GDir) directory = g_dir_open(run->directory, 0, nullptr);
	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);

	for (const char *name; (name = g_dir_read_name(directory));)
		g_ptr_array_add(paths, g_build_filename(run->directory, name, nullptr));
	return paths;
}

static int tear_down(void **state)
{
	struct run *run = *state;
	g_autoptr(GPtrArray) paths = list(run);

	for (guint i = 0; i < paths->len; i++)
		g_remove(paths->pdata[i]);
	g_rmdir(run->directory);
	flight_free(run->flight);
	g_rand_free(run->random);
	g_free(run->directory);
	g_free(run);
	return 0;
}

/* Each segment packs to about a kilobyte. */
static void pass(struct run *run, int seconds)
{
	for (int i = 0; i < seconds; i++) {
		flight_add(
			run->flight,
			&(struct trace_event){
				TRACE_SEGMENT_BEGIN,
				.begin = {.start_ns = START_NS + run->second++ * NS_PER_SECOND,
					  .settings = {.histogram_unit_ns = 1, .sample_hz = 99}}});
		for (int j = 0; j < 170; j++)
			flight_add(run->flight,
				   &(struct trace_event){
					   TRACE_LOSS, .loss = {.count = g_rand_int(run->random)}});
		flight_add(run->flight,
			   &(struct trace_event){TRACE_SEGMENT_END,
						 .end.end_ns =
							 START_NS + run->second * NS_PER_SECOND});
	}
}

struct extent {
	uint64_t start_ns;
	uint64_t end_ns;
};

static void extend(void *context, const struct trace_event *event)
{
	struct extent *extent = context;

	if (event->type == TRACE_SEGMENT_END)
		extent->end_ns = event->end.end_ns;
	else if (event->type == TRACE_SEGMENT_BEGIN && !extent->start_ns)
		extent->start_ns = event->begin.start_ns;
	else if (event->type == TRACE_SEGMENT_BEGIN)
		assert_int_equal(event->begin.start_ns, extent->end_ns);
}

static void assert_holds(const char *path, uint64_t from_second, uint64_t to_second)
{
	FILE *in = fopen(path, "re");
	struct extent extent = {};

	g_assert_nonnull(in);
	assert_int_equal(recording_read(in, extend, &extent).status, RECORDING_WHOLE);
	assert_int_equal(extent.start_ns, START_NS + from_second * NS_PER_SECOND);
	assert_int_equal(extent.end_ns, START_NS + to_second * NS_PER_SECOND);
	fclose(in);
}

static char *save(struct run *run)
{
	char *path = g_strdup(flight_save(run->flight));

	assert_non_null(path);
	return path;
}

static uint64_t size_of(const char *path)
{
	GStatBuf status;

	assert_int_equal(g_stat(path, &status), 0);
	return status.st_size;
}

static void test_a_file_has_the_window_at_once_and_then_a_moment_more(void **state)
{
	struct run *run = *state;
	g_autoptr(GPtrArray) before = nullptr;
	g_autofree char *path = nullptr;

	start(run, ROOMY);
	pass(run, 20);
	before = list(run);
	assert_int_equal(before->len, 0);
	path = save(run);
	assert_holds(path, 15, 20);
	pass(run, 20);
	assert_holds(path, 15, 22);
}

static void test_close_stalls_share_a_file_and_distant_ones_do_not(void **state)
{
	struct run *run = *state;
	g_autofree char *first = nullptr, *later = nullptr;

	start(run, ROOMY);
	pass(run, 10);
	first = save(run);
	assert_string_equal(flight_save(run->flight), first);
	pass(run, 7);
	assert_string_equal(flight_save(run->flight), first);
	assert_holds(first, 5, 17);
	pass(run, 8);
	later = save(run);
	assert_holds(first, 5, 19);
	assert_holds(later, 20, 25);
}

static void test_endless_stalls_stay_within_keep_and_spare_other_files(void **state)
{
	static const char *const others[][2] = {
		{"notes.txt", "mine"},
		{"renamed.gilscope", RECORDING_MAGIC},
		{"stall-20000101T000000.000000Z.gilscope", "not a recording"},
		{"stall-20000101T000000.000000Z.gilscope.bak", RECORDING_MAGIC},
	};
	const uint64_t keep_size = 100000;
	struct run *run = *state;
	g_autofree char *link =
		g_build_filename(run->directory, "stall-20000102T000000.000000Z.gilscope", nullptr);
	g_autofree char *first = nullptr;
	uint64_t others_size = strlen(RECORDING_MAGIC), most = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
		g_autofree char *path = g_build_filename(run->directory, others[i][0], nullptr);

		assert_true(g_file_set_contents(path, others[i][1], -1, nullptr));
		others_size += size_of(path);
	}
	assert_int_equal(symlink("renamed.gilscope", link), 0);
	start(run, keep_size);
	for (int i = 0; i < 300; i++) {
		g_autoptr(GPtrArray) paths = nullptr;
		g_autofree char *path = nullptr;
		uint64_t total = 0;

		pass(run, 1);
		path = save(run);
		first = first ?: g_strdup(path);
		assert_true(size_of(path));
		paths = list(run);
		for (guint j = 0; j < paths->len; j++)
			total += size_of(paths->pdata[j]);
		most = MAX(most, total - others_size);
	}
	assert_in_range(most, keep_size * 3 / 4, keep_size);
	assert_false(g_file_test(first, G_FILE_TEST_EXISTS));
	assert_true(g_file_test(link, G_FILE_TEST_IS_SYMLINK));
	for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
		g_autofree char *path = g_build_filename(run->directory, others[i][0], nullptr);

		assert_int_equal(size_of(path), strlen(others[i][1]));
	}
}

static void limit_file_size(rlim_t size)
{
	struct rlimit limit;

	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &limit);
	limit.rlim_cur = MIN(size, limit.rlim_max);
	assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

static void test_a_failed_write_leaves_whole_files_only_and_is_tried_again(void **state)
{
	struct run *run = *state;
	g_autoptr(GPtrArray) paths = nullptr;
	g_autofree char *path = nullptr;
	const char *unsaved[2];

	start(run, ROOMY);
	pass(run, 10);
	path = save(run);
	limit_file_size(size_of(path) + 100);
	pass(run, 1);
	unsaved[0] = flight_save(run->flight);
	pass(run, 10);
	limit_file_size(2000);
	unsaved[1] = flight_save(run->flight);
	limit_file_size(RLIM_INFINITY);

	assert_true(!unsaved[0] && !unsaved[1]);
	assert_holds(path, 5, 10);
	paths = list(run);
	assert_int_equal(paths->len, 1);
	assert_holds(flight_save(run->flight), 16, 21);
}

static void test_a_removed_file_or_directory_is_not_written_to(void **state)
{
	struct run *run = *state;
	g_autofree char *path = nullptr;

	start(run, ROOMY);
	pass(run, 10);
	path = save(run);
	assert_int_equal(g_remove(path) + g_rmdir(run->directory), 0);
	pass(run, 1);
	assert_holds(flight_save(run->flight), 6, 11);
}

int main(void)
{
#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		TEST(test_a_file_has_the_window_at_once_and_then_a_moment_more),
		TEST(test_close_stalls_share_a_file_and_distant_ones_do_not),
		TEST(test_endless_stalls_stay_within_keep_and_spare_other_files),
		TEST(test_a_failed_write_leaves_whole_files_only_and_is_tried_again),
		TEST(test_a_removed_file_or_directory_is_not_written_to),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
