#include "account/timeline.h"

#include <inttypes.h>
#include <string.h>

#include "account/holders.h"
#include "account/markers.h"
#include "base/compare.h"
#include "base/text.h"

enum {
	MAX_SUMS = 100000,     /* in each table of time bins */
	MAX_THREADS = 1 << 16, /* whose progress is remembered at once */
	GENERATION = 1 << 14,  /* waits and blockers */
	PINNED_FRACTION = 10,  /* of the budget */
	SLACK_FRACTION = 4,    /* of the budget: how many more are kept between two prunings */
};

struct progress {
	uint64_t cpu_end_ns;
	uint64_t hold_end_ns;
};

struct timeline {
	struct timeline_result result;
	GArray *markers;
	uint64_t least_rank; /* that is still kept */
	uint64_t pinned;
	uint64_t left_out;
	uint64_t blockers_left_out; /* counted apart, since with uprobes none is drawn */
	bool has_summed_spans;
	struct time_bins *sums;
	struct time_bins *samples;
	GHashTable *threads; /* from key to struct progress */

	/*
	 * A blocker is the part of a hold that made others wait. It can arrive after those waits,
	 * so they are held back for a generation before their holder is looked up.
	 */
	struct holders *holders;
	GArray *new_waits;
	GArray *old_waits;
	unsigned generation_size;

	const struct report *report; /* once it is being finished */
	GArray *rows;		     /* struct track_row; nullptr until it is finished */
};

struct timeline *timeline_new(const struct timeline_options *options)
{
	struct timeline *timeline = g_new0(struct timeline, 1);

	timeline->result.options = *options;
	timeline->result.options.marker_budget = options->marker_budget ?: TIMELINE_DEFAULT_BUDGET;
	timeline->markers = markers_new(1);
	timeline->sums = time_bins_new(MAX_SUMS);
	timeline->samples = time_bins_new(MAX_SUMS);
	timeline->threads = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
	timeline->holders = holders_new();
	timeline->new_waits = markers_new(0);
	timeline->old_waits = markers_new(0);
	return timeline;
}

void timeline_free(struct timeline *timeline)
{
	if (!timeline)
		return;
	g_clear_pointer(&timeline->rows, g_array_unref);
	g_array_unref(timeline->old_waits);
	g_array_unref(timeline->new_waits);
	holders_free(timeline->holders);
	g_hash_table_unref(timeline->threads);
	time_bins_free(timeline->samples);
	time_bins_free(timeline->sums);
	g_array_unref(timeline->markers);
	g_free(timeline->result.left_out);
	g_free(timeline);
}

static uint64_t rank_of(const struct marker *marker)
{
	return marker->pinned ? INT64_MAX : marker_length(marker);
}

static void add_to_sums(struct timeline *timeline, const struct marker *marker)
{
	for (int state = 0; marker_has_weight(marker) && state <= STATE_UNKNOWN; state++) {
		bool bare = marker_lacks_stack(marker, state);

		if (marker_weight(marker, state))
			time_bins_add(timeline->sums,
				      &(struct time_bin){
					      .thread = marker->thread,
					      .start_ns = marker->start_ns,
					      .end_ns = marker->end_ns,
					      .amount = marker_weight(marker, state),
					      .stack = bare ? STACK_NOT_SAMPLED : marker->stack,
					      .tags = bare ? 0 : marker->tags,
					      .state = state,
				      });
	}
}

/* A marker that is too short is counted, and its time is summed. */
static bool admit(struct timeline *timeline, const struct marker *marker)
{
	if (rank_of(marker) >= timeline->least_rank)
		return true;
	++*(marker->kind == MARKER_BLOCKER ? &timeline->blockers_left_out : &timeline->left_out);
	add_to_sums(timeline, marker);
	return false;
}

static void sift(struct timeline *timeline, bool (*keep)(struct timeline *, const struct marker *))
{
	guint kept = 0;

	for (guint i = 0; i < timeline->markers->len; i++)
		if (keep(timeline, marker_at(timeline->markers, i)))
			*marker_at(timeline->markers, kept++) = *marker_at(timeline->markers, i);
	g_array_set_size(timeline->markers, kept);
}

/* Finds, bit by bit, the lowest rank at which the budget holds, and leaves out all below it. */
static void prune(struct timeline *timeline)
{
	uint64_t budget = timeline->result.options.marker_budget, too_low = 0, bits = 0;
	guint count = timeline->markers->len;
	g_autofree uint64_t *ranks = g_new(uint64_t, count);

	for (guint i = 0; i < count; i++) {
		ranks[i] = rank_of(marker_at(timeline->markers, i));
		bits |= ranks[i] == INT64_MAX ? 0 : ranks[i];
	}
	for (int bit = (int)g_bit_storage(bits) - 1; count > budget && bit >= 0; bit--) {
		uint64_t trial = too_low | 1ULL << bit, kept = 0;

		for (guint i = 0; i < count; i++)
			kept += ranks[i] >= trial;
		too_low = kept > budget ? trial : too_low;
	}
	if (count > budget)
		timeline->least_rank = MAX(timeline->least_rank, too_low + 1);
	sift(timeline, admit);
}

