/* The names and units of the loss counters. */
#pragma once

#include <stdbool.h>

#include "abi/losses.h"

/* As in JSON and Prometheus labels, such as "thread_exits". */
const char *loss_name(enum loss loss);

/* Whether the counter is in nanoseconds. */
bool loss_is_time(enum loss loss);
