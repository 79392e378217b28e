#include "report/why_text.h"

#include <inttypes.h>

#include "base/text.h"
#include "report/hist_text.h"
#include "report/names.h"
#include "report/thread_table.h"
#include "report/why_words.h"

enum {
	COLUMNS = 80,
	NAME_COLUMNS = 28,
	LINES_FOR_DETAIL = 20, /* a problem that would start lower gets one line */
	MAX_BRIEF_PROBLEMS = 3,
	MAX_PROCESSES_NAMED = 3,
	MINOR_FRACTION = 10, /* a function with less than this part of the time is left out */
	NEGLIGIBLE_FRACTION = 1000,
};

/* Wraps printable text between words, to the right of a label. */
G_GNUC_PRINTF(3, 4)
static void add_paragraph(GString *page, const char *label, const char *format, ...)
{
	int indent = (int)strlen(label), room = COLUMNS - indent, used = 0;
	g_autofree char *text = NULL;
	g_auto(GStrv) words = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	words = g_strsplit(text, " ", -1);
	g_string_append(page, label);
	for (char **word = words; *word; word++) {
		int width = MIN(text_width(*word), room);
		g_autofree char *fitted = text_fit(*word, width);

		if (used && used + 1 + width > room) {
			g_string_append_printf(page, "\n%*s", indent, "");
			used = 0;
		}
		g_string_append_printf(page, "%s%s", used ? " " : "", fitted);
		used += !!used + width;
	}
	g_string_append_c(page, '\n');
}

/* Takes `name`. */
static char *shorten(char *name, int columns)
{
	g_autofree char *whole = name;

	return g_strchomp(text_fit(whole, columns));
}

static char *threads_of(const struct culprit *culprit)
{
	g_autofree char *name = shorten(names_thread(culprit->thread), NAME_COLUMNS);
	GString *text = g_string_new(name);

	if (culprit->thread->tid)
		g_string_append_printf(text, " (tid %d)", culprit->thread->tid);
	if (culprit->threads > MAX(culprit->thread->folded, 1))
		g_string_append_printf(text, " and %" PRIu64 " more",
				       culprit->threads - MAX(culprit->thread->folded, 1));
	return g_string_free(text, FALSE);
}

static bool is_major(const struct culprits *culprits, int index)
{
	uint64_t ns = culprits->top[index].ns;

	return ns && (!index || ns >= culprits->total_ns / MINOR_FRACTION);
}

#define NO_LABEL "             "

static void add_culprits(GString *page, const struct finding *finding)
{
	const struct culprits *culprits = &finding->culprits;
	const struct culprit *first = &culprits->top[0];
	bool starved = finding->kind == FINDING_CPU_STARVED;
	g_autofree char *place = why_words_place(first->frame);
	g_autofree char *inside = why_words_place(first->inside);
	g_autofree char *second = why_words_place(culprits->top[1].frame);
	g_autofree char *threads = NULL;

	if (!first->ns)
		return;
	threads = threads_of(first);
	add_paragraph(page, starved ? "   Busiest   " : "   Culprit   ", "%s, %s of %s", place,
		      text_share(first->ns, culprits->total_ns).text,
		      starved ? "the CPU time" : "it");
	if (first->inside)
		add_paragraph(page, NO_LABEL, "inside %s", inside);
	add_paragraph(page, NO_LABEL, "in thread %s", threads);
	if (!starved && is_major(culprits, 1))
		add_paragraph(page, "   Next      ", "%s, %s", second,
			      text_share(culprits->top[1].ns, culprits->total_ns).text);
}

static void add_unsampled(GString *page, const struct culprits *culprits)
{
	uint64_t ns = culprits->unsampled.ns;

	if (ns && ns >= culprits->total_ns / MINOR_FRACTION)
		add_paragraph(page, "   Unknown   ",
			      "%s, in threads that ran too briefly to be sampled",
			      text_share(ns, culprits->total_ns).text);
}

