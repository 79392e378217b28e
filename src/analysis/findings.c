#include "analysis/findings.h"

const char *finding_kind_name(enum finding_kind kind)
{
	static const char *const names[FINDING_KIND_COUNT] = {
		[FINDING_CPU_BOUND_THREADS] = "cpu-bound-threads",
		[FINDING_CONVOY] = "convoy",
		[FINDING_LONG_HOLD] = "long-hold",
		[FINDING_BLOCKED_HOLDING] = "blocked-holding",
		[FINDING_GC] = "gc",
		[FINDING_CPU_STARVED] = "cpu-starved",
		[FINDING_LOCK] = "lock",
		[FINDING_DEADLOCK] = "deadlock",
		[FINDING_LOOP_BLOCKED] = "loop-blocked",
		[FINDING_THRASHING] = "thrashing",
	};

	return names[kind];
}

const char *finding_cause_name(enum starvation_cause cause)
{
	static const char *const names[] = {
		[CAUSE_QUOTA] = "quota",
		[CAUSE_AFFINITY] = "affinity",
		[CAUSE_OWN_THREADS] = "own-threads",
		[CAUSE_NEIGHBOURS] = "neighbours",
	};

	return names[cause];
}

void finding_clear(struct finding *finding)
{
	g_ptr_array_unref(finding->culprit_rows);
	g_ptr_array_unref(finding->victim_rows);
}
