#include "cli/run.h"

#include <stdio.h>
#include <unistd.h>

#include "base/write_queue.h"
#include "dump/dump.h"
#include "report/dump_text.h"

/* In one write, since stderr has no buffer and a launched command may share it. */
static void print_dump(struct session *session)
{
	g_autoptr(GArray) pids = session_pids(session);
	g_autofree char *text = nullptr;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	struct dump *dump;

	if (!out)
		return;
	fputs(isatty(STDERR_FILENO) ? "\n" : "", out); /* after the echoed ^\ */
	dump = dump_pids(pids, session_targets(session));
	dump_text_write(out, dump);
	dump_free(dump);
	if (session_stacks(session)) {
		g_autoptr(GHashTable) creators = session_short_lived_creators(session);

		dump_text_write_creators(out, session_stacks(session), creators, SHORT_LIFE_NS);
	}
	fclose(out);
	fputs(text, stderr);
}

uint64_t run_end_ns(const struct session *session, uint64_t duration_ns)
{
	return duration_ns ? session_start_ns(session) + duration_ns : UINT64_MAX;
}

bool run_until(struct session *session, uint64_t deadline_ns)
{
	enum session_wake wake;

	while ((wake = session_wait(session, deadline_ns, -1)) == SESSION_DUMP_ASKED)
		print_dump(session);
	return wake != SESSION_ENDED;
}

bool run_output_is_full(void)
{
	return write_queue_is_full(STDOUT_FILENO, BACKLOG_OF_REPORTS);
}

int run_windows(struct session *session, uint64_t duration_ns, uint64_t interval_ns, uint64_t count,
		run_window_fn *take, void *context)
{
	uint64_t end_ns = run_end_ns(session, duration_ns);
	uint64_t deadline_ns = interval_ns ? session_start_ns(session) : UINT64_MAX;
	bool last = false;
	int error = 0;

	while (!last && !error) {
		struct window window;

		/* Deadlines are multiples of the interval, until one is missed altogether. */
		if (interval_ns && (deadline_ns += interval_ns) < clock_kernel_ns())
			deadline_ns = clock_kernel_ns() + interval_ns;
		last = !run_until(session, MIN(deadline_ns, end_ns)) || deadline_ns >= end_ns;
		/* The next report then covers this one's time too, so nothing is lost. */
		if (!last && count > 1 && run_output_is_full())
			continue;
		last |= !--count;
		error = session_take(session, last, &window);
		if (!error) {
			error = take(&window, context);
			window_clear(&window);
		}
	}
	return error;
}
