#include "report/why_json.h"

#include "report/hist_json.h"
#include "report/thread_table.h"
#include "report/why_words.h"

const char *why_json_state_name(enum thread_state state)
{
	static const char *const names[STATE_COUNT] = {"on_cpu", "gil_wait", "run_queue", "sleep"};

	return names[state];
}

static void put_frame(struct json *json, const struct frame *frame)
{
	json_put_text(json, "function", frame ? frame->function : nullptr);
	json_put_text(json, "file", frame ? frame->file : nullptr);
	json_put_uint_if(json, "line", frame && frame->line > 0, frame ? frame->line : 0);
}

static void put_optional_frame(struct json *json, const char *key, const struct frame *frame)
{
	if (!frame) {
		json_put_null(json, key);
		return;
	}
	json_begin_object(json, key);
	put_frame(json, frame);
	json_end_object(json);
}

static void put_call_path(struct json *json, const struct origins *origins,
			  const struct culprit *culprit)
{
	struct call_path path = culprits_call_path(origins, culprit);

	json_begin_array(json, "path");
	for (unsigned i = 0; i < path.count; i++)
		put_optional_frame(json, nullptr, path.frames[i]);
	json_end_array(json);
	json_put_bool(json, "stack_cut", path.cut);
}

static void put_particulars(struct json *json, const struct finding *finding)
{
	if (finding->cause)
		json_put_text(json, "cause", finding_cause_name(finding->cause));
	if (finding->meanwhile.known) {
		json_put_text(json, "reason", activity_name(finding->meanwhile.activity));
		json_put_text(json, "resource", finding->meanwhile.resource);
	}
	if (finding->kind != FINDING_DEADLOCK)
		return;
	json_begin_array(json, "cycle");
	for (unsigned i = 0; i < CYCLE_THREADS_KEPT && finding->cycle[i].thread; i++) {
		json_begin_object(json, nullptr);
		json_put_int(json, "tid", finding->cycle[i].thread->tid);
		put_frame(json, finding->cycle[i].frame);
		json_end_object(json);
	}
	json_end_array(json);
}

static void put_finding(struct json *json, const struct diagnosis *diagnosis,
			const struct finding *finding)
{
	const struct culprit *culprit = &finding->culprits.top[0];
	int tid = culprit->thread ? culprit->thread->tid : 0;
	g_autofree char *evidence = why_words_evidence(finding);
	g_autofree char *advice = why_words_advice(finding);

	json_begin_object(json, nullptr);
	json_put_text(json, "kind", finding_kind_name(finding->kind));
	json_put_int(json, "pid", finding->process->pid);
	json_put_uint_if(json, "tid", tid > 0, tid);
	put_frame(json, culprit->frame);
	put_optional_frame(json, "inside", culprit->inside);
	json_put_text(json, "thread", culprit->thread ? culprit->thread->name : nullptr);
	put_call_path(json, diagnosis->origins, culprit);
	put_optional_frame(json, "waiting_at", finding->victim.frame);
	json_put_uint(json, "cost_ns", finding->cost_ns);
	put_particulars(json, finding);
	json_put_text(json, "evidence", evidence);
	json_put_text(json, "advice", advice);
	json_end_object(json);
}

static void put_process(struct json *json, const struct process_summary *summary)
{
	const uint64_t *state_ns = summary->sum.state_ns;
	bool gil = gil_source_is_measured(summary->process->gil);

	json_begin_object(json, nullptr);
	json_put_int(json, "pid", summary->process->pid);
	json_put_text(json, "cmdline", summary->process->cmdline);
	json_put_uint(json, "wall_ns", summary->sum.wall_ns);
	json_put_uint(json, "on_cpu_ns", state_ns[STATE_ON_CPU]);
	json_put_uint_if(json, "gil_wait_ns", gil || state_ns[STATE_GIL_WAIT],
			 state_ns[STATE_GIL_WAIT]);
	json_put_uint(json, "run_queue_ns", state_ns[STATE_RUN_QUEUE]);
	json_put_uint(json, "sleep_ns", state_ns[STATE_SLEEP]);
	json_put_uint_if(json, "gil_held_ns", gil && !summary->gil_unwatched, summary->gil_held_ns);
	if (summary->cpus_allowed > 0)
		json_put_double(json, "cpus_allowed", summary->cpus_allowed, 7);
	else
		json_put_null(json, "cpus_allowed");
	json_end_object(json);
}

static void put_spending(struct json *json, const struct spending *spending)
{
	json_begin_object(json, nullptr);
	json_put_int(json, "pid", spending->process->pid);
	json_put_text(json, "state", why_json_state_name(spending->state));
	json_put_text(json, "reason", activity_name(spending->activity));
	json_put_text(json, "resource", spending->resource);
	put_frame(json, spending->culprit.frame);
	put_optional_frame(json, "inside", spending->culprit.inside);
	json_put_bool(json, "idle", spending->role == WAIT_IDLE);
	if (spending->upstream)
		json_put_int(json, "waits_for_tid", spending->upstream->tid);
	json_put_uint(json, "ns", spending->culprit.ns);
	json_end_object(json);
}

static void put_unmeasured(struct json *json, const struct report *report)
{
	json_begin_array(json, "without_gil_figures");
	for (unsigned i = 0; i < report->processes->len; i++) {
		const struct process_report *process = report->processes->pdata[i];

		if (gil_source_is_measured(process->gil))
			continue;
		json_begin_object(json, nullptr);
		json_put_int(json, "pid", process->pid);
		json_put_text(json, "reason", thread_table_gil_absence(process));
		json_end_object(json);
	}
	json_end_array(json);
}

void why_json_write(FILE *out, const struct diagnosis *diagnosis)
{
	const struct report *report = diagnosis->report;
	g_autofree char *verdict = why_words_verdict(diagnosis);
	g_autoptr(GPtrArray) notes = why_words_notes(diagnosis);
	struct json json = {.out = out};

	json_begin_object(&json, nullptr);
	json_put_int(&json, "schema", 1);
	json_put_uint(&json, "start_ns", report->start_ns);
	json_put_uint(&json, "end_ns", report->end_ns);
	json_put_text(&json, "verdict", verdict);
	json_begin_array(&json, "findings");
	for (unsigned i = 0; i < diagnosis->findings->len; i++)
		put_finding(&json, diagnosis, diagnosis_finding(diagnosis, i));
	json_end_array(&json);
	json_begin_array(&json, "processes");
	for (unsigned i = 0; i < diagnosis->processes->len; i++)
		put_process(&json, diagnosis_process(diagnosis, i));
	json_end_array(&json);
	json_begin_array(&json, "time");
	for (unsigned i = 0; i < diagnosis->time->len; i++)
		put_spending(&json, spending_at(diagnosis->time, i));
	json_end_array(&json);
	json_begin_array(&json, "notes");
	for (unsigned i = 0; i < notes->len; i++)
		json_put_text(&json, nullptr, notes->pdata[i]);
	json_end_array(&json);
	json_put_uint(&json, "unexplained_ns", diagnosis->unexplained_ns);
	json_put_uint(&json, "exact_stop_ns", report->exact_stop_ns);
	put_unmeasured(&json, report);
	hist_json_put_losses(&json, "lost", report);
	json_end_object(&json);
	json_end_line(&json);
}
