#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target/process.h"

#include <cmocka.h>

static const char marker[] = "marker";

static struct process *open_process(int pid)
{
	struct process *process = nullptr;

	assert_int_equal(process_open(pid, &process), 0);
	return process;
}

static const struct mapping *mapping_at(const GArray *mappings, const void *address)
{
	assert_non_null(mappings);
	for (guint i = 0; i < mappings->len; i++) {
		const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);

		if (mapping->start <= (uintptr_t)address && (uintptr_t)address < mapping->end)
			return mapping;
	}
	abort();
}

static void assert_content(int fd, const char *expected)
{
	char text[16] = "";

	assert_int_equal(pread(fd, text, strlen(expected), 0), strlen(expected));
	assert_string_equal(text, expected);
	close(fd);
}

static void reads_all_or_nothing(void **state)
{
	size_t page = getpagesize();
	char *pages = mmap(nullptr, 2 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct process *process = open_process(getpid());
	char text[sizeof(marker)];

	assert_int_equal(process_read(process, (uintptr_t)marker, text, sizeof(text)), 0);
	assert_string_equal(text, marker);
	munmap(pages + page, page);
	assert_int_equal(process_read(process, (uintptr_t)pages + page - 2, text, 4), -EFAULT);
	assert_int_equal(process_read(process, 0, text, 1), -EFAULT);
	assert_int_equal(process_read(process, UINT64_MAX - 1, text, 4), -EFAULT);
	assert_false(process_is_gone(process));
	process_unref(process);
}

static void has_no_process_for_an_unused_pid(void **state)
{
	struct process *process;

	assert_int_equal(process_open(INT32_MAX, &process), -ESRCH);
}

static void never_reads_the_program_after_an_exec(void **state)
{
	struct process *process;
	int input[2], output[2];
	char byte = 0;
	int pid;

	assert_int_equal(pipe2(input, O_CLOEXEC) | pipe2(output, O_CLOEXEC), 0);
	pid = fork();
	if (pid == 0) {
		dup2(input[0], STDIN_FILENO);
		dup2(output[1], STDOUT_FILENO);
		if (read(STDIN_FILENO, &byte, 1) == 1)
			execlp("cat", "cat", nullptr);
		_exit(1);
	}
	process = open_process(pid);
	assert_int_equal(process_read(process, (uintptr_t)marker, &byte, 1), 0);
	assert_int_equal(write(input[1], "12", 2), 2);
	assert_int_equal(read(output[0], &byte, 1), 1);

	assert_int_equal(process_read(process, (uintptr_t)marker, &byte, 1), -ESRCH);
	assert_null(process_mappings(process));
	assert_int_equal(errno, ESRCH);
	close(input[1]);
	waitpid(pid, nullptr, 0);
	process_unref(process);
}

static void *wait_forever(void *unused)
{
	for (;;)
		pause();
}

static void works_after_the_leader_has_exited(void **state)
{
	g_autoptr(GArray) mappings = nullptr;
	g_autofree char *executable = nullptr;
	struct process *process;
	int pid = fork();
	pthread_t thread;
	char byte;

	if (pid == 0) {
		pthread_create(&thread, nullptr, wait_forever, nullptr);
		syscall(SYS_exit, 0);
	}
	executable = g_strdup_printf("/proc/%d/exe", pid);
	while (readlink(executable, &byte, 1) == 1)
		g_thread_yield();

	process = open_process(pid);
	mappings = process_mappings(process);
	assert_int_equal(process_read(process, (uintptr_t)marker, &byte, 1), 0);
	assert_content(process_open_mapping(process, mapping_at(mappings, marker)), "\177ELF");
	kill(pid, SIGKILL);
	waitpid(pid, nullptr, 0);
	assert_true(process_is_gone(process));
	process_unref(process);
}

static void never_takes_a_replacement_for_the_mapped_file(void **state)
{
	struct process *process = open_process(getpid());
	g_autoptr(GArray) mappings = nullptr;
	g_autofree char *path = nullptr;
	int fd = g_file_open_tmp("with space XXXXXX", &path, nullptr);
	struct mapping mapping, split;
	void *address;

	assert_int_equal(write(fd, "old", 3), 3);
	address = mmap(nullptr, 3, PROT_READ, MAP_PRIVATE, fd, 0);
	mappings = process_mappings(process);
	/* A range that map_files does not list takes the same route as a lack of capabilities. */
	split = *mapping_at(mappings, address);
	split.end++;
	assert_content(process_open_mapping(process, &split), "old");

	assert_true(g_file_set_contents(path, "new", -1, nullptr));
	assert_true(process_open_mapping(process, &split) < 0);

	g_autoptr(GArray) later = process_mappings(process);

	mapping = *mapping_at(later, address);
	assert_string_equal(mapping.path, path);
	assert_false(mapping.writable || mapping.executable);
	fd = process_open_mapping(process, &mapping);
	if (fd != -EPERM)
		assert_content(fd, "old");
	g_unlink(path);
	process_unref(process);
}

static void opens_only_regular_files_by_ordinary_paths(void **state)
{
	struct process *process = open_process(getpid());
	g_autofree char *directory = g_dir_make_tmp(nullptr, nullptr);
	g_autofree char *fifo = g_build_filename(directory, "fifo", nullptr);

	assert_int_equal(mkfifo(fifo, 0600), 0);
	assert_int_equal(process_open_path(process, fifo), -EINVAL);
	assert_int_equal(process_open_path(process, directory), -EINVAL);
	assert_int_equal(process_open_path(process, "/dev/null"), -EINVAL);
	assert_int_equal(process_open_path(process, "/proc/self/exe"), -ELOOP);
	assert_content(process_open_path(process, "../../bin/sh"), "\177ELF");
	g_unlink(fifo);
	g_rmdir(directory);
	process_unref(process);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_all_or_nothing),
		cmocka_unit_test(has_no_process_for_an_unused_pid),
		cmocka_unit_test(never_reads_the_program_after_an_exec),
		cmocka_unit_test(works_after_the_leader_has_exited),
		cmocka_unit_test(never_takes_a_replacement_for_the_mapped_file),
		cmocka_unit_test(opens_only_regular_files_by_ordinary_paths),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
