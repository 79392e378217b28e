/* The state of a traced thread. A thread is traced exactly when it has one. */
#pragma once

#include "abi/process.h"
#include "abi/thread.h"
#include "arch.h"
#include "common.h"
#include "core/loop_step.h"
#include "walk/draw.h"
#include "walk/stacks.h"

#define TASK_RUNNING 0
#define TASK_STOPPED_OR_TRACED 0xc
#define TASK_FROZEN 0x8000	     /* by the freezer of cgroup v1 */
#define JOBCTL_TRAP_FREEZE (1 << 23) /* by the freezer of cgroup v2 */

/* Which of the GIL's futexes a thread is waiting on. */
enum gil_block {
	BLOCK_NONE,
	BLOCK_TAKE,
	BLOCK_MUTEX,
	BLOCK_FORCED_SWITCH,
};

/* The cycle in progress. A cycle runs from one switch-out of the thread to the next. */
struct thread_clock {
	__u64 out_ns;
	__u64 in_ns;	 /* 0 while off CPU */
	__u64 runtime;	 /* how much of sum_exec_runtime is accounted for */
	__u64 run_delay; /* sched_info.run_delay at out_ns */
	__u8 off_state;
	bool out_seen;	   /* false if out_ns is only when tracing or the thread began */
	bool in_seen;	   /* false if in_ns is only when tracing began */
	bool stopped;	   /* off_state is STATE_SLEEP, and the reason is SLEEP_STOPPED */
	bool frozen;	   /* stopped, with waiters that may have been left in the count */
	bool gil_gap;	   /* off_state is STATE_SLEEP, but may be a wait for a GIL not yet found */
	__u8 sleep_reason; /* enum activity; ACTIVITY_UNKNOWN if not asleep, or not looked into */
};

struct gil_wait {
	__u64 start_ns; /* 0 if none is open */
	__u64 futex;
	__u64 switch_number; /* at the last block; 0 if it could not be read */
	__u8 block;
	bool by_dropper; /* the last block was on the way out of a hold */
	bool by_holder;	 /* and came before the GIL was unlocked */
};

/* What a waiter's last sleep added to its gil_record, until its next switch-out settles it. */
struct waiter_account {
	__u64 waited_before_ns; /* the thread's total of STATE_GIL_WAIT when the sleep began */
	__u64 counted_ns;
	__u64 free_ns; /* collected at the switch-in, because the GIL had been dropped */
	__u32 counted; /* whether the thread is in the count of waiters now */
};

/* What profiles and timelines need to know about the cycle. */
struct offcpu_context {
	__u64 stack;
	__u64 blame_ns;
	__u64 resource;
	__u64 waker;
	__u64 waker_stack;
	__u32 tags;
	__u32 sleep_tags; /* those that come with the reason */
	__s32 syscall;
	__u32 waker_tid;
};

/* The stack that best stands for the hold in progress. */
struct blocker {
	__u64 stack;
	__u64 seen_ns;
	__u64 weight_ns;
	__u32 tags;
	bool caused_waiting;
};

/* What a waiter has seen of the hold that is in its way: see hooks/stall.h. */
struct hold_watch {
	__u64 number;
	__u64 number_since_ns;
	__u64 since_ns;	    /* later than the above if the holder has let go in between; or 0 */
	__u64 resumed_ns;   /* when the waiter last ran again after sleeping for the GIL */
	__u64 timeout_ns;   /* the earliest that its present sleep can time out; 0 outside one */
	__u64 walked_at_ns; /* how long the hold had lasted when its stack was last walked */
	__u64 preempted_before_ns; /* stall_preempted_ns() at since_ns */
	bool preempted;		   /* this thread itself is off CPU with the GIL */
};

struct thread {
	__u32 sequence; /* odd while a switch-out or a sample changes the rest */
	bool live;	/* false until it is filled in, and after the thread's last record */
	struct thread_clock clock;
	struct gil_wait wait;
	__u64 gil;	 /* the gil_head it uses; 0 until known */
	__u64 tstate;	 /* may be stale */
	void *registers; /* see thread_registers() */
	__u32 gil_salt;	 /* the same for all threads of an image, with the pid in its low bits */
	__u16 gil_size;
	__u8 gil_cond;
	__u8 gil_switch_cond;
	__u8 gil_index;
	bool may_change_gil;	/* by entering a subinterpreter */
	bool between_gils;	/* `gil` may not be that of `tstate` */
	bool on_stack_condvars; /* musl */
	__u8 tstate_credit;	/* how many more blocks may use `tstate` without reading it again */
	__u8 tstate_repeats;	/* how often it has been read and found the same */
	bool tstate_changes;
	struct waiter_account waiter;
	struct offcpu_context offcpu;
	struct stop_draw draw;
	struct blocker blocker;
	__u64 gc_flag; /* the address of its interpreter's "collecting" flag */
	__u64 hold_since_ns;
	__u64 uprobe_ns;      /* the last take or drop */
	__u64 not_a_gil;      /* the last futex that was examined and is no GIL's */
	__u64 reported_waits; /* totals.gil_waits at the last snapshot */
	/* A usual switch touches little after the record's totals and histograms. */
	struct thread_record record;
	__u64 gc_since_ns;
	__u64 noticed_mappings_ns;
	__u64 faults_before;  /* the task's page faults when its tracing began */
	__u64 sampled_faults; /* the same at its last sample */
	__u64 interrupt_ns;   /* its CPU's total of interrupt time at clock.in_ns */
	__u64 gap_futex;      /* the last timed wait made while the process had no python_process */
	struct hold_watch watch;
	struct stall stall;
	struct loop_watch loop;
	struct stack_memo memo;
};

