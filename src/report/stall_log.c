#include "report/stall_log.h"

#include "base/text.h"
#include "report/hist_json.h"
#include "report/hist_text.h"
#include "report/stack_list.h"
#include "report/wall_time.h"

#define FRAMES_SHOWN 16
#define STACKS_SHOWN 5
#define WAITERS_SHOWN 4 /* for each stack */
#define FRAME_INDENT 6

static const struct {
	const char *name;
	const char *opening;
} causes[] = {
	[STALL_HOLD] = {"hold", "held by "},
	[STALL_TURNS] = {"turns", "no long hold: threads took turns, among them "},
	[STALL_RETAKES] = {"retakes", "no long hold: dropped and at once taken back by "},
	[STALL_UNTIMED] = {"untimed", "too few switch intervals to time a hold; seen with "},
	[STALL_UNKNOWN] =
		{"unknown",
		 "no holder was seen: the waiter may have lacked a CPU to take the GIL on"},
};

static void write_stack(FILE *out, const struct stack_table *stacks, uint32_t stack)
{
	if (stack == EMPTY_STACK)
		fprintf(out, "%*s[no Python frames seen]\n", FRAME_INDENT, "");
	stack_list_write(out, stacks, stack, FRAME_INDENT, FRAMES_SHOWN);
}

/* Without one hold behind them, a thread can have several waits in the group. */
static unsigned count_threads(const struct stall_group *group)
{
	g_autoptr(GHashTable) tids = g_hash_table_new(NULL, NULL);

	for (size_t i = 0; i < group->count; i++)
		g_hash_table_add(tids, GINT_TO_POINTER(group->waits[i]->waiter.tid));
	return g_hash_table_size(tids);
}

static void write_headline(FILE *out, const struct stall_group *group)
{
	const struct stall_report *longest = group->waits[0];
	unsigned threads = count_threads(group);

	wall_time_write(out, group->first->start_unix_ns);
	fputc(' ', out);
	stack_list_write_thread(out, longest->comm, longest->pid);
	fprintf(out, ": %u thread%s %s", threads, text_plural(threads),
		longest->ongoing ? "STILL WAITING for the GIL after" : "waited for the GIL");
	if (group->count > threads)
		fprintf(out, " %zu times,", group->count);
	fprintf(out, " %s%s%s\n", group->count > 1 && !longest->ongoing ? "up to " : "",
		text_duration(longest->duration_ns).text,
		longest->clipped ? ", counted from the start of tracing" : "");
}

static void write_holder(FILE *out, const struct stall_group *group,
			 const struct stack_table *stacks)
{
	const struct stall_report *witness = group->witness;

	fprintf(out, "  %s", causes[group->cause].opening);
	if (group->cause == STALL_UNKNOWN) {
		fputc('\n', out);
		return;
	}
	if (witness->holder.tid)
		stack_list_write_thread(out, witness->holder.name, witness->holder.tid);
	else
		fputs("an unidentified thread", out);
	if (group->cause == STALL_HOLD)
		fprintf(out, " for at least %s", text_duration(witness->hold_ns).text);
	fputs(witness->holder_tags & IN_GC ? ", collecting garbage (GC)\n" : "\n", out);
	write_stack(out, stacks, witness->holder.stack);
}

/* Returns how many waits have this stack. */
static size_t write_waiters_at(FILE *out, const struct stall_group *group, uint32_t stack)
{
	size_t count = 0;

	for (size_t i = 0; i < group->count; i++) {
		const struct stall_report *wait = group->waits[i];

		if (wait->waiter.stack != stack || ++count > WAITERS_SHOWN)
			continue;
		fputs(count == 1 ? "  waiting: " : ", ", out);
		stack_list_write_thread(out, wait->waiter.name, wait->waiter.tid);
		fprintf(out, " %s", text_duration(wait->duration_ns).text);
	}
	if (count > WAITERS_SHOWN)
		fprintf(out, " and %zu more", count - WAITERS_SHOWN);
	fputc('\n', out);
	return count;
}

static void write_saved(FILE *out, const char *opening, const char *recording)
{
	g_autofree char *path = text_printable(recording);

	fprintf(out, "%s %s\n", opening, path);
}

