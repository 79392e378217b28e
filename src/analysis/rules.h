/*
 * The rules, in the order in which they must run. A rule passes its thresholds on time that is the
 * code's own, so that a busy machine neither makes nor hides a finding other than cpu-starved.
 */
#pragma once

#include "analysis/inquiry.h"

void rules_deadlock(struct inquiry *inquiry);
void rules_loop(struct inquiry *inquiry);
void rules_lock(struct inquiry *inquiry);
void rules_gil(struct inquiry *inquiry);
void rules_cpu(struct inquiry *inquiry);

/* Adds a process to the context's demand. Call it for every process before any rule. */
void rules_add_demand(const struct inquiry *inquiry);
