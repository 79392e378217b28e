#include "report/stall_log.h"

#include "analysis/wait_sites.h"
#include "base/text.h"
#include "report/hist_text.h"
#include "report/stack_list.h"
#include "report/wall_time.h"
#include "report/why_phrases.h"

#define PLACES_SHOWN 3
#define WAITERS_SHOWN 2 /* at each place */
#define TOTALS_SHOWN 10
#define FRAME_INDENT "      "

static const struct {
	const char *opening; /* before the holder */
	const char *repeat;  /* before the culprit */
	const char *total;
} causes[] = {
	[STALL_HOLD] = {"held by ", "held in", "held the GIL"},
	[STALL_PREEMPTED] = {"no code is at fault: the holder was waiting for a CPU. It was ",
			     "behind a holder with no CPU, in",
			     "the GIL's holder was waiting for a CPU"},
	[STALL_TURNS] = {"no long hold: threads took turns, among them ", "taking turns with",
			 "no long hold: threads took turns"},
	[STALL_RETAKES] = {"no long hold: dropped and at once taken back by ", "retaken in",
			   "kept retaking the GIL"},
	[STALL_UNTIMED] = {"too few switch intervals to time a hold; seen with ", "seen held in",
			   "was seen with the GIL"},
	[STALL_UNKNOWN] =
		{"no holder was seen: the waiter may have lacked a CPU to take the GIL on", nullptr,
		 "no holder was seen"},
	[STALL_LOOP] = {nullptr, "in", "blocked an event loop"},
};

static void write_place(FILE *out, const char *before, const struct frame *frame, const char *after)
{
	g_autofree char *place = why_words_place(frame);

	fprintf(out, "%s%s%s", before, place, after);
}

/* The library call in progress, and the user's frames out to the view or task. */
static void write_culprit(FILE *out, const struct origins *origins, const struct culprit *culprit)
{
	struct call_path path;

	if (!culprit->frame) {
		fputs(FRAME_INDENT "[no Python frames seen]\n", out);
		return;
	}
	path = culprits_call_path(origins, culprit);
	if (culprit->inside)
		write_place(out, FRAME_INDENT, culprit->inside, "\n");
	for (unsigned i = path.count; i--;) {
		if (!i && path.skipped)
			fprintf(out, FRAME_INDENT "[%u more frame%s]\n", path.skipped,
				text_plural(path.skipped));
		write_place(out, FRAME_INDENT, path.frames[i], "\n");
	}
	if (path.cut)
		fputs(FRAME_INDENT "[outer frames missing]\n", out);
}

/* Without one hold behind them, a thread can have several waits in the group. */
static unsigned count_threads(const struct stall_group *group)
{
	g_autoptr(GHashTable) tids = g_hash_table_new(nullptr, nullptr);

	for (size_t i = 0; i < group->count; i++)
		g_hash_table_add(tids, GINT_TO_POINTER(group->waits[i]->waiter.tid));
	return g_hash_table_size(tids);
}

static void write_prefix(FILE *out, uint64_t unix_ns, const char *comm, int pid)
{
	wall_time_write(out, unix_ns);
	fputc(' ', out);
	stack_list_write_thread(out, comm, pid);
	fputs(": ", out);
}

static void write_headline(FILE *out, const struct stall_group *group)
{
	const struct stall_report *longest = group->waits[0];
	unsigned threads = count_threads(group);

	write_prefix(out, group->first->start_unix_ns, longest->comm, longest->pid);
	if (group->cause == STALL_LOOP) {
		fputs("the event loop of ", out);
		stack_list_write_thread(out, longest->waiter.name, longest->waiter.tid);
		fputs(longest->ongoing ? " is STILL BLOCKED after" : " was blocked for", out);
	} else {
		fprintf(out, "%u thread%s %s", threads, text_plural(threads),
			longest->ongoing ? "STILL WAITING for the GIL after"
					 : "waited for the GIL");
	}
	if (group->count > threads)
		fprintf(out, " %zu times,", group->count);
	fprintf(out, " %s%s%s", group->count > 1 && !longest->ongoing ? "up to " : "",
		text_duration(longest->duration_ns).text,
		longest->clipped ? ", counted from the start of tracing" : "");
}

static void write_holder(FILE *out, const struct stall_group *group, const struct origins *origins,
			 const struct culprit *culprit)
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
	write_culprit(out, origins, culprit);
}

/* The waiter's own code, or nullptr if it was only coming out of a wait for work. */
static const struct frame *working_place(const struct origins *origins, uint32_t stack)
{
	struct wait_site site = wait_sites_read(origins, stack);

	/* The stack of a GIL wait does not say what woke the thread, but idle ones mostly wait on
	 * locks. */
	return wait_sites_looks_idle(&site, SLEEP_LOCK) ? nullptr
							: culprits_of_stack(origins, stack).frame;
}