static_assert((TASK_STORAGE_OFFSET + __builtin_offsetof(struct thread, record)) % 64 == 0,
	      "the totals that every switch adds to share a cache line");
static_assert(sizeof(struct thread) <= 3900, "task storage allocates at most a page");
static_assert(sizeof(struct python_process) <= 3900, "task storage allocates at most a page");

#define TASK_STORAGE(name, value_type)                                                             \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_TASK_STORAGE);                                           \
		__uint(map_flags, BPF_F_NO_PREALLOC);                                              \
		__type(key, int);                                                                  \
		__type(value, value_type);                                                         \
	} name SEC(".maps")

TASK_STORAGE(threads, struct thread);
TASK_STORAGE(pythons, struct python_process);
TASK_STORAGE(attach_holders, struct holder_at_attach);

/*
 * A task with no storage of any map is not traced, which spares the rest of the machine a helper
 * call. For hot paths only: Linux 6.18 takes a millisecond to verify each path to a direct load of
 * a pointer from a task.
 */
static __always_inline bool may_be_traced(struct task_struct *task)
{
	return task->bpf_storage != nullptr;
}

static __always_inline struct thread *thread_of(struct task_struct *task)
{
	struct thread *thread = bpf_task_storage_get(&threads, task, nullptr, 0);

	return thread && thread->live ? thread : nullptr;
}

extern void *bpf_rdonly_cast(const void *pointer, __u32 btf_id) __ksym __weak;

/*
 * task_registers() for hot paths. From Linux 6.2 a saved address can be given its type again, at no
 * cost, where a call of a helper that has left the cache takes 50 ns. `thread` may be nullptr.
 */
static __always_inline struct pt_regs *thread_registers(struct task_struct *task,
							const struct thread *thread)
{
	if (!bpf_core_enum_value_exists(enum special_kfunc_type, KF_bpf_rdonly_cast))
		return task_registers(task);
	return bpf_rdonly_cast(thread ? thread->registers : task_registers(task),
			       bpf_core_type_id_kernel(struct pt_regs));
}

static __always_inline struct python_process *python_of(struct task_struct *task,
							const struct thread *thread)
{
	struct python_process *python =
		bpf_task_storage_get(&pythons, task->group_leader, nullptr, 0);

	return python && python->image == thread->record.identity.image ? python : nullptr;
}

static __always_inline struct holder_at_attach *holder_at_attach_of(struct task_struct *task,
								    const struct thread *thread)
{
	struct holder_at_attach *initial =
		bpf_task_storage_get(&attach_holders, task->group_leader, nullptr, 0);

	return initial && initial->image == thread->record.identity.image ? initial : nullptr;
}

/* Thread pointers are reused at once, so a thread that began later is not the holder. */
static __always_inline bool held_at_attach(struct task_struct *task, const struct thread *thread,
					   const struct holder_at_attach *initial)
{
	return initial->holder && initial->holder == task_thread_pointer(task) &&
	       thread->record.identity.start_ns <= initial->since_ns;
}

static __always_inline bool takes_are_probed(struct task_struct *task, const struct thread *thread)
{
	const struct holder_at_attach *initial =
		settings.uprobes ? holder_at_attach_of(task, thread) : nullptr;

	return initial && initial->uprobes;
}

/* `on_cpu` is an int in older kernels and a byte in newer ones. Its first byte serves for both. */
static __always_inline bool task_is_on_cpu(struct task_struct *task)
{
	__u8 on_cpu;

	bpf_core_read(&on_cpu, sizeof(on_cpu), &task->on_cpu);
	return on_cpu;
}

/*
 * Whether a signal, a debugger or a freezer keeps the task from running. `task->frozen` would not
 * do for cgroup v2: a parent in vfork sets it too.
 */
static __always_inline bool task_is_stopped(struct task_struct *task)
{
	__u32 state = task->__state;

	return state & (TASK_STOPPED_OR_TRACED | TASK_FROZEN) ||
	       (task->jobctl & JOBCTL_TRAP_FREEZE && state != TASK_RUNNING);
}

static __always_inline __u64 task_page_faults(struct task_struct *task)
{
	return task->min_flt + task->maj_flt;
}

/* For the current task only. */
static __always_inline __u64 current_tstate(struct task_struct *task,
					    const struct python_runtime *runtime)
{
	__u64 value = task_thread_pointer(task);

	for (__u32 i = 0; i < TSTATE_PATH_STEPS && i < runtime->tstate_path.depth; i++)
		value = user_word(value + runtime->tstate_path.offsets[i]);
	return value;
}

/* Whether the timeline gets a wait or a contended hold of this length. */
static __always_inline bool span_is_wanted(const struct thread *thread, __u64 length_ns)
{
	return settings.timeline &&
	       (settings.timeline != SPANS_LONG || length_ns >= thread->draw.threshold_ns);
}

static __always_inline void send_span(const struct thread *thread, enum span_kind kind,
				      __u64 start_ns, __u64 end_ns, __u64 stack, __u32 tags)
{
	struct span_event span = {
		.kind = EVENT_SPAN,
		.span_kind = kind,
		.thread = thread->record.identity.key,
		.start_ns = start_ns,
		.end_ns = end_ns,
		.gil = thread->gil,
		.stack = stack,
		.tags = tags,
	};

	send(&span, sizeof(span), LOSS_EVENTS);
}
