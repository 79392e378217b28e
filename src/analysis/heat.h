/* The lengths of each process's GIL waits, interval by interval. */
#pragma once

#include "model/report.h"

#define HEAT_MAX_COLUMNS 512

struct heat;

struct heat *heat_new(uint64_t interval_ns);
struct heat *heat_copy(const struct heat *heat); /* shares the columns, which never change */
void heat_free(struct heat *heat);

/* A report that spans several intervals cannot be split, so it leaves that many unknown. */
void heat_add(struct heat *heat, const struct report *report);

unsigned heat_column_count(const struct heat *heat);

/*
 * The waits that ended `age` intervals ago, in one process or in all (nullptr). Returns false if
 * they are unknown. Only the buckets are set, and each stops at 65,535.
 */
bool heat_column(const struct heat *heat, unsigned age, const struct process_report *process,
		 struct histogram *waits);
