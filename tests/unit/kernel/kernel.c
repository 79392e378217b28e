#include "helpers.h"

#include "kernel.h"

#include "gilscope.bpf.c" /* NOLINT(bugprone-suspicious-include) */

#define FIRST_TID 100
#define TASK_INTERRUPTIBLE 1
#define FUTEX_WAKE_PRIVATE 0x81
#define FUTEX_UNTIMED_CONDVAR 0x189
#define STORAGE_MAPS 8

struct fake_task {
	struct task_struct task;     /* first, so that one converts to the other */
	unsigned long long stack[1]; /* just below the registers, as in the kernel */
	struct pt_regs registers;
	struct pid pid;
	struct cfs_rq cfs_rq;
	struct rq rq;
	struct {
		void *map;
		__u64 value[512];
	} storage[STORAGE_MAPS];
};

struct kernel kernel;

static struct fake_task tasks[KERNEL_THREADS], idle;
static struct fake_task *running;
static struct pid_namespace namespace;
static struct mm_struct address_space;
static struct kernfs_node cgroup_nodes[2];
static struct cgroup cgroups[2];
static struct css_set css_sets[2];
static struct handover_log logs[HANDOVER_LOGS];
static struct thread scratch;

static bool fake_field_exists(const char *field)
{
	return !strstr(field, "prev_irq_time") || kernel.irq_time_accounting;
}

static struct task_struct *fake_get_current_task(void)
{
	return &running->task;
}

static __u32 fake_get_prandom_u32(void)
{
	return kernel.now * 0x9e3779b97f4a7c15 >> 32;
}

/* Without the maps for stacks and weights, the programs walk nothing and use the ring. */
static void *fake_map_lookup(void *map, const void *key)
{
	if (map == &handover_logs)
		return &logs[*(const __u32 *)key];
	return map == &task_iter_scratch ? &scratch : nullptr;
}

static long read_if(bool readable, void *to, __u32 size, const void *from)
{
	if (readable)
		memcpy(to, from, size);
	else
		memset(to, 0, size);
	return readable ? 0 : -1;
}

/* A copy of a thread is made in two halves, so that a test can change it in between. */
static long fake_read_kernel(void *to, __u32 size, const void *from)
{
	void (*meanwhile)(void) = kernel.before_next_copy;
	__u32 head = __builtin_offsetof(struct thread, record);

	if (to != &scratch || !meanwhile)
		return read_if((__u64)from >= 1 << 16, to, size, from);
	kernel.before_next_copy = nullptr;
	memcpy(to, from, head);
	meanwhile();
	return read_if(true, (char *)to + head, size - head, (const char *)from + head);
}

static long fake_read_user(void *to, __u32 size, const void *from)
{
	return read_if((__u64)from - (__u64)&kernel.memory <= sizeof(kernel.memory) - size, to,
		       size, from);
}

static long fake_ringbuf_output(const void *record, __u64 size)
{
	const struct cycle *cycle = record;
	const struct span_event *span = record;

	if (kernel.ring_full)
		return -1;
	switch (*(const __u32 *)record) {
	case EVENT_WEIGHT:
		kernel.weighed_blame += ((const struct weight_event *)record)->weight.blame;
		break;
	case EVENT_CYCLE:
		kernel.off_cpu_blame_ns[cycle->thread % (1 << PID_BITS) - FIRST_TID] +=
			cycle->blame_ns;
		break;
	case EVENT_SPAN:
		if (span->span_kind == SPAN_SAMPLE)
			kernel.sample_tags = span->tags;
		break;
	case EVENT_STALL:
		kernel.stalls++;
		kernel.last_stall = *(const struct stall *)record;
		break;
	default:
		break;
	}
	return 0;
}

static long fake_seq_write(void *file, const void *record, __u32 size)
{
	memcpy(file, record, size);
	return 0;
}

static struct pt_regs *fake_task_pt_regs(struct task_struct *task)
{
	return &((struct fake_task *)task)->registers;
}

void *bpf_rdonly_cast(const void *pointer, __u32 btf_id)
{
	return (void *)pointer;
}

static int storage_slot(const struct fake_task *fake, const void *map)
{
	for (int slot = 0; slot < STORAGE_MAPS; slot++)
		if (fake->storage[slot].map == map)
			return slot;
	return -1;
}

static long fake_storage_delete(void *map, struct task_struct *task)
{
	struct fake_task *fake = (struct fake_task *)task;
	int slot = storage_slot(fake, map);

	if (slot >= 0)
		fake->storage[slot].map = nullptr;
	return slot >= 0 ? 0 : -1;
}

