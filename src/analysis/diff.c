#include "analysis/diff.h"

#include <math.h>
#include <string.h>

#include "analysis/moved_files.h"
#include "base/compare.h"

/* Three, since of hundreds of functions several would pass two by chance. */
#define STANDARD_ERRORS 3

/*
 * Threads queue together, behind one collection or one burst of a neighbour's, so their waits are
 * not independent draws. Between identical runs such a total has about this standard deviation.
 */
#define QUEUEING_SPREAD 0.15

/* At most this much of a sleep is put down to how many long stops fell in the run. */
#define LONG_STOPS_SPREAD (1.0 / 6)

/* A finding has changed if one cost is this many times the other. */
#define CHANGED_RATIO 1.5

/* The runs are not comparable if the shares of runnable time spent queueing differ by this. */
#define BUSIER_SHARE 0.1
#define MIN_QUEUED_RATE 0.05 /* an idle service's few wake-ups say nothing of the machine */

/* A function_change as it is summed. */
struct function_sum {
	struct function_change change;
	double idle_rate;
	double variance[RUN_COUNT];	 /* with each stop's weight capped */
	double full_variance[RUN_COUNT]; /* with each stop weighing its whole length */
};

/* One function's sums: of each state, and then of each reason to sleep. */
#define SUM_COUNT (STATE_COUNT + ACTIVITY_COUNT)

static double rate_of(const struct diagnosis *run, double ns)
{
	return ns / (double)(run->report->end_ns - run->report->start_ns);
}

static const char *path_after(const struct diff *diff, enum run run, const char *file)
{
	return (run == BEFORE ? g_hash_table_lookup(diff->moved_files, file) : nullptr) ?: file;
}

static void import_stacks(struct diff *diff, enum run run)
{
	const struct stack_table *own = diff->runs[run]->profile->stacks;
	uint32_t count = stack_table_stack_count(own);
	uint32_t *ids = diff->stack_ids[run] = g_new0(uint32_t, count);

	for (uint32_t stack = EMPTY_STACK + 1; stack < count; stack++) {
		const struct frame *frame = stack_frame(own, stack);

		ids[stack] =
			stack_push(diff->stacks, ids[stack_parent(own, stack)],
				   &(struct frame){.kind = frame->kind,
						   .function = frame->function,
						   .file = path_after(diff, run, frame->file)});
	}
}

/*
 * A row is a Poisson count of draws of equal weight, so its variance is its time times that weight.
 * A sample weighs at least the sampling period, and a sampled stop the threshold of sampling. Other
 * stops are timed exactly, but how many fall in a run is chance too.
 */
static void add_variance(struct function_sum *sum, enum run run, const struct diagnosis *diagnosis,
			 const struct profile_row *row)
{
	const struct report *report = diagnosis->report;
	double period_ns = (double)NS_PER_SECOND / MAX(report->settings.sample_hz, 1);
	double mean_ns = row->count ? (double)row->ns / (double)row->count : period_ns;
	bool running = row->state == STATE_ON_CPU;
	double least_ns = running ? period_ns : (double)report->exact_stop_ns;
	double capped_ns = running ? mean_ns : fmin(mean_ns, period_ns);
	double rate = rate_of(diagnosis, (double)row->ns);

	sum->variance[run] += rate * rate_of(diagnosis, fmax(capped_ns, least_ns));
	sum->full_variance[run] += rate * rate_of(diagnosis, fmax(mean_ns, least_ns));
}

/* Long stops count only up to a limit, or else the end of one would always be within the error. */
static double error_of(const struct function_sum *sum)
{
	bool queues = sum->change.state == STATE_GIL_WAIT || sum->change.state == STATE_RUN_QUEUE;
	double variance = 0;

	for (int run = 0; run < RUN_COUNT; run++) {
		double rate = sum->change.rate[run];
		double limit = pow(rate * (queues ? QUEUEING_SPREAD : LONG_STOPS_SPREAD), 2);

		if (queues)
			variance += sum->variance[run] + limit;
		else
			variance += fmax(sum->variance[run], fmin(sum->full_variance[run], limit));
	}
	return STANDARD_ERRORS * sqrt(variance);
}

/* `sums` maps a frame to SUM_COUNT of struct function_sum. */
static void add_run(struct diff *diff, enum run run, GHashTable *sums)
{
	const struct diagnosis *diagnosis = diff->runs[run];
	const GArray *rows = diagnosis->profile->rows[VIEW_WALL];
	double working = 0;

	for (unsigned i = 0; i < rows->len; i++) {
		const struct profile_row *row = &g_array_index(rows, struct profile_row, i);
		const struct frame *frame =
			culprits_of_stack(diff->origins, diff->stack_ids[run][row->stack]).frame;
		struct function_sum *states = g_hash_table_lookup(sums, frame), *sum;
		double rate = rate_of(diagnosis, (double)row->ns);
		bool idle = waits_is_idle(diagnosis->waits, row);
		enum activity reason = row->state == STATE_SLEEP ? row->activity : ACTIVITY_UNKNOWN;

		if (!states) {
			states = g_new0(struct function_sum, SUM_COUNT);
			g_hash_table_insert(sums, (void *)frame, states);
		}
		sum = &states[reason ? STATE_COUNT + reason : row->state];
		sum->change.reason = reason;
		sum->change.frame = frame;
		sum->change.state = row->state;
		sum->change.rate[run] += rate;
		sum->idle_rate += idle ? rate : 0;
		add_variance(sum, run, diagnosis, row);
		diff->tone_rate[run][idle ? TONE_IDLE : row->state] += rate;
		if (row->state == STATE_SLEEP && !idle)
			diff->sleep_rate[run][reason] += rate;
		working += idle ? 0 : rate;
	}
	diff->most_working = fmax(diff->most_working, working);
}

