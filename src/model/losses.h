/* The names and units of the loss counters. */
#pragma once

#include <stdint.h>

#include "abi/losses.h"

/* As in JSON and Prometheus labels, such as "thread_exits". */
const char *loss_name(enum loss loss);

/* Whether the counter is in nanoseconds. */
bool loss_is_time(enum loss loss);

/* A correction to `whole_ns`, or 0 if it is under 1 ms or under 0.1%, which no table shows. */
uint64_t loss_beyond_rounding(uint64_t correction_ns, uint64_t whole_ns);
