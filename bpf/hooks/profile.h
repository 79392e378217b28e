/* Weighs stacks: by exact time for a thread off CPU, and by timer samples for one that runs. */
#pragma once

#include "core/blame.h"

/* A parked thread's semaphore is on its stack, just after the address that it is parked on. */
#define PARKED_ADDRESS_OFFSET 8
#define PARKED_STACK_REACH 4096
#define PY_THREAD_ATTACHED 1
#define OBJECT_MUTEX_OFFSET 10
#define OBJECT_ALIGNMENT 8
#define STOP_THE_WORLD_EVENT_OFFSET 4

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, struct weight_key);
	__type(value, struct weight);
} weights SEC(".maps");

/*
 * User space sets these at the edge of each segment of time, `segment_start_ns` first. It then
 * reads and deletes the weights of earlier segments.
 */
volatile __u64 segment_start_ns = 0;
volatile __u32 segment = 0;

/*
 * Only its own thread writes to a key, so the additions need not be atomic. `event` comes with the
 * `out_ns` of a cycle, or with 0 for a sample.
 */
static __always_inline void profile_add(struct weight_event *event)
{
	struct weight *sum;

	event->kind = EVENT_WEIGHT;
	event->key.segment = segment;
	if (!segment_start_ns) { /* user space without segments tells keys apart by less */
		event->key.resource = event->key.waker = event->key.waker_stack = 0;
		event->key.activity = 0;
	}
	if (event->out_ns && event->out_ns < segment_start_ns) {
		send(event, sizeof(*event), LOSS_EVENTS);
		return;
	}
	event->out_ns = 0;
	sum = bpf_map_lookup_elem(&weights, &event->key);
	if (sum) {
		for (int state = 0; state < STATE_COUNT; state++)
			sum->state_ns[state] += event->weight.state_ns[state];
		sum->blame += event->weight.blame;
		sum->count += event->weight.count;
	} else if (bpf_map_update_elem(&weights, &event->key, &event->weight, BPF_NOEXIST)) {
		send(event, sizeof(*event), LOSS_EVENTS);
	}
}

static __always_inline void profile_describe_cycle(const struct thread *thread, struct cycle *cycle)
{
	cycle->kind = EVENT_CYCLE;
	cycle->thread = thread->record.identity.key;
	cycle->syscall = thread->offcpu.syscall;
	cycle->stack = thread->offcpu.stack;
	cycle->tags = thread->offcpu.tags | thread->offcpu.sleep_tags;
	cycle->activity = thread->clock.off_state == STATE_SLEEP
				  ? clock_sleep_reason(&thread->clock)
				  : ACTIVITY_UNKNOWN;
	cycle->resource = thread->offcpu.resource;
	cycle->waker = thread->offcpu.waker;
	cycle->waker_stack = thread->offcpu.waker_stack;
	cycle->blame_ns = thread->offcpu.blame_ns;
	cycle->waker_tid = thread->offcpu.waker_tid;
}

__noinline int profile_end_cycle(struct thread *thread, struct cycle *cycle)
{
	struct weight_event event = {};

	if (!thread || !cycle)
		return 0;
	profile_describe_cycle(thread, cycle);
	event.out_ns = cycle->out_ns;
	event.key = (struct weight_key){
		.thread = cycle->thread,
		.stack = cycle->stack,
		.resource = cycle->resource,
		.waker = cycle->waker,
		.waker_stack = cycle->waker_stack,
		.tags = cycle->tags,
		.activity = cycle->activity,
	};
	event.weight.count = 1;
	for (int state = STATE_ON_CPU + 1; state < STATE_COUNT; state++)
		event.weight.state_ns[state] = cycle->state_ns[state];
	event.weight.blame = cycle->blame_ns;
	profile_add(&event);
	if (settings.timeline)
		send(cycle, sizeof(*cycle), LOSS_EVENTS);
	thread->offcpu.blame_ns = 0;
	thread->offcpu.resource = 0;
	thread->offcpu.sleep_tags = 0;
	thread->offcpu.waker = 0;
	thread->offcpu.waker_stack = STACK_NONE;
	thread->offcpu.waker_tid = 0;
	return 0;
}

