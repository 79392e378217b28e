#include "account/timeline.h"

#include <inttypes.h>
#include <string.h>

#include "account/holders.h"
#include "account/markers.h"
#include "account/spool.h"
#include "base/log.h"
#include "base/text.h"

enum {
	MAX_SUMS = 100000,     /* in each table of weights */
	MAX_THREADS = 1 << 16, /* whose progress is remembered at once */
	GENERATION = 1 << 14,  /* waits and blockers */
	PINNED_FRACTION = 10,  /* of the budget */
};

struct progress {
	uint64_t cpu_end_ns;
	uint64_t hold_end_ns;
};

struct timeline {
	struct timeline_result result;
	struct spool *spool;
	GArray *ranks;	     /* uint64_t, one for each marker in the spool */
	uint64_t least_rank; /* that is still kept */
	uint64_t pinned;
	uint64_t left_out;
	struct time_bins *folded;
	struct time_bins *samples;
	GHashTable *threads; /* from key to struct progress */

	/* A wait's blockers can arrive after it, so it is named a generation later. */
	struct holders *holders;
	GArray *new_waits;
	GArray *old_waits;
	unsigned generation_size;

	GArray *markers; /* once finished */
};

int timeline_new(const struct timeline_options *options, struct timeline **result)
{
	struct timeline *timeline;
	struct spool *spool;
	int error = spool_new(options->spool_directory ?: g_get_tmp_dir(), &spool);

	if (error)
		return error;
	*result = timeline = g_new0(struct timeline, 1);
	timeline->result.options = *options;
	timeline->result.options.marker_budget = options->marker_budget ?: TIMELINE_DEFAULT_BUDGET;
	timeline->spool = spool;
	timeline->ranks = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	timeline->folded = time_bins_new(MAX_SUMS);
	timeline->samples = time_bins_new(MAX_SUMS);
	timeline->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	timeline->holders = holders_new();
	timeline->new_waits = markers_new(0);
	timeline->old_waits = markers_new(0);
	return 0;
}

void timeline_free(struct timeline *timeline)
{
	if (!timeline)
		return;
	g_clear_pointer(&timeline->markers, g_array_unref);
	g_array_unref(timeline->old_waits);
	g_array_unref(timeline->new_waits);
	holders_free(timeline->holders);
	g_hash_table_unref(timeline->threads);
	time_bins_free(timeline->samples);
	time_bins_free(timeline->folded);
	g_array_unref(timeline->ranks);
	spool_free(timeline->spool);
	g_free(timeline->result.left_out);
	g_free(timeline);
}

static uint64_t rank_of(const struct marker *marker)
{
	return marker->pinned ? INT64_MAX : marker_length(marker);
}

/* With uprobes a blocker only serves to name holders. */
static bool is_drawn(const struct timeline *timeline, const struct marker *marker)
{
	return marker->kind != MARKER_BLOCKER || !timeline->result.options.uprobes;
}

static void leave_out(struct timeline *timeline, const struct marker *marker)
{
	timeline->left_out += is_drawn(timeline, marker);
	for (int state = 0; marker_has_weight(marker) && state <= STATE_UNKNOWN; state++)
		if (marker_weight(marker, state))
			time_bins_add(timeline->folded,
				      &(struct time_bin){
					      .thread = marker->thread,
					      .start_ns = marker->start_ns,
					      .end_ns = marker->end_ns,
					      .amount = marker_weight(marker, state),
					      .stack = marker->stack,
					      .tags = marker->tags,
					      .state = state,
				      });
}

/* Either notes the marker's rank or leaves it out. */
static bool admit(const struct marker *marker, void *context)
{
	struct timeline *timeline = context;
	uint64_t rank = rank_of(marker);

	if (rank < timeline->least_rank) {
		leave_out(timeline, marker);
		return false;
	}
	g_array_append_val(timeline->ranks, rank);
	return true;
}

/* Raises the least rank until the budget holds, bit by bit, and forgets the noted ranks. */
static void raise_least_rank(struct timeline *timeline)
{
	const uint64_t *ranks = (const uint64_t *)timeline->ranks->data;
	uint64_t budget = timeline->result.options.marker_budget, too_low = 0, bits = 0;
	guint count = timeline->ranks->len;

	for (guint i = 0; i < count; i++)
		bits |= ranks[i] == INT64_MAX ? 0 : ranks[i];
	for (int bit = (int)g_bit_storage(bits) - 1; count > budget && bit >= 0; bit--) {
		uint64_t trial = too_low | 1ULL << bit, kept = 0;

		for (guint i = 0; i < count; i++)
			kept += ranks[i] >= trial;
		too_low = kept > budget ? trial : too_low;
	}
	if (count > budget)
		timeline->least_rank = too_low + 1;
	g_array_set_size(timeline->ranks, 0);
}

static void compact(struct timeline *timeline)
{
	raise_least_rank(timeline);
	spool_filter(timeline->spool, admit, timeline);
}

