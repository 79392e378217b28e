#include "report/thread_table.h"

#include <inttypes.h>

#include "analysis/pauses.h"
#include "base/compare.h"
#include "base/text.h"
#include "model/sums.h"
#include "report/hist_format.h"

enum {
	ALWAYS_SHOWN = 10, /* threads of a process, or processes; more only if they are busy */
	MAX_THREADS = 40,
	MAX_PROCESSES = 20,
	IDLE_FRACTION = 1000,	/* of the window */
	NOTABLE_FRACTION = 100, /* of the window, for a stop or a gap to reach the headline */
	NAME_COLUMNS = 34,
	HOLD_COLUMNS = 14,
	COMM_COLUMNS = 40,
};

/* A thread or a process, with what it is ranked by. */
struct ranked {
	const void *entry;
	uint64_t gil_wait_ns; /* 0 for threads, so that a hog is listed among its victims */
	uint64_t busy_ns;
};

struct table {
	FILE *out;
	int name_columns;
	bool waits;
	bool holds;
};

static uint64_t busy_ns(const struct thread_report *thread)
{
	return thread->wall_ns - thread->state_ns[STATE_SLEEP];
}

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return COMPARE(b->gil_wait_ns, a->gil_wait_ns) ?: COMPARE(b->busy_ns, a->busy_ns);
}

static const struct ranked *ranked_at(const GArray *ranking, guint index)
{
	return &g_array_index(ranking, struct ranked, index);
}

static bool is_idle(const struct ranked *ranked, const struct report *report)
{
	return ranked->busy_ns < (report->end_ns - report->start_ns) / IDLE_FRACTION;
}

/* Sorts, and returns how many to show. One entry is never folded: that would save no line. */
static guint rank(GArray *ranking, const struct report *report, guint max)
{
	guint shown = MIN(ranking->len, max);

	g_array_sort(ranking, compare_ranked);
	while (shown > ALWAYS_SHOWN && is_idle(ranked_at(ranking, shown - 1), report))
		shown--;
	return shown + 1 == ranking->len ? ranking->len : shown;
}

static char *row_name(const struct thread_report *thread)
{
	g_autofree char *name = text_printable(thread->name ?: "");

	if (thread->folded)
		return g_strdup_printf("(%" PRIu64 " %s thread%s)", thread->folded,
				       thread->name && !thread->exited ? name : "exited",
				       text_plural(thread->folded));
	return g_strconcat(name, thread->exited ? " (exited)" : "", nullptr);
}

static void write_cell(const struct table *table, int columns, bool known, struct figure figure)
{
	fprintf(table->out, " %*s", columns, known ? figure.text : "-");
}

static void write_row(const struct table *table, const struct thread_report *thread)
{
	g_autofree char *name = row_name(thread);
	g_autofree char *fitted = text_fit(name, table->name_columns);
	bool waits = table->waits && hist_gil_wait_is_known(thread);

	if (thread->tid)
		fprintf(table->out, "%7d %s", thread->tid, fitted);
	else
		fprintf(table->out, "%7s %s", "", fitted);
	for (int state = 0; state < STATE_COUNT; state++)
		write_cell(table, state == STATE_GIL_WAIT ? 8 : 6, state != STATE_GIL_WAIT || waits,
			   text_share(thread->state_ns[state], thread->wall_ns));
	write_cell(table, 6, waits, text_count(thread->gil_waits));
	write_cell(table, 6, waits && thread->gil_wait_p50_ns,
		   text_duration(thread->gil_wait_p50_ns));
	write_cell(table, 6, waits && thread->gil_wait_p99_ns,
		   text_duration(thread->gil_wait_p99_ns));
	write_cell(table, 6, waits && thread->gil_wait_max_ns,
		   text_duration(thread->gil_wait_max_ns));
	if (table->holds) {
		write_cell(table, 6, thread->holds_measured, text_count(thread->gil_takes));
		write_cell(table, 6, thread->holds_measured,
			   text_share(thread->gil_hold_ns, thread->wall_ns));
	}
	fputc('\n', table->out);
}

const char *thread_table_gil_absence(const struct process_report *process)
{
	switch (process->gil) {
	case GIL_DISABLED:
		return "this free-threaded Python runs with the GIL disabled";
	case GIL_NOT_PYTHON:
		return "the process is not CPython";
	case GIL_UNSUPPORTED:
		return "this Python's version or build is unsupported";
	case GIL_UNREADABLE:
		return "the process could not be read";
	default:
		return nullptr;
	}
}

static void write_caveats(const struct table *table, const struct process_report *process)
{
	struct thread_report sum = {};

	sums_add_threads(&sum, process->threads);
	if (!table->waits)
		fprintf(table->out, "No GIL figures: %s.\n", thread_table_gil_absence(process));
	else if (sum.counters[COUNTER_GIL_GAP_NS])
		fprintf(table->out,
			"%s of SLEEP may be GIL waits: the interpreter was not yet watched.\n",
			text_duration(sum.counters[COUNTER_GIL_GAP_NS]).text);
	if (pauses_stopped_ns(process))
		fprintf(table->out, "Stopped or frozen for %s, which is part of SLEEP.\n",
			text_duration(pauses_stopped_ns(process)).text);
}

static void write_heading(const struct table *table, const struct process_report *process)
{
	g_autofree char *comm = text_fit(process->comm ?: "", COMM_COLUMNS);
	g_autofree char *python = text_printable(process->python ?: "");

	fprintf(table->out, "\n%s (pid %d%s)%s%s\n", g_strchomp(comm), process->pid,
		process->exited ? ", exited" : "", *python ? ", Python " : "", python);
	write_caveats(table, process);
	fprintf(table->out,
		"    TID %-*s ON-CPU GIL-WAIT  RUN-Q  SLEEP  WAITS    P50    P99    MAX%s\n",
		table->name_columns, "THREAD", table->holds ? "  TAKES   HELD" : "");
}

