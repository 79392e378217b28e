#include "live/options.h"

#define SAMPLES_PER_STEP 4
#define MAX_LOOP_SAMPLE_HZ 997

/* The kernel finds COUNTER_GIL_GAP_NS in the states, and a GIL histogram must report that gap. */
bool session_options_need_states(const struct session_options *options)
{
	constexpr unsigned gil_histograms = 1 << HISTOGRAM_GIL_WAIT | 1 << HISTOGRAM_GIL_HOLD;

	return !options->histograms_only || options->histograms & gil_histograms;
}

/* The shortest step of an event loop that the kernel is to report; 0 for none. */
static uint64_t min_loop_step_ns(const struct session_options *options)
{
	if (!options->sample_hz || options->unwalked_stops & STOP_OTHER)
		return options->stall_ns;
	return MIN(LONG_STEP_NS, options->stall_ns ?: UINT64_MAX);
}

/* The rate of the timer that times a loop's computing steps, for a run that has no profile. */
static unsigned loop_sample_hz(const struct session_options *options)
{
	uint64_t hz = options->stall_ns ? SAMPLES_PER_STEP * NS_PER_SECOND / options->stall_ns : 0;

	return CLAMP(hz, DEFAULT_SAMPLE_HZ, MAX_LOOP_SAMPLE_HZ);
}

struct capture_options session_options_capture(const struct session_options *options)
{
	struct settings settings = {
		.histogram_unit_ns = options->histogram_unit_ns,
		.histograms = options->histograms,
		.include_idle = options->include_idle,
		.states = session_options_need_states(options),
		.sleep_reasons = options->sleep_reasons,
		.uprobes = options->uprobes,
		.stall_ns = options->stall_ns,
		.loop_step_ns = min_loop_step_ns(options),
		.profile = options->sample_hz != 0,
		.timeline = options->timeline,
		.native_frames = options->native_frames,
		.kernel_frames = options->kernel_frames,
		.exact = options->exact,
		.unwalked_stops = options->unwalked_stops,
	};

	return (struct capture_options){
		.settings = settings,
		.sample_hz = options->sample_hz ?: loop_sample_hz(options),
		.gc = options->gc_spans,
	};
}
