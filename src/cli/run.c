#include "cli/run.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "dump/dump.h"
#include "report/dump_text.h"

/* In one write, since stderr has no buffer and a launched command may share it. */
static void print_dump(struct session *session)
{
	g_autoptr(GArray) pids = session_pids(session);
	g_autofree char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	struct dump *dump;

	if (!out)
		return;
	fputs(isatty(STDERR_FILENO) ? "\n" : "", out); /* after the echoed ^\ */
	dump = dump_pids(pids, session_targets(session));
	dump_text_write(out, dump);
	dump_free(dump);
	if (session_stacks(session))
		dump_text_write_creators(out, session_stacks(session),
					 session_short_lived_creators(session), SHORT_LIFE_NS);
	fclose(out);
	fputs(text, stderr);
}

bool run_until(struct session *session, uint64_t deadline_ns)
{
	enum session_wake wake;

	while ((wake = session_wait(session, deadline_ns, -1)) == SESSION_DUMP_ASKED)
		print_dump(session);
	return wake != SESSION_ENDED;
}

int run_windows(struct session *session, uint64_t interval_ns, uint64_t count, run_window_fn *take,
		void *context)
{
	uint64_t deadline_ns = interval_ns ? session_start_ns(session) : UINT64_MAX;
	bool last = false;
	int error = 0;

	while (!last && !error) {
		struct window window;

		/* Reports keep to their beat, but do not bunch up after one was late. */
		if (interval_ns && (deadline_ns += interval_ns) < session_now(session))
			deadline_ns = session_now(session) + interval_ns;
		last = !run_until(session, deadline_ns) || !--count;
		error = session_take(session, last, &window);
		if (!error) {
			error = take(&window, context);
			window_clear(&window);
		}
	}
	return error;
}

int run_flush(void)
{
	if (!fflush(stdout) && !ferror(stdout))
		return 0;
	if (errno == EPIPE)
		return log_error(-EPIPE, "stopped because the output pipe was closed: keep its "
					 "reader open, or write to a file");
	return log_error(-EIO,
			 "cannot write the output (%m): free some space, or send it elsewhere");
}
