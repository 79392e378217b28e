/* Weighs stacks: by the time of each stop off CPU. hooks/sample.h weighs running threads. */
#pragma once

#include "hooks/stop_stack.h"
#include "hooks/timeline.h"

/* A parked thread's semaphore is on its stack, just after the address that it is parked on. */
#define PARKED_ADDRESS_OFFSET 8
#define PARKED_STACK_REACH 4096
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

/* Describes the cycle and, with a profile, weighs it. Not for a short stop that was not drawn. */
__noinline int profile_weigh_cycle(struct thread *thread, struct cycle *cycle)
{
	struct weight_event event = {};

	if (!thread || !cycle)
		return 0;
	profile_describe_cycle(thread, cycle);
	if (!settings.profile)
		return 0;
	event.out_ns = cycle->out_ns;
	event.key = cycle_weight_key(cycle);
	event.weight.count = 1;
	for (int state = STATE_ON_CPU + 1; state < STATE_COUNT; state++)
		event.weight.state_ns[state] = cycle->state_ns[state];
	event.weight.blame = cycle->blame_ns;
	if (draw_is_short(&thread->draw)) {
		event.out_ns = 0;
		draw_scale_weight(&thread->draw, cycle->in_ns - cycle->out_ns, &event.weight);
	}
	profile_add(&event);
	return stack_charge(BUDGET_READS_PER_WEIGHT, cycle->end_ns);
}

/* `times` has the cycle's instants and states. Most cycles of a busy thread need nothing more. */
static __always_inline void profile_end_cycle(struct thread *thread, const struct cycle *times)
{
	struct cycle *cycle = &thread->record.open_cycle;
	bool sent = settings.timeline && !timeline_sum_cycle(thread, times, &cycle->summed);
	bool weighs = draw_has_weight(&thread->draw);

	if (unlikely(weighs || sent)) {
		cycle->out_ns = times->out_ns;
		cycle->in_ns = times->in_ns;
		cycle->end_ns = times->end_ns;
		for (int state = 0; state < STATE_COUNT; state++)
			cycle->state_ns[state] = times->state_ns[state];
		if (weighs)
			profile_weigh_cycle(thread, cycle);
		else
			profile_describe_cycle(thread, cycle);
		if (sent)
			timeline_send_cycle(cycle);
	}
	thread->offcpu.blame_ns = 0;
	thread->offcpu.resource = 0;
	thread->offcpu.sleep_tags = 0;
	thread->offcpu.waker = 0;
	thread->offcpu.waker_stack = STACK_NONE;
	thread->offcpu.waker_tid = 0;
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

	return stack_capture(ctx, &request, python ? &python->runtime : nullptr, &thread->memo);
}

static __always_inline __u32 gc_tag(const struct python_runtime *runtime, __u64 tstate)
{
	return (__u32)user_word(gc_flag_of(runtime, tstate)) ? IN_GC : 0;
}

/* Free-threaded builds: tells whether a parked thread waits for a pause or an object's lock. */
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

/* Tags the cycle that begins, and updates the GIL's blame. Its stack must be set already. */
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
		if ((settings.timeline || settings.stall_ns) &&
		    (offcpu->stack != STACK_UNWALKED || !view->continues_wait))
			thread->stall.stack = offcpu->stack;
		blame_join_waiters(thread, gil, view->now);
	} else if (python->runtime.layout.free_threaded && thread->tstate) {
		offcpu->tags = parking_tag(thread->tstate, &python->runtime.layout);
	}
	return 0;
}

/* Tags a thread that has not run since tracing began, if it held the GIL then. */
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

	if (unlikely(!thread->clock.out_seen))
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
	offcpu->blame_ns = blame_unless_frozen(thread, blame_collect(gil, now));
	if (offcpu->blame_ns) {
		thread->blocker.caused_waiting = true;
		if (offcpu->stack != STACK_UNWALKED)
			blame_offer_stack(thread, gil, offcpu->stack, offcpu->tags,
					  now - thread->clock.out_ns, now);
	}
}
