#include "report/html_verdict.h"

#include "base/text.h"
#include "report/flame_words.h"
#include "report/hist_format.h"
#include "report/html_page.h"
#include "report/markup.h"
#include "report/names.h"
#include "report/why_words.h"

enum {
	MAX_PROBLEMS = 10,
	MAX_PROCESSES_NAMED = 8,
	MAX_WORKING_ROWS = 8,
	MAX_IDLE_ROWS = 3,
	MINOR_FRACTION = 10,	   /* of a finding: a smaller culprit is left out */
	NEGLIGIBLE_FRACTION = 200, /* of the time: a smaller row goes in the remainder */
};

struct verdict {
	FILE *out;
	const struct diagnosis *diagnosis;
	const struct flame_owners *owners;
	GPtrArray *set;
};

static void write_split(FILE *out, const struct diagnosis *diagnosis)
{
	g_autofree char *figures = why_words_figures(diagnosis);
	const struct thread_report *sum = &diagnosis->sum;
	uint64_t tone_ns[TONE_COUNT];

	flame_tones_of(sum, diagnosis->working_ns, tone_ns);
	tone_ns[TONE_IDLE] = 0;
	fputs("<div class=\"split\">", out);
	html_page_write_bar(out, tone_ns, diagnosis->working_ns);
	fputs("<dl>", out);
	for (int state = 0; state < STATE_COUNT; state++) {
		bool measured = state != STATE_GIL_WAIT || tone_ns[state] ||
				hist_format_is_measured(diagnosis->report, HISTOGRAM_GIL_WAIT);

		markup_printf(out, "<div><dt class=\"key tone%d\">%s</dt><dd>%s</dd></div>", state,
			      flame_words_tone(state),
			      measured ? text_share(tone_ns[state], diagnosis->working_ns).text
				       : "not measured");
	}
	markup_printf(out, "</dl><p>%s The shares are of %s of working time.</p></div>\n", figures,
		      text_duration(diagnosis->working_ns).text);
}

static void add_rows(const struct verdict *verdict, struct flame_graph *graph,
		     const GPtrArray *rows)
{
	for (unsigned i = 0; i < rows->len; i++)
		flame_owners_add_row(verdict->owners, graph, rows->pdata[i]);
}

/* A link to the graph of the culprits' stacks or the victims', unless there are none. */
static void write_problem_link(const struct verdict *verdict, unsigned index, bool victims)
{
	const GPtrArray *findings = diagnosis_problem(verdict->diagnosis, index)->findings;
	const struct finding *first = findings->pdata[0];
	bool starved = first->kind == FINDING_CPU_STARVED;
	g_autofree char *id = g_strdup_printf("%s-%u", victims ? "victims" : "culprits", index + 1);
	g_autofree char *title =
		g_strdup_printf("%u. %s", index + 1, finding_kind_name(first->kind));
	g_autofree char *about = g_strdup_printf("%s, when %s.",
						 victims   ? "The code that waited"
						 : starved ? "The code that ran"
							   : "The code to blame",
						 why_words_title(first));
	struct flame_graph *graph = flame_set_add(verdict->set, id, title, about, FLAME_DETAIL);

	for (unsigned i = 0; i < findings->len; i++) {
		const struct finding *finding = findings->pdata[i];

		add_rows(verdict, graph, victims ? finding->victim_rows : finding->culprit_rows);
	}
	if (graph->samples->len)
		markup_printf(verdict->out,
			      "<a href=\"#stacks\" data-graph=\"%s\" data-idle>%s</a>", id,
			      victims	? "Stacks that waited"
			      : starved ? "Busiest stacks"
					: "Stacks to blame");
}

static void write_culprit(FILE *out, const char *term, const struct culprit *culprit,
			  uint64_t total_ns)
{
	g_autofree char *place = why_words_place(culprit->frame);
	g_autofree char *inside = why_words_place(culprit->inside);
	g_autofree char *thread = culprit->thread ? names_thread(culprit->thread) : nullptr;

	markup_printf(out, "<dt>%s</dt><dd><code>%s</code>", term, place);
	if (culprit->inside)
		markup_printf(out, " inside <code>%s</code>", inside);
	fputs(" <span class=\"muted\">", out);
	if (total_ns)
		markup_printf(out, "%s of it, ", text_share(culprit->ns, total_ns).text);
	if (thread)
		markup_printf(out, "in thread %s%s", thread,
			      culprit->threads > 1 ? " and others" : "");
	fputs("</span></dd>\n", out);
}

