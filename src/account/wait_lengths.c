#include "account/wait_lengths.h"

#include "abi/thread.h"

struct entry {
	uint64_t bucket : 16;
	uint64_t count : 48;
};

static uint64_t spread(const GArray *lengths, uint64_t counts[FINE_BUCKETS])
{
	uint64_t total = 0;

	for (unsigned i = 0; lengths && i < lengths->len; i++) {
		struct entry entry = g_array_index(lengths, struct entry, i);

		counts[entry.bucket] += entry.count;
		total += entry.count;
	}
	return total;
}

static void append(GArray *lengths, unsigned bucket, uint64_t count)
{
	g_array_append_vals(lengths, &(struct entry){bucket, count}, 1);
}

static void compact(GArray *lengths)
{
	uint64_t counts[FINE_BUCKETS] = {};

	spread(lengths, counts);
	g_array_set_size(lengths, 0);
	for (unsigned bucket = 0; bucket < FINE_BUCKETS; bucket++)
		if (counts[bucket])
			append(lengths, bucket, counts[bucket]);
}

void wait_lengths_add(GArray **lengths, unsigned bucket, uint64_t count)
{
	if (bucket >= FINE_BUCKETS)
		return;
	if (!*lengths)
		*lengths = g_array_new(FALSE, FALSE, sizeof(struct entry));
	if ((*lengths)->len >= 2 * FINE_BUCKETS)
		compact(*lengths);
	append(*lengths, bucket, count);
}

void wait_lengths_merge(GArray **lengths, const GArray *other)
{
	for (unsigned i = 0; other && i < other->len; i++) {
		struct entry entry = g_array_index(other, struct entry, i);

		wait_lengths_add(lengths, entry.bucket, entry.count);
	}
}

static uint64_t bucket_low_ns(unsigned bucket)
{
	unsigned steps = 1 << FINE_STEP_BITS;
	uint64_t ticks = bucket < steps
				 ? bucket
				 : (uint64_t)(steps + bucket % steps) << (bucket / steps - 1);

	return ticks << FINE_TICK_BITS;
}

/* Of the wait with this rank, counting from 1. */
static unsigned bucket_of_rank(const uint64_t counts[FINE_BUCKETS], uint64_t rank)
{
	unsigned bucket = 0;

	while (rank > counts[bucket])
		rank -= counts[bucket++];
	return bucket;
}

static uint64_t percentile(const uint64_t counts[FINE_BUCKETS], uint64_t total, unsigned percent,
			   uint64_t max_ns)
{
	uint64_t rank = (total * percent + 99) / 100;
	unsigned bucket = bucket_of_rank(counts, rank);
	uint64_t middle = (bucket_low_ns(bucket) + bucket_low_ns(bucket + 1)) / 2;

	return rank == total ? max_ns : MIN(middle, max_ns);
}

struct wait_summary wait_lengths_summarize(const GArray *lengths, uint64_t longest_ns)
{
	uint64_t counts[FINE_BUCKETS] = {};
	uint64_t total = spread(lengths, counts);
	unsigned top;

	if (!total)
		return (struct wait_summary){};
	top = bucket_of_rank(counts, total);
	longest_ns = MAX(longest_ns, bucket_low_ns(top));
	if (top < FINE_BUCKETS - 1)
		longest_ns = MIN(longest_ns, bucket_low_ns(top + 1) - 1);
	return (struct wait_summary){
		.p50_ns = percentile(counts, total, 50, longest_ns),
		.p99_ns = percentile(counts, total, 99, longest_ns),
		.max_ns = longest_ns,
	};
}
