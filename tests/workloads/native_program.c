/* Does one thing three calls deep: sleep, clock, signal or vfork. Speaks as protocol.py does. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP_FRAME() __asm__ volatile("")
#define FUNCTION __attribute__((noinline)) void

FUNCTION nap(void)
{
	nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
	KEEP_FRAME();
}

FUNCTION on_signal(int number)
{
	nap();
	KEEP_FRAME();
}

FUNCTION read_clock(void)
{
	struct timespec now;

	while (clock() < CLOCKS_PER_SEC / 4)
		for (int i = 0; i < 10000; i++)
			clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

FUNCTION wait_in_vfork(void)
{
	/* NOLINTBEGIN(bugprone-unsafe-functions,clang-analyzer-*vfork,clang-analyzer-unix.Vfork) */
	if (!vfork()) {
		nap();
		_exit(0);
	}
	/* NOLINTEND(bugprone-unsafe-functions,clang-analyzer-*vfork,clang-analyzer-unix.Vfork) */
	wait(NULL);
}

FUNCTION park(void)
{
	char byte;

	while (read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n')
		;
}

FUNCTION third(const char *job)
{
	if (!strcmp(job, "sleep"))
		nap();
	else if (!strcmp(job, "clock"))
		read_clock();
	else if (!strcmp(job, "signal"))
		raise(SIGUSR1);
	else if (!strcmp(job, "vfork"))
		wait_in_vfork();
	else
		park();
	KEEP_FRAME();
}

FUNCTION second(const char *job)
{
	third(job);
	KEEP_FRAME();
}

FUNCTION first(const char *job)
{
	second(job);
	KEEP_FRAME();
}

int main(int count, char **arguments)
{
	setlinebuf(stdout);
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
	puts("ready {}");
	first("park");
	first(arguments[count - 1]);
	puts("done {}");
	park();
	return 0;
}