static void store(struct timeline *timeline, const struct marker *marker)
{
	uint64_t budget = timeline->result.options.marker_budget;

	if (!admit(timeline, marker))
		return;
	g_array_append_vals(timeline->markers, marker, 1);
	if (timeline->markers->len > budget + budget / SLACK_FRACTION)
		prune(timeline);
}

/* Instants and gaps matter whatever their length, but must not crowd out the rest. */
static void store_pinned(struct timeline *timeline, struct marker marker)
{
	marker.pinned =
		timeline->pinned++ < timeline->result.options.marker_budget / PINNED_FRACTION;
	store(timeline, &marker);
}

static void end_generation(struct timeline *timeline)
{
	GArray *waits = timeline->old_waits;

	for (guint i = 0; i < waits->len; i++) {
		holders_name(timeline->holders, marker_at(waits, i));
		store(timeline, marker_at(waits, i));
	}
	timeline->old_waits = timeline->new_waits;
	timeline->new_waits = g_array_set_size(waits, 0);
	timeline->generation_size = 0;
	holders_age(timeline->holders);
}

static struct progress *progress_of(struct timeline *timeline, uint64_t thread)
{
	struct progress *progress =
		g_hash_table_lookup(timeline->threads, GSIZE_TO_POINTER(thread));

	if (!progress) {
		/*
		 * No span says that a thread has exited, so the table is emptied when full. A live
		 * thread then misses at most one gap and one "No GIL" marker.
		 */
		if (g_hash_table_size(timeline->threads) == MAX_THREADS)
			g_hash_table_remove_all(timeline->threads);
		progress = g_new0(struct progress, 1);
		g_hash_table_insert(timeline->threads, GSIZE_TO_POINTER(thread), progress);
	}
	return progress;
}

/* The time between the end of the previous marker and this one; false if there is none. */
static bool step(uint64_t *previous_end_ns, const struct marker *marker, enum marker_kind kind,
		 struct marker *between)
{
	bool apart = *previous_end_ns && *previous_end_ns < marker->start_ns;

	if (apart)
		*between = (struct marker){.start_ns = *previous_end_ns,
					   .end_ns = marker->start_ns,
					   .thread = marker->thread,
					   .kind = kind};
	*previous_end_ns = MAX(*previous_end_ns, marker->end_ns);
	return apart;
}

static void add_sample(struct timeline *timeline, const struct span *span, enum thread_state state)
{
	time_bins_add(timeline->samples, &(struct time_bin){
						 .thread = span->thread,
						 .start_ns = span->start_ns,
						 .end_ns = span->start_ns,
						 .amount = 1,
						 .stack = span->stack,
						 .tags = span->tags,
						 .state = state,
					 });
}

static void add_cpu(struct timeline *timeline, const struct span *span, struct marker *marker)
{
	struct progress *progress = progress_of(timeline, span->thread);
	struct marker gap;

	/* It ended just after the edge of its segment, and came whole as well. */
	if (span->unfinished && span->start_ns < progress->cpu_end_ns)
		return;
	memcpy(marker->state_ns, span->state_ns, sizeof(marker->state_ns));
	if (step(&progress->cpu_end_ns, marker, MARKER_GAP, &gap))
		store_pinned(timeline, gap);
	for (int state = STATE_ON_CPU + 1; state < STATE_COUNT; state++)
		if (span->tags & IN_SHORT_STOP && span->stack != EMPTY_STACK &&
		    span->state_ns[state])
			add_sample(timeline, span, state);
	if (span->kind == SPAN_SUMMED) {
		timeline->has_summed_spans = true;
		marker->tags = IN_SHORT_STOP;
		add_to_sums(timeline, marker);
	} else {
		store(timeline, marker);
	}
}

static void add_hold(struct timeline *timeline, const struct marker *hold, uint64_t probed_since_ns)
{
	struct marker without;

	if (step(&progress_of(timeline, hold->thread)->hold_end_ns, hold, MARKER_NO_GIL,
		 &without) &&
	    without.start_ns >= probed_since_ns)
		store(timeline, &without);
	store(timeline, hold);
}

static void add_contention(struct timeline *timeline, const struct marker *marker)
{
	if (marker->kind == MARKER_BLOCKER)
		holders_add(timeline->holders, marker);
	if (marker->kind == MARKER_GIL_WAIT && rank_of(marker) >= timeline->least_rank)
		g_array_append_vals(timeline->new_waits, marker, 1);
	else
		store(timeline, marker);
	if (++timeline->generation_size == GENERATION)
		end_generation(timeline);
}

