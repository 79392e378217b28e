#include "account/time_bins.h"

#include <glib.h>
#include <stdbool.h>

#include "base/compare.h"

#define FIRST_BIN_SHIFT 18 /* 32 bits of such bins last 13 days, and they widen long before */
#define FEWEST_BINS 64

struct time_bins {
	struct time_bin *sums;
	size_t count;
	size_t capacity;
	GHashTable *index; /* a set of pointers into `sums` */
	int bin_shift;
	uint64_t first_ns;
	uint64_t last_ns;
};

static guint weight_hash(const void *key)
{
	const uint64_t odd = 0x9e3779b97f4a7c15;
	const struct time_bin *weight = key;
	uint64_t hash = (weight->thread * odd + weight->bin) * odd + weight->stack;

	return (guint)((hash * odd + (weight->tags << 8 | weight->state)) * odd >> 32);
}

static gboolean weight_equal(const void *left, const void *right)
{
	const struct time_bin *a = left, *b = right;

	return a->thread == b->thread && a->bin == b->bin && a->stack == b->stack &&
	       a->tags == b->tags && a->state == b->state;
}

struct time_bins *time_bins_new(size_t capacity)
{
	struct time_bins *weights = g_new0(struct time_bins, 1);

	weights->sums = g_new(struct time_bin, capacity);
	weights->capacity = capacity;
	weights->index = g_hash_table_new(weight_hash, weight_equal);
	weights->bin_shift = FIRST_BIN_SHIFT;
	weights->first_ns = UINT64_MAX;
	return weights;
}

void time_bins_free(struct time_bins *weights)
{
	if (!weights)
		return;
	g_clear_pointer(&weights->index, g_hash_table_unref);
	g_free(weights->sums);
	g_free(weights);
}

static void insert(struct time_bins *weights, struct time_bin addend)
{
	struct time_bin *sum;

	addend.bin = (uint32_t)(addend.start_ns >> weights->bin_shift);
	sum = g_hash_table_lookup(weights->index, &addend);
	if (sum) {
		sum->amount += addend.amount;
		sum->start_ns = MIN(sum->start_ns, addend.start_ns);
		sum->end_ns = MAX(sum->end_ns, addend.end_ns);
		return;
	}
	weights->sums[weights->count] = addend;
	g_hash_table_add(weights->index, &weights->sums[weights->count++]);
}

static void merge(struct time_bins *weights)
{
	size_t count = weights->count;

	g_hash_table_remove_all(weights->index);
	weights->count = 0;
	for (size_t i = 0; i < count; i++)
		insert(weights, weights->sums[i]);
}

static int heaviest_first(const void *left, const void *right)
{
	const struct time_bin *a = left, *b = right;

	return COMPARE(b->amount, a->amount);
}

static void make_room(struct time_bins *weights)
{
	bool stripped = false;

	while (weights->count > weights->capacity * 3 / 4) {
		if ((weights->last_ns - weights->first_ns) >> weights->bin_shift > FEWEST_BINS) {
			weights->bin_shift++;
		} else {
			qsort(weights->sums, weights->count, sizeof(struct time_bin),
			      heaviest_first);
			if (stripped)
				weights->count = weights->capacity / 2;
			for (size_t i = weights->capacity / 2; i < weights->count; i++)
				weights->sums[i].stack = STACK_LEFT_OUT;
			stripped = true;
		}
		merge(weights);
	}
}

void time_bins_add(struct time_bins *weights, const struct time_bin *addend)
{
	weights->first_ns = MIN(weights->first_ns, addend->start_ns);
	weights->last_ns = MAX(weights->last_ns, addend->start_ns);
	if (weights->count == weights->capacity)
		make_room(weights);
	insert(weights, *addend);
}

static int by_thread_and_start(const void *left, const void *right)
{
	const struct time_bin *a = left, *b = right;

	return COMPARE(a->thread, b->thread) ?: COMPARE(a->start_ns, b->start_ns);
}

const struct time_bin *time_bins_finish(struct time_bins *weights, size_t *count)
{
	g_clear_pointer(&weights->index, g_hash_table_unref);
	qsort(weights->sums, weights->count, sizeof(struct time_bin), by_thread_and_start);
	*count = weights->count;
	return weights->sums;
}

uint64_t time_bins_bin_ns(const struct time_bins *weights)
{
	return 1ULL << weights->bin_shift;
}
