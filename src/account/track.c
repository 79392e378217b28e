#include "account/track.h"

#include "model/stacks.h"

/*
 * Timer samples share CPU time equally in runs of this many. Weighing each by the distance to its
 * neighbours would shortchange brief functions, and longer runs would let stacks drift in time.
 */
#define SAMPLES_PER_RUN 32

struct layout {
	GArray *pieces;
	const struct marker *next; /* the first marker with weight that is not laid out yet */
	const struct marker *end;
};

/* The index of the first entry whose thread is not below `thread`. */
static size_t lower_bound(const void *entries, size_t count, size_t size, size_t offset,
			  uint64_t thread)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (G_STRUCT_MEMBER(uint64_t, entries, middle * size + offset) < thread)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

#define NARROW(list, count, key)                                                                   \
	do {                                                                                       \
		size_t offset = offsetof(typeof(*(list)), thread);                                 \
		size_t first = lower_bound(list, count, sizeof(*(list)), offset, key);             \
                                                                                                   \
		(count) = lower_bound(list, count, sizeof(*(list)), offset, (key) + 1) - first;    \
		(list) += first;                                                                   \
	} while (0)

struct track track_of_thread(const struct track *all, uint64_t thread)
{
	struct track track = *all;

	NARROW(track.markers, track.marker_count, thread);
	NARROW(track.folded, track.folded_count, thread);
	NARROW(track.samples, track.sample_count, thread);
	return track;
}

static uint64_t share(uint64_t amount, uint64_t part, uint64_t whole)
{
	return part >= whole ? amount : (uint64_t)((unsigned __int128)amount * part / whole);
}

struct piece piece_cut(struct piece *piece, uint64_t part, uint64_t whole)
{
	struct piece front = *piece;

	front.end_ns = front.start_ns + share(piece->end_ns - piece->start_ns, part, whole);
	front.ns = share(piece->ns, part, whole);
	piece->start_ns = front.end_ns;
	piece->ns -= front.ns;
	return front;
}

static struct piece *piece_at(const GArray *pieces, guint index)
{
	return &g_array_index(pieces, struct piece, index);
}

static void append(GArray *pieces, struct piece piece)
{
	if (piece.ns)
		g_array_append_val(pieces, piece);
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
		append(pieces, piece_cut(&rest, marker_weight(marker, order[i]), rest.ns));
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
	struct piece room = {0};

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
			append(layout->pieces,
			       (struct piece){now, now + fits, piece_cut(&rest, fits, length).ns,
					      sums[i].stack, sums[i].tags, sums[i].state});
			now += fits;
		}
	}
}

static GArray *lay_out(const struct track *track)
{
	struct layout layout = {g_array_new(FALSE, FALSE, sizeof(struct piece)), track->markers,
				track->markers + track->marker_count};

	for (size_t first = 0, end = 0; first < track->folded_count; first = end) {
		while (end < track->folded_count &&
		       track->folded[end].bin == track->folded[first].bin)
			end++;
		lay_out_bin(&layout, &track->folded[first], end - first);
	}
	pass_markers(&layout, UINT64_MAX);
	return layout.pieces;
}

/* Reads a thread's CPU clock off its pieces, at moments that never go back. */
struct cpu_clock {
	const GArray *pieces;
	guint next;
	uint64_t passed_ns;
};

static uint64_t cpu_clock_at(struct cpu_clock *clock, uint64_t ns)
{
	for (; clock->next < clock->pieces->len; clock->next++) {
		const struct piece *piece = piece_at(clock->pieces, clock->next);
		uint64_t cpu_ns = piece->state == STATE_ON_CPU ? piece->ns : 0;

		if (piece->end_ns > ns)
			return clock->passed_ns + share(cpu_ns, ns - MIN(ns, piece->start_ns),
							piece->end_ns - piece->start_ns);
		clock->passed_ns += cpu_ns;
	}
	return clock->passed_ns;
}

