#include "report/html.h"

#include "base/text.h"
#include "report/flame_words.h"
#include "report/html_charts.h"
#include "report/html_page.h"
#include "report/html_threads.h"
#include "report/html_verdict.h"
#include "report/markup.h"
#include "report/web_files.h"
#include "report/why_words.h"

static void write_stacks(FILE *out, const struct flame_owners *owners, enum view first)
{
	g_autofree char *keys = html_page_tone_keys();

	html_page_begin_stacks(out, first);
	html_threads_write_filters(out, owners);
	html_page_end_stacks(out, keys);
}

static void write_notes(FILE *out, const struct diagnosis *diagnosis)
{
	const struct report *report = diagnosis->report;
	g_autoptr(GPtrArray) notes = why_words_notes(diagnosis);

	if (!report_has_losses(report))
		g_ptr_array_add(notes, g_strdup("Nothing was lost."));
	g_ptr_array_add(
		notes,
		g_strdup_printf("Each thread's totals and the histograms are measured. The stacks "
				"of running threads were sampled at %u Hz.%s",
				report->settings.sample_hz,
				report->exact_stop_ns ? "" : " Every stop has its own stack."));
	html_page_write_notes(out, notes);
}

int html_write(FILE *out, const struct results *results)
{
	static const struct html_link links[] = {
		{"stacks", "Stacks"},
		{"time", "Time"},
		{"history", "States"},
		{"threads", "Threads"},
		{"histograms", "Histograms"},
		{"notes", "Accuracy"},
		{0},
	};
	const struct diagnosis *diagnosis = results->diagnosis;
	const struct profile *profile = results->profile;
	struct flame_owners *owners = flame_owners_new(profile->report, diagnosis->waits);
	g_autoptr(GPtrArray) set = flame_set_new();
	g_autofree char *subject = flame_words_subject(profile->report);
	struct html_page page = {out, subject, links, web_report_js};

	for (int view = 0; view < VIEW_COUNT; view++)
		flame_owners_add_view(owners,
				      flame_set_add(set, view_name(view), flame_words_title(view),
						    flame_words_about(profile->report, view),
						    FLAME_MAIN),
				      profile, view);
	html_page_begin(&page);
	html_verdict_write(out, diagnosis, owners, set);
	/* Without a finding, where the time went is the answer. */
	if (!diagnosis->problems->len)
		html_verdict_write_time(out, diagnosis, owners, set);
	write_stacks(out, owners, results->view);
	if (diagnosis->problems->len)
		html_verdict_write_time(out, diagnosis, owners, set);
	html_charts_write_history(out, profile->report, owners);
	html_threads_write_table(out, owners);
	html_charts_write_histograms(out, profile->report);
	write_notes(out, diagnosis);
	flame_set_build(set, profile->stacks, HTML_BUDGET_BYTES);
	html_page_end(&page, set, diagnosis->origins, owners);
	flame_owners_free(owners);
	return 0;
}
