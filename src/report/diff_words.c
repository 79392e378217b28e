#include "report/diff_words.h"

#include <math.h>
#include <stdio.h>

#include "report/flame_words.h"
#include "report/why_words.h"

#define SMALLEST_RATE 0.0005	/* that does not round to zero */
#define MAX_MINOR_ROWS 3	/* of changes within the error, and of idle time */
#define NEGLIGIBLE_FRACTION 200 /* of the working time */

const char *diff_words_run(enum run run)
{
	return run == BEFORE ? "Before" : "After";
}

char *diff_words_culprit(const struct finding_change *change)
{
	const struct finding *finding = diff_latest(change);

	return finding->kind == FINDING_CPU_STARVED
		       ? g_strdup("the whole process")
		       : why_words_place(finding->culprits.top[0].frame);
}

const char *diff_words_sleep(enum activity reason)
{
	static const char *const phrases[ACTIVITY_COUNT] = {
		[SLEEP_LOCK] = "waiting for a lock or thread",
		[SLEEP_NETWORK] = "waiting on the network",
		[SLEEP_DISK] = "waiting on the disk",
		[SLEEP_PIPE] = "waiting on a pipe",
		[SLEEP_TIMER] = "asleep on a timer",
		[SLEEP_CHILD] = "waiting for a child process",
		[SLEEP_POLL] = "waiting in poll()",
		[SLEEP_STOPPED] = "stopped or frozen",
	};

	return phrases[reason] ?: "in other sleep";
}

const char *diff_words_state(const struct function_change *change)
{
	if (change->state == STATE_SLEEP && !change->idle)
		return diff_words_sleep(change->reason);
	return flame_words_tone(change->idle ? TONE_IDLE : change->state);
}

static struct figure signed_rate(const char *sign, double rate)
{
	struct figure figure = {"0"};

	if (rate >= SMALLEST_RATE)
		snprintf(figure.text, sizeof(figure.text), "%s%.*f", sign, rate < 99.9995 ? 3 : 0,
			 rate);
	return figure;
}

struct figure diff_words_rate(double rate)
{
	return signed_rate("", rate);
}

struct figure diff_words_change(const double rate[RUN_COUNT])
{
	return signed_rate(rate[AFTER] < rate[BEFORE] ? "-" : "+",
			   fabs(rate[AFTER] - rate[BEFORE]));
}

struct figure diff_words_total(const struct diff *diff, enum run run, unsigned tone)
{
	if (tone == STATE_GIL_WAIT && diff->runs[run]->obstacle == OBSTACLE_GIL_UNWATCHED)
		return (struct figure){"-"};
	return diff_words_rate(diff->tone_rate[run][tone]);
}

struct figure diff_words_cost(const struct finding_change *change, enum run run)
{
	return change->finding[run] ? diff_words_rate(change->rate[run]) : (struct figure){"-"};
}

/* What other programs do to the machine is no result of the change, unless it is all there is. */
static bool is_headline(const struct diff *diff, const struct finding_change *change)
{
	bool own = false;

	for (unsigned i = 0; i < diff->findings->len; i++)
		own |= diff_latest(diff_finding(diff, i))->cause != CAUSE_NEIGHBOURS;
	return !own || diff_latest(change)->cause != CAUSE_NEIGHBOURS;
}

static void add_finding(GString *text, const char *before, const struct finding *finding)
{
	g_autofree char *function = why_words_function(finding->culprits.top[0].frame);

	g_string_append_printf(text, "%s %s finding", before, finding_kind_name(finding->kind));
	if (finding->kind != FINDING_CPU_STARVED && finding->culprits.top[0].frame)
		g_string_append_printf(text, " in %s", function);
}

/* Such as "the convoy finding in build_report and 2 more went". */
static void add_status(GString *text, const struct diff *diff, enum finding_status status)
{
	g_autoptr(GPtrArray) findings = g_ptr_array_new();

	for (unsigned i = 0; i < diff->findings->len; i++) {
		const struct finding_change *change = diff_finding(diff, i);

		if (change->status == status && is_headline(diff, change))
			g_ptr_array_add(findings, (void *)diff_latest(change));
	}
	if (!findings->len)
		return;
	add_finding(text, text->len ? "; the" : "The", findings->pdata[0]);
	if (findings->len == 2)
		add_finding(text, " and the", findings->pdata[1]);
	else if (findings->len > 2)
		g_string_append_printf(text, " and %u more", findings->len - 1);
	g_string_append_printf(text, " %s",
			       status == STATUS_UNKNOWN ? "cannot be compared"
							: diff_status_name(status));
}

