#include "report/diff_json.h"

#include "report/diff_words.h"
#include "report/hist_json.h"
#include "report/json.h"
#include "report/why_json.h"
#include "report/why_words.h"

#define DIGITS 6

static const char *const run_keys[RUN_COUNT] = {"before", "after"};

static void put_function(struct json *json, const struct frame *frame)
{
	json_put_text(json, "function", frame ? frame->function : nullptr);
	json_put_text(json, "file", frame ? frame->file : nullptr);
}

static void put_run(struct json *json, const char *key, const struct diagnosis *run)
{
	g_autofree char *verdict = why_words_verdict(run);

	json_begin_object(json, key);
	json_put_uint(json, "duration_ns", run->report->end_ns - run->report->start_ns);
	json_put_uint(json, "exact_stop_ns", run->report->exact_stop_ns);
	json_put_text(json, "verdict", verdict);
	hist_json_put_losses(json, "lost", run->report);
	json_end_object(json);
}

static void put_finding(struct json *json, const struct finding_change *change)
{
	json_begin_object(json, nullptr);
	json_put_text(json, "status", diff_status_name(change->status));
	json_put_text(json, "kind", finding_kind_name(diff_latest(change)->kind));
	put_function(json, diff_latest(change)->culprits.top[0].frame);
	for (int run = 0; run < RUN_COUNT; run++)
		if (change->finding[run])
			json_put_double(json, run_keys[run], change->rate[run], DIGITS);
		else
			json_put_null(json, run_keys[run]);
	json_end_object(json);
}

static void put_change(struct json *json, const struct function_change *change)
{
	json_begin_object(json, nullptr);
	put_function(json, change->frame);
	json_put_text(json, "state", why_json_state_name(change->state));
	json_put_text(json, "reason", activity_name(change->reason));
	for (int run = 0; run < RUN_COUNT; run++)
		json_put_double(json, run_keys[run], change->rate[run], DIGITS);
	json_put_double(json, "error", change->error, DIGITS);
	json_put_bool(json, "within_error", diff_is_within_error(change));
	json_put_bool(json, "idle", change->idle);
	json_end_object(json);
}

void diff_json_write(FILE *out, const struct diff *diff)
{
	g_autofree char *headline = diff_words_headline(diff);
	g_autofree char *detail = diff_words_detail(diff);
	g_autofree char *verdict = g_strjoin(" ", headline, detail, nullptr);
	struct json json = {.out = out};

	json_begin_object(&json, nullptr);
	json_put_uint(&json, "schema", 1);
	json_put_text(&json, "verdict", verdict);
	for (int run = 0; run < RUN_COUNT; run++)
		put_run(&json, run_keys[run], diff->runs[run]);
	json_begin_array(&json, "findings");
	for (unsigned i = 0; i < diff->findings->len; i++)
		put_finding(&json, diff_finding(diff, i));
	json_end_array(&json);
	json_begin_array(&json, "changes");
	for (unsigned i = 0; i < diff->functions->len; i++)
		put_change(&json, diff_function(diff, i));
	json_end_array(&json);
	json_end_object(&json);
	json_end_line(&json);
}
