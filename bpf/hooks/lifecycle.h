/* How threads come to be traced, and how they stop. */
#pragma once

#include "hooks/snapshot.h"
#include "hooks/switch.h"

/* Thread starts wake the reader at most this often. During a burst it polls instead. */
#define START_WAKEUP_GAP_NS (10 * NS_PER_MS)
/* About 10 ms. A switch takes microseconds, unless the hypervisor takes its CPU away. */
#define COPY_ATTEMPTS (1 << 22)

/* Set by user space before each pass of the task_iter. */
__u32 task_iter_kind = TASK_ITER_LIST;
__u64 task_iter_ns = 0;

__u64 start_wakeup_ns = 0;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct thread);
} task_iter_scratch SEC(".maps");

/* In tracing programs the allocator fails rather than wait for a lock, so try three times. */
#define STORAGE_TRY(map, task)                                                                     \
	bpf_task_storage_get(&(map), task, nullptr, BPF_LOCAL_STORAGE_GET_F_CREATE)
#define STORAGE_CREATE(map, task)                                                                  \
	(STORAGE_TRY(map, task) ?: STORAGE_TRY(map, task) ?: STORAGE_TRY(map, task))

/* The caller makes it live. Returns nullptr if it cannot, or if another CPU got there first. */
static __always_inline struct thread *thread_create(struct task_struct *task, __u64 now)
{
	struct thread *thread = STORAGE_CREATE(threads, task);
	struct thread_identity *identity;

	if (!thread) {
		count_loss(LOSS_THREADS);
		notice_targets();
		return nullptr;
	}
	identity = &thread->record.identity;
	if (__sync_val_compare_and_swap(&identity->key, 0, task_key(task, visible_tid(task))))
		return nullptr;
	identity_read(task, identity);
	identity->start_ns = identity->image_ns = now;
	thread->clock = (struct thread_clock){
		.out_ns = now,
		.runtime = task->se.sum_exec_runtime,
		.run_delay = task->sched_info.run_delay,
		.off_state = STATE_RUN_QUEUE,
		.in_seen = true,
	};
	thread->registers = task_registers(task);
	thread->offcpu.syscall = -1;
	thread->draw.random = hash_word(identity->key, now);
	thread->faults_before = thread->sampled_faults = task_page_faults(task);
	return thread;
}

/* Opens a wait for a thread that is already asleep on `futex`, if that is the GIL's. */
__noinline int thread_adopt_wait(struct thread *thread, struct python_process *python, __u64 futex,
				 __u64 now)
{
	if (!thread || !python || !gil_contains(thread, futex))
		return 0;
	thread->clock.off_state = STATE_GIL_WAIT;
	thread->wait.start_ns = now;
	thread->wait.futex = futex;
	thread->wait.block = gil_block_at(thread, futex);
	if (settings.stops) {
		thread->stall.stack = STACK_AT_ATTACH;
		blame_join_waiters(thread, gil_record_of(python, thread), now);
	}
	return 0;
}

/* Starts tracing a thread that already exists. Only its registers can be read, not its memory. */
static __always_inline struct thread *thread_adopt(struct task_struct *task, __u64 now)
{
	struct thread *thread = thread_create(task, now);
	struct syscall call = task_syscall(task);
	struct python_process *python;

	if (!thread)
		return nullptr;
	python = settings.states ? python_of(task, thread) : nullptr;
	if (python)
		gil_use(thread, &python->runtime, python->runtime.gil, 0);
	thread->offcpu.stack = STACK_AT_ATTACH;
	thread->offcpu.syscall = call.number;
	if (task_is_on_cpu(task) || task->__state != TASK_RUNNING)
		thread->clock.off_state = STATE_SLEEP;
	thread->clock.stopped = task_is_stopped(task);
	if (task_is_on_cpu(task)) {
		clock_switch_in(task, thread, now);
		thread->clock.in_seen = false;
	} else if (settings.states && is_futex_wait(&call) && !thread->clock.stopped) {
		if (python)
			thread_adopt_wait(thread, python, call.first, now);
		else
			gap_begin(task, thread, call.first);
	}
	if (thread->clock.off_state == STATE_SLEEP && !thread->clock.in_ns &&
	    !thread->clock.stopped)
		loop_adopt_sleeper(thread, now);
	order_accesses();
	thread->live = true;
	sleeps_unexplained = true;
	return thread;
}