char *diff_words_headline(const struct diff *diff)
{
	GString *text = g_string_new(nullptr);

	for (int status = 0; status < STATUS_COUNT; status++)
		add_status(text, diff, status);
	if (!text->len && (diff->runs[BEFORE]->obstacle || diff->runs[AFTER]->obstacle))
		g_string_append(text, "The findings cannot be compared");
	g_string_append(text, text->len ? "." : "Neither run has a finding.");
	return g_string_free(text, FALSE);
}

static bool is_negligible(const struct diff *diff, const struct function_change *change)
{
	return fabs(change->rate[AFTER] - change->rate[BEFORE]) <
	       fmax(SMALLEST_RATE, diff->most_working / NEGLIGIBLE_FRACTION);
}

static void add_functions(GPtrArray *rows, const struct diff *diff, bool idle, bool within_error,
			  unsigned room)
{
	for (unsigned i = 0; i < diff->functions->len && room; i++) {
		const struct function_change *change = diff_function(diff, i);

		if (is_negligible(diff, change))
			return;
		if (change->idle == idle && diff_is_within_error(change) == within_error) {
			g_ptr_array_add(rows, (void *)change);
			room--;
		}
	}
}

GPtrArray *diff_words_functions(const struct diff *diff, unsigned max_changes)
{
	GPtrArray *rows = g_ptr_array_new();

	add_functions(rows, diff, false, false, max_changes);
	add_functions(rows, diff, false, true, MAX_MINOR_ROWS);
	add_functions(rows, diff, true, false, MAX_MINOR_ROWS);
	return rows;
}

static char *largest_change(const struct diff *diff)
{
	g_autoptr(GPtrArray) rows = diff_words_functions(diff, 1);
	const struct function_change *change = rows->len ? rows->pdata[0] : nullptr;
	g_autofree char *place = nullptr;

	if (!change || change->idle || diff_is_within_error(change))
		return g_strdup("Every change in a function's working time is within sampling "
				"error, or negligible.");
	place = why_words_place(change->frame);
	return g_strdup_printf("The largest change: time %s in %s %s from %s to %s " DIFF_UNIT ".",
			       diff_words_state(change), place,
			       change->rate[AFTER] < change->rate[BEFORE] ? "fell" : "rose",
			       diff_words_rate(change->rate[BEFORE]).text,
			       diff_words_rate(change->rate[AFTER]).text);
}

char *diff_words_detail(const struct diff *diff)
{
	enum run busier = diff_busier_run(diff);
	g_autofree char *change = largest_change(diff);

	if (busier == RUN_COUNT)
		return g_steal_pointer(&change);
	return g_strdup_printf("%s CPUs were scarcer in the run %s, which alone can move every "
			       "figure: threads queued for %.0f%% of their runnable time, against "
			       "%.0f%%.",
			       change, busier == BEFORE ? "before" : "after",
			       100 * diff_queued_share(diff, busier),
			       100 * diff_queued_share(diff, !busier));
}

GPtrArray *diff_words_notes(const struct diff *diff)
{
	GPtrArray *notes = g_ptr_array_new_with_free_func(g_free);

	if (diff->gil_unwatched)
		g_ptr_array_add(notes, g_strdup("GIL waits are not compared: where the GIL was not "
						"watched, they count as sleep."));
	for (int run = 0; run < RUN_COUNT; run++) {
		g_autoptr(GPtrArray) own = why_words_notes(diff->runs[run]);

		for (unsigned i = 0; i < own->len; i++)
			g_ptr_array_add(notes, g_strdup_printf("%s: %s", diff_words_run(run),
							       (const char *)own->pdata[i]));
	}
	g_ptr_array_add(notes, g_strdup("Figures are per second traced, not per request: compare "
					"runs under the same load."));
	return notes;
}
