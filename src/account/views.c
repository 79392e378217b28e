#include "account/views.h"

#include "account/sample_pooling.h"
#include "live/weights.h"

/* Weights and totals are read at slightly different moments. A larger shortfall was lost. */
#define SHORTFALL_TOLERANCE_NS (200 * NS_PER_US)

uint32_t views_resolve(struct resolver *resolver, const struct traced_thread *thread,
		       uint64_t stack_id)
{
	if (stack_id == STACK_AT_ATTACH)
		return thread->attach_stack;
	return stack_id == thread->rewalked_id ? thread->rewalked_stack
					       : resolver_stack(resolver, stack_id);
}

static void add_row(struct views *views, enum view view, const struct thread_report *thread,
		    uint32_t stack, uint32_t tags, uint64_t ns)
{
	struct profile_row row = {.process = views->process,
				  .thread = thread,
				  .stack = stack,
				  .tags = tags,
				  .ns = ns};

	if (ns)
		g_array_append_val(views->profile->rows[view], row);
}

static uint32_t lone_label(struct views *views, enum label label)
{
	return stack_push_label(views->stacks, EMPTY_STACK, label);
}

/* Rounds the running sum and not each part, so that the parts add up exactly. */
struct scale {
	uint64_t from;
	uint64_t to;
	uint64_t taken;
	uint64_t given;
};

static uint64_t scale_next(struct scale *scale, uint64_t share)
{
	uint64_t before = scale->given;

	scale->taken += share;
	scale->given = (uint64_t)((unsigned __int128)scale->taken * scale->to / scale->from);
	return scale->given - before;
}

static uint64_t sum_shares(const struct thread_parts *thread)
{
	uint64_t sum = 0;

	for (unsigned i = 0; i < thread->count; i++)
		sum += thread->parts[i].share;
	return sum;
}

/* Splits `ns` in proportion to the shares, or gives it all to `label` if there are none. */
static void split(const struct thread_parts *thread, enum view view, uint64_t ns, enum label label)
{
	struct scale scale = {.from = sum_shares(thread), .to = ns};

	if (!ns)
		return;
	if (!scale.from) {
		add_row(thread->views, view, thread->row, lone_label(thread->views, label), 0, ns);
		return;
	}
	for (unsigned i = 0; i < thread->count; i++) {
		const struct part *part = &thread->parts[i];

		add_row(thread->views, view, thread->row, part->stack, part->tags,
			scale_next(&scale, part->share));
	}
}

static void split_exact(const struct thread_parts *thread, enum view view, uint64_t ns)
{
	uint64_t lost = sub_saturating(ns, sum_shares(thread));

	if (lost > SHORTFALL_TOLERANCE_NS) {
		add_row(thread->views, view, thread->row, lone_label(thread->views, LABEL_LOST), 0,
			lost);
		ns -= lost;
	}
	split(thread, view, ns, LABEL_LOST);
}

/* Rows go first into the wall view bare, to be copied to the others and then labelled. */
static void add_state(struct thread_parts *thread, enum thread_state state)
{
	struct views *views = thread->views;
	GArray **rows = views->profile->rows;
	unsigned first = rows[VIEW_WALL]->len;

	for (unsigned i = 0; i < thread->count; i++)
		thread->parts[i].share = thread->parts[i].weight.state_ns[state];
	if (state == STATE_ON_CPU)
		split(thread, VIEW_WALL, thread->row->state_ns[state], LABEL_NOT_SAMPLED);
	else
		split_exact(thread, VIEW_WALL, thread->row->state_ns[state]);

	for (unsigned i = first; i < rows[VIEW_WALL]->len; i++) {
		struct profile_row *row = &g_array_index(rows[VIEW_WALL], struct profile_row, i);

		if (state == STATE_ON_CPU)
			g_array_append_val(rows[VIEW_CPU], *row);
		if (state == STATE_GIL_WAIT)
			g_array_append_val(rows[VIEW_GIL_WAIT], *row);
		row->stack = stack_push_label(views->stacks, row->stack, state_label(state));
		if (state != STATE_ON_CPU)
			g_array_append_val(rows[VIEW_OFFCPU], *row);
	}
}

static void add_held(struct thread_parts *thread)
{
	const struct thread_report *row = thread->row;
	uint64_t samples = 0, off_cpu_ns, on_cpu_ns = 0;

	for (unsigned i = 0; i < thread->count; i++) {
		struct part *part = &thread->parts[i];
		const __u64 *state_ns = part->weight.state_ns;

		part->share = part->tags & IN_HOLD
				      ? state_ns[STATE_RUN_QUEUE] + state_ns[STATE_SLEEP]
				      : 0;
		samples += state_ns[STATE_ON_CPU];
	}
	off_cpu_ns = MIN(sum_shares(thread), row->holds_measured ? row->gil_hold_ns : row->wall_ns);
	split(thread, VIEW_GIL_HELD, off_cpu_ns, LABEL_LOST);

	for (unsigned i = 0; i < thread->count; i++) {
		struct part *part = &thread->parts[i];

		part->share = part->tags & IN_HOLD ? part->weight.state_ns[STATE_ON_CPU] : 0;
	}
	if (row->holds_measured)
		on_cpu_ns = row->gil_hold_ns - off_cpu_ns;
	else if (samples)
		on_cpu_ns = scale_next(
			&(struct scale){.from = samples, .to = row->state_ns[STATE_ON_CPU]},
			sum_shares(thread));
	split(thread, VIEW_GIL_HELD, on_cpu_ns, LABEL_NOT_SAMPLED);
}