/* A forked child runs the same interpreter at the same addresses, from its first instruction. */
static __always_inline void process_inherit(struct task_struct *child, const struct thread *thread,
					    const struct python_process *parent)
{
	struct python_process *python = STORAGE_CREATE(pythons, child);

	if (!python)
		return;
	bpf_probe_read_kernel(&python->runtime, sizeof(python->runtime), &parent->runtime);
	python->image = thread->record.identity.image;
}

static __always_inline void thread_fork(void *ctx, struct task_struct *parent,
					struct task_struct *child, bool stacks)
{
	struct thread_notice notice = {.kind = EVENT_THREAD_START};
	struct thread *creator = thread_of(parent), *thread;
	struct python_process *python = creator ? python_of(parent, creator) : nullptr;
	bool new_process = child->tgid != parent->tgid;
	__u64 now;

	if (!task_iter_ns) /* tracing begins with the first snapshot */
		return;
	if (settings.scope == SCOPE_PIDS && creator ? new_process && !settings.follow
						    : !is_target(child))
		return;
	now = bpf_ktime_get_ns();
	thread = thread_create(child, now);
	if (!thread)
		return;
	if (new_process && python)
		process_inherit(child, thread, python);
	if (stacks && new_process && creator && settings.native_frames != NATIVE_NEVER)
		native_share_with_child(creator->record.identity.image,
					thread->record.identity.image);
	if (creator) {
		/* User space finds a stall's holder by its thread pointer, which an exec resets. */
		notice_mappings(parent, creator, creator->record.identity.executable_pages, now);
		notice.creator_tid = creator->record.identity.tid;
		notice.creator_process_key = creator->record.identity.process_key;
	}
	if (stacks && creator) {
		struct stack_request request = {
			.image = creator->record.identity.image,
			.now = now,
			.tstate = python ? current_tstate(parent, &python->runtime) : 0,
			.context = CONTEXT_TASK,
		};

		/* A timer sample may be using the creator's memo. */
		notice.creator_stack = stack_capture(
			ctx, &request, python ? &python->runtime : nullptr, &thread->memo);
		__builtin_memset(&thread->memo, 0, sizeof(thread->memo));
	}
	order_accesses();
	thread->live = true;

	notice.identity = thread->record.identity;
	if (new_process || now - start_wakeup_ns > START_WAKEUP_GAP_NS) {
		start_wakeup_ns = now;
		send_now(&notice, sizeof(notice), LOSS_EVENTS);
	} else {
		send(&notice, sizeof(notice), LOSS_EVENTS);
	}
}

static __always_inline void thread_exec(struct task_struct *task)
{
	struct thread *thread = thread_of(task);

	if (!thread)
		return;
	if (thread->wait.start_ns)
		wait_close(thread, thread->clock.in_ns);
	thread->record.identity.image_ns = bpf_ktime_get_ns();
	if (settings.uprobes)
		takes_drop(task, thread, thread->record.identity.image_ns);
	bpf_task_storage_delete(&pythons, task);
	bpf_task_storage_delete(&attach_holders, task);
	identity_read(task, &thread->record.identity);
	thread->gil = 0;
	thread->gil_size = 0;
	thread->tstate = 0;
	thread->tstate_credit = 0;
	thread->loop = (struct loop_watch){};
	__builtin_memset(&thread->memo, 0, sizeof(thread->memo));
	notice_image(&thread->record.identity);
}