void stall_log_write(FILE *out, const struct stall_group *group, const struct stack_table *stacks)
{
	g_autoptr(GHashTable) shown = g_hash_table_new(NULL, NULL);
	size_t left = group->count;

	write_headline(out, group);
	write_holder(out, group, stacks);
	for (size_t i = 0; i < group->count && g_hash_table_size(shown) < STACKS_SHOWN; i++) {
		uint32_t stack = group->waits[i]->waiter.stack;

		if (!g_hash_table_add(shown, GUINT_TO_POINTER(stack)))
			continue;
		left -= write_waiters_at(out, group, stack);
		write_stack(out, stacks, stack);
	}
	if (left)
		fprintf(out, "  and %zu more elsewhere, which --json lists\n", left);
	if (group->recording)
		write_saved(out, "  saved in", group->recording);
	fputc('\n', out);
}

static void put_party(struct json *json, const struct stall_party *party,
		      const struct stack_table *stacks)
{
	json_put_uint_if(json, "tid", party->tid, party->tid);
	json_put_text(json, "name", party->name);
	stack_list_put(json, "stack", stacks, party->stack);
}

static void begin_entry(struct json *json, const char *type)
{
	json_begin_object(json, NULL);
	json_put_uint(json, "schema", 1);
	json_put_text(json, "type", type);
}

static void end_entry(struct json *json)
{
	json_end_object(json);
	json_end_line(json);
}

void stall_log_write_json(FILE *out, const struct stall_group *group,
			  const struct stack_table *stacks)
{
	const struct stall_report *first = group->first, *witness = group->witness;
	struct json json = {.out = out};

	begin_entry(&json, "stall");
	json_put_int(&json, "pid", first->pid);
	json_put_text(&json, "comm", first->comm);
	json_put_uint(&json, "start_ns", first->start_ns);
	json_put_uint(&json, "start_unix_ns", first->start_unix_ns);
	json_put_uint(&json, "duration_ns", group->waits[0]->duration_ns);
	json_put_bool(&json, "ongoing", first->ongoing);
	json_put_bool(&json, "clipped", first->clipped);
	json_put_text(&json, "cause", causes[group->cause].name);
	if (group->cause == STALL_UNKNOWN) {
		json_put_null(&json, "holder");
	} else {
		json_begin_object(&json, "holder");
		put_party(&json, &witness->holder, stacks);
		json_put_uint_if(&json, "hold_ns", witness->hold_ns, witness->hold_ns);
		json_put_bool(&json, "gc", witness->holder_tags & IN_GC);
		json_end_object(&json);
	}
	json_begin_array(&json, "waiters");
	for (size_t i = 0; i < group->count; i++) {
		json_begin_object(&json, NULL);
		put_party(&json, &group->waits[i]->waiter, stacks);
		json_put_uint(&json, "start_ns", group->waits[i]->start_ns);
		json_put_uint(&json, "duration_ns", group->waits[i]->duration_ns);
		json_end_object(&json);
	}
	json_end_array(&json);
	if (group->recording)
		json_put_text(&json, "recording", group->recording);
	end_entry(&json);
}

void stall_log_write_saved(FILE *out, const char *recording)
{
	write_saved(out, "On SIGUSR1, the latest events were saved in", recording);
	fputc('\n', out);
}

void stall_log_write_saved_json(FILE *out, const char *recording)
{
	struct json json = {.out = out};

	begin_entry(&json, "saved");
	json_put_text(&json, "recording", recording);
	end_entry(&json);
}

void stall_log_write_losses(FILE *out, const struct report *report)
{
	g_autofree char *losses = hist_text_losses(report);

	if (!losses)
		return;
	wall_time_write(out, report->start_unix_ns);
	fprintf(out, " Lost, so stalls may be missing or incomplete: %s.\n\n", losses);
}

void stall_log_write_losses_json(FILE *out, const struct report *report)
{
	struct json json = {.out = out};

	if (!report_has_losses(report))
		return;
	begin_entry(&json, "lost");
	json_put_uint(&json, "start_ns", report->start_ns);
	json_put_uint(&json, "start_unix_ns", report->start_unix_ns);
	json_put_uint(&json, "end_ns", report->end_ns);
	hist_json_put_losses(&json, "lost", report);
	end_entry(&json);
}
