#include "report/prometheus.h"

#include <inttypes.h>

#include "base/text.h"
#include "report/gil_source.h"

/* With microseconds, the bounds run from 16 us to 16.8 s. */
#define FIRST_BUCKET 3
#define LAST_BUCKET 23

/* A family's samples must stand together, so each family is one pass over the processes. */
struct family {
	const char *name;
	FILE *out;
	const struct counters *counters;
	const char *exporter_label;
};

typedef void samples_fn(const struct family *family, const char *labels,
			const struct process_counters *process);

/* Written from the integer, since a double would lose nanoseconds after 104 days. */
static struct figure seconds(uint64_t ns)
{
	struct figure figure;
	int end = snprintf(figure.text, sizeof(figure.text), "%" PRIu64 ".%09" PRIu64,
			   (uint64_t)(ns / NS_PER_SECOND), (uint64_t)(ns % NS_PER_SECOND));

	while (figure.text[end - 1] == '0')
		end--;
	figure.text[end - (figure.text[end - 1] == '.')] = '\0';
	return figure;
}

static void append_label(GString *labels, const char *name, const char *value)
{
	g_autofree char *printable = text_printable(value);

	g_string_append_printf(labels, "%s%s=\"", labels->len ? "," : "", name);
	for (const char *at = printable; *at; at++) {
		if (*at == '"' || *at == '\\')
			g_string_append_c(labels, '\\');
		g_string_append_c(labels, *at);
	}
	g_string_append_c(labels, '"');
}

static void write_states(const struct family *family, const char *labels,
			 const struct process_counters *process)
{
	static const char *const names[STATE_COUNT] = {"on_cpu", "gil_wait", "run_queue", "sleep"};

	for (int state = 0; state < STATE_COUNT; state++)
		if (state != STATE_GIL_WAIT || gil_source_is_measured(process->gil))
			fprintf(family->out, "%s{%s,state=\"%s\"} %s\n", family->name, labels,
				names[state], seconds(process->sum.state_ns[state]).text);
}

static void write_sleep(const struct family *family, const char *labels,
			const struct process_counters *process)
{
	for (int reason = FIRST_SLEEP_REASON; reason <= SLEEP_OTHER; reason++)
		fprintf(family->out, "%s{%s,reason=\"%s\"} %s\n", family->name, labels,
			activity_name(reason),
			seconds(process->sum.counters[sleep_counter(reason)]).text);
}

static void write_gap(const struct family *family, const char *labels,
		      const struct process_counters *process)
{
	if (gil_source_is_measured(process->gil))
		fprintf(family->out, "%s{%s} %s\n", family->name, labels,
			seconds(process->sum.counters[COUNTER_GIL_GAP_NS]).text);
}

static void write_waits(const struct family *family, const char *labels,
			const struct process_counters *process)
{
	const struct histogram *waits = &process->gil_waits;
	uint64_t shorter = 0;

	if (!gil_source_is_measured(process->gil))
		return;
	for (int bucket = 0; bucket <= LAST_BUCKET; bucket++) {
		shorter += waits->buckets[bucket];
		if (bucket >= FIRST_BUCKET)
			fprintf(family->out, "%s_bucket{%s,le=\"%s\"} %" PRIu64 "\n", family->name,
				labels,
				seconds(family->counters->histogram_unit_ns << (bucket + 1)).text,
				shorter);
	}
	fprintf(family->out, "%s_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", family->name, labels,
		waits->count);
	fprintf(family->out, "%s_sum{%s} %s\n", family->name, labels,
		seconds(waits->total_ns).text);
	fprintf(family->out, "%s_count{%s} %" PRIu64 "\n", family->name, labels, waits->count);
}

static void write_count(const struct family *family, const char *labels, uint64_t count)
{
	fprintf(family->out, "%s{%s} %" PRIu64 "\n", family->name, labels, count);
}

static void write_threads(const struct family *family, const char *labels,
			  const struct process_counters *process)
{
	write_count(family, labels, process->live_threads);
}

