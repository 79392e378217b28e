#include "account/track_stacks.h"

#include "account/apportion.h"
#include "base/saturating.h"

/*
 * Samples are placed in runs of this many. Weighing each by the distance to its neighbours would
 * shortchange brief functions, and longer runs would let stacks drift in time.
 */
#define SAMPLES_PER_RUN 32
#define FITTING_ROUNDS 8

struct sample {
	const struct time_bin *bin; /* nullptr if it stands for a row of the wall view */
	uint64_t weight;	    /* a count at first, and nanoseconds once fitted */
	uint32_t stack;
	uint16_t tags;

	/* By enum grouping: the time that it shares with others. Each may be nullptr. */
	struct apportion *margins[2];
};

enum grouping {
	BY_RUN,
	BY_STACK,
};

static bool lacks_stack(const struct piece *piece, enum thread_state state)
{
	return piece->state == state && piece->stack == STACK_NOT_SAMPLED;
}

/* Counts the time that lacks a stack, up to moments that never go back. */
struct clock {
	const GArray *pieces;
	enum thread_state state;
	guint next;
	uint64_t passed_ns;
};

static uint64_t clock_at(struct clock *clock, uint64_t ns)
{
	for (; clock->next < clock->pieces->len; clock->next++) {
		struct piece piece = *piece_at(clock->pieces, clock->next);

		if (!lacks_stack(&piece, clock->state))
			continue;
		if (piece.end_ns > ns)
			return clock->passed_ns + piece_cut(&piece,
							    sub_saturating(ns, piece.start_ns),
							    piece.end_ns - piece.start_ns)
							  .ns;
		clock->passed_ns += piece.ns;
	}
	return clock->passed_ns;
}

/* Each run stands for the time up to halfway to the next run's first sample. */
static void group_by_run(struct sample *samples, size_t count, struct clock clock,
			 struct apportion *runs)
{
	uint64_t left = 0, given_ns = 0;

	for (size_t i = 0; i < count; i++)
		left += samples[i].weight;
	for (size_t end = 0; end < count; runs++) {
		uint64_t size = 0, last_ns = 0, border_ns;

		do {
			size += samples[end].weight;
			last_ns = MAX(last_ns, samples[end].bin->end_ns);
			samples[end].margins[BY_RUN] = runs;
		} while (++end < count &&
			 (size < SAMPLES_PER_RUN || left - size < SAMPLES_PER_RUN ||
			  samples[end].bin->bin == samples[end - 1].bin->bin));
		left -= size;
		border_ns = clock_at(&clock, end < count ? last_ns : UINT64_MAX);
		if (end < count)
			border_ns = (border_ns + clock_at(&clock, samples[end].bin->start_ns)) / 2;
		runs->total = sub_saturating(border_ns, given_ns);
		given_ns += runs->total;
	}
}

/* A row's stack ends in labels that a span's does not have. */
static void *stack_key(const struct track *track, uint32_t stack, uint16_t tags)
{
	while (stack != EMPTY_STACK && stack != STACK_LEFT_OUT &&
	       stack_frame(track->stacks, stack)->kind == FRAME_LABEL)
		stack = stack_parent(track->stacks, stack);
	return GSIZE_TO_POINTER((uint64_t)stack << 16 | (tags & ~IN_SHORT_STOP));
}

static guint hash_key(const void *key)
{
	return (guint)(GPOINTER_TO_SIZE(key) * 0x9e3779b97f4a7c15 >> 32);
}

/* From stack_key() to a margin: what the wall view gives a stack beyond the pieces that have it. */
static GHashTable *unplaced_time(const struct track *track, const GArray *pieces,
				 enum thread_state state)
{
	GHashTable *margins = g_hash_table_new_full(hash_key, nullptr, nullptr, g_free);

	for (size_t i = 0; i < track->row_count; i++) {
		const struct profile_row *row = track->rows[i].row;
		void *key = stack_key(track, row->stack, row->tags);
		struct apportion *margin = g_hash_table_lookup(margins, key);

		if (row->state != state)
			continue;
		if (!margin)
			g_hash_table_insert(margins, key, margin = g_new0(struct apportion, 1));
		margin->total += row->ns;
	}
	for (guint i = 0; i < pieces->len && g_hash_table_size(margins); i++) {
		const struct piece *piece = piece_at(pieces, i);
		struct apportion *margin;

		if (piece->state != state || piece->stack == STACK_NOT_SAMPLED)
			continue;
		margin = g_hash_table_lookup(margins, stack_key(track, piece->stack, piece->tags));
		if (margin)
			margin->total = sub_saturating(margin->total, piece->ns);
	}
	return margins;
}