static void add_blame(struct thread_parts *thread)
{
	for (unsigned i = 0; i < thread->count; i++) {
		struct part *part = &thread->parts[i];

		part->share = part->sampled ? part->weight.blame : 0;
		if (!part->sampled)
			add_row(thread->views, VIEW_GIL_BLAME, thread->row, part->stack, part->tags,
				part->weight.blame);
	}
	split(thread, VIEW_GIL_BLAME, thread->running_blame_ns, LABEL_NOT_SAMPLED);
}

static void gather_parts(struct thread_parts *parts, struct traced_thread *thread)
{
	struct views *views = parts->views;
	GHashTableIter entries;
	void *pointer;

	g_hash_table_iter_init(&entries, thread->weights);
	while (g_hash_table_iter_next(&entries, &pointer, NULL)) {
		struct stack_weight *entry = pointer;
		struct weight weight = weights_take(entry);
		uint32_t stack;

		if (!memcmp(&weight, &(struct weight){0}, sizeof(weight)))
			continue;
		stack = views_resolve(views->resolver, thread, entry->key.stack);
		if (stack == EMPTY_STACK)
			stack = lone_label(views, LABEL_NO_FRAMES);
		parts->parts[parts->count++] = (struct part){
			.stack = stack_push_tags(views->stacks, stack, entry->key.tags),
			.tags = entry->key.tags,
			.sampled = entry->key.sampled,
			.weight = weight,
		};
	}
}

void views_add_thread(struct views *views, const struct thread_report *row,
		      struct traced_thread *thread)
{
	unsigned most = thread->weights ? g_hash_table_size(thread->weights) : 0;
	struct thread_totals *reported = &thread->reported;
	struct thread_parts parts = {
		.views = views,
		.row = row,
		.creator_stack = thread->creator_stack,
		.running_blame_ns =
			sub_saturating(thread->totals.running_blame_ns, reported->running_blame_ns),
		.parts = g_new(struct part, most + BORROWED_PARTS),
	};

	if (most)
		gather_parts(&parts, thread);
	g_array_append_val(views->threads, parts);
	reported->running_blame_ns += parts.running_blame_ns;
	views->free_gil_ns += sub_saturating(thread->totals.free_gil_ns, reported->free_gil_ns);
	reported->free_gil_ns = thread->totals.free_gil_ns;
}

void views_begin_process(struct views *views, const struct process_report *process)
{
	views->process = process;
	views->threads = g_array_new(FALSE, FALSE, sizeof(struct thread_parts));
	views->free_gil_ns = 0;
}

/*
 * Blame is counted from switch to switch, while the totals give a waiter's wake-up latency to its
 * CPU time. The GIL is free during that latency, so the excess comes off the free time first.
 */
static void settle_blame(struct views *views, unsigned first_row)
{
	GArray *rows = views->profile->rows[VIEW_GIL_BLAME];
	struct scale scale = {0};
	uint64_t free_ns;

	for (unsigned i = 0; i < views->process->threads->len; i++) {
		const struct thread_report *thread = views->process->threads->pdata[i];

		scale.to += thread->state_ns[STATE_GIL_WAIT];
	}
	for (unsigned i = first_row; i < rows->len; i++)
		scale.from += g_array_index(rows, struct profile_row, i).ns;
	for (unsigned i = first_row; scale.from > scale.to && i < rows->len; i++) {
		struct profile_row *row = &g_array_index(rows, struct profile_row, i);

		row->ns = scale_next(&scale, row->ns);
	}
	free_ns = MIN(views->free_gil_ns, sub_saturating(scale.to, scale.from));
	add_row(views, VIEW_GIL_BLAME, NULL, lone_label(views, LABEL_GIL_FREE), 0, free_ns);
	add_row(views, VIEW_GIL_BLAME, NULL, lone_label(views, LABEL_HOLDER_UNKNOWN), 0,
		sub_saturating(scale.to, scale.from + free_ns));
}

void views_end_process(struct views *views)
{
	g_autoptr(GArray) threads = g_steal_pointer(&views->threads);
	unsigned first_blame_row = views->profile->rows[VIEW_GIL_BLAME]->len;

	sample_pooling_apply(threads, views->stacks, views->sample_period_ns);
	for (unsigned i = 0; i < threads->len; i++) {
		struct thread_parts *thread = &g_array_index(threads, struct thread_parts, i);

		for (int state = 0; state < STATE_COUNT; state++)
			add_state(thread, state);
		add_held(thread);
		add_blame(thread);
		g_free(thread->parts);
	}
	settle_blame(views, first_blame_row);
}
