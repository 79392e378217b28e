#include "account/timeline.h"

#include <inttypes.h>
#include <string.h>

#include "account/holders.h"
#include "account/marker_store.h"
#include "base/compare.h"
#include "base/text.h"

enum {
	MAX_THREADS = 1 << 16, /* whose progress is remembered at once */
	GENERATION = 1 << 14,  /* how many waits and blockers make one */
};

struct progress {
	uint64_t cpu_end_ns;
	uint64_t hold_end_ns;
};

struct timeline {
	struct timeline_result result;
	struct marker_store store;
	bool has_summed_spans;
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

	GArray *rows; /* struct track_row; nullptr until it is finished */
};

struct timeline *timeline_new(const struct timeline_options *options)
{
	struct timeline *timeline = g_new0(struct timeline, 1);

	timeline->result.options = *options;
	timeline->result.options.marker_budget = options->marker_budget ?: TIMELINE_DEFAULT_BUDGET;
	marker_store_init(&timeline->store, timeline->result.options.marker_budget);
	timeline->samples = time_bins_new(MAX_TIME_BINS);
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
	marker_store_clear(&timeline->store);
	g_free(timeline->result.left_out);
	g_free(timeline);
}

static void end_generation(struct timeline *timeline)
{
	GArray *waits = timeline->old_waits;

	for (guint i = 0; i < waits->len; i++) {
		holders_name(timeline->holders, marker_at(waits, i));
		marker_store_add(&timeline->store, marker_at(waits, i));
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

/* Makes a marker of the time since the previous one ended, if there is any. Moves that end on. */
static bool find_time_between(uint64_t *previous_end_ns, const struct marker *marker,
			      enum marker_kind kind, struct marker *between)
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

	/* An open span that ended just after its segment's edge has already come whole. */
	if (span->unfinished && span->start_ns < progress->cpu_end_ns)
		return;
	memcpy(marker->state_ns, span->state_ns, sizeof(marker->state_ns));
	if (find_time_between(&progress->cpu_end_ns, marker, MARKER_GAP, &gap))
		marker_store_add_pinned(&timeline->store, gap);
	for (int state = STATE_ON_CPU + 1; state < STATE_COUNT; state++)
		if (span->tags & IN_SHORT_STOP && span->stack != EMPTY_STACK &&
		    span->state_ns[state])
			add_sample(timeline, span, state);
	if (span->kind == SPAN_SUMMED) {
		timeline->has_summed_spans = true;
		marker->tags = IN_SHORT_STOP;
		marker_store_add_time(&timeline->store, marker);
	} else {
		marker_store_add(&timeline->store, marker);
	}
}

static void add_hold(struct timeline *timeline, const struct marker *hold, uint64_t probed_since_ns)
{
	struct marker without;

	if (find_time_between(&progress_of(timeline, hold->thread)->hold_end_ns, hold,
			      MARKER_NO_GIL, &without) &&
	    without.start_ns >= probed_since_ns)
		marker_store_add(&timeline->store, &without);
	marker_store_add(&timeline->store, hold);
}

static void add_contention(struct timeline *timeline, const struct marker *marker)
{
	if (marker->kind == MARKER_BLOCKER)
		holders_add(timeline->holders, marker);
	if (marker->kind == MARKER_GIL_WAIT && marker_store_would_keep(&timeline->store, marker))
		g_array_append_vals(timeline->new_waits, marker, 1);
	else
		marker_store_add(&timeline->store, marker);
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
		marker_store_add(&timeline->store, &marker);
		break;
	case SPAN_KIND_COUNT:
		return;
	case SPAN_CREATED:
		marker_store_add_pinned(&timeline->store, marker);
		break;
	case SPAN_SAMPLE:
		add_sample(timeline, span, STATE_ON_CPU);
		break;
	}
}

static bool is_shown(const struct timeline *timeline, const struct report *report,
		     const struct marker *marker)
{
	/* With uprobes a blocker only serves to name holders. */
	if (marker->kind == MARKER_BLOCKER && report->settings.uprobes)
		return false;
	return marker->end_ns >= report->start_ns &&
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
				timeline->store.left_out ? " " : "");
	if (timeline->store.left_out)
		g_string_append_printf(
			text,
			"To stay within %" PRIu64
			" markers (--max-markers), the timeline leaves out %" PRIu64
			" shorter than %s. Samples still count their time, placed to within %s.",
			timeline->result.options.marker_budget, timeline->store.left_out,
			text_duration(timeline->store.min_rank).text,
			text_duration(MAX(time_bins_bin_ns(timeline->store.sums),
					  timeline->store.min_rank))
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
	GArray *markers = timeline->store.markers;
	guint shown = 0;

	end_generation(timeline);
	end_generation(timeline);
	g_clear_pointer(&timeline->holders, holders_free);
	marker_store_prune(&timeline->store);
	markers_name_holders(markers);

	/* A lost hold leaves no trace in the spans, and would be drawn as time without the GIL. */
	timeline->result.holds_complete = !report->losses[LOSS_EVENTS];
	for (guint i = 0; i < markers->len; i++)
		if (is_shown(timeline, report, marker_at(markers, i)))
			*marker_at(markers, shown++) = *marker_at(markers, i);
	g_array_set_size(markers, shown);
	markers_sort(markers);
	markers_join_loop_steps(markers);
	markers_add_code_types(markers);
	marker_store_prune(&timeline->store);
	timeline->store.left_out +=
		report->settings.uprobes ? 0 : timeline->store.blockers_left_out;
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
	all->markers = marker_at(timeline->store.markers, 0);
	all->marker_count = timeline->store.markers->len;
	all->sums = time_bins_finish(timeline->store.sums, &all->sum_count);
	all->samples = time_bins_finish(timeline->samples, &all->sample_count);
	all->rows = (const struct track_row *)timeline->rows->data;
	all->row_count = timeline->rows->len;
	all->stacks = profile->stacks;
	return &timeline->result;
}