/* Runs before the task leaves the pid table, so a thread is in a snapshot or in the ring. */
static __always_inline void thread_exit(struct task_struct *task)
{
	struct thread *thread = thread_of(task);
	struct thread_record *record;
	__u64 now;

	if (!thread)
		return;
	thread->live = false;
	thread->sequence += 2; /* a copy that is under way starts again, and finds it not live */
	order_accesses();
	now = bpf_ktime_get_ns();
	record = &thread->record;
	switch_in_if_missed(task, thread, now, true);
	if (thread->wait.start_ns)
		wait_close(thread, thread->clock.in_ns);
	snapshot_settle(task, thread, now);
	/* User space weighs any other last stop from the record. */
	if (settings.profile && draw_is_short(&thread->draw) && draw_has_weight(&thread->draw))
		profile_weigh_cycle(thread, &record->open_cycle);
	if (thread->clock.in_seen)
		histogram_record(record, HISTOGRAM_ON_CPU,
				 record->open_cycle.end_ns - record->open_cycle.in_ns);
	record->kind = EVENT_THREAD_EXIT;
	/* The reader has to act if a process has ended, or if uprobes hung on this thread. */
	if (record->identity.tid == record->identity.pid || settings.uprobes)
		send_now(record, snapshot_size(record), LOSS_THREAD_EXITS);
	else
		send(record, snapshot_size(record), LOSS_THREAD_EXITS);
	bpf_task_storage_delete(&threads, task);
}

struct copy_attempt {
	struct thread *copy;
	const struct thread *thread;
	bool whole;
};

/* The reader's side of a sequence lock. switch_out() and sample_thread() write. */
static long thread_try_copy(__u32 index, struct copy_attempt *attempt)
{
	__u32 sequence = READ_ONCE(attempt->thread->sequence);

	if (sequence & 1 && index < COPY_ATTEMPTS - 1)
		return 0;
	order_accesses();
	bpf_probe_read_kernel(attempt->copy, __builtin_offsetof(struct thread, memo),
			      attempt->thread);
	order_accesses();
	attempt->whole = (sequence & ~1) == READ_ONCE(attempt->thread->sequence);
	return attempt->whole ? 1 : 0;
}

__noinline int thread_copy(struct thread *copy, const struct thread *thread)
{
	struct copy_attempt attempt = {copy, thread, false};

	if (!copy || !thread)
		return 0;
	bpf_loop(COPY_ATTEMPTS, thread_try_copy, &attempt, 0);
	if (!attempt.whole)
		count_loss(LOSS_TORN_SNAPSHOTS);
	return 0;
}

/* Stops tracing a thread that has left the cgroup. Other threads of its process may remain. */
static __always_inline void thread_depart(struct task_struct *task, struct thread *thread)
{
	struct python_process *python = settings.stops ? python_of(task, thread) : nullptr;
	__u64 *left_ns = STORAGE_CREATE(departures, task);

	thread->live = false;
	if (python)
		blame_remove_waiter(thread, gil_record_of(python, thread), task_iter_ns);
	if (thread->watch.preempted)
		stall_end_preemption(task, thread, task_iter_ns);
	if (left_ns)
		*left_ns = task_iter_ns;
	bpf_task_storage_delete(&threads, task);
	notice_targets(); /* it may be back already */
}

static __always_inline void thread_task_iter(struct seq_file *output, struct task_struct *task)
{
	struct thread *copy = bpf_map_lookup_elem(&task_iter_scratch, &(__u32){});
	struct thread *thread = thread_of(task);

	if (!copy || (!thread && !is_target(task)))
		return;
	if (task_iter_kind == TASK_ITER_LIST) {
		identity_read(task, &copy->record.identity);
		copy->record.identity.key = task_key(task, copy->record.identity.tid);
		bpf_seq_write(output, &copy->record.identity, sizeof(copy->record.identity));
		return;
	}
	if (!thread)
		thread = thread_adopt(task, task_iter_ns);
	if (!thread)
		return;
	/* From Linux 6.7, a thread that was frozen in place when adopted sleeps on after the thaw.
	 */
	if (thread->clock.stopped && !thread->clock.out_seen && !thread->clock.in_ns &&
	    task->__state != TASK_RUNNING && !task_is_stopped(task))
		thread->clock.stopped = false;
	thread_copy(copy, thread);
	if (!copy->live)
		return;
	snapshot_settle(task, copy, task_iter_ns);
	copy->record.kind = has_departed(task, &copy->record.identity) ? EVENT_THREAD_EXIT
								       : EVENT_THREAD_SNAPSHOT;
	/* When the output is full, the kernel runs the iterator on this task again. */
	if (bpf_seq_write(output, &copy->record, snapshot_size(&copy->record)))
		return;
	thread->reported_waits = copy->record.totals.gil_waits;
	if (settings.scope == SCOPE_CGROUP && copy->record.kind == EVENT_THREAD_EXIT)
		thread_depart(task, thread);
}