static __always_inline __u64 profile_stack(void *ctx, struct thread *thread,
					   const struct python_process *python,
					   enum stack_context context, __u64 now)
{
	struct stack_request request = {
		.image = thread->record.identity.image,
		.now = now,
		.tstate = python ? thread->tstate : 0,
		.context = context,
	};

	return stack_capture(ctx, &request, python ? &python->runtime : NULL, &thread->memo);
}

/* The stack for the cycle that begins. `python` is NULL unless the GIL was read. */
static __always_inline __u64 profile_stop_stack(void *ctx, struct thread *thread,
						const struct python_process *python,
						const struct gil_view *view)
{
	if (settings.unwalked_stops) {
		bool holds = python && gil_is_held_by(&view->head, thread->tstate);
		__u32 kinds =
			(thread->wait.start_ns ? STOP_WAITING : 0) | (holds ? STOP_HOLDING : 0);

		if (!((kinds ?: STOP_OTHER) & ~settings.unwalked_stops))
			return STACK_NONE;
	}
	/* A retry is still at the same line. */
	if (view->continues_wait && thread->offcpu.stack >= STACK_RESERVED_COUNT)
		return thread->offcpu.stack;
	return profile_stack(ctx, thread, python, CONTEXT_IRQS_OFF, view->now);
}

static __always_inline __u32 gc_tag(const struct python_runtime *runtime, __u64 tstate)
{
	return (__u32)user_word(gc_flag_of(runtime, tstate)) ? IN_GC : 0;
}

/* Without a GIL, threads wait for collections and for each other's objects instead. */
static __always_inline __u32 parking_tag(__u64 tstate, const struct python_layout *layout)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct syscall call = task_syscall(task);
	__u64 parked_on, stop_the_world;

	if (!is_futex_wait(&call) || call.first - task_user_registers(task).sp > PARKED_STACK_REACH)
		return 0;
	parked_on = user_word(call.first - PARKED_ADDRESS_OFFSET);
	stop_the_world = user_word(tstate + layout->tstate_interp) + layout->interp_stop_the_world;
	if (parked_on == tstate + layout->tstate_state ||
	    parked_on == stop_the_world + STOP_THE_WORLD_EVENT_OFFSET)
		return IN_STOP_THE_WORLD;
	return (parked_on - OBJECT_MUTEX_OFFSET) % OBJECT_ALIGNMENT ? 0 : IN_OBJECT_LOCK;
}

/* For a thread that is off CPU with the GIL. One that is stopped has not blocked. */
static __always_inline __u32 profile_hold_tags(const struct thread *thread)
{
	if (thread->clock.stopped)
		return IN_HOLD;
	return IN_HOLD |
	       (thread->clock.off_state == STATE_SLEEP ? IN_BLOCKED_HOLD : IN_PREEMPTED_HOLD);
}

/* Sets the offcpu of the cycle that begins, once its stack and its wait are known. */
__noinline int profile_switch_out(struct thread *thread, struct python_process *python,
				  const struct gil_view *view)
{
	struct offcpu_context *offcpu;
	struct gil_record *gil;

	if (!thread || !python || !view)
		return 0;
	offcpu = &thread->offcpu;
	gil = gil_record_of(python, thread);
	blame_settle_waiter(thread, gil, view);
	if (blame_observe(thread, gil, view, offcpu->stack)) {
		offcpu->tags = profile_hold_tags(thread) | blame_gc(thread, gil);
	} else if (thread->clock.off_state == STATE_GIL_WAIT) {
		thread->stall.stack = offcpu->stack;
		blame_join_waiters(thread, gil, view->now);
	} else if (python->runtime.layout.free_threaded && thread->tstate) {
		offcpu->tags = parking_tag(thread->tstate, &python->runtime.layout);
	}
	return 0;
}

/* For a thread that has not run since tracing began. */
static __always_inline void profile_recall_hold(struct task_struct *task, struct thread *thread)
{
	const struct holder_at_attach *initial = holder_at_attach_of(task, thread);

	if (initial && held_at_attach(task, thread, initial) && !thread->waiter.counted)
		thread->offcpu.tags = profile_hold_tags(thread);
}

