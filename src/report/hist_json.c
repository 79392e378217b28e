#include "report/hist_json.h"

#include <inttypes.h>

#include "report/gil_source.h"
#include "report/json_text.h"

struct histogram_list {
	FILE *out;
	uint64_t unit_ns;
	const char *separator;
};

static void write_thread(FILE *out, const struct thread_report *thread, bool gil)
{
	bool waited = gil && thread->gil_waits;

	fprintf(out, "{\"tid\":%d,\"name\":", thread->tid);
	json_text_write(out, thread->name);
	fprintf(out,
		",\"exited\":%s,\"folded\":%" PRIu64 ",\"wall_ns\":%" PRIu64
		",\"on_cpu_ns\":%" PRIu64 ",\"gil_wait_ns\":%s,\"run_queue_ns\":%" PRIu64
		",\"sleep_ns\":%" PRIu64 ",\"gil_waits\":%s,\"gil_wait_p50_ns\":%s"
		",\"gil_wait_p99_ns\":%s,\"gil_wait_max_ns\":%s,\"gil_takes\":%s,\"gil_hold_ns\":%"
		"s}",
		thread->exited ? "true" : "false", thread->folded, thread->wall_ns,
		thread->state_ns[STATE_ON_CPU],
		/* A process can wait for its GIL and then exec something that has none. */
		json_text_number(gil || thread->state_ns[STATE_GIL_WAIT],
				 thread->state_ns[STATE_GIL_WAIT])
			.text,
		thread->state_ns[STATE_RUN_QUEUE], thread->state_ns[STATE_SLEEP],
		json_text_number(gil, thread->gil_waits).text,
		json_text_number(waited, thread->gil_wait_p50_ns).text,
		json_text_number(waited, thread->gil_wait_p99_ns).text,
		json_text_number(gil, thread->gil_wait_max_ns).text,
		json_text_number(thread->holds_measured, thread->gil_takes).text,
		json_text_number(thread->holds_measured, thread->gil_hold_ns).text);
}

static void write_process(FILE *out, const struct process_report *process)
{
	fprintf(out, "{\"pid\":%d,\"comm\":", process->pid);
	json_text_write(out, process->comm);
	fputs(",\"python\":", out);
	json_text_write(out, process->python);
	fprintf(out, ",\"gil\":\"%s\",\"switch_interval_ns\":%s,\"exited\":%s,\"threads\":[",
		gil_source_name(process->gil),
		json_text_number(process->switch_interval_ns, process->switch_interval_ns).text,
		process->exited ? "true" : "false");
	for (guint i = 0; i < process->threads->len; i++) {
		fputs(i ? "," : "", out);
		write_thread(out, process->threads->pdata[i], gil_source_is_measured(process->gil));
	}
	fputs("]}", out);
}

static void write_buckets(FILE *out, const struct histogram *histogram, uint64_t unit_ns)
{
	const char *separator = "";

	for (int i = 0; i < HISTOGRAM_BUCKETS; i++) {
		if (!histogram->buckets[i])
			continue;
		fprintf(out, "%s{\"low_ns\":%" PRIu64 ",\"high_ns\":%s,\"count\":%" PRIu64 "}",
			separator, hist_bucket_low(i) * unit_ns,
			json_text_number(i + 1 < HISTOGRAM_BUCKETS,
					 hist_bucket_low(i + 1) * unit_ns - 1)
				.text,
			histogram->buckets[i]);
		separator = ",";
	}
}

static void write_histogram(const struct hist_section *section, void *context)
{
	static const char *const kinds[HISTOGRAM_COUNT] = {
		"on_cpu", "off_cpu", "run_queue", "gil_wait", "gil_hold",
	};
	struct histogram_list *list = context;
	const struct histogram *histogram = section->histogram ?: &(struct histogram){0};

	fprintf(list->out,
		"%s{\"kind\":\"%s\",\"pid\":%s,\"tid\":%s,\"count\":%s,\"total_ns\":%s,\"buckets\":"
		"[",
		list->separator, kinds[section->kind],
		json_text_number(section->pid >= 0, section->pid).text,
		json_text_number(section->tid >= 0, section->tid).text,
		json_text_number(section->histogram, histogram->count).text,
		json_text_number(section->histogram, histogram->total_ns).text);
	write_buckets(list->out, histogram, list->unit_ns);
	fputs("]}", list->out);
	list->separator = ",";
}

void hist_json_write_losses(FILE *out, const struct report *report)
{
	const char *separator = "";

	fputc('{', out);
	for (int loss = 0; loss < LOSS_COUNT; loss++) {
		if (!report->losses[loss])
			continue;
		fprintf(out, "%s\"%s\":%" PRIu64, separator, loss_name(loss), report->losses[loss]);
		separator = ",";
	}
	fputc('}', out);
}

void hist_json_write(FILE *out, const struct report *report, const struct hist_format *format)
{
	struct histogram_list list = {out, report->settings.histogram_unit_ns, ""};

	fprintf(out,
		"{\"schema\":1,\"start_ns\":%" PRIu64 ",\"end_ns\":%" PRIu64
		",\"start_unix_ns\":%" PRIu64 ",\"processes\":[",
		report->start_ns, report->end_ns, report->start_unix_ns);
	for (guint i = 0; i < report->processes->len; i++) {
		fputs(i ? "," : "", out);
		write_process(out, report->processes->pdata[i]);
	}
	fputs("],\"histograms\":[", out);
	for (int kind = 0; kind < HISTOGRAM_COUNT; kind++)
		if (format->histograms & 1U << kind)
			hist_format_visit(format, report, kind, write_histogram, &list);
	fputs("],\"lost\":", out);
	hist_json_write_losses(out, report);
	fputs("}\n", out);
}
