#include "report/html_charts.h"

#include <inttypes.h>
#include <math.h>

#include "analysis/state_series.h"
#include "base/text.h"
#include "report/flame_words.h"
#include "report/hist_format.h"
#include "report/markup.h"
#include "report/names.h"

enum {
	MAX_PROCESSES_CHARTED = 6,
	TIME_TICKS = 4,
	BUCKET_TICKS = 5,
};

/* The least height of a chart, so that a state that hardly occurs does not look large. */
#define MIN_SCALE_THREADS 0.2

static void write_state(FILE *out, const struct state_series *series, enum thread_state state)
{
	const double *threads = series->threads[state];
	double peak = 0;

	for (int step = 0; step < SERIES_STEPS; step++)
		peak = fmax(peak, threads[step]);
	markup_printf(out,
		      "<div class=\"key tone%d\">%s<small>up to %.2f threads</small></div>"
		      "<svg class=\"tone%d\" viewBox=\"0 0 %d 1\" preserveAspectRatio=\"none\" "
		      "role=\"img\" aria-label=\"Threads %s over time\">",
		      state, flame_words_tone(state), peak, state, SERIES_STEPS,
		      flame_words_tone(state));
	for (int step = 0; step < SERIES_STEPS; step++) {
		double height = threads[step] / fmax(peak, MIN_SCALE_THREADS);

		if (height >= 0.005)
			fprintf(out,
				"<rect x=\"%d\" y=\"%.3f\" width=\"1\" height=\"1\">"
				"<title>%.2f at %s</title></rect>",
				step, 1 - height, threads[step],
				text_duration((uint64_t)(step * series->step_ns)).text);
	}
	fputs("</svg>\n", out);
}

static void write_series(FILE *out, const struct report *report, const struct state_series *series,
			 bool gil_measured)
{
	fputs("<div class=\"series\">", out);
	for (int state = 0; state < STATE_COUNT; state++)
		if (state != STATE_GIL_WAIT || gil_measured)
			write_state(out, series, state);
	fputs("<div class=\"axis\">", out);
	for (int tick = 0; tick <= TIME_TICKS; tick++)
		fprintf(out, "<span>%s</span>",
			text_duration((report->end_ns - report->start_ns) / TIME_TICKS * tick)
				.text);
	fputs("</div></div>\n", out);
}

static void write_each_process(FILE *out, const struct report *report,
			       const struct flame_owners *owners)
{
	unsigned room = MAX_PROCESSES_CHARTED;
	struct state_series series;

	fprintf(out, "<details><summary>%s</summary>",
		report->processes->len > room ? "The busiest processes" : "Each process");
	for (unsigned i = 0; i < owners->list->len && room; i++) {
		const struct flame_owner *owner = flame_owner(owners, i);
		g_autofree char *name = nullptr;

		if (owner->kind != OWNER_NO_THREAD)
			continue;
		name = names_process(owner->process);
		markup_printf(out, "<h3>%s</h3>", name);
		state_series_compute(&series, report, owner->process);
		write_series(out, report, &series, hist_format_has_known_waits(owner->process));
		room--;
	}
	fputs("</details>", out);
}

void html_charts_write_history(FILE *out, const struct report *report,
			       const struct flame_owners *owners)
{
	struct state_series series;

	state_series_compute(&series, report, nullptr);
	fputs("<section id=\"history\"><h2>States over time</h2><div class=\"card\">", out);
	if (!series.slice_ns) {
		fputs("<p>Not measured.</p></div></section>\n", out);
		return;
	}
	write_series(out, report, &series, hist_format_is_measured(report, HISTOGRAM_GIL_WAIT));
	fprintf(out,
		"<p class=\"legend\">The mean number of threads in each state, measured over "
		"stretches of up to %s. Sleep includes waiting for work.</p>",
		text_duration(series.slice_ns).text);
	if (report->processes->len > 1)
		write_each_process(out, report, owners);
	fputs("</div></section>\n", out);
}

struct histogram_chart {
	FILE *out;
	uint64_t unit_ns;
	int buckets; /* as many as the widest histogram uses, so that all share one axis */
};

static struct figure bucket_low(const struct histogram_chart *chart, int bucket)
{
	return text_duration(hist_bucket_low(bucket) * chart->unit_ns);
}