static void *fake_storage_get(void *map, struct task_struct *task, __u64 flags, __u64 size)
{
	struct fake_task *fake = (struct fake_task *)task;
	int slot = storage_slot(fake, map);

	if (slot < 0 && flags && !kernel.out_of_memory) {
		slot = storage_slot(fake, nullptr);
		fake->storage[slot].map = map;
		memset(fake->storage[slot].value, 0, size);
		task->bpf_storage = (void *)fake->storage;
	}
	return slot >= 0 ? fake->storage[slot].value : nullptr;
}

uint64_t kernel_tstate(int thread)
{
	return (uint64_t)&kernel.memory.tstates[thread];
}

static void set_call(int thread, long number, const void *first, __u64 second, bool timed)
{
	tasks[thread].registers = (struct pt_regs){
		.orig_ax = number, .di = (__u64)first, .si = second, .r10 = timed ? 1 << 20 : 0};
}

static void create_task(int thread)
{
	struct fake_task *fake = &tasks[thread];

	fake->pid.numbers[0] = (struct upid){FIRST_TID + thread, &namespace};
	fake->cfs_rq.rq = &fake->rq;
	fake->rq.clock = kernel.now;
	fake->task = (struct task_struct){
		.__state = TASK_INTERRUPTIBLE,
		.pid = FIRST_TID + thread,
		.tgid = FIRST_TID,
		.se.cfs_rq = &fake->cfs_rq,
		.mm = &address_space,
		.real_parent = &idle.task,
		.group_leader = &tasks[0].task,
		.thread_pid = &fake->pid,
		.cgroups = &css_sets[true],
		.start_time = kernel.now,
		.thread.fsbase = (__u64)&kernel.memory.tls[thread],
	};
	set_call(thread, SYSCALL_FUTEX, &kernel.memory.lock, FUTEX_UNTIMED_CONDVAR, false);
	kernel.memory.tls[thread] = kernel_tstate(thread);
	kernel.memory.tstates[thread] = (uint64_t)kernel.memory.interpreters[0];
}

void kernel_boot(struct settings options, int thread_count)
{
	kernel = (struct kernel){.now = 1000 * NS_PER_SECOND};
	memset(tasks, 0, sizeof(tasks));
	memset(logs, 0, sizeof(logs));
	memset(losses, 0, sizeof(losses));
	walk_budget = (struct walk_budget){};
	idle.registers.orig_ax = -1;
	settings = options;
	settings_add_needs(&settings);
	settings.histogram_unit_ns = NS_PER_US;
	settings.wakeup_bytes = 1 << 16;
	settings.cgroup_id = true;
	for (int inside = 0; inside < 2; inside++) {
		cgroup_nodes[inside].id = inside;
		cgroups[inside].kn = &cgroup_nodes[inside];
		css_sets[inside].dfl_cgrp = &cgroups[inside];
	}
	for (int i = 0; i < KERNEL_GILS; i++) {
		kernel.memory.gils[i].head =
			(struct gil_head){.interval_us = 5000, .switch_number = 1};
		kernel.memory.interpreters[i][1] = (uint64_t)&kernel.memory.gils[i];
	}
	for (int thread = 0; thread < thread_count; thread++)
		create_task(thread);
}

void kernel_set_python(void)
{
	struct python_process *python = STORAGE_TRY(pythons, &tasks[0].task);
	struct thread_identity identity;

	identity_read(&tasks[0].task, &identity);
	if (!python || python->image == identity.image)
		return;
	*python = (struct python_process){
		.image = identity.image,
		.runtime.gil = (__u64)&kernel.memory.gils[0],
		.runtime.tstate_path.depth = 1,
		.runtime.layout.gil_cond = __builtin_offsetof(struct fake_gil, cond),
		.runtime.layout.gil_switch_cond = __builtin_offsetof(struct fake_gil, switch_cond),
		.runtime.layout.gil_size = sizeof(struct fake_gil),
		.runtime.layout.interp_gil = sizeof(uint64_t),
	};
}

struct thread_record kernel_snapshot(int thread)
{
	struct thread_record record = {};
	struct bpf_iter_meta meta = {(void *)&record};

	running = &idle;
	task_iter_kind = TASK_ITER_SNAPSHOT;
	task_iter_ns = kernel.now;
	task_iter(&(struct bpf_iter__task){&meta, &tasks[thread].task});
	return record;
}

uint64_t kernel_losses(enum loss loss)
{
	return losses[loss];
}

void kernel_set_threshold(uint32_t ns)
{
	walk_budget.threshold_ns = ns;
}

static void add_cpu_time(struct fake_task *fake, __u64 ns)
{
	fake->task.se.sum_exec_runtime += ns;
}

void kernel_advance(uint64_t ns)
{
	kernel.now += ns;
	for (struct fake_task *fake = tasks; fake < tasks + KERNEL_THREADS; fake++) {
		if (fake->task.on_cpu)
			add_cpu_time(fake, ns);
		fake->rq.clock += ns;
		fake->task.se.exec_start = fake->rq.clock_task += ns;
	}
}