static void write_culprits(FILE *out, const struct origins *origins, const struct finding *finding)
{
	const struct culprits *culprits = &finding->culprits;
	g_autofree char *path = nullptr;

	if (!culprits->top[0].ns)
		return;
	write_culprit(out, finding->kind == FINDING_CPU_STARVED ? "Busiest" : "Culprit",
		      &culprits->top[0], culprits->total_ns);
	path = why_words_call_path(origins, &culprits->top[0]);
	if (path)
		markup_printf(out, "<dt>Path</dt><dd><code>%s</code></dd>\n", path);
	if (culprits->top[1].ns > culprits->total_ns / MINOR_FRACTION)
		write_culprit(out, "Next", &culprits->top[1], culprits->total_ns);
}

static void write_processes(FILE *out, const GPtrArray *findings)
{
	fputs("<dt>Process</dt><dd>", out);
	for (unsigned i = 0; i < MIN(findings->len, MAX_PROCESSES_NAMED); i++) {
		const struct finding *finding = findings->pdata[i];
		g_autofree char *name = names_process(finding->process);

		markup_printf(out, "%s%s lost %s", i ? ", " : "", name,
			      text_duration(finding->cost_ns).text);
	}
	if (findings->len > MAX_PROCESSES_NAMED)
		fprintf(out, ", and %u more", findings->len - MAX_PROCESSES_NAMED);
	fputs(findings->len > 1 ? ". The details are those of the first.</dd>\n" : "</dd>\n", out);
}

/* The state in which a finding's victims lose their time. */
static enum thread_state state_of(enum finding_kind kind)
{
	switch (kind) {
	case FINDING_GC:
	case FINDING_THRASHING:
		return STATE_ON_CPU;
	case FINDING_CPU_STARVED:
		return STATE_RUN_QUEUE;
	case FINDING_LOCK:
	case FINDING_DEADLOCK:
	case FINDING_LOOP_BLOCKED:
		return STATE_SLEEP;
	default:
		return STATE_GIL_WAIT;
	}
}

static void write_problem(const struct verdict *verdict, unsigned index)
{
	const struct problem *problem = diagnosis_problem(verdict->diagnosis, index);
	const struct finding *finding = problem_costliest(problem);
	g_autofree char *evidence = why_words_evidence(finding);
	g_autofree char *advice = why_words_advice(finding);
	FILE *out = verdict->out;

	markup_printf(out,
		      "<article class=\"card finding tone%d\"><div class=\"finding-head\">"
		      "<span class=\"badge\">%u. %s</span><h3>%s</h3>"
		      "<span class=\"muted\">%s of thread time</span><span class=\"links\">",
		      state_of(finding->kind), index + 1, finding_kind_name(finding->kind),
		      why_words_title(finding), text_duration(problem->cost_ns).text);
	write_problem_link(verdict, index, false);
	write_problem_link(verdict, index, true);
	fputs("</span></div>\n<dl>", out);
	if (verdict->diagnosis->report->processes->len > 1)
		write_processes(out, problem->findings);
	write_culprits(out, verdict->diagnosis->origins, finding);
	for (unsigned i = 0; i < MIN(finding->cycle_length, CYCLE_THREADS_KEPT); i++)
		write_culprit(out, i ? "waits for" : "Cycle", &finding->cycle[i], 0);
	if (finding->victim.frame && finding->kind != FINDING_CPU_STARVED)
		write_culprit(out, "Delayed", &finding->victim, 0);
	markup_printf(out,
		      "<dt>Evidence</dt><dd>%s</dd>\n<dt>Remedy</dt><dd>%s</dd></dl></article>\n",
		      evidence, advice);
}