static void add_processes(GString *page, const GPtrArray *problem)
{
	const struct finding *first = problem->pdata[0];
	g_autofree char *name = shorten(names_process(first->process), NAME_COLUMNS);
	g_autoptr(GString) others = g_string_new(NULL);

	if (problem->len == 1) {
		add_paragraph(page, "   Process   ", "%s", name);
		return;
	}
	for (unsigned i = 1; i < MIN(problem->len, MAX_PROCESSES_NAMED); i++) {
		const struct finding *finding = problem->pdata[i];

		g_string_append_printf(others, "%s%d (%s)", i > 1 ? ", " : "",
				       finding->process->pid, text_duration(finding->cost_ns).text);
	}
	if (problem->len > MAX_PROCESSES_NAMED)
		g_string_append_printf(others, " and %u more", problem->len - MAX_PROCESSES_NAMED);
	add_paragraph(page, "   Process   ",
		      "%s lost %s, and is shown below. The same is found in %s.", name,
		      text_duration(first->cost_ns).text, others->str);
}

static void add_problem(GString *page, const struct diagnosis *diagnosis, unsigned index)
{
	const GPtrArray *problem = diagnosis_problem(diagnosis, index);
	const struct finding *finding = problem->pdata[0];
	g_autofree char *evidence = why_words_evidence(finding);
	g_autofree char *victim = why_words_place(finding->victim.frame);

	g_string_append_printf(page, "\n%u. %s cost %s of thread time\n", index + 1,
			       finding_kind_name(finding->kind),
			       text_duration(diagnosis_problem_cost_ns(problem)).text);
	if (index || finding->kind == FINDING_CPU_STARVED)
		add_paragraph(page, "   Meaning   ", "%c%s.",
			      g_ascii_toupper(*why_words_title(finding)),
			      why_words_title(finding) + 1);
	if (diagnosis->report->processes->len > 1)
		add_processes(page, problem);
	add_culprits(page, finding);
	add_unsampled(page, &finding->culprits);
	if (finding->victim.frame && finding->kind == FINDING_CONVOY)
		add_paragraph(page, "   Delayed   ", "%s", victim);
	add_paragraph(page, "   Evidence  ", "%s", evidence);
	add_paragraph(page, "   Remedy    ", "%s", why_words_advice(finding));
}

static void add_brief_problem(GString *page, const GPtrArray *problem, unsigned index)
{
	const struct finding *finding = problem->pdata[0];
	const struct culprit *culprit = &finding->culprits.top[0];
	const char *unnamed = culprit->ns ? "no Python frame" : "not sampled";
	const char *place = culprit->frame ? culprit->frame->function : unnamed;
	g_autofree char *line =
		shorten(g_strdup_printf("%u. %s cost %s in pid %d%s: %s", index + 1,
					finding_kind_name(finding->kind),
					text_duration(diagnosis_problem_cost_ns(problem)).text,
					finding->process->pid,
					problem->len > 1 ? " and others" : "", place),
			COLUMNS);

	g_string_append_printf(page, "%s\n", line);
}

static unsigned count_lines(const GString *page)
{
	unsigned lines = 0;

	for (const char *at = page->str; *at; at++)
		lines += *at == '\n';
	return lines;
}

static void add_problems(GString *page, const struct diagnosis *diagnosis)
{
	unsigned count = diagnosis->problems->len, index = 0, end;

	while (index < count && count_lines(page) <= LINES_FOR_DETAIL)
		add_problem(page, diagnosis, index++);
	if (index == count)
		return;
	g_string_append_c(page, '\n');
	for (end = MIN(count, index + MAX_BRIEF_PROBLEMS); index < end; index++)
		add_brief_problem(page, diagnosis_problem(diagnosis, index), index);
	g_string_append_printf(page, "--json gives all %u findings in full.\n",
			       diagnosis->findings->len);
}

