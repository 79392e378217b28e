#include "base/inherited.h"

#include <signal.h>
#include <stddef.h>
#include <sys/resource.h>

static sigset_t blocked, ignored;
static struct rlimit open_files;

void inherited_save(void)
{
	struct sigaction action;

	sigprocmask(SIG_BLOCK, nullptr, &blocked);
	sigemptyset(&ignored);
	for (int number = 1; number < NSIG; number++)
		if (!sigaction(number, nullptr, &action) && action.sa_handler == SIG_IGN)
			sigaddset(&ignored, number);
	signal(SIGXFSZ, SIG_IGN);

	/* Each Python process, library and probe takes a descriptor. */
	getrlimit(RLIMIT_NOFILE, &open_files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){open_files.rlim_max, open_files.rlim_max});
}

void inherited_restore(void)
{
	for (int number = 1; number < NSIG; number++)
		signal(number, sigismember(&ignored, number) ? SIG_IGN : SIG_DFL);
	sigprocmask(SIG_SETMASK, &blocked, nullptr);
	setrlimit(RLIMIT_NOFILE, &open_files);
}
