#include "report/diff_text.h"

#include "report/diff_words.h"
#include "report/flame_words.h"
#include "report/paragraph.h"
#include "report/why_words.h"

#define MAX_FINDINGS 10
#define MAX_CHANGES 8
#define MINOR_SLEEP_FRACTION 100 /* of the working time */

static void add_runs(GString *page, const struct diff *diff)
{
	g_string_append_c(page, '\n');
	for (int run = 0; run < RUN_COUNT; run++) {
		g_autofree char *label = g_strdup_printf("%-8s", diff_words_run(run));
		g_autofree char *subject = flame_words_subject(diff->runs[run]->report);
		g_autofree char *period = flame_words_period(diff->runs[run]->report);
		g_autofree char *headline = why_words_headline(diff->runs[run]);

		paragraph_add(page, label, "%s, %s", subject, period);
		paragraph_add(page, "        ", "%s", headline);
	}
}

/* Returns the start of a row. Free it. */
static char *columns(const char *before, const char *after, const char *change)
{
	return g_strdup_printf("%8s %8s %8s  ", before, after, change);
}

static void add_sleeps(GString *page, const struct diff *diff)
{
	for (int reason = 0; reason < ACTIVITY_COUNT; reason++) {
		double rate[] = {diff->sleep_rate[BEFORE][reason], diff->sleep_rate[AFTER][reason]};
		g_autofree char *label = nullptr;

		if (MAX(rate[BEFORE], rate[AFTER]) <= diff->most_working / MINOR_SLEEP_FRACTION)
			continue;
		label = columns(diff_words_rate(rate[BEFORE]).text,
				diff_words_rate(rate[AFTER]).text, diff_words_change(rate).text);
		g_string_append_printf(page, "%s  %s\n", label, diff_words_sleep(reason));
	}
}

static void add_totals(GString *page, const struct diff *diff)
{
	g_autofree char *heads = columns("BEFORE", "AFTER", "CHANGE");

	g_string_append_printf(page, "\n%sin " DIFF_UNIT "\n", heads);
	for (int tone = 0; tone < TONE_COUNT; tone++) {
		double rate[] = {diff->tone_rate[BEFORE][tone], diff->tone_rate[AFTER][tone]};
		bool unknown = tone == STATE_GIL_WAIT && diff->gil_unwatched;
		g_autofree char *label = columns(diff_words_total(diff, BEFORE, tone).text,
						 diff_words_total(diff, AFTER, tone).text,
						 unknown ? "-" : diff_words_change(rate).text);

		paragraph_add(page, label, "%s", flame_words_tone(tone));
		if (tone == STATE_SLEEP)
			add_sleeps(page, diff);
	}
}

static void add_findings(GString *page, const struct diff *diff)
{
	if (diff->findings->len)
		g_string_append(page, "\nFindings\n");
	for (unsigned i = 0; i < MIN(diff->findings->len, MAX_FINDINGS); i++) {
		const struct finding_change *change = diff_finding(diff, i);
		g_autofree char *place = diff_words_culprit(change);
		g_autofree char *label = columns(diff_words_cost(change, BEFORE).text,
						 diff_words_cost(change, AFTER).text,
						 diff_status_name(change->status));

		paragraph_add(page, label, "%s in %s", finding_kind_name(diff_latest(change)->kind),
			      place);
	}
	if (diff->findings->len > MAX_FINDINGS)
		g_string_append_printf(page, "--json gives all %u.\n", diff->findings->len);
}

static void add_functions(GString *page, const struct diff *diff)
{
	g_autoptr(GPtrArray) rows = diff_words_functions(diff, MAX_CHANGES);
	const char *heading = nullptr;

	for (unsigned i = 0; i < rows->len; i++) {
		static const char *const headings[] = {"Functions whose time moved most",
						       "Within sampling error", "Idle time"};
		const struct function_change *change = rows->pdata[i];
		const char *own = headings[change->idle ? 2 : diff_is_within_error(change)];
		g_autofree char *place = why_words_place(change->frame);
		g_autofree char *label = columns(diff_words_rate(change->rate[BEFORE]).text,
						 diff_words_rate(change->rate[AFTER]).text,
						 diff_words_change(change->rate).text);

		if (own != heading)
			g_string_append_printf(page, "\n%s\n", heading = own);
		paragraph_add(page, label, "%s, %s", place, diff_words_state(change));
	}
}

void diff_text_write(FILE *out, const struct diff *diff)
{
	g_autofree char *headline = diff_words_headline(diff);
	g_autofree char *detail = diff_words_detail(diff);
	g_autoptr(GPtrArray) notes = diff_words_notes(diff);
	g_autoptr(GString) page = g_string_new(nullptr);

	paragraph_add(page, "", "%s", headline);
	paragraph_add(page, "", "%s", detail);
	add_runs(page, diff);
	add_totals(page, diff);
	add_findings(page, diff);
	add_functions(page, diff);
	g_string_append_c(page, '\n');
	for (unsigned i = 0; i < notes->len; i++)
		paragraph_add(page, "", "%s", (const char *)notes->pdata[i]);
	fputs(page->str, out);
}