static void write_spending(const struct verdict *verdict, unsigned index, uint64_t whole_ns)
{
	const struct spending *spending = spending_at(verdict->diagnosis->overview, index);
	const struct culprit *culprit = &spending->culprit;
	g_autofree char *what = why_words_spending(spending);
	g_autofree char *place = why_words_place(culprit->frame);
	g_autofree char *inside = why_words_place(culprit->inside);
	g_autofree char *id = g_strdup_printf("time-%u", index + 1);
	g_autofree char *about = g_strdup_printf("Time spent %s, in %s.", what, place);
	uint64_t tone_ns[TONE_COUNT] = {};
	FILE *out = verdict->out;

	add_rows(verdict, flame_set_add(verdict->set, id, "Chosen time", about, FLAME_DETAIL),
		 spending->rows);
	tone_ns[spending->role == WAIT_IDLE ? TONE_IDLE : spending->state] = culprit->ns;
	markup_printf(out, "<tr><td>%s</td><td class=\"wide-only\">%s</td><td class=\"wide-only\">",
		      text_share(culprit->ns, whole_ns).text, text_duration(culprit->ns).text);
	html_page_write_bar(out, tone_ns, whole_ns);
	markup_printf(out,
		      "</td><td class=\"wraps\">%s</td><td class=\"wraps fills\">"
		      "<a href=\"#stacks\" data-graph=\"%s\" data-idle><code>%s</code></a>",
		      what, id, place);
	if (culprit->inside)
		markup_printf(out, " <span class=\"muted wide-only\">inside <code>%s</code></span>",
			      inside);
	fputs("</td></tr>\n", out);
}

static void write_spendings(const struct verdict *verdict, bool idle)
{
	const GArray *overview = verdict->diagnosis->overview;
	unsigned room = idle ? MAX_IDLE_ROWS : MAX_WORKING_ROWS;
	uint64_t whole_ns = 0, rest_ns = 0;

	for (unsigned i = 0; i < overview->len; i++)
		if ((spending_at(overview, i)->role == WAIT_IDLE) == idle)
			whole_ns += spending_at(overview, i)->culprit.ns;
	if (!whole_ns)
		return;
	markup_printf(verdict->out,
		      "<tr class=\"group\"><th class=\"text\" colspan=\"5\"><strong>%s</strong> "
		      "<span class=\"muted\">%s</span></th></tr>\n",
		      idle ? "Waiting for work" : "Working", text_duration(whole_ns).text);
	for (unsigned i = 0; i < overview->len; i++) {
		const struct spending *spending = spending_at(overview, i);

		if ((spending->role == WAIT_IDLE) != idle)
			continue;
		if (room && spending->culprit.ns >= whole_ns / NEGLIGIBLE_FRACTION) {
			write_spending(verdict, i, whole_ns);
			room--;
		} else {
			rest_ns += spending->culprit.ns;
		}
	}
	if (rest_ns)
		markup_printf(verdict->out,
			      "<tr class=\"muted\"><td>%s</td><td class=\"wide-only\">%s</td>"
			      "<td class=\"wide-only\"></td><td class=\"text\" colspan=\"2\">"
			      "everything else</td></tr>\n",
			      text_share(rest_ns, whole_ns).text, text_duration(rest_ns).text);
}

void html_verdict_write(FILE *out, const struct diagnosis *diagnosis,
			const struct flame_owners *owners, GPtrArray *set)
{
	struct verdict verdict = {out, diagnosis, owners, set};
	g_autofree char *subject = flame_words_subject(diagnosis->report);
	g_autofree char *period = flame_words_period(diagnosis->report);
	g_autofree char *headline = why_words_headline(diagnosis);
	g_autofree char *detail = why_words_detail(diagnosis);
	unsigned count = diagnosis->problems->len;

	markup_printf(out,
		      "<section id=\"verdict\"><p class=\"subject\"><code>%s</code> %s</p>\n"
		      "<h1>%s</h1>\n<p class=\"lede\">%s</p>\n",
		      subject, period, headline, detail ?: "");
	write_split(out, diagnosis);
	for (unsigned i = 0; i < MIN(count, MAX_PROBLEMS); i++)
		write_problem(&verdict, i);
	if (count > MAX_PROBLEMS)
		fprintf(out,
			"<p class=\"card\">%u smaller findings are left out. <code>--json</code> "
			"gives them all.</p>\n",
			count - MAX_PROBLEMS);
	fputs("</section>\n", out);
}

void html_verdict_write_time(FILE *out, const struct diagnosis *diagnosis,
			     const struct flame_owners *owners, GPtrArray *set)
{
	struct verdict verdict = {out, diagnosis, owners, set};

	fputs("<section id=\"time\"><h2>Where the time went</h2>"
	      "<div class=\"card scroll\"><table>\n",
	      out);
	write_spendings(&verdict, false);
	write_spendings(&verdict, true);
	fputs("</table></div></section>\n", out);
}