static void fit(struct sample *samples, size_t count, enum grouping grouping)
{
	struct apportion *margin;

	for (size_t i = 0; i < count; i++)
		if ((margin = samples[i].margins[grouping]))
			*margin = (struct apportion){.total = margin->total};
	for (size_t i = 0; i < count; i++)
		if ((margin = samples[i].margins[grouping]))
			margin->shares += samples[i].weight;
	for (size_t i = 0; i < count; i++)
		if ((margin = samples[i].margins[grouping]))
			samples[i].weight = apportion_next(margin, samples[i].weight);
}

/* Iterative proportional fitting. Stacks come last, so their totals are the ones that are exact. */
static void weigh(const struct track *track, struct sample *samples, size_t count,
		  struct clock clock, GHashTable *unplaced)
{
	g_autofree struct apportion *runs = g_new0(struct apportion, count);

	group_by_run(samples, count, clock, runs);
	for (size_t i = 0; i < count && g_hash_table_size(unplaced); i++)
		samples[i].margins[BY_STACK] = g_hash_table_lookup(
			unplaced, stack_key(track, samples[i].stack, samples[i].tags));
	for (int round = 0; round < FITTING_ROUNDS; round++) {
		fit(samples, count, BY_RUN);
		fit(samples, count, BY_STACK);
	}
}

/*
 * With no samples to place them by, as for pooled stacks, the wall view's rows are used in order.
 */
static void add_rows_as_samples(const struct track *track, enum thread_state state,
				GHashTable *unplaced, GArray *samples)
{
	for (size_t i = 0; i < track->row_count; i++) {
		const struct profile_row *row = track->rows[i].row;
		struct sample sample = {.stack = stack_parent(track->stacks, row->stack)};
		struct apportion *margin;

		if (row->state != state)
			continue;
		margin = g_hash_table_lookup(unplaced, stack_key(track, row->stack, row->tags));
		sample.weight = MIN(row->ns, margin->total);
		margin->total -= sample.weight;
		g_array_append_val(samples, sample);
	}
}

/* Lays the samples end to end along the time that lacks a stack, scaled to fill it exactly. */
static GArray *place(const GArray *bare, enum thread_state state, const GArray *samples,
		     uint64_t total_ns)
{
	GArray *pieces = g_array_sized_new(FALSE, FALSE, sizeof(struct piece), bare->len);
	const struct sample *sample = nullptr;
	struct apportion whole = {.total = total_ns};
	uint64_t sample_ns = 0;
	guint next = 0;

	for (guint i = 0; i < samples->len; i++)
		whole.shares += g_array_index(samples, struct sample, i).weight;
	for (guint i = 0; i < bare->len; i++) {
		struct piece rest = *piece_at(bare, i);

		while (lacks_stack(&rest, state) && rest.ns && (sample_ns || next < samples->len)) {
			struct piece piece;

			if (!sample_ns) {
				sample = &g_array_index(samples, struct sample, next++);
				sample_ns = apportion_next(&whole, sample->weight);
				continue;
			}
			piece = piece_cut(&rest, sample_ns, rest.ns);
			piece.stack = sample->stack;
			piece.tags = sample->tags;
			pieces_append(pieces, piece);
			sample_ns -= piece.ns;
		}
		pieces_append(pieces, rest);
	}
	return pieces;
}

GArray *track_stacks_fill(const struct track *track, GArray *pieces, enum thread_state state)
{
	struct clock clock = {.pieces = pieces, .state = state}, whole = clock;
	uint64_t total_ns = clock_at(&whole, UINT64_MAX);
	g_autoptr(GHashTable) unplaced = nullptr;
	g_autoptr(GArray) samples = nullptr;
	GArray *filled;

	if (!total_ns)
		return pieces;
	unplaced = unplaced_time(track, pieces, state);
	samples = g_array_new(FALSE, FALSE, sizeof(struct sample));
	for (size_t i = 0; i < track->sample_count; i++) {
		const struct time_bin *bin = &track->samples[i];

		if (bin->state == state)
			g_array_append_vals(
				samples,
				(&(struct sample){bin, bin->amount, bin->stack, bin->tags, {0}}),
				1);
	}
	if (samples->len)
		weigh(track, (struct sample *)samples->data, samples->len, clock, unplaced);
	else
		add_rows_as_samples(track, state, unplaced, samples);
	filled = place(pieces, state, samples, total_ns);
	g_array_unref(pieces);
	return filled;
}