void kernel_steal(int thread, uint64_t ns)
{
	add_cpu_time(&tasks[thread], -ns);
	tasks[thread].task.se.exec_start = tasks[thread].rq.clock_task -= ns;
}

void kernel_interrupt(int thread, uint64_t ns)
{
	if (!kernel.irq_time_accounting)
		return;
	kernel_steal(thread, ns);
	tasks[thread].rq.prev_irq_time += ns;
}

static void trace_switch(bool preempted, struct fake_task *prev, struct fake_task *next)
{
	unsigned long long arguments[] = {preempted, (__u64)prev, (__u64)next, prev->task.__state};

	running = prev;
	if (kernel.hide_next_switch)
		kernel.hide_next_switch = false;
	else if (settings.stops || settings.stall_ns)
		on_switch_stacks(arguments);
	else
		on_switch(arguments);
}

static void leave_cpu(int thread, unsigned state)
{
	struct fake_task *fake = &tasks[thread];

	fake->task.__state = state;
	if (state == TASK_RUNNING)
		fake->task.sched_info.last_queued = fake->rq.clock;
	trace_switch(state == TASK_RUNNING, fake, &idle);
	fake->task.on_cpu = false;
}

void kernel_futex_wait(int thread, const void *futex, bool timed)
{
	set_call(thread, SYSCALL_FUTEX, futex, timed ? FUTEX_TIMED_CONDVAR : FUTEX_UNTIMED_CONDVAR,
		 timed);
	leave_cpu(thread, TASK_INTERRUPTIBLE);
}

void kernel_sleep(int thread)
{
	set_call(thread, SYSCALL_CLOCK_NANOSLEEP, nullptr, 0, false);
	leave_cpu(thread, TASK_INTERRUPTIBLE);
}

void kernel_preempt(int thread)
{
	tasks[thread].registers.orig_ax = -1;
	leave_cpu(thread, TASK_RUNNING);
}

void kernel_stop(int thread, enum kernel_stop how)
{
	static const unsigned states[] = {
		[KERNEL_SIGSTOP] = 0x104,
		[KERNEL_PTRACE] = 0x8,
		[KERNEL_FREEZE_V2] = 0x2001,
		[KERNEL_FREEZE_V1] = 0x8000,
	};

	tasks[thread].task.jobctl = how == KERNEL_FREEZE_V2 ? 1 << 23 : 0;
	leave_cpu(thread, states[how]);
}

void kernel_restart(int thread)
{
	struct fake_task *fake = &tasks[thread];

	fake->task.restart_block.futex.uaddr = (void *)fake->registers.di;
	fake->registers.orig_ax = fake->registers.r10 ? SYSCALL_RESTART : SYSCALL_FUTEX;
	leave_cpu(thread, TASK_INTERRUPTIBLE);
}

void kernel_exit(int thread)
{
	running = &tasks[thread];
	running->task.flags = PF_EXITING;
	on_thread_exit((unsigned long long[]){(__u64)running, 0});
}

void kernel_wake(int thread, int waker)
{
	struct fake_task *fake = &tasks[thread];

	running = waker < 0 ? &idle : &tasks[waker];
	if (waker >= 0)
		set_call(waker, SYSCALL_FUTEX, (void *)fake->registers.di, FUTEX_WAKE_PRIVATE,
			 false);
	running->stack[0] = (__u64)fake;
	if (settings.stops)
		on_waking(running->stack);
	fake->task.jobctl = 0;
	fake->task.__state = TASK_RUNNING;
	fake->task.sched_info.last_queued = fake->rq.clock;
}

void kernel_run(int thread, uint64_t latency_ns)
{
	struct fake_task *fake = &tasks[thread];
	struct sched_info *info = &fake->task.sched_info;

	trace_switch(false, &idle, fake);
	info->last_arrival = fake->rq.clock - latency_ns;
	info->run_delay += info->last_arrival - info->last_queued;
	info->last_queued = 0;
	add_cpu_time(fake, latency_ns);
	fake->task.on_cpu = true;
}

void kernel_sample(int thread)
{
	__u64 user_registers[64] = {};

	running = &tasks[thread];
	running->registers.orig_ax = -1;
	on_sample(user_registers);
}

void kernel_freeze_in_place(int thread, bool freeze)
{
	tasks[thread].task.__state = freeze ? 0x8000 : TASK_INTERRUPTIBLE;
}

void kernel_move_cgroup(int thread, bool inside)
{
	tasks[thread].task.cgroups = &css_sets[inside];
}

void kernel_stall_in_switch(int thread)
{
	thread_of(&tasks[thread].task)->sequence++;
}
