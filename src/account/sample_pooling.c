#include "account/sample_pooling.h"

#include <math.h>

#include "account/short_stops.h"

/* Successive multiples of this spread evenly over 0 to 1, so a few draws are already fair. */
#define GOLDEN_FRACTION 0.6180339887
/* A thread that ran for a whole period can still be missed, so it still lends a little. */
#define MIN_MISS_CHANCE (1.0 / 16)
#define MAX_MISS_EXPONENT 20.0

enum measure {
	MEASURE_CPU,
	MEASURE_BLAME
};

struct lender {
	double cumulative;
	const struct stack_weight *weight;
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

static void add_lender(GHashTable *pools, const struct thread_tally *thread,
		       const struct stack_weight *weight, double share)
{
	struct pool *pool = g_hash_table_lookup(pools, GUINT_TO_POINTER(thread->creator_stack));

	if (share <= 0)
		return;
	if (!pool) {
		pool = g_new0(struct pool, 1);
		pool->lenders = g_array_new(FALSE, FALSE, sizeof(struct lender));
		g_hash_table_insert(pools, GUINT_TO_POINTER(thread->creator_stack), pool);
	}
	g_array_append_vals(pool->lenders, &(struct lender){pool_total(pool) + share, weight}, 1);
}

static uint64_t samples_of(const struct stack_weight *weight, enum measure measure)
{
	if (!weight->sampled)
		return 0;
	return measure == MEASURE_CPU ? weight->count : weight->blame;
}

static uint64_t sum_samples(const struct thread_tally *thread, enum measure measure)
{
	uint64_t sum = 0;

	for (unsigned i = 0; thread->weights && i < thread->weights->len; i++)
		sum += samples_of(thread->weights->pdata[i], measure);
	return sum;
}

/*
 * Inverse-probability weighting. A thread that ran for a share s of the sampling period is sampled
 * with chance s, so each one seen stands for (1 - s) / s unseen ones of its length, whose CPU time
 * is (1 - s) periods in all. The thread's samples share that weight, max(1 - s, MIN_MISS_CHANCE).
 */
static void lend(GHashTable *pools, const struct thread_tally *thread, enum measure measure,
		 uint64_t period_ns)
{
	double ran = (double)thread->row->state_ns[STATE_ON_CPU] / (double)MAX(period_ns, 1);
	double missed =
		MAX(1 - ran, MIN_MISS_CHANCE) / (double)MAX(sum_samples(thread, MEASURE_CPU), 1);

	for (unsigned i = 0; i < thread->weights->len; i++) {
		const struct stack_weight *weight = thread->weights->pdata[i];

		add_lender(pools, thread, weight, missed * (double)samples_of(weight, measure));
	}
}

static const struct stack_weight *draw(struct pool *pool)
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
	return g_array_index(pool->lenders, struct lender, low).weight;
}

static void borrow(struct thread_tally *thread, struct pool *pool, enum measure measure,
		   struct stack_table *stacks)
{
	const struct stack_weight *lent = draw(pool);
	struct stack_weight borrowed = {
		.stack = stack_push_label(stacks, lent->stack, LABEL_POOLED),
		.tags = lent->tags,
		.activity = lent->activity,
		.sampled = true,
		.count = measure == MEASURE_CPU,
		.blame = measure == MEASURE_BLAME,
	};

	tally_append_weight(thread, &borrowed);
}

static void pool_measure(const GPtrArray *threads, struct stack_table *stacks, enum measure measure,
			 uint64_t period_ns)
{
	g_autoptr(GHashTable) pools = g_hash_table_new_full(nullptr, nullptr, nullptr, pool_free);

	for (unsigned i = 0; i < threads->len; i++) {
		const struct thread_tally *thread = threads->pdata[i];

		if (thread->creator_stack != EMPTY_STACK && sum_samples(thread, measure))
			lend(pools, thread, measure, period_ns);
	}
	for (unsigned i = 0; i < threads->len; i++) {
		struct thread_tally *thread = threads->pdata[i];
		struct pool *pool =
			g_hash_table_lookup(pools, GUINT_TO_POINTER(thread->creator_stack));

		if (pool && !sum_samples(thread, measure) &&
		    (measure == MEASURE_CPU || thread->running_blame_ns))
			borrow(thread, pool, measure, stacks);
	}
}

/* Blame goes first, while the counts of CPU samples are still the threads' own. */
void sample_pooling_apply(const GPtrArray *threads, struct stack_table *stacks,
			  uint64_t sample_period_ns)
{
	pool_measure(threads, stacks, MEASURE_BLAME, sample_period_ns);
	pool_measure(threads, stacks, MEASURE_CPU, sample_period_ns);
}

/*
 * Inverse-probability weighting again. With threshold T, a thread whose short stops last S in all
 * has none sampled with a chance of about exp(-S / T). So its estimates, times that chance, stand
 * for the stops of like threads that had none sampled.
 */
static void lend_stops(GHashTable *pools, const struct thread_tally *thread, int amount,
		       uint64_t exact_stop_ns)
{
	double missed = exp(-MIN((double)short_stops_total(thread, amount) / (double)exact_stop_ns,
				 MAX_MISS_EXPONENT));

	for (unsigned i = 0; thread->weights && i < thread->weights->len; i++) {
		struct stack_weight *weight = thread->weights->pdata[i];

		if (weight->tags & IN_SHORT_STOP)
			add_lender(pools, thread, weight,
				   missed * (double)*stop_amount(weight, amount));
	}
}

static void borrow_stop(struct thread_tally *thread, struct pool *pool, int amount,
			struct stack_table *stacks)
{
	struct stack_weight borrowed = *draw(pool);

	borrowed.stack = stack_push_label(stacks, borrowed.stack, LABEL_POOLED);
	if (borrowed.waker_stack != EMPTY_STACK)
		borrowed.waker_stack = stack_push_label(stacks, borrowed.waker_stack, LABEL_POOLED);
	borrowed.count = 0;
	for (int each = FIRST_STOP_AMOUNT; each <= STOP_AMOUNT_BLAME; each++)
		*stop_amount(&borrowed, each) = each == amount;
	tally_append_weight(thread, &borrowed);
}

void sample_pooling_lend_stops(const GPtrArray *threads, struct stack_table *stacks,
			       uint64_t exact_stop_ns)
{
	for (int amount = FIRST_STOP_AMOUNT; exact_stop_ns && amount <= STOP_AMOUNT_BLAME;
	     amount++) {
		g_autoptr(GHashTable) pools =
			g_hash_table_new_full(nullptr, nullptr, nullptr, pool_free);

		for (unsigned i = 0; i < threads->len; i++) {
			const struct thread_tally *thread = threads->pdata[i];

			if (thread->creator_stack != EMPTY_STACK)
				lend_stops(pools, thread, amount, exact_stop_ns);
		}
		for (unsigned i = 0; i < threads->len; i++) {
			struct thread_tally *thread = threads->pdata[i];
			struct pool *pool =
				g_hash_table_lookup(pools, GUINT_TO_POINTER(thread->creator_stack));

			if (pool && !short_stops_drawn(thread, amount) &&
			    short_stops_total(thread, amount))
				borrow_stop(thread, pool, amount, stacks);
		}
	}
}