static char *bucket_range(const struct histogram_chart *chart, int bucket)
{
	if (bucket + 1 == HISTOGRAM_BUCKETS)
		return g_strdup_printf("%s or more", bucket_low(chart, bucket).text);
	return g_strdup_printf("%s to %s", bucket_low(chart, bucket).text,
			       bucket_low(chart, bucket + 1).text);
}

/* A bucket that is not empty is always visible, since the rare long waits are what matters. */
static void write_columns(const struct histogram_chart *chart, const struct histogram *histogram)
{
	int tick_gap = chart->buckets / BUCKET_TICKS + 1;
	uint64_t tallest = 1;

	for (int i = 0; i < chart->buckets; i++)
		tallest = MAX(tallest, histogram->buckets[i]);
	fputs("<div class=\"columns\">", chart->out);
	for (int i = 0; i < chart->buckets; i++) {
		g_autofree char *range = bucket_range(chart, i);
		uint64_t count = histogram->buckets[i];

		markup_printf(chart->out, "<i title=\"%s: %" PRIu64 "\" style=\"height:%.0f%%\"",
			      range, count, count ? 3 + 97.0 * (double)count / (double)tallest : 0);
		if (i % tick_gap == 0 && i + tick_gap / 2 < chart->buckets)
			fprintf(chart->out, " data-tick=\"%s\"", bucket_low(chart, i).text);
		fputs("></i>", chart->out);
	}
	fputs("</div><details><summary>Counts</summary><table>", chart->out);
	for (int i = 0; i < chart->buckets; i++) {
		g_autofree char *range = bucket_range(chart, i);

		if (histogram->buckets[i])
			markup_printf(chart->out,
				      "<tr><td class=\"text\">%s</td><td>%" PRIu64 "</td></tr>",
				      range, histogram->buckets[i]);
	}
	fputs("</table></details>", chart->out);
}

static void write_histogram(const struct hist_section *section, void *context)
{
	static const struct {
		const char *title;
		enum thread_state tone;
	} kinds[HISTOGRAM_COUNT] = {
		[HISTOGRAM_ON_CPU] = {"Turns on a CPU", STATE_ON_CPU},
		[HISTOGRAM_OFF_CPU] = {"Stops off the CPU", STATE_SLEEP},
		[HISTOGRAM_RUN_QUEUE] = {"Waits for a CPU", STATE_RUN_QUEUE},
		[HISTOGRAM_GIL_WAIT] = {"Waits for the GIL", STATE_GIL_WAIT},
		[HISTOGRAM_GIL_HOLD] = {"Holds of the GIL", STATE_ON_CPU},
	};
	const struct histogram_chart *chart = context;
	const struct histogram *histogram = section->histogram;

	/* Holds need --uprobes, which few runs use. */
	if (!histogram && section->kind == HISTOGRAM_GIL_HOLD)
		return;
	markup_printf(chart->out, "<div class=\"card tone%d\"><h3>%s</h3><p class=\"muted\">",
		      kinds[section->kind].tone, kinds[section->kind].title);
	if (histogram && histogram->count) {
		fprintf(chart->out, "%s in all, %s on average</p>",
			text_count(histogram->count).text,
			text_duration(histogram->total_ns / histogram->count).text);
		write_columns(chart, histogram);
	} else {
		fputs(histogram ? "None was recorded.</p>" : "Not measured.</p>", chart->out);
	}
	fputs("</div>\n", chart->out);
}

static void widen_axis(const struct hist_section *section, void *context)
{
	struct histogram_chart *chart = context;

	for (int i = chart->buckets; section->histogram && i < HISTOGRAM_BUCKETS; i++)
		if (section->histogram->buckets[i])
			chart->buckets = i + 1;
}

void html_charts_write_histograms(FILE *out, const struct report *report)
{
	struct histogram_chart chart = {out, report->settings.histogram_unit_ns, 0};
	const struct hist_format summed = {};

	for (int kind = 0; kind < HISTOGRAM_COUNT; kind++)
		hist_format_visit(&summed, report, kind, widen_axis, &chart);
	fputs("<section id=\"histograms\"><h2>How long each lasted</h2><div "
	      "class=\"histograms\">\n",
	      out);
	for (int kind = 0; kind < HISTOGRAM_COUNT; kind++)
		hist_format_visit(&summed, report, kind, write_histogram, &chart);
	fputs("</div></section>\n", out);
}
