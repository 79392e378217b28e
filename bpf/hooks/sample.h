/* What the sampling timer does to a running thread. */
#pragma once

#include "hooks/switch.h"

#define PY_THREAD_ATTACHED 1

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
	if (settings.loop_step_ns && loop_is_long(&thread->loop, 0, settings.loop_step_ns))
		key->tags |= IN_LOOP_STEP; /* user space confirms it by the frames */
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
	if (settings.profile)
		profile_add(&event);
	return 0;
}

/* For `stalls` alone, a sample only times the steps of event loops, and rarely needs a stack. */
static __always_inline void sample_thread(void *ctx, struct task_struct *task,
					  struct thread *thread)
{
	bool in_kernel = ((const __s64 *)ctx)[PERF_CONTEXT_IP] < 0;
	struct python_process *python = python_of(task, thread);
	__u64 now = bpf_ktime_get_ns(), stack = STACK_NONE;
	bool votes;

	thread->sequence++;
	order_accesses();
	switch_in_if_missed(task, thread, now, true);
	gil_locate(thread, python);
	loop_wake_if_due(task, thread);
	loop_look(thread, python, now);
	order_accesses();
	thread->sequence++;
	votes = python && loop_wants_stack(&thread->loop, settings.loop_step_ns);
	if (settings.stops || votes)
		stack = profile_stack(ctx, thread, python, CONTEXT_IRQS_OFF, now);
	if (votes)
		loop_vote(&thread->loop, &thread->loop.running, stack);
	if (settings.stops)
		profile_sample(thread, python, stack, now, in_kernel);
	notice_mappings(task, thread, BPF_CORE_READ(task, mm, exec_vm), now);
}
