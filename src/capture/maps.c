/* Moves data between the loaded programs and user space. */
#include <bpf/bpf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"
#include "capture/internal.h"

#define WEIGHT_BATCH 1024

int capture_fd(const struct capture *capture)
{
	return bpf_map__fd(capture->bpf->maps.events);
}

bool capture_drain(struct capture *capture)
{
	capture_attach_resume_hook_if_due(capture);
	capture->drain_allowance = bpf_map__max_entries(capture->bpf->maps.events);
	return ring_buffer__consume(capture->ring) >= 0;
}

void capture_freeze(struct capture *capture)
{
	capture->bpf->bss->frozen = true;
}

static FILE *task_iter_start(struct capture *capture, enum task_iter kind, uint64_t now)
{
	int fd;

	capture->bpf->bss->task_iter_kind = kind;
	capture->bpf->bss->task_iter_ns = now;
	fd = bpf_iter_create(bpf_link__fd(capture->bpf->links.task_iter));
	return fd < 0 ? nullptr : fdopen(fd, "r");
}

static int task_iter_finish(FILE *task_iter)
{
	int error = !task_iter || ferror(task_iter) ? -errno : 0;

	if (task_iter)
		fclose(task_iter);
	if (error)
		return log_failure(error, "run again with -v for the reason",
				   "cannot list the kernel's tasks");
	return 0;
}

int capture_list(struct capture *capture, capture_identity_fn *visit, void *context)
{
	FILE *task_iter = task_iter_start(capture, TASK_ITER_LIST, 0);
	struct thread_identity identity;

	while (task_iter && fread(&identity, sizeof(identity), 1, task_iter))
		visit(context, &identity);
	return task_iter_finish(task_iter);
}

/* Finds why the threads that a snapshot has just adopted are asleep. The pass has no output. */
static int explain_sleeps(struct capture *capture)
{
	int fd;
	FILE *pass;

	if (!capture->bpf->links.explain_sleeps || !capture->bpf->bss->sleeps_unexplained)
		return 0;
	capture->bpf->bss->sleeps_unexplained = false;
	fd = bpf_iter_create(bpf_link__fd(capture->bpf->links.explain_sleeps));
	pass = fd < 0 ? nullptr : fdopen(fd, "r");
	if (pass)
		fgetc(pass);
	return task_iter_finish(pass);
}

int capture_snapshot(struct capture *capture, uint64_t now)
{
	const size_t head = offsetof(struct thread_record, fine_waits);
	FILE *task_iter = task_iter_start(capture, TASK_ITER_SNAPSHOT, now);
	char buffer[1 << 15];
	struct thread_record record;

	if (task_iter)
		setvbuf(task_iter, buffer, _IOFBF, sizeof(buffer));
	while (task_iter && fread(&record, head, 1, task_iter)) {
		if (record.size > head &&
		    !fread(record.fine_waits, sizeof(record.fine_waits), 1, task_iter))
			break;
		capture->options.on_record(capture->options.context, &record, record.size);
	}
	capture->bpf->bss->adopted = true;
	return task_iter_finish(task_iter) ?: explain_sleeps(capture);
}

int capture_set_python(struct capture *capture, int pid, uint64_t image,
		       const struct python_runtime *runtime)
{
	int map = bpf_map__fd(capture->bpf->maps.pythons);
	int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	struct python_process python;
	int error = 0;

	if (pidfd < 0)
		return -errno;
	/* A forked child has its parent's entry already, with waiters counted in it. */
	if (bpf_map_lookup_elem(map, &pidfd, &python) || python.image != image) {
		python = (struct python_process){.image = image, .runtime = *runtime};
		error = bpf_map_update_elem(map, &pidfd, &python, BPF_ANY);
	}
	close(pidfd);
	return error;
}

int capture_set_holder(struct capture *capture, int pid, const struct holder_at_attach *holder)
{
	int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	int error;

	if (pidfd < 0)
		return -errno;
	error = bpf_map_update_elem(bpf_map__fd(capture->bpf->maps.attach_holders), &pidfd, holder,
				    BPF_ANY);
	close(pidfd);
	return error;
}

void capture_begin_segment(struct capture *capture, uint64_t start_ns)
{
	struct gilscope_bpf__bss *globals = capture->bpf->bss;

	__atomic_store_n(&globals->segment_start_ns, start_ns, __ATOMIC_SEQ_CST);
	__atomic_add_fetch(&globals->segment, 1, __ATOMIC_SEQ_CST);
}

static int refuse_map(int error, const char *what)
{
	return log_error(error, "cannot read %s from the kernel (%s): check the limits on memory",
			 what, g_strerror(-error));
}

int capture_take_weights(struct capture *capture, bool all, capture_weight_fn *visit, void *context)
{
	int map = bpf_map__fd(capture->bpf->maps.weights);
	g_autofree struct weight_key *keys = g_new(struct weight_key, WEIGHT_BATCH);
	g_autofree struct weight *weights = g_new(struct weight, WEIGHT_BATCH);
	__u32 position, *from = nullptr;
	bool more = true;

	while (more) {
		__u32 count = WEIGHT_BATCH, taken = 0;
		int error =
			bpf_map_lookup_batch(map, from, &position, keys, weights, &count, nullptr);

		more = !error;
		if (error && error != -ENOENT)
			return refuse_map(error, "the stacks' weights");
		for (__u32 i = 0; i < count; i++) {
			if (!all && keys[i].segment == capture->bpf->bss->segment)
				continue;
			visit(context, &keys[i], &weights[i]);
			keys[taken++] = keys[i];
		}
		error = taken && !all ? bpf_map_delete_batch(map, keys, &taken, nullptr) : 0;
		if (error)
			return refuse_map(error, "the stacks' weights");
		from = &position;
	}
	return 0;
}

uint64_t capture_losses(const struct capture *capture, enum loss loss)
{
	return capture->bpf->bss->losses[loss];
}

/* The kernel does not run a program on a CPU where that program is already running. */
uint64_t capture_skipped_events(const struct capture *capture)
{
	struct bpf_program *program;
	uint64_t skipped = 0;

	bpf_object__for_each_program(program, capture->bpf->obj)
	{
		struct bpf_prog_info info = {};
		__u32 size = sizeof(info);

		if (bpf_program__autoload(program) &&
		    !bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size))
			skipped += info.recursion_misses;
	}
	return skipped;
}

static void add_kernel_histogram(struct kernel_histogram *sum, const struct kernel_histogram *part)
{
	sum->total_ns += part->total_ns;
	for (int i = 0; i < HISTOGRAM_BUCKETS; i++)
		sum->buckets[i] += part->buckets[i];
}

int capture_read_idle(const struct capture *capture, struct idle_record *sum)
{
	int cpus = libbpf_num_possible_cpus();
	g_autofree struct idle_record *records = g_new0(struct idle_record, MAX(cpus, 1));
	int error = cpus < 0 ? cpus
			     : bpf_map_lookup_elem(bpf_map__fd(capture->bpf->maps.idle_records),
						   &(__u32){}, records);

	if (error)
		return refuse_map(error, "the idle task's time");
	*sum = (struct idle_record){};
	for (int cpu = 0; cpu < cpus; cpu++) {
		add_kernel_histogram(&sum->on_cpu, &records[cpu].on_cpu);
		add_kernel_histogram(&sum->off_cpu, &records[cpu].off_cpu);
	}
	return 0;
}
