/* The registers of a task, for each supported architecture. */
#pragma once

#include "common.h"

struct syscall {
	__s64 number; /* negative when the task entered the kernel another way */
	__u64 first;
	__u64 second;
};

static __always_inline struct pt_regs *task_registers(struct task_struct *task)
{
	return (struct pt_regs *)bpf_task_pt_regs(task);
}

#if defined(__TARGET_ARCH_x86)

#define SYSCALL_FUTEX 202
#define SYSCALL_RESTART 219
#define SYSCALL_POLL 7
#define SYSCALL_CLOCK_NANOSLEEP 230
#define PERF_CONTEXT_IP 16 /* in words, within the context of a perf_event program */

static __always_inline struct syscall registers_syscall(const struct pt_regs *regs)
{
	return (struct syscall){(__s64)regs->orig_ax, regs->di, regs->si};
}

static __always_inline void registers_arguments(const struct pt_regs *regs, __u64 arguments[5])
{
	arguments[0] = regs->di;
	arguments[1] = regs->si;
	arguments[2] = regs->dx;
	arguments[3] = regs->r10;
	arguments[4] = regs->r8;
}

static __always_inline struct user_registers task_user_registers(struct task_struct *task)
{
	struct pt_regs *regs = task_registers(task);

	return (struct user_registers){.ip = regs->ip, .sp = regs->sp, .fp = regs->bp};
}

static __always_inline __u64 first_argument(const struct pt_regs *regs)
{
	return regs->di;
}

/* Of a system call. */
static __always_inline __u64 fourth_argument(const struct pt_regs *regs)
{
	return regs->r10;
}

static __always_inline __u64 task_thread_pointer(struct task_struct *task)
{
	return task->thread.fsbase;
}

/* Keeps loads in order with loads, and stores with stores, which x86 does by itself. */
static __always_inline void order_accesses(void)
{
	barrier();
}

#elif defined(__TARGET_ARCH_arm64)

#define SYSCALL_FUTEX 98
#define SYSCALL_RESTART 128
#define SYSCALL_POLL 73 /* ppoll: there is no plain poll */
#define SYSCALL_CLOCK_NANOSLEEP 115
#define PERF_CONTEXT_IP 32

static __always_inline struct syscall registers_syscall(const struct pt_regs *regs)
{
	return (struct syscall){regs->syscallno, regs->orig_x0, regs->regs[1]};
}

static __always_inline void registers_arguments(const struct pt_regs *regs, __u64 arguments[5])
{
	arguments[0] = regs->orig_x0;
	arguments[1] = regs->regs[1];
	arguments[2] = regs->regs[2];
	arguments[3] = regs->regs[3];
	arguments[4] = regs->regs[4];
}

static __always_inline struct user_registers task_user_registers(struct task_struct *task)
{
	struct pt_regs *regs = task_registers(task);

	return (struct user_registers){regs->pc, regs->sp, regs->regs[29], regs->regs[30]};
}

static __always_inline __u64 first_argument(const struct pt_regs *regs)
{
	return regs->regs[0];
}

static __always_inline __u64 fourth_argument(const struct pt_regs *regs)
{
	return regs->regs[3];
}

static __always_inline __u64 task_thread_pointer(struct task_struct *task)
{
	return task->thread.uw.tp_value;
}

/* BPF has no barrier instruction, but its atomic exchange is fully ordered. */
static __always_inline void order_accesses(void)
{
	volatile __u64 word = 0;

	__atomic_exchange_n(&word, 1, __ATOMIC_SEQ_CST);
}

#endif

/*
 * After a stop, a timed futex wait, poll or sleep resumes as restart_syscall, with the original
 * arguments still in the registers. The restart block is a union that starts with (uaddr, val) for
 * a futex, (fds, nfds) for poll and a clock's number for a sleep.
 */
__noinline int syscall_being_restarted(__u64 first, __u32 second, __u64 address, __u32 value)
{
	if (address != first || first < 4096)
		return SYSCALL_CLOCK_NANOSLEEP;
	return value == second ? SYSCALL_POLL : SYSCALL_FUTEX;
}

/* The system call that the task is in. A restarted one has its original number. */
static __always_inline struct syscall task_syscall_in(struct task_struct *task,
						      const struct pt_regs *registers)
{
	struct syscall call = registers_syscall(registers);

	if (unlikely(call.number == SYSCALL_RESTART))
		call.number = syscall_being_restarted(
			call.first, call.second,
			(__u64)BPF_CORE_READ(task, restart_block.futex.uaddr),
			task->restart_block.futex.val);
	return call;
}

static __always_inline struct syscall task_syscall(struct task_struct *task)
{
	return task_syscall_in(task, task_registers(task));
}
