#include "report/thread_table.h"

#include <inttypes.h>

#include "base/text.h"
#include "model/sums.h"

enum {
	ALWAYS_SHOWN = 10, /* threads of a process, or processes; more only if they are busy */
	MAX_THREADS = 40,
	MAX_PROCESSES = 20,
	IDLE_FRACTION = 1000, /* of the window */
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

	if (a->gil_wait_ns != b->gil_wait_ns)
		return a->gil_wait_ns > b->gil_wait_ns ? -1 : 1;
	return (a->busy_ns < b->busy_ns) - (a->busy_ns > b->busy_ns);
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
static guint rank(GArray *ranking, const struct report *report, guint most)
{
	guint shown = MIN(ranking->len, most);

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
	return g_strconcat(name, thread->exited ? " (exited)" : "", NULL);
}

static void write_cell(const struct table *table, int columns, bool known, struct figure figure)
{
	fprintf(table->out, " %*s", columns, known ? figure.text : "-");
}

static void write_row(const struct table *table, const struct thread_report *thread)
{
	g_autofree char *name = row_name(thread);
	g_autofree char *fitted = text_fit(name, table->name_columns);

	if (thread->tid)
		fprintf(table->out, "%7d %s", thread->tid, fitted);
	else
		fprintf(table->out, "%7s %s", "", fitted);
	for (int state = 0; state < STATE_COUNT; state++)
		write_cell(table, state == STATE_GIL_WAIT ? 8 : 6,
			   state != STATE_GIL_WAIT || table->waits || thread->state_ns[state],
			   text_share(thread->state_ns[state], thread->wall_ns));
	write_cell(table, 6, table->waits, text_count(thread->gil_waits));
	write_cell(table, 6, thread->gil_wait_p50_ns, text_duration(thread->gil_wait_p50_ns));
	write_cell(table, 6, thread->gil_wait_p99_ns, text_duration(thread->gil_wait_p99_ns));
	write_cell(table, 6, thread->gil_wait_max_ns, text_duration(thread->gil_wait_max_ns));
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
		return NULL;
	}
}

static void write_heading(const struct table *table, const struct process_report *process)
{
	g_autofree char *comm = text_fit(process->comm ?: "", COMM_COLUMNS);
	g_autofree char *python = text_printable(process->python ?: "");

	fprintf(table->out, "\n%s (pid %d%s)%s%s\n", g_strchomp(comm), process->pid,
		process->exited ? ", exited" : "", *python ? ", Python " : "", python);
	if (!table->waits)
		fprintf(table->out, "No GIL figures: %s.\n", thread_table_gil_absence(process));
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
	struct thread_report rest = {0};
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
	struct thread_report rest = {0};
	guint shown;

	for (guint i = 0; i < report->processes->len; i++) {
		struct ranked ranked = {.entry = report->processes->pdata[i]};
		struct thread_report sum = {0};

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

void thread_table_write_headline(FILE *out, const struct report *report)
{
	struct figure window = text_duration(report->end_ns - report->start_ns);
	struct thread_report sum = {0};
	bool measured = false;

	for (guint i = 0; i < report->processes->len; i++) {
		const struct process_report *process = report->processes->pdata[i];

		if (gil_source_is_measured(process->gil)) {
			measured = true;
			sums_add_threads(&sum, process->threads);
		}
	}
	if (!measured)
		fprintf(out, "GIL waits were not measured in these %s.\n", window.text);
	else if (!sum.state_ns[STATE_GIL_WAIT])
		fprintf(out, "Threads lost no time to the GIL in %s.\n", window.text);
	else
		fprintf(out,
			"Threads lost %s to the GIL in %s: %s of the time they wanted to run.\n",
			text_duration(sum.state_ns[STATE_GIL_WAIT]).text, window.text,
			text_share(sum.state_ns[STATE_GIL_WAIT], busy_ns(&sum)).text);
}
