#include "screen/terminal.h"

#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <term.h>
#include <unistd.h>

#include "base/log.h"
#include "base/write_queue.h"
#include "screen/canvas.h"

#define STANDARD_FDS 3
#define MAX_HELD_BYTES (1 << 20)
#define ESCAPE_DELAY_MS 50

struct terminal {
	int originals[STANDARD_FDS];
	int held_fd;
	off_t held_start;
	bool held_cut;
	FILE *in;
	FILE *out;
	SCREEN *screen;
};

static int check_terminal(void)
{
	const char *name = g_getenv("TERM") ?: "";
	int found;
	bool addressable;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return log_error(-ENOTTY, "top needs a terminal: use ssh -t or docker -it, or "
					  "`gilscope hist TARGET 1` for a pipe or a file");
	addressable = setupterm(name, STDOUT_FILENO, &found) == OK && cursor_address;
	del_curterm(cur_term);
	if (!addressable)
		return log_error(-ENOTTY,
				 "terminal type '%s' is unknown or cannot move its cursor: set "
				 "TERM=xterm or, where no terminfo database is installed, set "
				 "TERMINFO to what `infocmp -0qQ2` prints on your own machine",
				 name);
	return 0;
}

int terminal_open(struct terminal **result)
{
	struct terminal *terminal;
	int error = check_terminal();

	if (error)
		return error;
	*result = terminal = g_new0(struct terminal, 1);
	terminal->held_fd = -1;
	for (int fd = 0; fd < STANDARD_FDS; fd++)
		terminal->originals[fd] = fcntl(fd, F_DUPFD_CLOEXEC, STANDARD_FDS);
	return 0;
}

int terminal_divert(struct terminal *terminal)
{
	int nothing;

	if (terminal->held_fd >= 0)
		return 0;
	terminal->held_fd = memfd_create("held output", MFD_CLOEXEC);
	if (terminal->held_fd < 0 || fcntl(terminal->held_fd, F_SETFL, O_APPEND) ||
	    (nothing = open("/dev/null", O_RDONLY | O_CLOEXEC)) < 0)
		return log_error(-errno, "cannot hold back output (%m): raise the limit on open "
					 "files, and check /dev/null");
	dup2(nothing, STDIN_FILENO);
	close(nothing);
	dup2(terminal->held_fd, STDOUT_FILENO);
	if (isatty(STDERR_FILENO))
		dup2(terminal->held_fd, STDERR_FILENO);
	return 0;
}

/* endwin() is not strictly safe in a handler, but the process is about to die either way. */
static void restore_and_die(int number)
{
	endwin(); // NOLINT(bugprone-signal-handler)
	raise(number);
}

/* The session ends in good order on the usual signals, and curses sees to Ctrl-Z. */
static void catch_fatal_signals(void)
{
	static const int fatal[] = {SIGABRT, SIGALRM, SIGBUS,  SIGFPE,	SIGILL,	 SIGSEGV,
				    SIGSYS,  SIGTRAP, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};
	struct sigaction before, action = {.sa_handler = restore_and_die, .sa_flags = SA_RESETHAND};

	for (size_t i = 0; i < G_N_ELEMENTS(fatal); i++)
		if (!sigaction(fatal[i], nullptr, &before) && before.sa_handler == SIG_DFL)
			sigaction(fatal[i], &action, nullptr);
}

static FILE *open_copy(int fd, const char *mode)
{
	int copy = dup(fd);
	FILE *file = copy < 0 ? nullptr : fdopen(copy, mode);

	if (!file && copy >= 0)
		close(copy);
	return file;
}

int terminal_show(struct terminal *terminal)
{
	int error = terminal_divert(terminal);

	if (error)
		return error;
	setlocale(LC_CTYPE, "");
	terminal->in = open_copy(terminal->originals[STDIN_FILENO], "r");
	terminal->out = open_copy(terminal->originals[STDOUT_FILENO], "w");
	if (terminal->in && terminal->out)
		terminal->screen = newterm(nullptr, terminal->out, terminal->in);
	if (!terminal->screen)
		return log_error(-ENOTTY, "cannot start the screen: set TERM=xterm");
	catch_fatal_signals();
	cbreak();
	noecho();
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	canvas_start();
	return 0;
}

static void trim_held(struct terminal *terminal)
{
	off_t start = lseek(terminal->held_fd, 0, SEEK_END) - MAX_HELD_BYTES;

	if (start <= terminal->held_start)
		return;
	fallocate(terminal->held_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, start);
	terminal->held_start = start;
	terminal->held_cut = true;
}

static void print_held(struct terminal *terminal)
{
	g_autofree char *text = g_malloc(MAX_HELD_BYTES);
	ssize_t size;

	trim_held(terminal);
	size = pread(terminal->held_fd, text, MAX_HELD_BYTES, terminal->held_start);
	if (size <= 0)
		return;
	terminal->held_start += size;
	write_all(STDOUT_FILENO, text, size);
	if (terminal->held_cut)
		log_status("Only the last MiB of the command's output was kept.");
	terminal->held_cut = false;
}

void terminal_hide(struct terminal *terminal)
{
	if (terminal->screen)
		endwin();
	for (int fd = 0; fd < STANDARD_FDS; fd++)
		dup2(terminal->originals[fd], fd);
	print_held(terminal);
}

void terminal_close(struct terminal *terminal)
{
	print_held(terminal);
	g_clear_pointer(&terminal->screen, delscreen);
	g_clear_pointer(&terminal->in, fclose);
	g_clear_pointer(&terminal->out, fclose);
	for (int fd = 0; fd < STANDARD_FDS; fd++)
		close(terminal->originals[fd]);
	close(terminal->held_fd);
	g_free(terminal);
}

int terminal_input_fd(const struct terminal *terminal)
{
	return terminal->originals[STDIN_FILENO];
}

bool terminal_is_writable(const struct terminal *terminal)
{
	struct pollfd output = {.fd = fileno(terminal->out), .events = POLLOUT};

	return poll(&output, 1, 0) != 0;
}

bool terminal_tend(struct terminal *terminal)
{
	struct pollfd input = {.fd = terminal_input_fd(terminal)};

	trim_held(terminal);
	return poll(&input, 1, 0) <= 0;
}
