/* A dump of a target that moves on meanwhile: a poll ends, or a process exits. */
#include <fcntl.h>
#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "dump/dump.h"
#include "dump/sleeps.h"

#include <cmocka.h>

struct poller {
	int tid;
	int tasks;
	int pipe[2];
	int sockets[2];
	struct pollfd polled;
	struct process *memory;
	GThread *thread;
};

/* Waits for the pipe, then reuses the poll's array and waits for a socket. */
static void *poll_then_receive(void *context)
{
	struct poller *poller = context;
	char byte;

	g_atomic_int_set(&poller->tid, gettid());
	poller->polled = (struct pollfd){poller->pipe[0], POLLIN, 0};
	poll(&poller->polled, 1, -1);
	poller->polled.fd = poller->sockets[0];
	recv(poller->sockets[0], &byte, 1, 0);
	return nullptr;
}

static struct thread_sample wait_for_call(const struct poller *poller, uint64_t first_argument)
{
	struct thread_sample sample = {};

	while (!tasks_read(poller->tasks, g_atomic_int_get(&poller->tid), &sample.status) ||
	       sample.status.syscall < 0 || sample.status.arguments[0] != first_argument)
		g_usleep(1000);
	return sample;
}

static bool read_sleep(const struct poller *poller, struct thread_sample *sample)
{
	return sleeps_read(sample, poller->tasks, getpid(), poller->tid, poller->memory);
}

static void never_takes_a_later_descriptor_for_the_polled_one(void **state)
{
	struct poller poller = {.tasks = open("/proc/self/task", O_PATH | O_DIRECTORY)};
	struct thread_sample sample;

	assert_int_equal(pipe(poller.pipe), 0);
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, poller.sockets), 0);
	assert_int_equal(process_open(getpid(), &poller.memory), 0);
	poller.thread = g_thread_new("poller", poll_then_receive, &poller);

	sample = wait_for_call(&poller, (uintptr_t)&poller.polled);
	while (!read_sleep(&poller, &sample))
		sample = wait_for_call(&poller, (uintptr_t)&poller.polled);
	assert_int_equal(sample.sleep.reason, SLEEP_PIPE);

	close(poller.pipe[1]);
	wait_for_call(&poller, poller.sockets[0]);
	assert_false(read_sleep(&poller, &sample));
	assert_int_equal(sample.sleep.reason, SLEEP_POLL);
	assert_int_equal(sample.sleep.socket, 0);

	close(poller.sockets[1]);
	g_thread_join(poller.thread);
	process_unref(poller.memory);
	close(poller.sockets[0]);
	close(poller.pipe[0]);
	close(poller.tasks);
}

static void a_match_of_a_name_may_exit_before_the_dump(void **state)
{
	g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(int));
	int child = fork();
	struct dump *dump;

	if (!child)
		_exit(0);
	assert_int_equal(waitpid(child, nullptr, 0), child);
	g_array_append_val(pids, child);
	assert_int_equal(
		dump_targets(&(struct targets){.pids = pids, .name = "worker"}, false, &dump), 0);
	assert_int_equal(dump->processes->len + dump->unreadable, 0);
	dump_free(dump);
	assert_int_equal(dump_targets(&(struct targets){.pids = pids}, false, &dump), -ESRCH);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(never_takes_a_later_descriptor_for_the_polled_one),
		cmocka_unit_test(a_match_of_a_name_may_exit_before_the_dump),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
