#include "model/losses.h"

#include "abi/types.h"

static const struct {
	const char *name;
	bool is_time;
} losses[LOSS_COUNT] = {
	[LOSS_THREADS] = {"untraced_threads", false},
	[LOSS_THREAD_EXITS] = {"thread_exits", false},
	[LOSS_EVENTS] = {"events", false},
	[LOSS_STACKS] = {"stacks", false},
	[LOSS_SWITCHES] = {"switches", false},
	[LOSS_GILS] = {"gils_past_limit", false},
	[LOSS_SKIPPED_EVENTS] = {"skipped_by_kernel", false},
	[LOSS_FOLDED_THREADS] = {"folded_threads", false},
	[LOSS_UNREADABLE_PROCESSES] = {"unreadable_processes", false},
	[LOSS_UPROBE_GAP_NS] = {"uprobe_gap_ns", true},
	[LOSS_UNPROBED_PROCESSES] = {"processes_without_uprobes", false},
	[LOSS_GC_THREADS] = {"threads_without_gc_probe", false},
	[LOSS_LIBRARIES] = {"libraries_without_tables", false},
	[LOSS_GIL_GAP_NS] = {"gil_gap_ns", true},
	[LOSS_STATE_CORRECTION_NS] = {"state_correction_ns", true},
	[LOSS_BLAME_CORRECTION_NS] = {"blame_correction_ns", true},
	[LOSS_TORN_SNAPSHOTS] = {"torn_snapshots", false},
	[LOSS_STACKS_PAST_LIMIT] = {"stacks_past_limit", false},
	[LOSS_CUT_RECORDING] = {"end_of_recording", false},
};

const char *loss_name(enum loss loss)
{
	return losses[loss].name;
}

bool loss_is_time(enum loss loss)
{
	return losses[loss].is_time;
}

uint64_t loss_beyond_rounding(uint64_t correction_ns, uint64_t whole_ns)
{
	return correction_ns < NS_PER_MS || correction_ns < whole_ns / 1000 ? 0 : correction_ns;
}
