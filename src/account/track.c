#include "account/track.h"

#include "account/track_stacks.h"

struct layout {
	GArray *pieces;
	const struct marker *next; /* the first marker with weight that is not laid out yet */
	const struct marker *end;
};

/* How many entries have a thread below `thread`, or with `inclusive`, not above it. */
static size_t count_before(const void *entries, size_t count, size_t size, size_t offset,
			   uint64_t thread, bool inclusive)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;
		uint64_t key = G_STRUCT_MEMBER(uint64_t, entries, middle *size + offset);

		if (key < thread || (inclusive && key == thread))
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

#define NARROW(list, count, key)                                                                   \
	do {                                                                                       \
		size_t offset = offsetof(typeof(*(list)), thread);                                 \
		size_t first = count_before(list, count, sizeof(*(list)), offset, key, false);     \
                                                                                                   \
		(count) = count_before(list, count, sizeof(*(list)), offset, key, true) - first;   \
		(list) += first;                                                                   \
	} while (0)

struct track track_of_thread(const struct track *all, uint64_t thread)
{
	struct track track = *all;

	NARROW(track.markers, track.marker_count, thread);
	NARROW(track.sums, track.sum_count, thread);
	NARROW(track.samples, track.sample_count, thread);
	NARROW(track.rows, track.row_count, thread);
	return track;
}

static void append_marker(GArray *pieces, const struct marker *marker)
{
	/* A thread that blocked is woken, and queued, before it runs. */
	static const int order[] = {STATE_SLEEP, STATE_GIL_WAIT, STATE_RUN_QUEUE, STATE_ON_CPU,
				    STATE_UNKNOWN};
	struct piece rest = {marker->start_ns, marker->end_ns, 0, marker->stack, marker->tags, 0};

	for (size_t i = 0; i < G_N_ELEMENTS(order); i++)
		rest.ns += marker_weight(marker, order[i]);
	for (size_t i = 0; i < G_N_ELEMENTS(order) && rest.ns; i++) {
		rest.state = order[i];
		rest.stack =
			marker_lacks_stack(marker, order[i]) ? STACK_NOT_SAMPLED : marker->stack;
		rest.tags = rest.stack == STACK_NOT_SAMPLED ? 0 : marker->tags;
		pieces_append(pieces, piece_cut(&rest, marker_weight(marker, order[i]), rest.ns));
	}
}

static bool next_starts_by(struct layout *layout, uint64_t ns)
{
	while (layout->next < layout->end && !marker_has_weight(layout->next))
		layout->next++;
	return layout->next < layout->end && layout->next->start_ns <= ns;
}

/* Lays out the markers that start by `ns`, and returns the first free moment from then. */
static uint64_t pass_markers(struct layout *layout, uint64_t ns)
{
	for (; next_starts_by(layout, ns); layout->next++) {
		append_marker(layout->pieces, layout->next);
		ns = MAX(ns, layout->next->end_ns);
	}
	return ns;
}

static uint64_t free_ns(struct layout layout, uint64_t start_ns, uint64_t end_ns)
{
	uint64_t taken = 0;

	for (; next_starts_by(&layout, end_ns - 1); layout.next++)
		taken += marker_length(layout.next);
	return end_ns - MIN(end_ns, start_ns + taken);
}

/* The order within a bin is unknown, so its sums fill the room between kept markers in turn. */
static void lay_out_bin(struct layout *layout, const struct time_bin *sums, size_t count)
{
	uint64_t now = pass_markers(layout, sums->start_ns), end_ns = now;
	struct piece room = {};

	for (size_t i = 0; i < count; i++) {
		room.ns += sums[i].amount;
		end_ns = MAX(end_ns, sums[i].end_ns);
	}
	room.end_ns = free_ns(*layout, now, end_ns);
	for (size_t i = 0; i < count; i++) {
		struct piece rest = piece_cut(&room, sums[i].amount, room.ns);

		while (rest.ns) {
			uint64_t length = rest.end_ns - rest.start_ns, fits = length;

			now = pass_markers(layout, now);
			if (next_starts_by(layout, now + length))
				fits = layout->next->start_ns - now;
			pieces_append(layout->pieces,
				      (struct piece){now, now + fits,
						     piece_cut(&rest, fits, length).ns,
						     sums[i].stack, sums[i].tags, sums[i].state});
			now += fits;
		}
	}
}