static double size_of(const double rate[RUN_COUNT])
{
	return fabs(rate[AFTER] - rate[BEFORE]);
}

static int by_size(const void *left, const void *right)
{
	const struct function_change *a = left, *b = right;
	int order = COMPARE(size_of(b->rate), size_of(a->rate)) ?: COMPARE(a->state, b->state) ?: COMPARE(a->reason, b->reason);

	if (order || !a->frame || !b->frame)
		return order ?: COMPARE(!a->frame, !b->frame);
	return strcmp(a->frame->function, b->frame->function)
		       ?: strcmp(a->frame->file, b->frame->file);
}

static void compare_functions(struct diff *diff)
{
	g_autoptr(GHashTable) sums = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
	GHashTableIter each;
	void *states;

	add_run(diff, BEFORE, sums);
	add_run(diff, AFTER, sums);
	g_hash_table_iter_init(&each, sums);
	while (g_hash_table_iter_next(&each, nullptr, &states)) {
		for (int i = 0; i < SUM_COUNT; i++) {
			struct function_sum *sum = (struct function_sum *)states + i;
			double both = sum->change.rate[BEFORE] + sum->change.rate[AFTER];

			sum->change.idle = sum->idle_rate > both / 2;
			sum->change.error = error_of(sum);
			if (both > 0 && !(i == STATE_GIL_WAIT && diff->gil_unwatched))
				g_array_append_val(diff->functions, sum->change);
		}
	}
	g_array_sort(diff->functions, by_size);
}

static bool is_same_function(const struct diff *diff, const struct culprit *before,
			     const struct culprit *after)
{
	if (!before->frame || !after->frame)
		return before->frame == after->frame;
	return !strcmp(before->frame->function, after->frame->function) &&
	       !strcmp(path_after(diff, BEFORE, before->frame->file), after->frame->file);
}

/* Loosely, culprits of about equal cost may have changed places. A lack of CPU has no culprit. */
static bool is_same_problem(const struct diff *diff, const struct finding *before,
			    const struct finding *after, bool loosely)
{
	const struct culprit *old = before->culprits.top, *new = after->culprits.top;
	bool old_remains = false, new_was_there = false;

	if (before->kind != after->kind)
		return false;
	if (before->kind == FINDING_CPU_STARVED || is_same_function(diff, old, new))
		return true;
	for (int i = 1; loosely && i < CULPRITS_KEPT; i++) {
		old_remains |= new[i].ns && is_same_function(diff, old, &new[i]);
		new_was_there |= old[i].ns && is_same_function(diff, &old[i], new);
	}
	return old_remains && new_was_there;
}

static void add_problems(struct diff *diff, enum run run)
{
	for (unsigned i = 0; i < diff->runs[run]->problems->len; i++) {
		const struct problem *problem = diagnosis_problem(diff->runs[run], i);
		struct finding_change change = {};

		change.finding[run] = problem_costliest(problem);
		change.rate[run] = rate_of(diff->runs[run], (double)problem->cost_ns);
		g_array_append_val(diff->findings, change);
	}
}

/* Moves each entry of AFTER into the first of BEFORE that is the same problem. */
static void pair_problems(struct diff *diff, bool loosely)
{
	unsigned old_count = diff->runs[BEFORE]->problems->len;

	for (unsigned i = 0; i < old_count; i++) {
		struct finding_change *old =
			&g_array_index(diff->findings, struct finding_change, i);

		for (unsigned j = old_count; !old->finding[AFTER] && j < diff->findings->len; j++) {
			const struct finding_change *new = diff_finding(diff, j);

			if (!is_same_problem(diff, old->finding[BEFORE], new->finding[AFTER],
					     loosely))
				continue;
			old->finding[AFTER] = new->finding[AFTER];
			old->rate[AFTER] = new->rate[AFTER];
			g_array_remove_index(diff->findings, j);
		}
	}
}

/* A finding is a share of the working time, so it can go while the waiting itself does not fall. */
static bool only_share_moved(const struct diff *diff, const struct finding_change *change)
{
	enum run with = change->finding[BEFORE] ? BEFORE : AFTER;

	return diff_latest(change)->kind == FINDING_CPU_STARVED && !change->finding[!with] &&
	       diff->tone_rate[with][STATE_RUN_QUEUE] <
		       diff->tone_rate[!with][STATE_RUN_QUEUE] * CHANGED_RATIO;
}

