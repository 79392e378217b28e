#include "report/hist_text.h"

#include <inttypes.h>
#include <time.h>

#include "base/text.h"
#include "report/thread_table.h"

#define STARS "****************************************"
#define NARROW_BUCKETS 32 /* whose bounds fit ten digits */

struct printer {
	FILE *out;
	const struct report *report;
	bool extension;
	bool printed; /* anything under the current title */
};

static const char *unit_name(uint64_t unit_ns)
{
	return unit_ns == NS_PER_MS ? "msecs" : unit_ns == NS_PER_US ? "usecs" : "nsecs";
}

static void write_bars(FILE *out, const struct histogram *histogram, const char *unit)
{
	uint64_t tallest = 0;
	int used = 0, digits = 10, width = sizeof(STARS) - 1;

	for (int i = 0; i < HISTOGRAM_BUCKETS; i++) {
		tallest = MAX(tallest, histogram->buckets[i]);
		used = histogram->buckets[i] ? i + 1 : used;
	}
	if (!tallest)
		return;
	if (used > NARROW_BUCKETS) {
		digits *= 2;
		width /= 2;
	}
	fprintf(out, "%*s%-*s : count     distribution\n", digits - 5, "", digits + 9, unit);
	for (int i = 0; i < used; i++)
		fprintf(out, "%*" PRIu64 " -> %-*" PRIu64 " : %-8" PRIu64 " |%-*.*s|\n", digits,
			hist_bucket_low(i), digits, hist_bucket_low(i + 1) - 1,
			histogram->buckets[i], width,
			(int)(histogram->buckets[i] * width / tallest), STARS);
}

static void write_section(const struct hist_section *section, void *context)
{
	struct printer *printer = context;
	const struct histogram *histogram = section->histogram;
	uint64_t unit_ns = printer->report->settings.histogram_unit_ns;
	const char *unit = unit_name(unit_ns);

	if (!histogram || !histogram->count)
		return;
	printer->printed = true;
	if (section->pid >= 0) {
		g_autofree char *name = text_printable(section->name ?: "");

		fprintf(printer->out, "\n%s = %d %s\n\n", section->tid >= 0 ? "tid" : "pid",
			section->tid >= 0 ? section->tid : section->pid, name);
	}
	write_bars(printer->out, histogram, unit);
	if (printer->extension)
		fprintf(printer->out,
			"\navg = %" PRIu64 " %s, total: %" PRIu64 " %s, count: %" PRIu64 "\n\n",
			histogram->total_ns / histogram->count / unit_ns, unit,
			histogram->total_ns / unit_ns, unit, histogram->count);
}

static const char *why_unmeasured(const struct report *report, enum histogram_kind kind)
{
	if (kind == HISTOGRAM_GIL_WAIT && report->losses[LOSS_GIL_GAP_NS])
		return "the interpreter was found too late, or not at all";
	if (report->processes->len != 1)
		return "no traced process has a GIL that could be probed";
	return thread_table_gil_absence(report->processes->pdata[0])
		       ?: "no uprobe is attached to the process";
}

static void write_kind(FILE *out, const struct report *report, const struct hist_format *format,
		       enum histogram_kind kind)
{
	static const char *const titles[HISTOGRAM_COUNT] = {
		"On-CPU time", "Off-CPU time", "Run-queue time", "GIL wait time", "GIL hold time",
	};
	struct printer printer = {out, report, format->extension, false};

	fprintf(out, "%s\n", titles[kind]);
	hist_format_visit(format, report, kind, write_section, &printer);
	if (!hist_format_is_measured(report, kind))
		fprintf(out, "     not measured: %s\n", why_unmeasured(report, kind));
	else if (!printer.printed)
		fputs("     no interval ended in this report\n", out);
}

static void write_timestamp(FILE *out, const struct report *report)
{
	time_t end = (time_t)((report->start_unix_ns + report->end_ns - report->start_ns) /
			      NS_PER_SECOND);
	struct tm local;

	if (localtime_r(&end, &local))
		fprintf(out, "%02d:%02d:%02d\n", local.tm_hour, local.tm_min, local.tm_sec);
}

char *hist_text_losses(const struct report *report)
{
	GString *text = g_string_new(nullptr);

	for (int loss = 0; loss < LOSS_COUNT; loss++) {
		const char *name = loss_name(loss);
		uint64_t count = report->losses[loss];

		if (!count)
			continue;
		g_string_append(text, text->len ? ", " : "");
		if (loss_is_time(loss))
			g_string_append_printf(text, "%s of %.*s", text_duration(count).text,
					       (int)(strlen(name) - strlen("_ns")), name);
		else
			g_string_append_printf(text, "%" PRIu64 " %s", count, name);
	}
	g_strdelimit(text->str, "_", ' ');
	return g_string_free(text, !text->len);
}

void hist_text_write(FILE *out, const struct report *report, const struct hist_format *format)
{
	g_autofree char *losses = hist_text_losses(report);
	const char *separator = format->table ? "\n" : "";

	fputc('\n', out);
	if (format->timestamp)
		write_timestamp(out, report);
	if (format->table) {
		thread_table_write_headline(out, report);
		thread_table_write(out, report);
	}
	for (int kind = 0; kind < HISTOGRAM_COUNT; kind++) {
		if (!(format->histograms & 1U << kind))
			continue;
		fputs(separator, out);
		write_kind(out, report, format, kind);
		separator = "\n";
	}
	if (losses)
		fprintf(out, "\nLost, and missing from the figures above: %s.\n", losses);
}
