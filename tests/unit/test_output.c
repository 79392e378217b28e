#include "reports.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/output.h"

static int enter_directory(void **state)
{
	*state = g_dir_make_tmp(nullptr, nullptr);
	return chdir(*state);
}

/* Fails if a test left anything but the files it named. */
static int leave_directory(void **state)
{
	g_autofree char *directory = *state;

	remove("file");
	remove("link");
	return chdir("/") || rmdir(directory) ? -1 : 0;
}

static void assert_holds(const char *path, const char *expected)
{
	g_autofree char *contents = nullptr;

	assert_true(g_file_get_contents(path, &contents, nullptr, nullptr));
	assert_string_equal(contents, expected);
}

static struct output *start(const char *path, const char *text)
{
	struct output *output;

	assert_int_equal(output_open(path, &output), 0);
	fputs(text, output_stream(output));
	return output;
}

static void finish(struct output *output, int expected)
{
	assert_int_equal(output_commit(output), expected);
	output_free(output);
}

static void test_file_changes_only_at_commit(void **state)
{
	struct output *output;
	struct stat status;

	umask(027);
	finish(start("file", "old"), 0);
	output_free(start("file", "abandoned"));
	output = start("file", "new");
	fflush(output_stream(output));
	assert_holds("file", "old");
	finish(output, 0);
	assert_holds("file", "new");
	assert_int_equal(stat("file", &status), 0);
	assert_int_equal(status.st_mode & 0777, 0640);
}

static void test_failed_write_keeps_the_old_file(void **state)
{
	struct rlimit before;
	struct output *output;

	finish(start("file", "old"), 0);
	output = start("file", "longer than the limit");
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &before);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, before.rlim_max});
	fflush(output_stream(output));
	setrlimit(RLIMIT_FSIZE, &before);
	fputs("and a write that would succeed", output_stream(output));
	finish(output, -EFBIG);
	assert_holds("file", "old");
}

static void test_link_is_never_written_through(void **state)
{
	struct output *output;

	finish(start("file", "precious"), 0);
	output = start("link", "new");
	assert_int_equal(symlink("file", "link"), 0);
	assert_int_equal(output_open("link", &(struct output *){nullptr}), -ELOOP);
	finish(output, 0);
	assert_holds("file", "precious");
	assert_holds("link", "new");
}

static void test_own_directory_link_is_followed(void **state)
{
	assert_int_equal(symlink(*state, "link"), 0);
	finish(start("link//link/./file", "new"), 0);
	assert_holds("file", "new");
	finish(start("/proc/self/cwd/file", "newer"), 0);
	assert_holds("file", "newer");
}

static void test_bad_paths_fail_at_once(void **state)
{
	struct output *output;

	assert_int_equal(symlink("link", "link"), 0);
	finish(start("file", ""), 0);
	assert_int_equal(output_open("link/file", &output), -ELOOP);
	assert_int_equal(output_open("absent/file", &output), -ENOENT);
	assert_int_equal(output_open("file/file", &output), -ENOTDIR);
	assert_int_equal(output_open(*state, &output), -EISDIR);
	assert_int_equal(output_open("./", &output), -EISDIR);
}

static void test_fifo_is_written_in_place(void **state)
{
	char text[8] = "";
	int reader;

	assert_int_equal(mkfifo("file", 0600), 0);
	assert_int_equal(output_open("file", &(struct output *){nullptr}), -ENXIO);
	reader = open("file", O_RDONLY | O_NONBLOCK);
	finish(start("file", "piped"), 0);
	assert_int_equal(read(reader, text, sizeof(text)), strlen("piped"));
	assert_string_equal(text, "piped");
	close(reader);
}

#define IN_DIRECTORY(test) cmocka_unit_test_setup_teardown(test, enter_directory, leave_directory)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_DIRECTORY(test_file_changes_only_at_commit),
		IN_DIRECTORY(test_failed_write_keeps_the_old_file),
		IN_DIRECTORY(test_link_is_never_written_through),
		IN_DIRECTORY(test_own_directory_link_is_followed),
		IN_DIRECTORY(test_bad_paths_fail_at_once),
		IN_DIRECTORY(test_fifo_is_written_in_place),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