static __always_inline void profile_switch_in(struct task_struct *task, struct thread *thread,
					      __u64 now)
{
	struct offcpu_context *offcpu = &thread->offcpu;
	struct python_process *python;
	struct gil_record *gil;

	if (!thread->clock.out_seen)
		profile_recall_hold(task, thread);
	if (!thread->waiter.counted && !(offcpu->tags & IN_HOLD))
		return;
	python = python_of(task, thread);
	if (!python)
		return;
	gil = gil_record_of(python, thread);
	if (thread->waiter.counted) {
		blame_leave_waiters(thread, gil, now);
		return;
	}
	offcpu->blame_ns = blame_collect(gil, now);
	if (offcpu->blame_ns) {
		thread->blocker.caused_waiting = true;
		blame_offer_stack(thread, gil, offcpu->stack, offcpu->tags,
				  now - thread->clock.out_ns, now);
	}
}

static __always_inline __u64 task_page_faults(struct task_struct *task)
{
	return task->min_flt + task->maj_flt;
}

/*
 * In the kernel but in no system call, a thread is in a page fault or in an interrupt. Registers
 * cannot tell the two apart, so it is taken for a fault if there was one since the last sample.
 */
static __always_inline void sample_classify(struct thread *thread, bool in_kernel, bool in_python,
					    struct weight_key *key)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 faults = task_page_faults(task);

	if (in_kernel && task_syscall(task).number < 0 && faults != thread->sampled_faults)
		key->tags |= IN_PAGE_FAULT;
	thread->sampled_faults = faults;
	if (in_kernel)
		key->activity = RUNNING_KERNEL;
	else if (key->tags & IN_GC)
		key->activity = RUNNING_GC;
	else
		key->activity = in_python ? RUNNING_PYTHON : RUNNING_NATIVE;
}

/* A free-threaded build lets any number of threads run Python: those that are attached. */
static __always_inline bool tstate_is_attached(__u64 tstate, const struct python_layout *layout)
{
	return (__u32)user_word(tstate + layout->tstate_state) == PY_THREAD_ATTACHED;
}

/* Not inlined: all the frames of a call chain share 512 bytes of stack. */
__noinline int sample_send(const struct weight_key *key, __u64 now)
{
	struct span_event span = {
		.kind = EVENT_SPAN,
		.span_kind = SPAN_SAMPLE,
		.start_ns = now,
		.end_ns = now,
	};

	if (!key)
		return 0;
	span.thread = key->thread;
	span.stack = key->stack;
	span.tags = key->tags;
	span.activity = key->activity;
	return send(&span, sizeof(span), LOSS_EVENTS);
}

/* A stop off CPU has to be this long to stand for a hold in place of a sample. */
#define SAMPLE_WEIGHT_NS NS_PER_MS

/*
 * Each sample of the holder is weighed by the waiters at that instant. Sampling the holder when a
 * waiter blocks would be biased, since waiters block just after a hand-over.
 */
__noinline int profile_sample(struct thread *thread, struct python_process *python, __u64 stack,
			      __u64 now, bool in_kernel)
{
	struct weight_event event = {.key = {.stack = stack, .sampled = true}};
	struct gil_view view = {.now = now};
	bool in_python = false;

	if (!thread)
		return 0;
	event.key.thread = thread->record.identity.key;
	event.weight.state_ns[STATE_ON_CPU] = 1;
	event.weight.count = 1;
	if (python && thread->tstate && gil_read(thread, &view.head)) {
		struct gil_record *gil = gil_record_of(python, thread);

		if (blame_observe(thread, gil, &view, stack)) {
			event.key.tags =
				IN_HOLD | blame_gc(thread, gil) | blame_hold_tags(gil, &view);
			event.weight.blame = blame_waiters(gil);
			in_python = true;
			blame_offer_stack(thread, gil, stack, event.key.tags, SAMPLE_WEIGHT_NS,
					  now);
		} else if (python->runtime.layout.free_threaded && !gil_holder(&view.head)) {
			event.key.tags = gc_tag(&python->runtime, thread->tstate);
			in_python = tstate_is_attached(thread->tstate, &python->runtime.layout);
		}
	}
	sample_classify(thread, in_kernel, in_python, &event.key);
	if (settings.timeline)
		sample_send(&event.key, now);
	profile_add(&event);
	return 0;
}
