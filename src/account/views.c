#include "account/views.h"

#include "account/apportion.h"
#include "account/sample_pooling.h"
#include "account/short_stops.h"
#include "base/saturating.h"

struct views {
	struct tally *tally;
	struct profile *profile;
	const struct process_report *process;
	const struct thread_tally *thread;
};

/* A weight's share of a total that is split for rows of this state. */
typedef uint64_t share_fn(const struct stack_weight *weight, enum thread_state state);

static uint64_t state_share(const struct stack_weight *weight, enum thread_state state)
{
	if (weight->sampled)
		return state == STATE_ON_CPU ? weight->count : 0;
	return state == STATE_ON_CPU ? 0 : weight->state_ns[state];
}

static uint64_t held_share(const struct stack_weight *weight, enum thread_state state)
{
	if (!(weight->tags & IN_HOLD))
		return 0;
	if (state == STATE_ON_CPU)
		return state_share(weight, state);
	return state_share(weight, STATE_RUN_QUEUE) + state_share(weight, STATE_SLEEP);
}

static uint64_t running_blame_share(const struct stack_weight *weight, enum thread_state state)
{
	return weight->sampled ? weight->blame : 0;
}

static unsigned weight_count(const struct views *views)
{
	return views->thread->weights ? views->thread->weights->len : 0;
}

static const struct stack_weight *weight_at(const struct views *views, unsigned index)
{
	return views->thread->weights->pdata[index];
}

static uint64_t sum_shares(const struct views *views, share_fn *share, enum thread_state state)
{
	uint64_t sum = 0;

	for (unsigned i = 0; i < weight_count(views); i++)
		sum += share(weight_at(views, i), state);
	return sum;
}

static void add_row(const struct views *views, enum view view, struct profile_row row)
{
	if (row.ns)
		g_array_append_val(views->profile->rows[view], row);
}

static void add_label_row(const struct views *views, enum view view, enum thread_state state,
			  enum label label, uint64_t ns)
{
	if (ns)
		add_row(views, view,
			(struct profile_row){
				.process = views->process,
				.thread = views->thread ? views->thread->row : nullptr,
				.stack = stack_push_label(views->tally->stacks, EMPTY_STACK, label),
				.state = state,
				.ns = ns,
			});
}

static void add_weight_row(const struct views *views, enum view view, enum thread_state state,
			   const struct stack_weight *weight, uint64_t ns)
{
	const struct thread_tally *waker = tally_find_thread(views->tally, weight->waker);
	struct profile_row row = {
		.process = views->process,
		.thread = views->thread->row,
		.stack = weight->stack,
		.tags = weight->tags,
		.ns = ns,
		.count = weight->count,
		.state = state,
	};

	if (view != VIEW_WALL && weight->tags & IN_PREEMPTED_HOLD)
		row.state = STATE_RUN_QUEUE;
	if (row.state == STATE_ON_CPU || row.state == STATE_SLEEP) {
		row.activity = weight->activity;
		row.resource = weight->resource;
		row.peer = waker ? waker->row : nullptr;
		row.peer_stack = weight->waker_stack;
	}
	add_row(views, view, row);

	/* The lock-blame view shows the same sleep from the side of the thread that ended it. */
	if (view != VIEW_WALL || row.activity != SLEEP_LOCK || !weight->waker)
		return;
	row.process = waker ? waker->process->row : views->process;
	row.thread = row.peer;
	row.peer = views->thread->row;
	row.peer_stack = weight->stack;
	row.stack = weight->waker_stack
			    ?: stack_push_label(views->tally->stacks, EMPTY_STACK, LABEL_NO_FRAMES);
	row.state = STATE_ON_CPU;
	add_row(views, VIEW_LOCK_BLAME, row);
}

/* Splits `ns` in proportion to the shares, or gives it all to a label if there are none. */
static void split(const struct views *views, enum view view, enum thread_state state,
		  share_fn *share, uint64_t ns)
{
	struct apportion apportion = {.total = ns, .shares = sum_shares(views, share, state)};

	if (!apportion.shares) {
		add_label_row(views, view, state,
			      state == STATE_ON_CPU ? LABEL_NOT_SAMPLED : LABEL_LOST, ns);
		return;
	}
	for (unsigned i = 0; i < weight_count(views); i++) {
		const struct stack_weight *weight = weight_at(views, i);
		uint64_t part_ns = apportion_next(&apportion, share(weight, state));

		if (part_ns)
			add_weight_row(views, view, state, weight, part_ns);
	}
}

/* Splits a state's time in the wall view, and copies the rows to the views of that state. */
static void add_state(const struct views *views, enum thread_state state)
{
	GArray **rows = views->profile->rows;
	unsigned first = rows[VIEW_WALL]->len;
	uint64_t ns = views->thread->row->state_ns[state];
	uint64_t lost_ns = sub_saturating(ns, sum_shares(views, state_share, state));

	if (state == STATE_ON_CPU || lost_ns <= SHORTFALL_TOLERANCE_NS)
		lost_ns = 0;
	add_label_row(views, VIEW_WALL, state, LABEL_LOST, lost_ns);
	split(views, VIEW_WALL, state, state_share, ns - lost_ns);

	for (unsigned i = first; i < rows[VIEW_WALL]->len; i++) {
		struct profile_row *row = &g_array_index(rows[VIEW_WALL], struct profile_row, i);

		if (state == STATE_ON_CPU)
			g_array_append_val(rows[VIEW_CPU], *row);
		if (state == STATE_GIL_WAIT)
			g_array_append_val(rows[VIEW_GIL_WAIT], *row);
		row->stack = stack_push_label(views->tally->stacks, row->stack, state_label(state));
		if (state != STATE_ON_CPU)
			g_array_append_val(rows[VIEW_OFFCPU], *row);
	}
}

