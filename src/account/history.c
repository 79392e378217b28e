#include "account/history.h"

#include "base/compare.h"

/* The longest history, and the sum of them all, at which neighbouring slices are joined. */
#define MAX_SLICES 512
#define MAX_SLICES_IN_ALL 65536

static struct state_slice *slice_at(const GArray *history, unsigned index)
{
	return &g_array_index(history, struct state_slice, index);
}

static void add_states(struct state_slice *slice, const uint64_t state_ns[STATE_COUNT])
{
	for (int state = 0; state < STATE_COUNT; state++)
		slice->state_ns[state] += state_ns[state];
}

void history_add(struct process_report *process, uint64_t start_ns,
		 const uint64_t state_ns[STATE_COUNT])
{
	GArray *history = process->history;

	if (!history->len || slice_at(history, history->len - 1)->end_ns)
		g_array_append_vals(history, &(struct state_slice){.start_ns = start_ns}, 1);
	add_states(slice_at(history, history->len - 1), state_ns);
}

/* Joins the slices from `first` on that start within one multiple of `width_ns`. */
static void join_slices(GArray *history, unsigned first, uint64_t origin_ns, uint64_t width_ns)
{
	unsigned last = first;

	for (unsigned i = first + 1; i < history->len; i++) {
		struct state_slice *kept = slice_at(history, last), *next = slice_at(history, i);

		if ((kept->start_ns - origin_ns) / width_ns ==
		    (next->start_ns - origin_ns) / width_ns) {
			add_states(kept, next->state_ns);
			kept->end_ns = MAX(kept->end_ns, next->end_ns);
		} else {
			*slice_at(history, ++last) = *next;
		}
	}
	g_array_set_size(history, MIN(last + 1, history->len));
}

static int by_start(const void *left, const void *right)
{
	const struct state_slice *a = left, *b = right;

	return COMPARE(a->start_ns, b->start_ns);
}

void history_merge(const struct tally *tally, GArray *sum, const GArray *part)
{
	g_array_append_vals(sum, part->data, part->len);
	g_array_sort(sum, by_start);
	join_slices(sum, 0, tally->report->start_ns, MAX(tally->slice_ns, 1));
}

static GArray *history_of(const struct tally *tally, unsigned index)
{
	return ((const struct process_tally *)tally->processes->pdata[index])->row->history;
}

void history_end_segment(struct tally *tally, uint64_t start_ns, uint64_t end_ns)
{
	uint64_t origin_ns = tally->report->start_ns;
	unsigned longest = 0, all = 0;

	for (unsigned i = 0; i < tally->processes->len; i++) {
		GArray *history = history_of(tally, i);

		if (history->len && !slice_at(history, history->len - 1)->end_ns)
			slice_at(history, history->len - 1)->end_ns = MAX(end_ns, start_ns + 1);
		if (history->len >= 2 && tally->slice_ns)
			join_slices(history, history->len - 2, origin_ns, tally->slice_ns);
		longest = MAX(longest, history->len);
		all += history->len;
	}
	if (longest < MAX_SLICES && all < MAX_SLICES_IN_ALL + tally->processes->len)
		return;
	tally->slice_ns = MAX(2 * tally->slice_ns, (end_ns - origin_ns) / longest * 2) | 1;
	for (unsigned i = 0; i < tally->processes->len; i++)
		join_slices(history_of(tally, i), 0, origin_ns, tally->slice_ns);
}
