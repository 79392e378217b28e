/* The figures and reservations that go with a verdict. */
#include "report/caveats.h"
#include "report/hist_text.h"
#include "report/thread_table.h"
#include "report/why_words.h"

static void add_subject(GString *text, const struct diagnosis *diagnosis)
{
	const struct report *report = diagnosis->report;
	const struct process_report *first = nullptr;
	g_autofree char *name = nullptr;
	unsigned count = 0;

	for (unsigned i = 0; i < diagnosis->processes->len; i++)
		if (diagnosis_process(diagnosis, i)->judged && !count++)
			first = diagnosis_process(diagnosis, i)->process;
	name = first ? why_words_process(first) : g_strdup("no process");
	g_string_append_printf(text, "%s of %s",
			       text_duration(report->end_ns - report->start_ns).text, name);
	if (count > 1)
		g_string_append_printf(text, " and %u more process%s", count - 1,
				       count > 2 ? "es" : "");
	g_string_append_c(text, '.');
}

char *why_words_figures(const struct diagnosis *diagnosis)
{
	uint64_t window_ns = MAX(diagnosis->report->end_ns - diagnosis->report->start_ns, 1);
	const struct process_summary *busiest = nullptr;
	GString *text = g_string_new(nullptr);
	double allowed = 0;
	unsigned gils = 0;

	for (unsigned i = 0; i < diagnosis->processes->len; i++) {
		const struct process_summary *each = diagnosis_process(diagnosis, i);

		allowed = MAX(allowed, each->cpus_allowed);
		if (!gil_source_is_measured(each->process->gil) || each->gil_unwatched)
			continue;
		if (!gils++ || each->gil_held_ns > busiest->gil_held_ns)
			busiest = each;
	}
	add_subject(text, diagnosis);
	if (busiest)
		g_string_append_printf(
			text, " The %sGIL was held %s of the time.", gils > 1 ? "busiest " : "",
			why_words_percent(busiest->gil_held_ns, busiest->life_ns).text);
	g_string_append_printf(text, " CPUs used: %.2f",
			       (double)diagnosis->sum.state_ns[STATE_ON_CPU] / (double)window_ns);
	if (allowed > 0)
		g_string_append_printf(text, " of %g", allowed);
	g_string_append_c(text, '.');
	return g_string_free(text, FALSE);
}

static void add_unmeasured(GPtrArray *notes, const struct diagnosis *diagnosis)
{
	const struct process_report *first[GIL_SOURCE_COUNT] = {};
	unsigned count[GIL_SOURCE_COUNT] = {};

	for (unsigned i = 0; i < diagnosis->processes->len; i++) {
		const struct process_report *process = diagnosis_process(diagnosis, i)->process;

		if (!count[process->gil]++)
			first[process->gil] = process;
	}
	for (int source = 0; source < GIL_SOURCE_COUNT; source++) {
		g_autofree char *name = nullptr, *others = nullptr;

		if (!first[source] || gil_source_is_measured(source))
			continue;
		name = why_words_process(first[source]);
		others = g_strdup_printf(" and %u more", count[source] - 1);
		g_ptr_array_add(notes, g_strdup_printf("No GIL figures for %s%s: %s.", name,
						       count[source] > 1 ? others : "",
						       thread_table_gil_absence(first[source])));
	}
}

const char *why_words_obstacle(enum obstacle obstacle)
{
	static const char *const clauses[] = {
		[OBSTACLE_NONE] = "",
		[OBSTACLE_NO_PROCESS] = "there was no process to trace",
		[OBSTACLE_STOPPED] = "the target was stopped or frozen",
		[OBSTACLE_UNTRACED_CHILDREN] = "the target's children were not traced",
		[OBSTACLE_GIL_UNWATCHED] = "a GIL was not watched",
		[OBSTACLE_HOLDER_UNSEEN] = "the GIL's holder was not seen",
	};

	return clauses[obstacle];
}

static void add_unjudged(GPtrArray *notes, const struct diagnosis *diagnosis)
{
	const struct process_summary *stopped = diagnosis->stopped;
	bool in_headline =
		diagnosis->obstacle == OBSTACLE_UNTRACED_CHILDREN && !diagnosis->findings->len;

	if (stopped)
		g_ptr_array_add(notes,
				g_strdup_printf("No finding counts the %s for which process %d "
						"was stopped or frozen.",
						text_duration(stopped->stopped_ns).text,
						stopped->process->pid));
	if (diagnosis->unexplained_ns)
		g_ptr_array_add(notes,
				g_strdup_printf("For %s of GIL waits the holder was not seen, "
						"so no finding counts them.",
						text_duration(diagnosis->unexplained_ns).text));
	if (diagnosis->report->settings.untraced_children && !in_headline)
		g_ptr_array_add(notes, g_strdup("The target's children were not traced: leave out "
						"--no-follow to judge them too."));
}

GPtrArray *why_words_notes(const struct diagnosis *diagnosis)
{
	GPtrArray *notes = g_ptr_array_new_with_free_func(g_free);
	const char *unmatched = origins_unmatched_app(diagnosis->origins);
	g_autofree char *losses = hist_text_losses(diagnosis->report);
	g_autofree char *upstream = why_words_upstream(diagnosis);
	char *sampled = caveats_sampled_stops(diagnosis->report);

	if (upstream && diagnosis->findings->len)
		g_ptr_array_add(notes, g_steal_pointer(&upstream));
	if (diagnosis->saturated_loop && diagnosis->findings->len) {
		g_autofree char *thread = why_words_thread(diagnosis->saturated_loop);

		g_ptr_array_add(
			notes,
			g_strdup_printf("The event loop in %s is saturated: it is never idle.",
					thread));
	}
	if (unmatched) {
		g_autofree char *app = text_printable(unmatched);

		g_ptr_array_add(notes,
				g_strdup_printf("--app %s names no code that was seen.", app));
	}
	add_unmeasured(notes, diagnosis);
	add_unjudged(notes, diagnosis);
	if (sampled)
		g_ptr_array_add(notes, sampled);
	if (losses)
		g_ptr_array_add(notes, g_strdup_printf("Lost while tracing: %s.", losses));
	return notes;
}