static void write_info(const struct family *family, const char *labels,
		       const struct process_counters *process)
{
	g_autoptr(GString) all = g_string_new(labels);

	if (!process->pid)
		return;
	append_label(all, "python", process->python ?: "");
	append_label(all, "gil", gil_source_name(process->gil));
	write_count(family, all->str, 1);
}

static void write_process(const struct family *family, samples_fn *write_samples,
			  const struct process_counters *process)
{
	g_autoptr(GString) labels = g_string_new(family->exporter_label);

	if (process->pid)
		g_string_append_printf(labels, ",pid=\"%d\",since=\"%" PRIu64 "\"", process->pid,
				       process->since_s);
	else
		append_label(labels, "pid", "other");
	append_label(labels, "comm", process->comm);
	if (process->service)
		append_label(labels, "service", process->service);
	write_samples(family, labels->str, process);
	if (process->recycled) {
		append_label(labels, "workers", "recycled");
		write_samples(family, labels->str, process->recycled);
	}
}

static void write_processes(const struct family *family, samples_fn *write_samples)
{
	const struct counters *counters = family->counters;

	for (guint i = 0; i < counters->processes->len; i++)
		write_process(family, write_samples, counters->processes->pdata[i]);
	for (int rest = 0; rest < REST_COUNT; rest++)
		if (counters->rest[rest].seen_ns)
			write_process(family, write_samples, &counters->rest[rest]);
}

static void write_losses(const struct family *family)
{
	for (int loss = 0; loss < LOSS_COUNT; loss++) {
		g_autoptr(GString) labels = g_string_new(family->exporter_label);

		append_label(labels, "reason", loss_name(loss));
		write_count(family, labels->str, family->counters->losses[loss]);
	}
}

static void begin(struct family *family, const char *name, const char *type, const char *help)
{
	family->name = name;
	fprintf(family->out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void prometheus_write(FILE *out, const struct counters *counters,
		      const struct exporter_status *status)
{
	g_autoptr(GString) label = g_string_new(nullptr);
	struct family family = {.out = out, .counters = counters};

	append_label(label, "export", status->name);
	family.exporter_label = label->str;

	begin(&family, "gilscope_thread_seconds_total", "counter",
	      "Time that the process's threads spent in each state.");
	write_processes(&family, write_states);
	begin(&family, "gilscope_sleep_seconds_total", "counter",
	      "Time that the process's threads slept, by what they waited for.");
	write_processes(&family, write_sleep);
	begin(&family, "gilscope_gil_gap_seconds_total", "counter",
	      "Sleep that may have been GIL waits, as the interpreter had not yet been found.");
	write_processes(&family, write_gap);
	begin(&family, "gilscope_gil_wait_seconds", "histogram",
	      "Lengths of the GIL waits that have ended.");
	write_processes(&family, write_waits);
	begin(&family, "gilscope_threads", "gauge", "Live threads; 0 once the process has exited.");
	write_processes(&family, write_threads);
	begin(&family, "gilscope_process_info", "gauge",
	      "The process's Python version, and how its GIL is observed.");
	write_processes(&family, write_info);

	begin(&family, "gilscope_processes_over_limit", "gauge",
	      "Live processes that are summed under pid=other for lack of room.");
	write_count(&family, label->str, counters->over_limit);
	begin(&family, "gilscope_lost_total", "counter", "What the tracer could not record.");
	write_losses(&family);
	begin(&family, "gilscope_write_failures_total", "counter",
	      "Times that this file could not be replaced.");
	write_count(&family, label->str, status->write_failures);
	begin(&family, "gilscope_tracing", "gauge", "1 while tracing, and 0 in the final file.");
	write_count(&family, label->str, status->tracing);
	begin(&family, "gilscope_last_report_timestamp_seconds", "gauge",
	      "Unix time up to which this file counts.");
	fprintf(out, "%s{%s} %s\n", family.name, label->str, seconds(counters->end_unix_ns).text);
}
