/* Shapes the BPF object for one run, loads it and attaches it. */
#include <bpf/bpf.h>
#include <errno.h>
#include <malloc.h>

#include "base/log.h"
#include "capture/internal.h"
#include "capture/unwind_maps.h"

#define RING_BYTES (2 << 20)
#define PROFILE_RING_BYTES (8 << 20)
#define WAKEUPS_PER_RING 8

/* Past this many, weights go through the ring instead. */
#define WEIGHT_ENTRIES 32768

G_GNUC_PRINTF(2, 0)
static int print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return log_is_verbose() ? vfprintf(stderr, format, arguments) : 0;
}

static bool needs_stacks(const struct settings *settings)
{
	return settings->stops || settings->stall_ns;
}

static bool needs_samples(const struct settings *settings)
{
	return settings->stops || settings->loop_step_ns;
}

static void choose_programs(struct gilscope_bpf *bpf, const struct capture_options *options)
{
	const struct settings *settings = &options->settings;

	bpf_program__set_autoload(bpf->progs.explain_sleeps, settings->sleep_reasons);
	bpf_program__set_autoload(bpf->progs.on_switch, !needs_stacks(settings));
	bpf_program__set_autoload(bpf->progs.on_switch_stacks, needs_stacks(settings));
	bpf_program__set_autoload(bpf->progs.on_fork, !settings->stops);
	bpf_program__set_autoload(bpf->progs.on_fork_stacks, settings->stops);
	bpf_program__set_autoload(bpf->progs.on_waking, settings->stops);
	bpf_program__set_autoload(bpf->progs.on_sample, needs_samples(settings));
	bpf_program__set_autoload(bpf->progs.on_gc_flag, options->gc);
	bpf_program__set_autoload(bpf->progs.on_cond_signal, settings->uprobes);
	bpf_program__set_autoload(bpf->progs.on_cgroup_move, settings->scope == SCOPE_CGROUP);
	capture_choose_resume_hook(bpf, settings);
}

static int choose_maps(struct gilscope_bpf *bpf, const struct capture_options *options)
{
	const struct settings *settings = &options->settings;
	struct bpf_map *always[] = {
		bpf->maps.events,	  bpf->maps.threads,	       bpf->maps.pythons,
		bpf->maps.attach_holders, bpf->maps.departures,	       bpf->maps.target_pids,
		bpf->maps.idle_records,	  bpf->maps.task_iter_scratch, bpf->maps.handover_logs,
	};
	unsigned ring_bytes = settings->stops ? PROFILE_RING_BYTES : RING_BYTES;
	struct bpf_map *map;

	bpf_object__for_each_map(map, bpf->obj)
		bpf_map__set_autocreate(map, needs_stacks(settings) || bpf_map__is_internal(map));
	for (size_t i = 0; i < G_N_ELEMENTS(always); i++)
		bpf_map__set_autocreate(always[i], true);
	bpf_map__set_max_entries(bpf->maps.events, ring_bytes);
	bpf_map__set_max_entries(bpf->maps.target_pids, MAX(options->pid_count, 1));
	bpf_map__set_max_entries(bpf->maps.weights, settings->profile ? WEIGHT_ENTRIES : 1);

	bpf->rodata->settings = *settings;
	bpf->rodata->settings.wakeup_bytes = ring_bytes / WAKEUPS_PER_RING;
	return unwind_maps_prepare(bpf->obj, settings->native_frames != NATIVE_NEVER);
}

/* Ends a drain after one ring of bytes: a target that outruns the reader would never let it end. */
static int deliver(void *context, void *record, size_t size)
{
	struct capture *capture = context;

	capture->options.on_record(capture->options.context, record, size);
	capture->drain_allowance -= (int64_t)size;
	return capture->drain_allowance > 0 ? 0 : -EAGAIN;
}

static int attach(struct capture *capture)
{
	const struct capture_options *options = &capture->options;
	struct gilscope_bpf *bpf = capture->bpf;
	int error = 0;

	for (size_t i = 0; i < options->pid_count && !error; i++)
		error = bpf_map_update_elem(bpf_map__fd(bpf->maps.target_pids), &options->pids[i],
					    &(__u8){1}, BPF_ANY);
	if (!error) {
		capture->ring = ring_buffer__new(capture_fd(capture), deliver, capture, nullptr);
		error = capture->ring ? gilscope_bpf__attach(bpf) : -errno;
	}
	if (!error && options->settings.native_frames != NATIVE_NEVER) {
		capture->unwind_sink = unwind_maps_open(bpf->obj);
		error = capture->unwind_sink ? 0 : -errno;
	}
	if (error)
		return log_failure(error, "run again with -v for the reason",
				   "cannot attach to the scheduler");
	return needs_samples(&options->settings) ? capture_attach_samplers(capture) : 0;
}

int capture_open(const struct capture_options *options, struct capture **result)
{
	struct capture *capture;
	int error = diagnose_before_load();

	if (error)
		return error;
	libbpf_set_print(print_libbpf);
	capture = g_new0(struct capture, 1);
	capture->options = *options;
	settings_add_needs(&capture->options.settings);
	options = &capture->options;
	capture->bpf = gilscope_bpf__open();
	error = capture->bpf ? choose_maps(capture->bpf, options) : -errno;
	if (!error) {
		choose_programs(capture->bpf, options);
		error = gilscope_bpf__load(capture->bpf);
	}
	error = error ? diagnose_load_failure(error, needs_stacks(&options->settings))
		      : attach(capture);
	if (error) {
		capture_close(capture);
		return error;
	}
	malloc_trim(0); /* libbpf has freed its copy of the kernel's BTF */
	*result = capture;
	return 0;
}

void capture_close(struct capture *capture)
{
	if (!capture)
		return;
	if (capture->samplers)
		g_ptr_array_unref(capture->samplers);
	uprobe_worker_free(capture->uprobe_worker);
	if (capture->detacher)
		g_thread_pool_free(capture->detacher, FALSE, TRUE);
	if (capture->unwind_sink)
		unwind_maps_close(capture->unwind_sink);
	ring_buffer__free(capture->ring);
	gilscope_bpf__destroy(capture->bpf);
	g_free(capture);
}

struct unwind_sink *capture_unwind_sink(const struct capture *capture)
{
	return capture->unwind_sink;
}
