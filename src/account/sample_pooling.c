#include "account/sample_pooling.h"

#include <math.h>

/* Successive multiples of this spread evenly over 0 to 1, so a few draws are already fair. */
#define GOLDEN_FRACTION 0.6180339887
/* A thread that ran for a whole period still stands for a few that were missed. */
#define MIN_STANDING (1.0 / 16)

enum measure {
	MEASURE_CPU,
	MEASURE_BLAME
};

struct lender {
	double cumulative;
	const struct part *part;
};

struct pool {
	GArray *lenders;
	unsigned draws;
};

static void pool_free(void *pointer)
{
	struct pool *pool = pointer;

	g_array_unref(pool->lenders);
	g_free(pool);
}

static double pool_total(const struct pool *pool)
{
	return pool->lenders->len
		       ? g_array_index(pool->lenders, struct lender, pool->lenders->len - 1)
				 .cumulative
		       : 0;
}

static uint64_t samples_of(const struct part *part, enum measure measure)
{
	if (!part->sampled)
		return 0;
	return measure == MEASURE_CPU ? part->weight.state_ns[STATE_ON_CPU] : part->weight.blame;
}

static uint64_t sum_samples(const struct thread_parts *thread, enum measure measure)
{
	uint64_t sum = 0;

	for (unsigned i = 0; i < thread->count; i++)
		sum += samples_of(&thread->parts[i], measure);
	return sum;
}

/* A thread that ran for a share s of a period was hit with chance s, and stands for 1 - s more. */
static void lend(GHashTable *pools, const struct thread_parts *thread, enum measure measure,
		 uint64_t period_ns)
{
	double ran = (double)thread->row->state_ns[STATE_ON_CPU] / (double)period_ns;
	double standing = MAX(1 - ran, MIN_STANDING) / (double)sum_samples(thread, MEASURE_CPU);
	struct pool *pool = g_hash_table_lookup(pools, GUINT_TO_POINTER(thread->creator_stack));

	if (!pool) {
		pool = g_new0(struct pool, 1);
		pool->lenders = g_array_new(FALSE, FALSE, sizeof(struct lender));
		g_hash_table_insert(pools, GUINT_TO_POINTER(thread->creator_stack), pool);
	}
	for (unsigned i = 0; i < thread->count; i++) {
		const struct part *part = &thread->parts[i];
		struct lender lender = {
			pool_total(pool) + standing * (double)samples_of(part, measure), part};

		if (samples_of(part, measure))
			g_array_append_val(pool->lenders, lender);
	}
}

static const struct part *draw(struct pool *pool)
{
	double point = fmod(++pool->draws * GOLDEN_FRACTION, 1) * pool_total(pool);
	unsigned low = 0, high = pool->lenders->len - 1;

	while (low < high) {
		unsigned middle = (low + high) / 2;

		if (g_array_index(pool->lenders, struct lender, middle).cumulative > point)
			high = middle;
		else
			low = middle + 1;
	}
	return g_array_index(pool->lenders, struct lender, low).part;
}

static void borrow(struct thread_parts *thread, struct pool *pool, enum measure measure,
		   struct stack_table *stacks)
{
	const struct part *lent = draw(pool);

	thread->parts[thread->count++] = (struct part){
		.stack = stack_push_label(stacks, lent->stack, LABEL_POOLED),
		.tags = lent->tags,
		.sampled = true,
		.weight = {.state_ns[STATE_ON_CPU] = measure == MEASURE_CPU,
			   .blame = measure == MEASURE_BLAME},
	};
}

static void pool_measure(GArray *threads, struct stack_table *stacks, enum measure measure,
			 uint64_t period_ns)
{
	g_autoptr(GHashTable) pools = g_hash_table_new_full(NULL, NULL, NULL, pool_free);

	for (unsigned i = 0; i < threads->len; i++) {
		const struct thread_parts *thread = &g_array_index(threads, struct thread_parts, i);

		if (thread->creator_stack != EMPTY_STACK && sum_samples(thread, measure))
			lend(pools, thread, measure, period_ns);
	}
	for (unsigned i = 0; i < threads->len; i++) {
		struct thread_parts *thread = &g_array_index(threads, struct thread_parts, i);
		struct pool *pool =
			g_hash_table_lookup(pools, GUINT_TO_POINTER(thread->creator_stack));

		if (pool && !sum_samples(thread, measure) &&
		    (measure == MEASURE_CPU || thread->running_blame_ns))
			borrow(thread, pool, measure, stacks);
	}
}

/* Blame goes first, while the counts of CPU samples are still the threads' own. */
void sample_pooling_apply(GArray *threads, struct stack_table *stacks, uint64_t sample_period_ns)
{
	pool_measure(threads, stacks, MEASURE_BLAME, sample_period_ns);
	pool_measure(threads, stacks, MEASURE_CPU, sample_period_ns);
}