static void add_places(GString *page, const struct culprits *places, uint64_t wall_ns)
{
	for (int i = 0; i < CULPRITS_KEPT && is_major(places, i); i++) {
		const struct culprit *each = &places->top[i];
		g_autofree char *label =
			g_strdup_printf("%15s  ", text_share(each->ns, wall_ns).text);
		g_autofree char *place = why_words_place(each->frame);
		g_autofree char *inside = why_words_place(each->inside);

		if (each->frame && each->ns >= wall_ns / NEGLIGIBLE_FRACTION)
			add_paragraph(page, label, "%s%s%s", place, each->inside ? ", inside " : "",
				      each->inside ? inside : "");
	}
}

static void add_time_spent(GString *page, const struct diagnosis *diagnosis, bool gil_measured)
{
	const struct thread_report *sum = &diagnosis->sum;
	uint64_t wall_ns = findings_wanted_ns(sum) + sum->state_ns[STATE_SLEEP];
	const struct {
		const char *name;
		enum thread_state state;
		const struct culprits *places;
	} rows[] = {
		{"on CPU", STATE_ON_CPU, &diagnosis->running},
		{"waiting for the GIL", STATE_GIL_WAIT, NULL},
		{"waiting for a CPU", STATE_RUN_QUEUE, NULL},
		{"asleep (I/O, locks, timers)", STATE_SLEEP, &diagnosis->sleeping},
	};

	g_string_append_printf(page, "\nWhere the time of %" PRIu64 " thread%s went:\n",
			       sum->folded, text_plural(sum->folded));
	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		if (rows[i].state == STATE_GIL_WAIT && !gil_measured)
			continue;
		g_string_append_printf(page, "%7s  %s\n",
				       text_share(sum->state_ns[rows[i].state], wall_ns).text,
				       rows[i].name);
		if (rows[i].places)
			add_places(page, rows[i].places, wall_ns);
	}
}

/* Returns whether any process has GIL figures. */
static bool add_unmeasured(GString *notes, const struct report *report)
{
	const struct process_report *first[GIL_SOURCE_COUNT] = {0};
	unsigned count[GIL_SOURCE_COUNT] = {0};

	for (unsigned i = 0; i < report->processes->len; i++) {
		const struct process_report *process = report->processes->pdata[i];

		if (!count[process->gil]++)
			first[process->gil] = process;
	}
	for (int source = 0; source < GIL_SOURCE_COUNT; source++) {
		g_autofree char *name = NULL, *others = NULL;

		if (!first[source] || gil_source_is_measured(source))
			continue;
		name = shorten(names_process(first[source]), NAME_COLUMNS);
		others = g_strdup_printf(" and %u more", count[source] - 1);
		add_paragraph(notes, "", "No GIL figures for %s%s: %s.", name,
			      count[source] > 1 ? others : "",
			      thread_table_gil_absence(first[source]));
	}
	return count[GIL_SCHEDULER] || count[GIL_UPROBES];
}

void why_text_write(FILE *out, const struct diagnosis *diagnosis)
{
	g_autofree char *verdict = why_words_verdict(diagnosis);
	g_autofree char *losses = hist_text_losses(diagnosis->report);
	g_autoptr(GString) page = g_string_new(NULL);
	g_autoptr(GString) notes = g_string_new(NULL);
	bool gil_measured = add_unmeasured(notes, diagnosis->report);

	add_paragraph(page, "", "%s", verdict);
	fprintf(out, "\n%s", page->str);
	if (gil_measured)
		thread_table_write_headline(out, diagnosis->report);

	g_string_truncate(page, 0);
	if (diagnosis->findings->len)
		add_problems(page, diagnosis);
	else if (diagnosis->sum.folded)
		add_time_spent(page, diagnosis, gil_measured);
	if (diagnosis->unexplained_ns)
		add_paragraph(
			notes, "",
			"For %s of GIL waits the holder was not seen, so no finding counts them. "
			"`gilscope dump` shows who has the GIL now.",
			text_duration(diagnosis->unexplained_ns).text);
	if (losses)
		add_paragraph(notes, "", "Lost while tracing: %s.", losses);
	fprintf(out, "%s%s%s", page->str, notes->len ? "\n" : "", notes->str);
}
