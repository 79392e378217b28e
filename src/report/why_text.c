#include "report/why_text.h"

#include <inttypes.h>

#include "report/paragraph.h"
#include "report/why_words.h"

enum {
	LINES_FOR_DETAIL = 40, /* a problem that would start lower gets one line */
	MAX_BRIEF_PROBLEMS = 4,
	MAX_PROCESSES_NAMED = 3,
	MINOR_FRACTION = 10, /* a culprit with less than this part of a cost is left out */
	MAX_SPENDINGS = 5,
	NEGLIGIBLE_FRACTION = 100, /* of the working time */
};

#define NO_LABEL "             "

static char *threads_of(const struct culprit *culprit)
{
	g_autofree char *name = why_words_thread(culprit->thread);
	uint64_t others = culprit->threads - MAX(culprit->thread->folded, 1);

	return others ? g_strdup_printf("%s and %" PRIu64 " more", name, others)
		      : g_steal_pointer(&name);
}

static void add_culprits(GString *page, const struct diagnosis *diagnosis,
			 const struct finding *finding)
{
	const struct culprits *culprits = &finding->culprits;
	const struct culprit *first = &culprits->top[0];
	bool starved = finding->kind == FINDING_CPU_STARVED;
	g_autofree char *place = why_words_place(first->frame);
	g_autofree char *inside = why_words_place(first->inside);
	g_autofree char *path = nullptr, *threads = nullptr, *share = nullptr;

	if (!first->ns)
		return;
	share = g_strdup_printf(", %s of %s", why_words_percent(first->ns, culprits->total_ns).text,
				starved ? "the CPU time" : "it");
	paragraph_add(page, starved ? "   Busiest   " : "   Culprit   ", "%s%s", place,
		      first->ns < culprits->total_ns - culprits->total_ns / MINOR_FRACTION ? share
											   : "");
	if (starved)
		return;
	if (first->inside)
		paragraph_add(page, NO_LABEL, "inside %s", inside);
	threads = threads_of(first);
	paragraph_add(page, NO_LABEL, "in %s", threads);
	path = why_words_call_path(diagnosis->origins, first);
	if (path)
		paragraph_add(page, "   Path      ", "%s", path);
	for (int i = 1; i < CULPRITS_KEPT && !finding->cycle_length; i++) {
		g_autofree char *next = why_words_place(culprits->top[i].frame);

		if (culprits->top[i].ns > culprits->total_ns / MINOR_FRACTION)
			paragraph_add(
				page, "   Next      ", "%s, %s", next,
				why_words_percent(culprits->top[i].ns, culprits->total_ns).text);
	}
}

static void add_unsampled(GString *page, const struct culprits *culprits)
{
	uint64_t ns = culprits->unsampled.ns;

	if (ns && ns >= culprits->total_ns / MINOR_FRACTION)
		paragraph_add(page, "   Unknown   ",
			      "%s, in threads that ran too briefly to be sampled",
			      why_words_percent(ns, culprits->total_ns).text);
}

/* A worker's command line is its parent's, or multiprocessing's own, and so says nothing new. */
static bool is_worker(const struct diagnosis *diagnosis, const struct process_report *process)
{
	const struct process_report *first = diagnosis_process(diagnosis, 0)->process;

	return process->parent_pid == first->pid && process->cmdline &&
	       (!g_strcmp0(process->cmdline, first->cmdline) ||
		g_str_has_suffix(process->cmdline, "--multiprocessing-fork"));
}

static void add_processes(GString *page, const struct diagnosis *diagnosis,
			  const GPtrArray *findings)
{
	const struct process_report *first = ((const struct finding *)findings->pdata[0])->process;
	g_autofree char *name = is_worker(diagnosis, first)
					? g_strdup_printf("worker %d", first->pid)
					: why_words_process(first);
	g_autoptr(GString) others = g_string_new(nullptr);

	for (unsigned i = 1; i < MIN(findings->len, MAX_PROCESSES_NAMED); i++)
		g_string_append_printf(others, "%s%d", i > 1 ? ", " : ", shown below; the same in ",
				       ((const struct finding *)findings->pdata[i])->process->pid);
	if (findings->len > MAX_PROCESSES_NAMED)
		g_string_append_printf(others, " and %u more", findings->len - MAX_PROCESSES_NAMED);
	paragraph_add(page, "   Process   ", "%s%s", name, others->str);
}

static char *heading_of(const struct diagnosis *diagnosis, unsigned index)
{
	const struct problem *problem = diagnosis_problem(diagnosis, index);
	const struct finding *finding = problem_costliest(problem);

	return g_strdup_printf("%u. %s, %s (%s)", index + 1, finding_kind_name(finding->kind),
			       text_duration(problem->cost_ns).text,
			       why_words_percent(problem->cost_ns, diagnosis->working_ns).text);
}