static enum finding_status status_of(const struct diff *diff, const struct finding_change *change)
{
	if (only_share_moved(diff, change))
		return STATUS_STAYED;
	if (!change->finding[BEFORE])
		return diff->runs[BEFORE]->obstacle ? STATUS_UNKNOWN : STATUS_CAME;
	if (!change->finding[AFTER])
		return diff->runs[AFTER]->obstacle ? STATUS_UNKNOWN : STATUS_WENT;
	if (change->rate[AFTER] > change->rate[BEFORE] * CHANGED_RATIO)
		return STATUS_GREW;
	return change->rate[BEFORE] > change->rate[AFTER] * CHANGED_RATIO ? STATUS_SHRANK
									  : STATUS_STAYED;
}

static int by_status(const void *left, const void *right)
{
	const struct finding_change *a = left, *b = right;

	return COMPARE(a->status, b->status) ?: COMPARE(size_of(b->rate), size_of(a->rate));
}

static void compare_findings(struct diff *diff)
{
	add_problems(diff, BEFORE);
	add_problems(diff, AFTER);
	pair_problems(diff, false);
	pair_problems(diff, true);
	for (unsigned i = 0; i < diff->findings->len; i++)
		g_array_index(diff->findings, struct finding_change, i).status =
			status_of(diff, diff_finding(diff, i));
	g_array_sort(diff->findings, by_status);
}

struct diff *diff_new(const struct diagnosis *before, const struct diagnosis *after,
		      const char *const *apps)
{
	struct diff *diff = g_new(struct diff, 1);

	*diff = (struct diff){
		.runs = {before, after},
		.findings = g_array_new(FALSE, FALSE, sizeof(struct finding_change)),
		.functions = g_array_new(FALSE, FALSE, sizeof(struct function_change)),
		.gil_unwatched = before->obstacle == OBSTACLE_GIL_UNWATCHED ||
				 after->obstacle == OBSTACLE_GIL_UNWATCHED,
		.stacks = stack_table_new(),
		.moved_files = moved_files_match(before->profile->stacks, after->profile->stacks),
	};
	import_stacks(diff, BEFORE);
	import_stacks(diff, AFTER);
	diff->origins = origins_new(diff->stacks, apps);
	compare_functions(diff);
	compare_findings(diff);
	return diff;
}

void diff_free(struct diff *diff)
{
	origins_free(diff->origins);
	g_hash_table_unref(diff->moved_files);
	g_free(diff->stack_ids[BEFORE]);
	g_free(diff->stack_ids[AFTER]);
	stack_table_free(diff->stacks);
	g_array_unref(diff->functions);
	g_array_unref(diff->findings);
	g_free(diff);
}

void diff_add_view(const struct diff *diff, struct flame_graph *graph, enum view view)
{
	for (int run = 0; run < RUN_COUNT; run++) {
		const struct diagnosis *diagnosis = diff->runs[run];
		const GArray *rows = diagnosis->profile->rows[view];

		for (unsigned i = 0; i < rows->len; i++) {
			struct flame_sample sample = flame_sample_of(
				diagnosis->waits, &g_array_index(rows, struct profile_row, i), run);
			double ns = rate_of(diagnosis, (double)sample.ns) * NS_PER_SECOND;

			sample.stack = diff->stack_ids[run][sample.stack];
			/* A damaged recording may hold any figure. */
			sample.ns = (uint64_t)fmin(round(ns), (double)INT64_MAX);
			g_array_append_val(graph->samples, sample);
		}
	}
}

double diff_queued_share(const struct diff *diff, enum run run)
{
	const double *rate = diff->tone_rate[run];
	double runnable = rate[STATE_ON_CPU] + rate[STATE_RUN_QUEUE];

	return runnable > 0 ? rate[STATE_RUN_QUEUE] / runnable : 0;
}

enum run diff_busier_run(const struct diff *diff)
{
	double rise = diff_queued_share(diff, AFTER) - diff_queued_share(diff, BEFORE);
	enum run run = rise > 0 ? AFTER : BEFORE;
	const double *rate = diff->tone_rate[run];

	for (unsigned i = 0; i < diff->findings->len; i++) {
		const struct finding *finding = diff_finding(diff, i)->finding[run];

		if (finding && finding->cause && finding->cause != CAUSE_NEIGHBOURS)
			return RUN_COUNT;
	}
	return fabs(rise) >= BUSIER_SHARE && rate[STATE_RUN_QUEUE] >= MIN_QUEUED_RATE ? run
										      : RUN_COUNT;
}

bool diff_is_within_error(const struct function_change *change)
{
	return size_of(change->rate) <= change->error;
}

const char *diff_status_name(enum finding_status status)
{
	static const char *const names[STATUS_COUNT] = {
		"came", "went", "grew", "shrank", "unknown", "stayed",
	};

	return names[status];
}