/* Without uprobes, time on CPU with the GIL is the holder's share of the thread's samples. */
static void add_held(const struct views *views)
{
	const struct thread_report *row = views->thread->row;
	uint64_t off_cpu_ns = MIN(sum_shares(views, held_share, STATE_SLEEP),
				  row->holds_measured ? row->gil_hold_ns : row->wall_ns);
	struct apportion on_cpu = {.total = row->state_ns[STATE_ON_CPU],
				   .shares = sum_shares(views, state_share, STATE_ON_CPU)};

	split(views, VIEW_GIL_HELD, STATE_SLEEP, held_share, off_cpu_ns);
	split(views, VIEW_GIL_HELD, STATE_ON_CPU, held_share,
	      row->holds_measured
		      ? row->gil_hold_ns - off_cpu_ns
		      : apportion_next(&on_cpu, sum_shares(views, held_share, STATE_ON_CPU)));
}

static void add_blame(const struct views *views)
{
	for (unsigned i = 0; i < weight_count(views); i++) {
		const struct stack_weight *weight = weight_at(views, i);

		if (!weight->sampled && !weight->loop_stall && weight->blame)
			add_weight_row(views, VIEW_GIL_BLAME, STATE_SLEEP, weight, weight->blame);
	}
	split(views, VIEW_GIL_BLAME, STATE_ON_CPU, running_blame_share,
	      views->thread->running_blame_ns);
}

static void add_loop_stalls(const struct views *views)
{
	for (unsigned i = 0; i < weight_count(views); i++) {
		const struct stack_weight *weight = weight_at(views, i);
		struct loop_stall_row row = {views->process, views->thread->row,
					     weight->stack,  weight->count,
					     weight->blame,  weight->longest_ns};

		if (weight->loop_stall)
			g_array_append_val(views->profile->loop_stalls, row);
	}
}

/*
 * Makes a process's blame equal its waiting. Blame is counted from switch to switch, while the
 * totals give a waiter's wake-up latency to its CPU time. The GIL is free during that latency, so
 * the excess comes off the free time first. What has to come off the holders is a correction.
 */
static void settle_blame(const struct views *views, unsigned first_row, uint64_t waited_ns,
			 uint64_t free_ns)
{
	GArray *rows = views->profile->rows[VIEW_GIL_BLAME];
	struct apportion blame = {.total = waited_ns};

	for (unsigned i = first_row; i < rows->len; i++)
		blame.shares += g_array_index(rows, struct profile_row, i).ns;
	for (unsigned i = first_row; blame.shares > waited_ns && i < rows->len; i++) {
		struct profile_row *row = &g_array_index(rows, struct profile_row, i);

		row->ns = apportion_next(&blame, row->ns);
	}
	views->tally->report->losses[LOSS_BLAME_CORRECTION_NS] +=
		loss_beyond_rounding(sub_saturating(blame.shares, waited_ns), waited_ns);
	free_ns = MIN(free_ns, sub_saturating(waited_ns, blame.shares));
	add_label_row(views, VIEW_GIL_BLAME, STATE_GIL_WAIT, LABEL_GIL_FREE, free_ns);
	add_label_row(views, VIEW_GIL_BLAME, STATE_GIL_WAIT, LABEL_HOLDER_UNKNOWN,
		      sub_saturating(waited_ns, blame.shares + free_ns));
}

/* This changes the weights' keys, so their index goes. */
static void label_weights(struct thread_tally *thread, struct stack_table *stacks)
{
	g_clear_pointer(&thread->weight_index, g_hash_table_unref);
	for (unsigned i = 0; thread->weights && i < thread->weights->len; i++) {
		struct stack_weight *weight = thread->weights->pdata[i];

		if (weight->stack == EMPTY_STACK)
			weight->stack = stack_push_label(stacks, EMPTY_STACK, LABEL_NO_FRAMES);
		weight->stack = stack_push_tags(stacks, weight->stack, weight->tags);
	}
}

static void add_process(struct views *views, const struct process_tally *process)
{
	unsigned first_blame_row = views->profile->rows[VIEW_GIL_BLAME]->len;
	uint64_t waited_ns = 0, free_ns = 0;

	views->process = process->row;
	for (unsigned i = 0; i < process->threads->len; i++)
		label_weights(process->threads->pdata[i], views->tally->stacks);
	sample_pooling_lend_stops(process->threads, views->tally->stacks,
				  views->tally->report->exact_stop_ns);
	sample_pooling_apply(process->threads, views->tally->stacks,
			     NS_PER_SECOND / views->tally->report->settings.sample_hz);
	for (unsigned i = 0; i < process->threads->len; i++) {
		struct thread_tally *thread = process->threads->pdata[i];

		views->thread = thread;
		if (views->tally->report->exact_stop_ns)
			short_stops_fit(thread, views->tally->stacks);
		for (int state = 0; state < STATE_COUNT; state++)
			add_state(views, state);
		add_held(views);
		add_blame(views);
		add_loop_stalls(views);
		waited_ns += thread->row->state_ns[STATE_GIL_WAIT];
		free_ns += thread->free_gil_ns;
		g_clear_pointer(&thread->weights, g_ptr_array_unref); /* lowers the peak */
	}
	views->thread = nullptr;
	settle_blame(views, first_blame_row, waited_ns, free_ns);
}

struct profile *views_build(struct tally *tally)
{
	struct views views = {.tally = tally, .profile = profile_new(tally->report, tally->stacks)};

	for (unsigned i = 0; i < tally->processes->len; i++)
		add_process(&views, tally->processes->pdata[i]);
	return views.profile;
}
