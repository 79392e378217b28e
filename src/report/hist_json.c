#include "report/hist_json.h"

#include "report/gil_source.h"

struct histogram_list {
	struct json *json;
	uint64_t unit_ns;
};

static void put_thread(struct json *json, const struct thread_report *thread, bool has_gil)
{
	bool known = hist_gil_wait_is_known(thread);
	bool gil = has_gil && known;
	bool waited = gil && thread->gil_waits;

	json_begin_object(json, nullptr);
	json_put_int(json, "tid", thread->tid);
	json_put_text(json, "name", thread->name);
	json_put_bool(json, "exited", thread->exited);
	json_put_uint(json, "folded", thread->folded);
	json_put_uint(json, "wall_ns", thread->wall_ns);
	json_put_uint(json, "on_cpu_ns", thread->state_ns[STATE_ON_CPU]);
	/* A process can wait for its GIL and then exec something that has none. */
	json_put_uint_if(json, "gil_wait_ns", known && (gil || thread->state_ns[STATE_GIL_WAIT]),
			 thread->state_ns[STATE_GIL_WAIT]);
	json_put_uint(json, "run_queue_ns", thread->state_ns[STATE_RUN_QUEUE]);
	json_put_uint(json, "sleep_ns", thread->state_ns[STATE_SLEEP]);
	json_put_uint(json, "stopped_ns", thread->counters[sleep_counter(SLEEP_STOPPED)]);
	json_put_uint(json, "page_faults", thread->counters[COUNTER_PAGE_FAULTS]);
	json_put_uint_if(json, "gil_gap_ns", has_gil || !known,
			 thread->counters[COUNTER_GIL_GAP_NS]);
	json_put_uint_if(json, "gil_waits", gil, thread->gil_waits);
	json_put_uint_if(json, "gil_wait_p50_ns", waited, thread->gil_wait_p50_ns);
	json_put_uint_if(json, "gil_wait_p99_ns", waited, thread->gil_wait_p99_ns);
	json_put_uint_if(json, "gil_wait_max_ns", gil, thread->gil_wait_max_ns);
	json_put_uint_if(json, "gil_takes", thread->holds_measured, thread->gil_takes);
	json_put_uint_if(json, "gil_hold_ns", thread->holds_measured, thread->gil_hold_ns);
	json_end_object(json);
}

static void put_process(struct json *json, const struct process_report *process)
{
	json_begin_object(json, nullptr);
	json_put_int(json, "pid", process->pid);
	json_put_text(json, "comm", process->comm);
	json_put_text(json, "python", process->python);
	json_put_text(json, "gil", gil_source_name(process->gil));
	json_put_uint_if(json, "switch_interval_ns", process->switch_interval_ns,
			 process->switch_interval_ns);
	json_put_bool(json, "exited", process->exited);
	json_begin_array(json, "threads");
	for (guint i = 0; i < process->threads->len; i++)
		put_thread(json, process->threads->pdata[i], gil_source_is_measured(process->gil));
	json_end_array(json);
	json_end_object(json);
}

static void put_buckets(struct json *json, const struct histogram *histogram, uint64_t unit_ns)
{
	json_begin_array(json, "buckets");
	for (int i = 0; i < HISTOGRAM_BUCKETS; i++) {
		if (!histogram->buckets[i])
			continue;
		json_begin_object(json, nullptr);
		json_put_uint(json, "low_ns", hist_bucket_low(i) * unit_ns);
		json_put_uint_if(json, "high_ns", i + 1 < HISTOGRAM_BUCKETS,
				 hist_bucket_low(i + 1) * unit_ns - 1);
		json_put_uint(json, "count", histogram->buckets[i]);
		json_end_object(json);
	}
	json_end_array(json);
}

static void put_histogram(const struct hist_section *section, void *context)
{
	static const char *const kinds[HISTOGRAM_COUNT] = {
		"on_cpu", "off_cpu", "run_queue", "gil_wait", "gil_hold",
	};
	const struct histogram_list *list = context;
	const struct histogram *histogram = section->histogram ?: &(struct histogram){};
	struct json *json = list->json;

	json_begin_object(json, nullptr);
	json_put_text(json, "kind", kinds[section->kind]);
	json_put_uint_if(json, "pid", section->pid >= 0, section->pid);
	json_put_uint_if(json, "tid", section->tid >= 0, section->tid);
	json_put_uint_if(json, "count", section->histogram, histogram->count);
	json_put_uint_if(json, "total_ns", section->histogram, histogram->total_ns);
	put_buckets(json, histogram, list->unit_ns);
	json_end_object(json);
}

void hist_json_put_losses(struct json *json, const char *key, const struct report *report)
{
	json_begin_object(json, key);
	for (int loss = 0; loss < LOSS_COUNT; loss++)
		if (report->losses[loss])
			json_put_uint(json, loss_name(loss), report->losses[loss]);
	json_end_object(json);
}

void hist_json_write(FILE *out, const struct report *report, const struct hist_format *format)
{
	struct json json = {.out = out};
	struct histogram_list list = {&json, report->settings.histogram_unit_ns};

	json_begin_object(&json, nullptr);
	json_put_uint(&json, "schema", 1);
	json_put_uint(&json, "start_ns", report->start_ns);
	json_put_uint(&json, "end_ns", report->end_ns);
	json_put_uint(&json, "start_unix_ns", report->start_unix_ns);
	json_begin_array(&json, "processes");
	for (guint i = 0; i < report->processes->len; i++)
		put_process(&json, report->processes->pdata[i]);
	json_end_array(&json);
	json_begin_array(&json, "histograms");
	for (int kind = 0; kind < HISTOGRAM_COUNT; kind++)
		if (format->histograms & 1U << kind)
			hist_format_visit(format, report, kind, put_histogram, &list);
	json_end_array(&json);
	hist_json_put_losses(&json, "lost", report);
	json_end_object(&json);
	json_end_line(&json);
}