static void store(struct timeline *timeline, const struct marker *marker)
{
	if (!admit(marker, timeline))
		return;
	spool_append(timeline->spool, marker);
	if (timeline->ranks->len / 2 >= timeline->result.options.marker_budget)
		compact(timeline);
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
		/* Exits are not announced. Forgetting costs a live thread two markers at most. */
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

static void add_cpu(struct timeline *timeline, const struct span *span, struct marker *marker)
{
	struct marker gap;

	memcpy(marker->state_ns, span->state_ns, sizeof(marker->state_ns));
	if (step(&progress_of(timeline, span->thread)->cpu_end_ns, marker, MARKER_GAP, &gap))
		store_pinned(timeline, gap);
	store(timeline, marker);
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
	static const uint8_t kinds[] = {
		[SPAN_ON_CPU] = MARKER_ON_CPU,	     [SPAN_OFF_CPU] = MARKER_OFF_CPU,
		[SPAN_GIL_WAIT] = MARKER_GIL_WAIT,   [SPAN_GIL_HOLD] = MARKER_HOLD,
		[SPAN_GIL_BLOCKER] = MARKER_BLOCKER, [SPAN_GC] = MARKER_GC,
		[SPAN_CREATED] = MARKER_CREATED,
	};
	struct marker marker = {
		.start_ns = span->start_ns,
		.end_ns = MAX(span->start_ns, span->end_ns),
		.thread = span->thread,
		.gil = span->gil,
		.stack = span->stack,
		.syscall = span->syscall,
		.peer_tid = span->peer_tid,
		.tags = span->tags,
		.kind = kinds[span->kind],
	};

	if (timeline->markers)
		return;
	switch (span->kind) {
	case SPAN_ON_CPU:
	case SPAN_OFF_CPU:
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
		store(timeline, &marker);
		break;
	case SPAN_LOOP_STALL:
	case SPAN_KIND_COUNT:
		return;
	case SPAN_CREATED:
		store_pinned(timeline, marker);
		break;
	case SPAN_SAMPLE:
		time_bins_add(timeline->samples, &(struct time_bin){
							 .thread = span->thread,
							 .start_ns = span->start_ns,
							 .end_ns = span->start_ns,
							 .amount = 1,
							 .stack = span->stack,
							 .tags = span->tags,
						 });
		break;
	}
}

static bool load(const struct marker *marker, void *markers)
{
	g_array_append_vals(markers, marker, 1);
	return false;
}

static void sift(struct timeline *timeline, bool (*keep)(const struct marker *, void *))
{
	guint kept = 0;

	for (guint i = 0; i < timeline->markers->len; i++)
		if (keep(marker_at(timeline->markers, i), timeline))
			*marker_at(timeline->markers, kept++) = *marker_at(timeline->markers, i);
	g_array_set_size(timeline->markers, kept);
}

static bool is_shown(const struct marker *marker, void *context)
{
	const struct timeline *timeline = context;

	return is_drawn(timeline, marker) &&
	       (marker->kind != MARKER_NO_GIL || timeline->result.holds_complete);
}

/* A lost hold leaves no trace in the spans, and would be drawn as time without the GIL. */
static bool are_holds_complete(const struct report *report)
{
	return !report->losses[LOSS_EVENTS];
}

static void describe_left_out(struct timeline *timeline)
{
	if (!timeline->left_out)
		return;
	timeline->result.left_out = g_strdup_printf(
		"To stay within %" PRIu64
		" markers (--max-markers), the timeline leaves out %" PRIu64
		" shorter than %s. Samples still count their time, placed to within %s.",
		timeline->result.options.marker_budget, timeline->left_out,
		text_duration(timeline->least_rank).text,
		text_duration(MAX(time_bins_bin_ns(timeline->folded), timeline->least_rank)).text);
	log_status("%s", timeline->result.left_out);
}

static void finish(struct timeline *timeline, const struct report *report)
{
	struct track *all = &timeline->result.all;

	end_generation(timeline);
	end_generation(timeline);
	g_clear_pointer(&timeline->holders, holders_free);
	compact(timeline);
	timeline->markers = markers_new(timeline->ranks->len + 1);
	spool_filter(timeline->spool, load, timeline->markers);
	markers_name_holders(timeline->markers);

	timeline->result.holds_complete = are_holds_complete(report);
	sift(timeline, is_shown);
	markers_sort(timeline->markers);
	markers_add_code_types(timeline->markers);
	g_array_set_size(timeline->ranks, 0);
	sift(timeline, admit);
	raise_least_rank(timeline);
	sift(timeline, admit);

	all->markers = marker_at(timeline->markers, 0);
	all->marker_count = timeline->markers->len;
	all->folded = time_bins_finish(timeline->folded, &all->folded_count);
	all->samples = time_bins_finish(timeline->samples, &all->sample_count);
	if (!spool_error(timeline->spool))
		describe_left_out(timeline);
}

int timeline_finish(struct timeline *timeline, const struct report *report,
		    const struct timeline_result **result)
{
	if (!timeline->markers)
		finish(timeline, report);
	*result = &timeline->result;
	return spool_error(timeline->spool);
}