static void add_problem(GString *page, const struct diagnosis *diagnosis, unsigned index)
{
	const GPtrArray *findings = diagnosis_problem(diagnosis, index)->findings;
	const struct finding *finding = findings->pdata[0];
	g_autofree char *heading = heading_of(diagnosis, index);
	g_autofree char *evidence = why_words_evidence(finding);
	g_autofree char *advice = why_words_advice(finding);
	g_autofree char *victim = why_words_place(finding->victim.frame);

	g_string_append_c(page, '\n');
	paragraph_add(page, "", "%s: %s", heading, why_words_title(finding));
	if (diagnosis->processes->len > 1)
		add_processes(page, diagnosis, findings);
	add_culprits(page, diagnosis, finding);
	add_unsampled(page, &finding->culprits);
	if (finding->victim.frame &&
	    (finding->kind == FINDING_CONVOY || finding->kind == FINDING_LOCK) &&
	    !culprits_same_function(finding->victim.frame, finding->culprits.top[0].frame))
		paragraph_add(page, "   Delayed   ", "%s", victim);
	paragraph_add(page, "   Evidence  ", "%s", evidence);
	paragraph_add(page, "   Remedy    ", "%s", advice);
}

static void add_brief_problem(GString *page, const struct diagnosis *diagnosis, unsigned index)
{
	const struct finding *finding = problem_costliest(diagnosis_problem(diagnosis, index));
	const struct culprit *culprit = &finding->culprits.top[0];
	g_autofree char *heading = heading_of(diagnosis, index);
	g_autofree char *place =
		why_words_place(culprit->ns ? culprit->frame : finding->victim.frame);
	g_autofree char *whole =
		g_strdup_printf("%s: %s", heading, finding_cause_name(finding->cause) ?: place);
	g_autofree char *line = paragraph_shorten(whole, PARAGRAPH_COLUMNS);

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
		add_brief_problem(page, diagnosis, index);
	g_string_append_printf(page, "--json gives all %u findings in full.\n",
			       diagnosis->findings->len);
}

static void add_spending(GString *page, const struct spending *spending, uint64_t whole_ns)
{
	g_autofree char *label =
		g_strdup_printf("%7s  ", why_words_percent(spending->culprit.ns, whole_ns).text);
	g_autofree char *doing = why_words_spending(spending);
	g_autofree char *place = why_words_place(spending->culprit.frame);
	g_autofree char *threads = threads_of(&spending->culprit);

	paragraph_add(page, label, "%s, in %s", doing, spending->culprit.frame ? place : threads);
}

static void add_idle(GString *page, const struct diagnosis *diagnosis, double window_ns)
{
	for (unsigned i = 0; i < diagnosis->overview->len; i++) {
		const struct spending *each = spending_at(diagnosis->overview, i);
		g_autofree char *place = nullptr;

		if (each->role != WAIT_IDLE)
			continue;
		place = why_words_place(each->culprit.frame);
		paragraph_add(page, "", "Waiting for work: %.1f threads%s%s.",
			      (double)(diagnosis->sum.wall_ns - diagnosis->working_ns) / window_ns,
			      each->culprit.frame ? ", most in " : "",
			      each->culprit.frame ? place : "");
		return;
	}
}

static void add_time_spent(GString *page, const struct diagnosis *diagnosis)
{
	double window_ns = (double)MAX(diagnosis->report->end_ns - diagnosis->report->start_ns, 1);
	uint64_t whole_ns = diagnosis->working_ns, rest_ns = whole_ns;
	unsigned shown = 0;

	if (diagnosis->almost_idle && !diagnosis->findings->len && !diagnosis->obstacle) {
		add_idle(page, diagnosis, window_ns);
		return;
	}
	g_string_append_printf(page, "\nWorking time: %s, or %.1f threads on average.\n",
			       text_duration(whole_ns).text, (double)whole_ns / window_ns);
	for (unsigned i = 0; i < diagnosis->overview->len && shown < MAX_SPENDINGS; i++) {
		const struct spending *each = spending_at(diagnosis->overview, i);

		if (each->role == WAIT_IDLE || each->culprit.ns <= whole_ns / NEGLIGIBLE_FRACTION)
			continue;
		add_spending(page, each, whole_ns);
		rest_ns -= MIN(each->culprit.ns, rest_ns);
		shown++;
	}
	if (rest_ns > whole_ns / NEGLIGIBLE_FRACTION / 2)
		g_string_append_printf(page, "%7s  everything else\n",
				       why_words_percent(rest_ns, whole_ns).text);
	add_idle(page, diagnosis, window_ns);
}

void why_text_write(FILE *out, const struct diagnosis *diagnosis)
{
	g_autofree char *headline = why_words_headline(diagnosis);
	g_autofree char *detail = why_words_detail(diagnosis);
	g_autofree char *figures = why_words_figures(diagnosis);
	g_autoptr(GPtrArray) notes = why_words_notes(diagnosis);
	g_autoptr(GString) page = g_string_new(nullptr);

	paragraph_add(page, "", "%s", headline);
	paragraph_add(page, "", "%s", detail);
	if (diagnosis->sum.folded) {
		g_string_append_c(page, '\n');
		paragraph_add(page, "", "%s", figures);
		add_problems(page, diagnosis);
		add_time_spent(page, diagnosis);
	}
	if (notes->len)
		g_string_append_c(page, '\n');
	for (unsigned i = 0; i < notes->len; i++)
		paragraph_add(page, "", "%s", (const char *)notes->pdata[i]);
	fputs(page->str, out);
}
