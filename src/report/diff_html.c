#include "report/diff_html.h"

#include "report/diff_words.h"
#include "report/flame_words.h"
#include "report/html_page.h"
#include "report/markup.h"
#include "report/web_files.h"
#include "report/why_words.h"

#define MAX_CHANGES 20

static const char *trend_of(const double rate[RUN_COUNT], bool is_real)
{
	return !is_real ? "steady" : rate[AFTER] > rate[BEFORE] ? "grew" : "shrank";
}

/* Both runs' bars have one scale. */
static void write_run(FILE *out, const struct diff *diff, enum run run)
{
	double longest = diff->most_working;
	g_autofree char *subject = flame_words_subject(diff->runs[run]->report);
	g_autofree char *period = flame_words_period(diff->runs[run]->report);
	g_autofree char *headline = why_words_headline(diff->runs[run]);
	uint64_t parts[TONE_COUNT] = {};

	for (int state = 0; state < STATE_COUNT && longest > 0; state++)
		parts[state] = (uint64_t)(diff->tone_rate[run][state] / longest * NS_PER_SECOND);
	markup_printf(out,
		      "<div class=\"card\"><h3>%s</h3><p class=\"subject\"><code>%s</code> %s</p>"
		      "<div class=\"split\">",
		      diff_words_run(run), subject, period);
	html_page_write_bar(out, parts, NS_PER_SECOND);
	fputs("<dl>", out);
	for (int state = 0; state < STATE_COUNT; state++)
		markup_printf(out, "<div><dt class=\"key tone%d\">%s</dt><dd>%s</dd></div>", state,
			      flame_words_tone(state), diff_words_total(diff, run, state).text);
	markup_printf(out, "</dl></div><p>%s</p></div>\n", headline);
}

static void begin_table(FILE *out, const char *id, const char *title, const char *first,
			const char *second)
{
	markup_printf(out,
		      "<section id=\"%s\"><h2>%s</h2><div class=\"card scroll\" tabindex=\"0\">"
		      "<table>\n<thead><tr><th class=\"text\">Change</th>"
		      "<th class=\"wide-only\">Before</th><th class=\"wide-only\">After</th>"
		      "<th class=\"text\">%s</th><th class=\"text\">%s</th></tr></thead><tbody>\n",
		      id, title, first, second);
}

static void write_findings(FILE *out, const struct diff *diff)
{
	if (!diff->findings->len)
		return;
	begin_table(out, "findings", "Findings", "Kind", "Culprit");
	for (unsigned i = 0; i < diff->findings->len; i++) {
		const struct finding_change *change = diff_finding(diff, i);
		g_autofree char *place = diff_words_culprit(change);

		markup_printf(
			out,
			"<tr><td class=\"text\"><span class=\"badge %s\">%s</span></td>"
			"<td class=\"wide-only\">%s</td><td class=\"wide-only\">%s</td>"
			"<td class=\"wraps\"><strong>%s</strong><span class=\"wide-only\">: %s"
			"</span></td><td class=\"wraps\"><code>%s</code></td></tr>\n",
			trend_of(change->rate, change->status < STATUS_UNKNOWN),
			diff_status_name(change->status), diff_words_cost(change, BEFORE).text,
			diff_words_cost(change, AFTER).text,
			finding_kind_name(diff_latest(change)->kind),
			why_words_title(diff_latest(change)), place);
	}
	fputs("</tbody></table></div></section>\n", out);
}

static void write_functions(FILE *out, const struct diff *diff)
{
	g_autoptr(GPtrArray) rows = diff_words_functions(diff, MAX_CHANGES);

	begin_table(out, "functions", "Functions whose time moved most", "State", "Function");
	for (unsigned i = 0; i < rows->len; i++) {
		const struct function_change *change = rows->pdata[i];
		g_autofree char *place = why_words_place(change->frame);
		bool is_real = !diff_is_within_error(change);

		markup_printf(
			out,
			"<tr><td class=\"text\"><span class=\"badge %s\">%s</span></td>"
			"<td class=\"wide-only\">%s</td><td class=\"wide-only\">%s</td>"
			"<td class=\"wraps\">%s</td><td class=\"wraps fills\"><code>%s</code> "
			"<span class=\"muted\">%s</span></td></tr>\n",
			trend_of(change->rate, is_real && !change->idle),
			diff_words_change(change->rate).text,
			diff_words_rate(change->rate[BEFORE]).text,
			diff_words_rate(change->rate[AFTER]).text, diff_words_state(change), place,
			is_real ? "" : "within sampling error");
	}
	if (!rows->len)
		fputs("<tr><td class=\"text\" colspan=\"5\">None moved.</td></tr>\n", out);
	fputs("</tbody></table></div></section>\n", out);
}

static void write_stacks(FILE *out, const struct diff *diff, GPtrArray *set)
{
	for (int view = 0; view < VIEW_COUNT; view++) {
		const char *before = flame_words_about(diff->runs[BEFORE]->report, view);
		const char *after = flame_words_about(diff->runs[AFTER]->report, view);
		g_autofree char *about =
			g_str_equal(before, after)
				? g_strdup(after)
				: g_strdup_printf("Before: %s After: %s", before, after);

		diff_add_view(diff,
			      flame_set_add(set, view_name(view), flame_words_title(view), about,
					    FLAME_MAIN),
			      view);
	}
	flame_set_build(set, diff->stacks, HTML_BUDGET_BYTES);
	html_page_begin_stacks(out, VIEW_WALL);
	fputs("<select id=\"widths\" aria-label=\"Widths\">"
	      "<option value=\"both\">Widths of both runs</option>"
	      "<option value=\"before\">Widths before</option>"
	      "<option value=\"after\">Widths after</option></select>",
	      out);
	html_page_end_stacks(out, "<span class=\"key grew\">more time after</span>"
				  "<span class=\"key shrank\">less time after</span>"
				  "<span class=\"key steady\">little change</span>");
}

void diff_html_write(FILE *out, const struct diff *diff)
{
	static const struct html_link links[] = {
		{"functions", "Functions"}, {"stacks", "Stacks"}, {"notes", "Accuracy"}, {0}};
	struct html_page page = {out, "Before and after", links, web_diff_js};
	g_autofree char *headline = diff_words_headline(diff);
	g_autofree char *detail = diff_words_detail(diff);
	g_autoptr(GPtrArray) notes = diff_words_notes(diff);
	g_autoptr(GPtrArray) set = flame_set_new();

	html_page_begin(&page);
	markup_printf(out,
		      "<section id=\"verdict\"><p class=\"subject\">Before and after, in " DIFF_UNIT
		      ". One thread that is always in a state counts 1.</p>\n"
		      "<h1>%s</h1>\n<p class=\"lede\">%s</p>\n<div class=\"runs\">",
		      headline, detail);
	write_run(out, diff, BEFORE);
	write_run(out, diff, AFTER);
	fputs("</div></section>\n", out);
	write_findings(out, diff);
	write_functions(out, diff);
	write_stacks(out, diff, set);
	g_ptr_array_add(
		notes,
		g_strdup_printf("Running threads were sampled at %u Hz before and %u Hz after. The "
				"table marks changes within sampling error; the graph does not.",
				diff->runs[BEFORE]->report->settings.sample_hz,
				diff->runs[AFTER]->report->settings.sample_hz));
	html_page_write_notes(out, notes);
	html_page_end(&page, set, diff->origins, nullptr);
}
