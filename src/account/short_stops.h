/* Fits the sampled weights of short stops to the totals, which are exact. */
#pragma once

#include "account/tally.h"

/* The amounts that short stops have: the states off CPU, by enum thread_state, and then blame. */
#define FIRST_STOP_AMOUNT STATE_GIL_WAIT
#define STOP_AMOUNT_BLAME STATE_COUNT

uint64_t *stop_amount(struct stack_weight *weight, int amount);

/* The sum of an amount over the thread's sampled stops, which is an estimate. */
uint64_t short_stops_drawn(const struct thread_tally *thread, int amount);

/* The exact total of an amount over all the thread's short stops. */
uint64_t short_stops_total(const struct thread_tally *thread, int amount);

/*
 * Scales the weights with IN_SHORT_STOP to add up to those totals, and takes the tag off. Other
 * weights stay as they are. A total that no stop was drawn for goes to LABEL_NOT_SAMPLED.
 */
void short_stops_fit(struct thread_tally *thread, struct stack_table *stacks);
