#include "account/time_bins.h"

#include <glib.h>

#include "base/compare.h"

#define FIRST_BIN_SHIFT 18 /* 32 bits of such bins last 13 days, and they widen long before */
#define MIN_BINS 64

struct time_bins {
	struct time_bin *sums;
	size_t count;
	size_t capacity;
	GHashTable *index; /* a set of pointers into `sums` */
	int bin_shift;
	uint64_t first_ns;
	uint64_t last_ns;
};

static guint bin_hash(const void *key)
{
	const uint64_t odd = 0x9e3779b97f4a7c15;
	const struct time_bin *sum = key;
	uint64_t hash = (sum->thread * odd + sum->bin) * odd + sum->stack;

	return (guint)((hash * odd + (sum->tags << 8 | sum->state)) * odd >> 32);
}

static gboolean bin_equal(const void *left, const void *right)
{
	const struct time_bin *a = left, *b = right;

	return a->thread == b->thread && a->bin == b->bin && a->stack == b->stack &&
	       a->tags == b->tags && a->state == b->state;
}

struct time_bins *time_bins_new(size_t capacity)
{
	struct time_bins *bins = g_new0(struct time_bins, 1);

	bins->sums = g_new(struct time_bin, capacity);
	bins->capacity = capacity;
	bins->index = g_hash_table_new(bin_hash, bin_equal);
	bins->bin_shift = FIRST_BIN_SHIFT;
	bins->first_ns = UINT64_MAX;
	return bins;
}

void time_bins_free(struct time_bins *bins)
{
	if (!bins)
		return;
	g_clear_pointer(&bins->index, g_hash_table_unref);
	g_free(bins->sums);
	g_free(bins);
}

static void insert(struct time_bins *bins, struct time_bin addend)
{
	struct time_bin *sum;

	addend.bin = (uint32_t)(addend.start_ns >> bins->bin_shift);
	sum = g_hash_table_lookup(bins->index, &addend);
	if (sum) {
		sum->amount += addend.amount;
		sum->start_ns = MIN(sum->start_ns, addend.start_ns);
		sum->end_ns = MAX(sum->end_ns, addend.end_ns);
		return;
	}
	bins->sums[bins->count] = addend;
	g_hash_table_add(bins->index, &bins->sums[bins->count++]);
}

static void merge(struct time_bins *bins)
{
	size_t count = bins->count;

	g_hash_table_remove_all(bins->index);
	bins->count = 0;
	for (size_t i = 0; i < count; i++)
		insert(bins, bins->sums[i]);
}

static int heaviest_first(const void *left, const void *right)
{
	const struct time_bin *a = left, *b = right;

	return COMPARE(b->amount, a->amount);
}

static void make_room(struct time_bins *bins)
{
	bool stripped = false;

	while (bins->count > bins->capacity * 3 / 4) {
		if ((bins->last_ns - bins->first_ns) >> bins->bin_shift > MIN_BINS) {
			bins->bin_shift++;
		} else {
			qsort(bins->sums, bins->count, sizeof(struct time_bin), heaviest_first);
			if (stripped)
				bins->count = bins->capacity / 2;
			for (size_t i = bins->capacity / 2; i < bins->count; i++)
				bins->sums[i].stack = STACK_LEFT_OUT;
			stripped = true;
		}
		merge(bins);
	}
}

void time_bins_add(struct time_bins *bins, const struct time_bin *addend)
{
	bins->first_ns = MIN(bins->first_ns, addend->start_ns);
	bins->last_ns = MAX(bins->last_ns, addend->start_ns);
	if (bins->count == bins->capacity)
		make_room(bins);
	insert(bins, *addend);
}

static int by_thread_and_start(const void *left, const void *right)
{
	const struct time_bin *a = left, *b = right;

	return COMPARE(a->thread, b->thread) ?: COMPARE(a->start_ns, b->start_ns);
}

const struct time_bin *time_bins_finish(struct time_bins *bins, size_t *count)
{
	g_clear_pointer(&bins->index, g_hash_table_unref);
	qsort(bins->sums, bins->count, sizeof(struct time_bin), by_thread_and_start);
	*count = bins->count;
	return bins->sums;
}

uint64_t time_bins_bin_ns(const struct time_bins *bins)
{
	return 1ULL << bins->bin_shift;
}