static GArray *lay_out(const struct track *track)
{
	struct layout layout = {g_array_new(FALSE, FALSE, sizeof(struct piece)), track->markers,
				track->markers + track->marker_count};

	for (size_t first = 0, end = 0; first < track->sum_count; first = end) {
		while (end < track->sum_count && track->sums[end].bin == track->sums[first].bin)
			end++;
		lay_out_bin(&layout, &track->sums[first], end - first);
	}
	pass_markers(&layout, UINT64_MAX);
	return layout.pieces;
}

/* A window that is cut from a longer run has spans that began before it. */
static void clip_start(GArray *pieces, uint64_t start_ns)
{
	guint gone = 0;

	for (; gone < pieces->len && piece_at(pieces, gone)->start_ns < start_ns; gone++) {
		struct piece *piece = piece_at(pieces, gone);

		piece_cut(piece, start_ns - piece->start_ns, piece->end_ns - piece->start_ns);
		if (piece->ns)
			break;
	}
	g_array_remove_range(pieces, 0, gone);
}

/* Puts the time that the thread's totals have and its pieces lack in its gaps, then at its ends. */
static void add_unknown(GArray *pieces, const struct report *report,
			const struct thread_report *thread)
{
	uint64_t missing = thread->wall_ns, birth_ns = report->end_ns - thread->wall_ns;
	uint64_t first_ns = pieces->len ? piece_at(pieces, 0)->start_ns : birth_ns;
	uint64_t last_ns = pieces->len ? piece_at(pieces, pieces->len - 1)->end_ns : birth_ns;
	struct piece head = {birth_ns, first_ns, 0, EMPTY_STACK, 0, STATE_UNKNOWN};

	for (guint i = 0; i < pieces->len; i++)
		if (piece_at(pieces, i)->state != STATE_UNKNOWN)
			missing -= MIN(missing, piece_at(pieces, i)->ns);
	for (guint i = 0; i < pieces->len; i++) {
		struct piece *piece = piece_at(pieces, i);

		if (piece->state == STATE_UNKNOWN) {
			piece->ns = MIN(piece->ns, missing);
			missing -= piece->ns;
		}
	}
	if (missing && !thread->exited && birth_ns < first_ns) {
		head.ns = MIN(missing, first_ns - birth_ns);
		missing -= head.ns;
		g_array_prepend_val(pieces, head);
	}
	pieces_append(pieces, (struct piece){last_ns, last_ns + missing, missing, EMPTY_STACK, 0,
					     STATE_UNKNOWN});
}

/* Of a row that sums many threads only the totals are known, and not their order. */
static GArray *spread_totals(const struct report *report, const struct thread_report *thread)
{
	GArray *pieces = g_array_new(FALSE, FALSE, sizeof(struct piece));
	struct marker whole = {
		.start_ns = report->start_ns, .end_ns = report->end_ns, .tags = IN_SHORT_STOP};

	memcpy(whole.state_ns, thread->state_ns, sizeof(whole.state_ns));
	append_marker(pieces, &whole);
	return pieces;
}

GArray *track_pieces(const struct track *track, const struct report *report,
		     const struct thread_report *thread)
{
	GArray *pieces = thread->folded ? spread_totals(report, thread) : lay_out(track);
	uint64_t now = report->start_ns;

	clip_start(pieces, report->start_ns);
	for (int state = 0; state < STATE_COUNT; state++)
		pieces = track_stacks_fill(track, pieces, state);
	add_unknown(pieces, report, thread);
	for (guint i = 0; i < pieces->len; i++) {
		struct piece *piece = piece_at(pieces, i);

		piece->start_ns = CLAMP(piece->start_ns, now, report->end_ns);
		now = piece->end_ns = CLAMP(piece->end_ns, piece->start_ns, report->end_ns);
	}
	return pieces;
}
