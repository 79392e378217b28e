/* The entry points of the BPF side. A run loads only those it needs. */
#include "hooks/lifecycle.h"
#include "hooks/sample.h"
#include "hooks/switch.h"
#include "hooks/waking.h"

#include <bpf/bpf_tracing.h>

/* Set at the end of a run, so that weights, spans and totals all stop at one instant. */
bool frozen = false;

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct *prev, struct task_struct *next)
{
	switch_tasks(ctx, preempted, prev, next, false);
	return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch_stacks, bool preempted, struct task_struct *prev, struct task_struct *next)
{
	if (!frozen)
		switch_tasks(ctx, preempted, prev, next, true);
	return 0;
}

SEC("tp_btf/sched_exit_tp")
int on_resume(void *ctx)
{
	if (!frozen)
		switch_resume(ctx);
	return 0;
}

SEC("fexit/schedule")
int on_schedule_return(void *ctx)
{
	if (!frozen)
		switch_resume(ctx);
	return 0;
}

SEC("tp_btf/sched_waking")
int BPF_PROG(on_waking, struct task_struct *task)
{
	if (may_be_traced(task) && !frozen)
		waking_record(ctx, task);
	return 0;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent, struct task_struct *child)
{
	thread_fork(ctx, parent, child, false);
	return 0;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork_stacks, struct task_struct *parent, struct task_struct *child)
{
	thread_fork(ctx, parent, child, true);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
	thread_exec(task);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_thread_exit, struct task_struct *task)
{
	thread_exit(task);
	return 0;
}

SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(on_cgroup_move, struct cgroup *cgroup, const char *path, struct task_struct *task)
{
	if ((thread_of(task) != nullptr) != is_target(task))
		notice_targets();
	return 0;
}

SEC("iter/task")
int task_iter(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (task)
		thread_task_iter(ctx->meta->seq, task);
	return 0;
}

/* Sleepable, so that it can read the descriptors that another task passed to poll or select. */
SEC("iter.s/task")
int explain_sleeps(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (task)
		sleep_explain_other(task);
	return 0;
}

SEC("perf_event")
int on_sample(void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_of(task);

	if (thread && !frozen)
		sample_thread(ctx, task, thread);
	return 0;
}

/* A hardware watchpoint on the main interpreter's "collecting" flag. */
SEC("perf_event")
int on_gc_flag(void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_of(task);
	const struct python_process *python = thread ? python_of(task, thread) : nullptr;
	__u64 now = bpf_ktime_get_ns();

	if (!python || frozen)
		return 0;
	if ((__u32)user_word(python->runtime.collecting)) {
		if (!thread->gc_since_ns)
			thread->gc_since_ns = now;
	} else if (thread->gc_since_ns) {
		send_span(thread, SPAN_GC, thread->gc_since_ns, now, STACK_NONE, IN_GC);
		thread->gc_since_ns = 0;
	}
	return 0;
}

SEC("uprobe")
int on_cond_signal(struct pt_regs *regs)
{
	if (!frozen)
		takes_signal(first_argument(regs), bpf_get_attach_cookie(regs));
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