/* How much CPU time each entry of the track's samples stands for. */
static uint64_t *weigh_samples(const struct track *track, const GArray *pieces)
{
	const struct time_bin *samples = track->samples;
	uint64_t *sample_ns = g_new0(uint64_t, track->sample_count + 1), left = 0, weighed_ns = 0;
	struct cpu_clock clock = {.pieces = pieces};

	for (size_t i = 0; i < track->sample_count; i++)
		left += samples[i].amount;
	for (size_t first = 0, end = 0; first < track->sample_count; first = end) {
		uint64_t count = 0, last_ns = 0, border_ns, run_ns;

		do {
			count += samples[end].amount;
			last_ns = MAX(last_ns, samples[end].end_ns);
		} while (++end < track->sample_count &&
			 (count < SAMPLES_PER_RUN || left - count < SAMPLES_PER_RUN ||
			  samples[end].bin == samples[end - 1].bin));
		left -= count;
		border_ns = cpu_clock_at(&clock, left ? last_ns : UINT64_MAX);
		if (left)
			border_ns = (border_ns + cpu_clock_at(&clock, samples[end].start_ns)) / 2;
		run_ns = border_ns - MIN(border_ns, weighed_ns);
		weighed_ns += run_ns;
		for (size_t i = first; i < end; count -= samples[i++].amount) {
			sample_ns[i] = share(run_ns, samples[i].amount, count);
			run_ns -= sample_ns[i];
		}
	}
	return sample_ns;
}

/* Takes `bare`. */
static GArray *with_cpu_stacks(const struct track *track, GArray *bare)
{
	GArray *pieces = g_array_sized_new(FALSE, FALSE, sizeof(struct piece), bare->len);
	g_autofree uint64_t *sample_ns = weigh_samples(track, bare);
	size_t sample = 0;

	for (guint i = 0; i < bare->len; i++) {
		struct piece rest = *piece_at(bare, i);

		if (rest.state == STATE_ON_CPU) {
			rest.stack = STACK_NOT_SAMPLED;
			rest.tags = 0;
		}
		while (rest.state == STATE_ON_CPU && rest.ns && sample < track->sample_count) {
			struct piece piece = piece_cut(&rest, sample_ns[sample], rest.ns);

			piece.stack = track->samples[sample].stack;
			piece.tags = track->samples[sample].tags;
			append(pieces, piece);
			sample_ns[sample] -= piece.ns;
			sample += !sample_ns[sample];
		}
		append(pieces, rest);
	}
	g_array_unref(bare);
	return pieces;
}

/* Gaps weigh what the report counts beyond the known pieces; the rest lies before or after all. */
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
	append(pieces,
	       (struct piece){last_ns, last_ns + missing, missing, EMPTY_STACK, 0, STATE_UNKNOWN});
}

/* Of a row that sums many threads only the totals are known. */
static GArray *spread_totals(const struct report *report, const struct thread_report *thread)
{
	GArray *pieces = g_array_new(FALSE, FALSE, sizeof(struct piece));
	struct marker whole = {
		.start_ns = report->start_ns, .end_ns = report->end_ns, .stack = STACK_LEFT_OUT};

	memcpy(whole.state_ns, thread->state_ns, sizeof(whole.state_ns));
	append_marker(pieces, &whole);
	return pieces;
}

GArray *track_pieces(const struct track *track, const struct report *report,
		     const struct thread_report *thread)
{
	GArray *pieces = thread->folded ? spread_totals(report, thread)
					: with_cpu_stacks(track, lay_out(track));
	uint64_t now = report->start_ns;

	add_unknown(pieces, report, thread);
	for (guint i = 0; i < pieces->len; i++) {
		struct piece *piece = piece_at(pieces, i);

		piece->start_ns = CLAMP(piece->start_ns, now, report->end_ns);
		now = piece->end_ns = CLAMP(piece->end_ns, piece->start_ns, report->end_ns);
	}
	return pieces;
}
