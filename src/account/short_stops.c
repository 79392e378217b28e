#include "account/short_stops.h"

#include "account/apportion.h"
#include "base/saturating.h"

uint64_t *stop_amount(struct stack_weight *weight, int amount)
{
	return amount == STOP_AMOUNT_BLAME ? &weight->blame : &weight->state_ns[amount];
}

static uint64_t sum_amount(const struct thread_tally *thread, int amount, uint16_t short_tag)
{
	uint64_t sum = 0;

	for (unsigned i = 0; thread->weights && i < thread->weights->len; i++) {
		struct stack_weight *weight = thread->weights->pdata[i];

		if ((weight->tags & IN_SHORT_STOP) == short_tag)
			sum += *stop_amount(weight, amount);
	}
	return sum;
}

uint64_t short_stops_drawn(const struct thread_tally *thread, int amount)
{
	return sum_amount(thread, amount, IN_SHORT_STOP);
}

uint64_t short_stops_total(const struct thread_tally *thread, int amount)
{
	if (amount == STOP_AMOUNT_BLAME)
		return thread->row->counters[COUNTER_SHORT_STOP_BLAME_NS];
	return sub_saturating(thread->row->state_ns[amount], sum_amount(thread, amount, 0));
}

/* Returns the total if the thread has no sampled stop to give it to, and otherwise 0. */
static uint64_t fit_amount(struct thread_tally *thread, int amount)
{
	struct apportion apportion = {.total = short_stops_total(thread, amount),
				      .shares = short_stops_drawn(thread, amount)};

	if (!apportion.shares)
		return apportion.total;
	for (unsigned i = 0; i < thread->weights->len; i++) {
		struct stack_weight *weight = thread->weights->pdata[i];
		uint64_t *part = stop_amount(weight, amount);

		if (weight->tags & IN_SHORT_STOP)
			*part = apportion_next(&apportion, *part);
	}
	return 0;
}

void short_stops_fit(struct thread_tally *thread, struct stack_table *stacks)
{
	struct stack_weight rest = {};

	for (int amount = FIRST_STOP_AMOUNT; amount <= STOP_AMOUNT_BLAME; amount++) {
		uint64_t left_ns = fit_amount(thread, amount);

		if (left_ns > (amount == STOP_AMOUNT_BLAME ? 0 : SHORTFALL_TOLERANCE_NS)) {
			rest.stack = stack_push_label(stacks, EMPTY_STACK, LABEL_NOT_SAMPLED);
			*stop_amount(&rest, amount) = left_ns;
		}
	}
	if (rest.stack != EMPTY_STACK)
		tally_append_weight(thread, &rest);
	for (unsigned i = 0; thread->weights && i < thread->weights->len; i++)
		((struct stack_weight *)thread->weights->pdata[i])->tags &= ~IN_SHORT_STOP;
}