static void write_process(FILE *out, const struct report *report,
			  const struct process_report *process)
{
	g_autoptr(GArray) ranking = g_array_new(FALSE, FALSE, sizeof(struct ranked));
	g_autoptr(GPtrArray) rows = g_ptr_array_new();
	struct table table = {out, sizeof("THREAD"), gil_source_is_measured(process->gil),
			      process->gil == GIL_UPROBES};
	struct thread_report rest = {};
	guint shown;

	for (guint i = 0; i < process->threads->len; i++) {
		const struct thread_report *thread = process->threads->pdata[i];
		struct ranked ranked = {.entry = thread};

		ranked.busy_ns = busy_ns(thread);
		g_array_append_val(ranking, ranked);
		table.waits |= thread->state_ns[STATE_GIL_WAIT] != 0; /* before an exec */
	}
	shown = rank(ranking, report, MAX_THREADS);
	for (guint i = 0; i < ranking->len; i++) {
		if (i < shown)
			g_ptr_array_add(rows, (void *)ranked_at(ranking, i)->entry);
		else
			sums_add_thread(&rest, ranked_at(ranking, i)->entry);
	}
	if (rest.folded) {
		rest.name = is_idle(ranked_at(ranking, shown), report) ? "idle" : "more";
		g_ptr_array_add(rows, &rest);
	}
	for (guint i = 0; i < rows->len; i++) {
		g_autofree char *name = row_name(rows->pdata[i]);

		table.name_columns = MAX(table.name_columns, text_width(name));
	}
	table.name_columns = MIN(table.name_columns, NAME_COLUMNS - table.holds * HOLD_COLUMNS);
	write_heading(&table, process);
	for (guint i = 0; i < rows->len; i++)
		write_row(&table, rows->pdata[i]);
}

void thread_table_write(FILE *out, const struct report *report)
{
	g_autoptr(GArray) ranking = g_array_new(FALSE, FALSE, sizeof(struct ranked));
	struct thread_report rest = {};
	guint shown;

	for (guint i = 0; i < report->processes->len; i++) {
		struct ranked ranked = {.entry = report->processes->pdata[i]};
		struct thread_report sum = {};

		sums_add_threads(&sum, ((const struct process_report *)ranked.entry)->threads);
		ranked.busy_ns = busy_ns(&sum);
		ranked.gil_wait_ns = is_idle(&ranked, report) ? 0 : sum.state_ns[STATE_GIL_WAIT];
		g_array_append_val(ranking, ranked);
	}
	shown = rank(ranking, report, MAX_PROCESSES);
	for (guint i = 0; i < ranking->len; i++) {
		if (i < shown)
			write_process(out, report, ranked_at(ranking, i)->entry);
		else
			sums_add_threads(
				&rest, ((const struct process_report *)ranked_at(ranking, i)->entry)
					       ->threads);
	}
	if (shown < ranking->len)
		fprintf(out, "\n%u more processes ran for %s in all; --json lists them.\n",
			ranking->len - shown, text_duration(rest.state_ns[STATE_ON_CPU]).text);
}

static void write_longest_stop(FILE *out, const struct report *report, uint64_t min_ns)
{
	uint64_t longest_ns = min_ns;
	int pid = 0;

	for (guint i = 0; i < report->processes->len; i++) {
		const struct process_report *process = report->processes->pdata[i];

		if (pauses_stopped_ns(process) > longest_ns &&
		    (process->python || report->processes->len == 1)) {
			longest_ns = pauses_stopped_ns(process);
			pid = process->pid;
		}
	}
	if (pid)
		fprintf(out, " Process %d was stopped or frozen for %s.", pid,
			text_duration(longest_ns).text);
}

void thread_table_write_headline(FILE *out, const struct report *report)
{
	uint64_t notable_ns = (report->end_ns - report->start_ns) / NOTABLE_FRACTION, wait_ns,
		 gap_ns;
	struct figure window = text_duration(report->end_ns - report->start_ns);
	struct thread_report sum = {};
	unsigned unreadable = 0;
	bool measured = false;

	for (guint i = 0; i < report->processes->len; i++) {
		const struct process_report *process = report->processes->pdata[i];

		unreadable += process->gil == GIL_UNREADABLE;
		if (gil_source_is_measured(process->gil)) {
			measured = true;
			sums_add_threads(&sum, process->threads);
		}
	}
	wait_ns = sum.state_ns[STATE_GIL_WAIT];
	gap_ns = sum.counters[COUNTER_GIL_GAP_NS];
	if (!measured)
		fprintf(out, "GIL waits were not measured in these %s.", window.text);
	else if (gap_ns > MIN(wait_ns, notable_ns))
		fprintf(out,
			"Threads lost between %s and %s to the GIL in %s: some of it went "
			"unwatched.",
			text_duration(wait_ns).text, text_duration(wait_ns + gap_ns).text,
			window.text);
	else if (!wait_ns)
		fprintf(out, "Threads lost no time to the GIL in %s.", window.text);
	else
		fprintf(out, "Threads lost %s to the GIL in %s: %s of the time they wanted to run.",
			text_duration(wait_ns).text, window.text,
			text_share(wait_ns, busy_ns(&sum)).text);
	if (measured && unreadable)
		fprintf(out, " That leaves out %u unreadable process%s.", unreadable,
			unreadable == 1 ? "" : "es");
	write_longest_stop(out, report, notable_ns);
	fputc('\n', out);
}