/* Returns how many waits are at this place. */
static size_t write_waiters_at(FILE *out, const struct stall_group *group,
			       const struct frame *const *places, const struct frame *place)
{
	size_t count = 0;

	for (size_t i = 0; i < group->count; i++) {
		const struct stall_report *wait = group->waits[i];

		if (places[i] != place || ++count > WAITERS_SHOWN)
			continue;
		fputs(count == 1 ? "  waiting: " : ", ", out);
		stack_list_write_thread(out, wait->waiter.name, wait->waiter.tid);
		fprintf(out, " %s", text_duration(wait->duration_ns).text);
	}
	if (count > WAITERS_SHOWN)
		fprintf(out, " and %zu more", count - WAITERS_SHOWN);
	if (place)
		write_place(out, ", in ", place, "");
	fputc('\n', out);
	return count;
}

/* Idle threads are only counted, unless no other waited. */
static void write_waiters(FILE *out, const struct stall_group *group, const struct origins *origins)
{
	g_autofree const struct frame **places = g_new(const struct frame *, group->count);
	g_autoptr(GHashTable) shown = g_hash_table_new(nullptr, nullptr);
	size_t left = group->count;

	for (size_t i = 0; i < group->count; i++)
		places[i] = working_place(origins, group->waits[i]->waiter.stack);
	for (size_t i = 0; i < group->count && g_hash_table_size(shown) < PLACES_SHOWN; i++)
		if (places[i] && g_hash_table_add(shown, (void *)places[i]))
			left -= write_waiters_at(out, group, places, places[i]);
	if (left == group->count)
		write_waiters_at(out, group, places, nullptr);
	else if (left)
		fprintf(out, "  and %zu more, idle or elsewhere, which --json lists\n", left);
}

void stall_log_write(FILE *out, const struct stall_group *group, const struct origins *origins,
		     bool repeat, const char *recording)
{
	struct culprit culprit = stall_totals_culprit(group, origins);
	g_autofree char *path = text_printable(recording ?: "");

	write_headline(out, group);
	if (repeat && culprit.frame && causes[group->cause].repeat) {
		fprintf(out, ", again %s", causes[group->cause].repeat);
		write_place(out, " ", culprit.frame, "");
	} else if (repeat) {
		fputs(", again behind code that was not seen", out);
	}
	fputc('\n', out);
	if (!repeat && group->cause == STALL_LOOP) {
		write_culprit(out, origins, &culprit);
	} else if (!repeat) {
		write_holder(out, group, origins, &culprit);
		write_waiters(out, group, origins);
	}
	if (recording)
		fprintf(out, "  saved in %s\n", path);
}

void stall_log_write_saved(FILE *out, const char *recording)
{
	g_autofree char *path = text_printable(recording);

	fprintf(out, "On SIGUSR1, the latest events were saved in %s\n", path);
}

void stall_log_write_pause(FILE *out, const struct pause *pause)
{
	write_prefix(out, pause->start_unix_ns, pause->comm, pause->pid);
	fprintf(out, "%s %s, by a signal, a debugger or a freezer\n",
		pause->ongoing ? "STILL STOPPED after" : "was stopped for",
		text_duration(pause->stopped_ns).text);
}

void stall_log_write_losses(FILE *out, const struct report *report)
{
	g_autofree char *losses = hist_text_losses(report);

	if (!losses)
		return;
	wall_time_write(out, report->start_unix_ns);
	fprintf(out, " Lost, so stalls may be missing or incomplete: %s.\n", losses);
}

static void write_total(FILE *out, const struct stall_total *total, bool is_rest)
{
	fprintf(out, "%7s %7s %7s  ", text_count(total->count).text, text_duration(total->ns).text,
		text_duration(total->longest_ns).text);
	if (is_rest) {
		fputs("all others\n", out);
		return;
	}
	if (total->frame.function)
		write_place(out, "", &total->frame, " ");
	else if (total->cause != STALL_TURNS && total->cause != STALL_PREEMPTED &&
		 total->cause != STALL_UNKNOWN)
		fputs("code that was not seen ", out);
	fprintf(out, "%s\n", causes[total->cause].total);
}

void stall_log_write_totals(FILE *out, const struct stall_totals *totals)
{
	g_autoptr(GPtrArray) ranked = stall_totals_rank(totals);
	struct stall_total rest = {};

	if (ranked->len)
		fprintf(out, "%7s %7s %7s  %s\n", "STALLS", "TOTAL", "LONGEST", "CULPRIT");
	for (unsigned i = 0; i < ranked->len; i++) {
		const struct stall_total *total = ranked->pdata[i];

		if (i < TOTALS_SHOWN && !total->is_overflow) {
			write_total(out, total, false);
			continue;
		}
		rest.count += total->count;
		rest.ns += total->ns;
		rest.longest_ns = MAX(rest.longest_ns, total->longest_ns);
	}
	if (rest.count)
		write_total(out, &rest, true);
}