void timeline_add(struct timeline *timeline, const struct span *span)
{
	static const uint8_t kinds[SPAN_KIND_COUNT] = {
		[SPAN_ON_CPU] = MARKER_ON_CPU,	     [SPAN_OFF_CPU] = MARKER_OFF_CPU,
		[SPAN_GIL_WAIT] = MARKER_GIL_WAIT,   [SPAN_GIL_HOLD] = MARKER_HOLD,
		[SPAN_GIL_BLOCKER] = MARKER_BLOCKER, [SPAN_GC] = MARKER_GC,
		[SPAN_CREATED] = MARKER_CREATED,     [SPAN_LOOP_STALL] = MARKER_LOOP_STALL,
		[SPAN_SUMMED] = MARKER_OFF_CPU,
	};
	struct marker marker = {
		.start_ns = span->start_ns,
		.end_ns = MAX(span->start_ns, span->end_ns),
		.thread = span->thread,
		.gil = span->gil,
		.stack = span->stack,
		.syscall = span->syscall,
		.peer_tid = span->peer_tid,
		.peer_stack = span->peer_stack,
		.tags = span->tags,
		.kind = kinds[span->kind],
		.activity = span->activity,
	};

	if (timeline->rows)
		return;
	switch (span->kind) {
	case SPAN_ON_CPU:
	case SPAN_OFF_CPU:
	case SPAN_SUMMED:
		add_cpu(timeline, span, &marker);
		break;
	case SPAN_GIL_WAIT:
	case SPAN_GIL_BLOCKER:
		add_contention(timeline, &marker);
		break;
	case SPAN_GIL_HOLD:
		add_hold(timeline, &marker, span->probed_since_ns);
		break;
	case SPAN_GC:
	case SPAN_LOOP_STALL:
		store(timeline, &marker);
		break;
	case SPAN_KIND_COUNT:
		return;
	case SPAN_CREATED:
		store_pinned(timeline, marker);
		break;
	case SPAN_SAMPLE:
		add_sample(timeline, span, STATE_ON_CPU);
		break;
	}
}

static bool is_shown(struct timeline *timeline, const struct marker *marker)
{
	/* With uprobes a blocker only serves to name holders. */
	if (marker->kind == MARKER_BLOCKER && timeline->report->settings.uprobes)
		return false;
	return marker->end_ns >= timeline->report->start_ns &&
	       (marker->kind != MARKER_NO_GIL || timeline->result.holds_complete);
}

static char *describe_left_out(const struct timeline *timeline, const struct report *report)
{
	GString *text = g_string_new(nullptr);

	if (timeline->has_summed_spans)
		g_string_printf(text,
				"To keep the recording cheap, intervals shorter than %s were "
				"summed, and most have no marker.%s",
				text_duration(report->exact_stop_ns).text,
				timeline->left_out ? " " : "");
	if (timeline->left_out)
		g_string_append_printf(
			text,
			"To stay within %" PRIu64
			" markers (--max-markers), the timeline leaves out %" PRIu64
			" shorter than %s. Samples still count their time, placed to within %s.",
			timeline->result.options.marker_budget, timeline->left_out,
			text_duration(timeline->least_rank).text,
			text_duration(MAX(time_bins_bin_ns(timeline->sums), timeline->least_rank))
				.text);
	return g_string_free(text, !text->len);
}

static int compare_rows(const void *left, const void *right)
{
	const struct track_row *a = left, *b = right;

	return COMPARE(a->thread, b->thread);
}

static GArray *rows_by_thread(const GArray *view)
{
	GArray *rows = g_array_sized_new(FALSE, FALSE, sizeof(struct track_row), view->len + 1);

	for (guint i = 0; i < view->len; i++) {
		const struct profile_row *row = &g_array_index(view, struct profile_row, i);

		g_array_append_vals(rows, (&(struct track_row){row->thread->key, row}), 1);
	}
	g_array_sort(rows, compare_rows);
	return rows;
}

static void finish_markers(struct timeline *timeline, const struct report *report)
{
	end_generation(timeline);
	end_generation(timeline);
	g_clear_pointer(&timeline->holders, holders_free);
	prune(timeline);
	markers_name_holders(timeline->markers);

	/* A lost hold leaves no trace in the spans, and would be drawn as time without the GIL. */
	timeline->result.holds_complete = !report->losses[LOSS_EVENTS];
	timeline->report = report;
	sift(timeline, is_shown);
	markers_sort(timeline->markers);
	markers_join_loop_steps(timeline->markers);
	markers_add_code_types(timeline->markers);
	prune(timeline);
	timeline->left_out += report->settings.uprobes ? 0 : timeline->blockers_left_out;
}

const struct timeline_result *timeline_finish(struct timeline *timeline,
					      const struct profile *profile)
{
	struct track *all = &timeline->result.all;

	if (timeline->rows)
		return &timeline->result;
	finish_markers(timeline, profile->report);
	timeline->rows = rows_by_thread(profile->rows[VIEW_WALL]);
	timeline->result.left_out = describe_left_out(timeline, profile->report);
	all->markers = marker_at(timeline->markers, 0);
	all->marker_count = timeline->markers->len;
	all->sums = time_bins_finish(timeline->sums, &all->sum_count);
	all->samples = time_bins_finish(timeline->samples, &all->sample_count);
	all->rows = (const struct track_row *)timeline->rows->data;
	all->row_count = timeline->rows->len;
	all->stacks = profile->stacks;
	return &timeline->result;
}
