#include "report/stall_log.h"

#include <inttypes.h>

#include "report/hist_json.h"
#include "report/hist_text.h"
#include "report/json_text.h"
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
	fputc('\n', out);
}

/* Leaves the object open. */
static void write_party_json(FILE *out, const struct stall_party *party,
			     const struct stack_table *stacks)
{
	fprintf(out, "{\"tid\":%s,\"name\":", json_text_number(party->tid, party->tid).text);
	json_text_write(out, party->name);
	fputs(",\"stack\":", out);
	stack_list_write_json(out, stacks, party->stack);
}

void stall_log_write_json(FILE *out, const struct stall_group *group,
			  const struct stack_table *stacks)
{
	const struct stall_report *first = group->first, *witness = group->witness;

	fprintf(out, "{\"schema\":1,\"type\":\"stall\",\"pid\":%d,\"comm\":", first->pid);
	json_text_write(out, first->comm);
	fprintf(out,
		",\"start_ns\":%" PRIu64 ",\"start_unix_ns\":%" PRIu64 ",\"duration_ns\":%" PRIu64
		",\"ongoing\":%s,\"clipped\":%s,\"cause\":\"%s\",\"holder\":",
		first->start_ns, first->start_unix_ns, group->waits[0]->duration_ns,
		first->ongoing ? "true" : "false", first->clipped ? "true" : "false",
		causes[group->cause].name);
	if (group->cause == STALL_UNKNOWN) {
		fputs("null", out);
	} else {
		write_party_json(out, &witness->holder, stacks);
		fprintf(out, ",\"hold_ns\":%s,\"gc\":%s}",
			json_text_number(witness->hold_ns, witness->hold_ns).text,
			witness->holder_tags & IN_GC ? "true" : "false");
	}
	fputs(",\"waiters\":[", out);
	for (size_t i = 0; i < group->count; i++) {
		fputs(i ? "," : "", out);
		write_party_json(out, &group->waits[i]->waiter, stacks);
		fprintf(out, ",\"start_ns\":%" PRIu64 ",\"duration_ns\":%" PRIu64 "}",
			group->waits[i]->start_ns, group->waits[i]->duration_ns);
	}
	fputs("]}\n", out);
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
	if (!report_has_losses(report))
		return;
	fprintf(out,
		"{\"schema\":1,\"type\":\"lost\",\"start_ns\":%" PRIu64
		",\"start_unix_ns\":%" PRIu64 ",\"end_ns\":%" PRIu64 ",\"lost\":",
		report->start_ns, report->start_unix_ns, report->end_ns);
	hist_json_write_losses(out, report);
	fputs("}\n", out);
}
