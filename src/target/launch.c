#include "target/launch.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/inherited.h"
#include "base/invoker.h"
#include "base/log.h"
#include "base/relay.h"
#include "base/signals.h"

#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127
#define STATUS_SIGNAL_BASE 128

/* The child sends this, or an errno from exec. */
#define NOT_THE_INVOKER (-1)

/* The files are read directly, since the name service would rule out a static build. */
static int take_groups(const char *user, gid_t primary)
{
	g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(gid_t));
	FILE *file = fopen("/etc/group", "re");
	const struct group *group;

	g_array_append_val(groups, primary);
	while (user && file && (group = fgetgrent(file)))
		if (g_strv_contains((const char *const *)group->gr_mem, user))
			g_array_append_val(groups, group->gr_gid);
	if (file)
		fclose(file);
	return setgroups(groups->len, (const gid_t *)groups->data);
}

static void take_environment(uid_t uid)
{
	FILE *file = fopen("/etc/passwd", "re");
	const struct passwd *account;

	while (file && (account = fgetpwent(file))) {
		if (account->pw_uid != uid)
			continue;
		setenv("HOME", account->pw_dir, true);
		setenv("USER", account->pw_name, true);
		setenv("LOGNAME", account->pw_name, true);
		break;
	}
	if (file)
		fclose(file);
}

static int become_invoker(void)
{
	uid_t uid = invoker_uid();
	gid_t gid = invoker_gid();

	if (uid == (uid_t)-1)
		return 0;
	take_environment(uid);
	return take_groups(getenv("SUDO_USER"), gid) || setgid(gid) || setuid(uid);
}

/* Ambient capabilities that were granted for tracing would otherwise survive the exec. */
static void withhold_capabilities(void)
{
	static const int tracing[] = {CAP_BPF,
				      CAP_PERFMON,
				      CAP_SYS_PTRACE,
				      CAP_DAC_READ_SEARCH,
				      CAP_CHECKPOINT_RESTORE,
				      CAP_SYS_ADMIN};

	for (size_t i = 0; i < G_N_ELEMENTS(tracing); i++)
		prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_LOWER, tracing[i], 0, 0);
}

[[noreturn]] static void run_child(const struct launch *launch, int gate_fd)
{
	int error = become_invoker() ? NOT_THE_INVOKER : 0;
	char go;

	withhold_capabilities();
	inherited_restore();
	if (launch->dump_at_signals)
		signal(SIGQUIT, SIG_IGN);
	if (launch->stdout_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	if (read(gate_fd, &go, sizeof(go)) <= 0)
		_exit(EXIT_FAILURE);
	if (!error) {
		execvp(launch->command[0], launch->command);
		error = errno;
	}
	send(gate_fd, &error, sizeof(error), MSG_NOSIGNAL);
	_exit(error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

static int refuse_start(int error, const char *name)
{
	return log_failure(error, "raise the limit on processes (ulimit -u, pids.max)",
			   "cannot start %s", name);
}

static int refuse_exec(int error, const char *name)
{
	if (error == NOT_THE_INVOKER)
		return log_error(-EPERM,
				 "cannot run %s as the user who ran sudo: grant CAP_SETUID and "
				 "CAP_SETGID, or unset SUDO_UID",
				 name);
	return log_failure(
		-error,
		error == ENOENT ? "check the name and any #! line; under sudo, give its full path"
				: "check that it is a program, and that your user may execute it",
		"cannot run %s", name);
}

int launch_prepare(struct launch *launch, char **command)
{
	int gate[2], pid = -1, error;

	signal(SIGCHLD, SIG_DFL); /* if it were ignored, the command's status would be lost */
	if (!socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate))
		pid = fork();
	if (pid < 0)
		return refuse_start(-errno, command[0]);
	close(gate[pid ? 1 : 0]);
	launch->command = command;
	if (!pid)
		run_child(launch, gate[1]);
	launch->pid = pid;
	launch->gate_fd = gate[0];
	if (launch->dump_at_signals)
		signals_defer_relay();
	error = relay_start(pid, command);
	return error ? refuse_start(error, command[0]) : 0;
}

int launch_release(struct launch *launch)
{
	int error = 0;

	send(launch->gate_fd, "", 1, MSG_NOSIGNAL);
	recv(launch->gate_fd, &error, sizeof(error), 0);
	close(launch->gate_fd);
	launch->gate_fd = -1;
	launch->failed = error != 0;
	return error ? refuse_exec(error, launch->command[0]) : 0;
}

static bool reap(struct launch *launch, int flags)
{
	int status;

	if (launch->pid && !launch->exited && waitpid(launch->pid, &status, flags) > 0) {
		relay_stop();
		launch->exited = true;
		launch->status = WIFEXITED(status) ? WEXITSTATUS(status)
						   : STATUS_SIGNAL_BASE + WTERMSIG(status);
	}
	return launch->exited;
}

bool launch_reap(struct launch *launch)
{
	return reap(launch, WNOHANG);
}

void launch_forward(struct launch *launch, int signal, int code)
{
	if (!launch->pid || launch->exited || signal == SIGCHLD || signal == SIGQUIT)
		return;
	launch->signalled = true;
	if (launch->dump_at_signals)
		relay_signal(signal, 0);
}

void launch_finish(struct launch *launch, int signal_fd)
{
	struct signalfd_siginfo signal;

	if (!launch->pid)
		return;
	if (launch->gate_fd >= 0 || launch->failed) {
		if (launch->gate_fd >= 0)
			close(launch->gate_fd);
		reap(launch, 0);
	}
	if (!launch_reap(launch) && !launch->signalled)
		log_status("Done tracing; waiting for %s. Hit Ctrl-C to interrupt it.",
			   launch->command[0]);
	while (!launch_reap(launch) && read(signal_fd, &signal, sizeof(signal)) > 0)
		launch_forward(launch, (int)signal.ssi_signo, signal.ssi_code);
}

int launch_exit_status(const struct launch *launch, int error)
{
	return launch->status ?: error ? EXIT_FAILURE : EXIT_SUCCESS;
}
