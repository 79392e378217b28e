#include "base/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/log.h"
#include "base/relay.h"
#include "base/streams.h"
#include "base/threads.h"
#include "base/write_queue.h"

static sigset_t taken, ending;
static int notice_fd;
static bool relay_deferred, usr1_claimed;
static atomic_bool usr1_came;

void signals_defer_relay(void)
{
	relay_deferred = true;
}

void signals_claim_usr1(void)
{
	usr1_claimed = true;
}

bool signals_got_usr1(void)
{
	return atomic_exchange(&usr1_came, false);
}

static bool is_echo(int number)
{
	static gint64 echo_until_us[NSIG];

	if (g_get_monotonic_time() < echo_until_us[number])
		return true;
	echo_until_us[number] = g_get_monotonic_time() + SIGNAL_ECHO_MS * G_TIME_SPAN_MILLISECOND;
	return false;
}

static void handle(const siginfo_t *info)
{
	struct signalfd_siginfo notice = {.ssi_signo = info->si_signo, .ssi_code = info->si_code};
	bool ends = sigismember(&ending, info->si_signo);
	bool for_gilscope = info->si_signo == SIGCHLD || info->si_signo == SIGQUIT;

	if (info->si_signo == SIGUSR1 && usr1_claimed) {
		usr1_came = true;
		return;
	}
	if (ends)
		write_queue_note_signal(is_echo(info->si_signo));
	if (!for_gilscope && !(ends && relay_deferred))
		relay_signal(info->si_signo, info->si_code <= SI_USER ? info->si_pid : 0);
	if ((ends || for_gilscope) && write(notice_fd, &notice, sizeof(notice)) < 0)
		log_debug("signal %d came too late: %m", info->si_signo);
}

static void *take_signals(void *unused)
{
	siginfo_t info;

	for (;;)
		if (sigwaitinfo(&taken, &info) > 0)
			handle(&info);
	return nullptr;
}

static void choose_signals(void)
{
	/* These would kill gilscope and orphan the command, for which they are meant. */
	static const int relayed[] = {SIGHUP, SIGUSR1, SIGUSR2, SIGALRM, SIGPWR};
	struct sigaction hangup;

	sigemptyset(&ending);
	sigaddset(&ending, SIGINT);
	sigaddset(&ending, SIGTERM);
	if (!sigaction(SIGHUP, nullptr, &hangup) &&
	    hangup.sa_handler != SIG_IGN) /* not under nohup */
		sigaddset(&ending, SIGHUP);
	taken = ending;
	sigaddset(&taken, SIGQUIT);
	sigaddset(&taken, SIGCHLD);
	if (usr1_claimed)
		sigaddset(&taken, SIGUSR1);
	for (size_t i = 0; i < G_N_ELEMENTS(relayed) && relay_command_pid(); i++)
		sigaddset(&taken, relayed[i]);
}

int signals_open(void)
{
	int ends[2], error;

	if (pipe2(ends, O_CLOEXEC))
		return log_failure(-errno, "close some files", "cannot wait for signals");
	notice_fd = ends[1];
	fcntl(notice_fd, F_SETFL, O_NONBLOCK);
	choose_signals();
	signal(SIGPIPE, SIG_IGN);
	sigprocmask(SIG_BLOCK, &taken, nullptr);
	error = threads_start(take_signals, nullptr);
	if (error) {
		sigprocmask(SIG_UNBLOCK, &taken, nullptr);
		return log_failure(error, "raise the limit on processes (ulimit -u, pids.max)",
				   "cannot start a thread");
	}
	streams_open();
	return ends[0];
}
