#include "report/stall_json.h"

#include "report/hist_json.h"
#include "report/stack_list.h"

static void begin_entry(struct json *json, const char *type)
{
	json_begin_object(json, nullptr);
	json_put_uint(json, "schema", 1);
	json_put_text(json, "type", type);
}

static void begin_timed_entry(struct json *json, const char *type, uint64_t start_ns,
			      uint64_t start_unix_ns)
{
	begin_entry(json, type);
	json_put_uint(json, "start_ns", start_ns);
	json_put_uint(json, "start_unix_ns", start_unix_ns);
}

static void end_entry(struct json *json)
{
	json_end_object(json);
	json_end_line(json);
}

static void put_party(struct json *json, const struct stall_party *party,
		      const struct stack_table *stacks)
{
	json_put_uint_if(json, "tid", party->tid, party->tid);
	json_put_text(json, "name", party->name);
	stack_list_put(json, "stack", stacks, party->stack);
}

static void put_gil_stall(struct json *json, const struct stall_group *group)
{
	static const char *const causes[] = {
		[STALL_HOLD] = "hold",	     [STALL_TURNS] = "turns",
		[STALL_RETAKES] = "retakes", [STALL_UNTIMED] = "untimed",
		[STALL_UNKNOWN] = "unknown", [STALL_PREEMPTED] = "preempted",
	};
	const struct stall_report *witness = group->witness;

	json_put_text(json, "cause", causes[group->cause]);
	if (group->cause == STALL_UNKNOWN) {
		json_put_null(json, "holder");
	} else {
		json_begin_object(json, "holder");
		put_party(json, &witness->holder, group->stacks);
		json_put_uint_if(json, "hold_ns", witness->hold_ns, witness->hold_ns);
		json_put_bool(json, "gc", witness->holder_tags & IN_GC);
		json_end_object(json);
	}
	json_begin_array(json, "waiters");
	for (size_t i = 0; i < group->count; i++) {
		json_begin_object(json, nullptr);
		put_party(json, &group->waits[i]->waiter, group->stacks);
		json_put_uint(json, "start_ns", group->waits[i]->start_ns);
		json_put_uint(json, "duration_ns", group->waits[i]->duration_ns);
		json_end_object(json);
	}
	json_end_array(json);
}

void stall_json_write(FILE *out, const struct stall_group *group, const char *recording)
{
	const struct stall_report *first = group->first;
	struct json json = {.out = out};

	begin_timed_entry(&json, group->cause == STALL_LOOP ? "loop_stall" : "stall",
			  first->start_ns, first->start_unix_ns);
	json_put_int(&json, "pid", first->pid);
	json_put_text(&json, "comm", first->comm);
	json_put_uint(&json, "duration_ns", group->waits[0]->duration_ns);
	json_put_bool(&json, "ongoing", first->ongoing);
	json_put_bool(&json, "clipped", first->clipped);
	if (group->cause == STALL_LOOP)
		put_party(&json, &first->waiter, group->stacks);
	else
		put_gil_stall(&json, group);
	if (recording)
		json_put_text(&json, "recording", recording);
	end_entry(&json);
}

void stall_json_write_saved(FILE *out, const char *recording)
{
	struct json json = {.out = out};

	begin_entry(&json, "saved");
	json_put_text(&json, "recording", recording);
	end_entry(&json);
}

void stall_json_write_pause(FILE *out, const struct pause *pause)
{
	struct json json = {.out = out};

	begin_timed_entry(&json, "stopped", pause->start_ns, pause->start_unix_ns);
	json_put_int(&json, "pid", pause->pid);
	json_put_text(&json, "comm", pause->comm);
	json_put_uint(&json, "duration_ns", pause->stopped_ns);
	json_put_bool(&json, "ongoing", pause->ongoing);
	end_entry(&json);
}

void stall_json_write_losses(FILE *out, const struct report *report)
{
	struct json json = {.out = out};

	if (!report_has_losses(report))
		return;
	begin_timed_entry(&json, "lost", report->start_ns, report->start_unix_ns);
	json_put_uint(&json, "end_ns", report->end_ns);
	hist_json_put_losses(&json, "lost", report);
	end_entry(&json);
}
