#include "base/relay.h"

#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define ECHO_US (SIGNAL_ECHO_MS * G_TIME_SPAN_MILLISECOND)

struct request {
	gint64 received_us;
	int number;
	int sender;
};

static _Atomic int target_pid;
static int relay_pid, request_fd = -1;

/* pkill must match the relay when it matches the command, and not when it matches only gilscope. */
static void retitle(char **command)
{
	g_autofree char *words = g_strjoinv(" ", command);
	const char *last = command[g_strv_length(command) - 1];
	char *title = program_invocation_name;
	size_t room = (size_t)(last + strlen(last) + 1 - title);

	memset(title, 0, room);
	g_snprintf(title, room, "relay %s", words);
	prctl(PR_SET_NAME, "signal-relay");
}

static bool receives_soon(int number)
{
	sigset_t wanted;
	int result;

	sigemptyset(&wanted);
	sigaddset(&wanted, number);
	do
		result = sigtimedwait(&wanted, nullptr,
				      &(struct timespec){.tv_nsec = ECHO_US * 1000});
	while (result < 0 && errno == EINTR);
	return result == number;
}

[[noreturn]] static void run_relay(int fd, int pid, char **command)
{
	gint64 echo_until_us[NSIG] = {};
	struct request request;

	retitle(command);
	dup2(fd, STDIN_FILENO);
	closefrom(STDIN_FILENO + 1);
	while (read(STDIN_FILENO, &request, sizeof(request)) == sizeof(request)) {
		int number = request.number;

		if (receives_soon(number)) {
			echo_until_us[number] = g_get_monotonic_time() + ECHO_US;
			/* A command that has made a group of its own missed the signal to ours. */
			if (getpgid(pid) != getpgrp())
				kill(getpgid(pid) == pid ? -pid : pid, number);
		} else if (request.received_us > echo_until_us[number] && request.sender != pid) {
			kill(pid, number);
		}
	}
	_exit(EXIT_SUCCESS);
}

int relay_start(int command_pid, char **command)
{
	sigset_t all, before;
	int ends[2], error;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -errno;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);
	relay_pid = fork();
	if (!relay_pid)
		run_relay(ends[1], command_pid, command);
	error = relay_pid < 0 ? -errno : 0;
	sigprocmask(SIG_SETMASK, &before, nullptr);
	close(ends[1]);
	request_fd = ends[0];
	target_pid = error ? 0 : command_pid;
	return error;
}

/* The socket stays open, since another thread may be about to use it. */
void relay_stop(void)
{
	if (!target_pid)
		return;
	target_pid = 0;
	kill(relay_pid, SIGKILL);
	waitpid(relay_pid, nullptr, 0);
}

int relay_command_pid(void)
{
	return target_pid;
}

void relay_signal(int number, int sender)
{
	struct request request = {g_get_monotonic_time(), number, sender};
	int pid;

	if (send(request_fd, &request, sizeof(request), MSG_NOSIGNAL | MSG_DONTWAIT) >= 0)
		return;
	pid = target_pid;
	if (pid) /* somebody killed the relay */
		kill(pid, number);
}
