/* Gives each sleep a reason and, with `settings.stops`, its tags and its resource. */
#pragma once

#include "hooks/resource.h"

#define P_PID 1
#define P_PIDFD 3
#define FD_SETSIZE 1024
#define NO_DESCRIPTOR (-1)

/* Set when a snapshot adopts a thread. User space then runs explain_sleeps(). */
bool sleeps_unexplained = false;

/* `other` is nullptr for the current task. Only a sleepable program can read another's memory. */
static __always_inline __s64 sleep_read_word(struct task_struct *other, __u64 address)
{
	__s64 word;
	long error = other ? bpf_copy_from_user_task(&word, sizeof(word), (void *)address, other, 0)
			   : bpf_probe_read_user(&word, sizeof(word), (void *)address);

	return error ? -1 : word;
}

/* select() is given the highest descriptor, so that is the only one if no lower bit is set. */
static __always_inline __s32 sleep_selected_descriptor(struct task_struct *other, __u32 bound,
						       __u64 readable, __u64 writable)
{
	__u32 fd = bound - 1;
	__u64 bits = 0;

	for (__u32 word = 0; word < FD_SETSIZE / 64; word++) {
		bits = sleep_read_word(other, (readable ?: writable) + word * sizeof(bits)) |
		       sleep_read_word(other, (writable ?: readable) + word * sizeof(bits));
		if (word == fd / 64)
			return bits == 1ULL << fd % 64 ? (__s32)fd : NO_DESCRIPTOR;
		if (bits)
			break;
	}
	return NO_DESCRIPTOR;
}

/* Python's sockets with a time-out, and most database drivers, sleep in poll() on one socket. */
static __always_inline __s32 sleep_polled_descriptor(struct task_struct *other,
						     struct sleep_rule rule, const __u64 *arguments)
{
	__u32 bound = sleep_descriptor_bound(rule, arguments);

	if (rule.subject == SUBJECT_FD_SETS)
		return sleep_selected_descriptor(other, bound, arguments[1], arguments[2]);
	return bound == 1 ? (__s32)sleep_read_word(other, arguments[0]) : NO_DESCRIPTOR;
}

static __always_inline void sleep_examine_subject(struct task_struct *other,
						  struct sleep_query *query, struct sleep_rule rule,
						  const __u64 *arguments)
{
	__s32 fd = NO_DESCRIPTOR;

	switch (rule.subject) {
	case SUBJECT_NONE:
		return;
	case SUBJECT_POLLFDS:
	case SUBJECT_FD_SETS:
		if (sleep_descriptor_bound(rule, arguments))
			fd = sleep_polled_descriptor(other, rule, arguments);
		else
			query->reason = SLEEP_TIMER;
		break;
	case SUBJECT_PID:
		resource_of_child(query, arguments[0]);
		return;
	case SUBJECT_ID:
		if ((__u32)arguments[0] == P_PIDFD)
			fd = arguments[1];
		else
			resource_of_child(query, (__u32)arguments[0] == P_PID ? arguments[1] : 0);
		break;
	default:
		fd = arguments[0];
	}
	if (fd >= 0)
		resource_of_descriptor(query, fd);
	if (rule.subject == SUBJECT_LOCKED_FD)
		query->reason = SLEEP_LOCK;
}

/* Outside a system call, only a page fault can put a thread to sleep. */
static __always_inline void sleep_explain(struct task_struct *task, const struct thread *thread,
					  bool is_current, struct sleep_query *query)
{
	struct pt_regs *registers = thread_registers(task, thread);
	__s64 number = task_syscall_in(task, registers).number;
	struct sleep_rule rule = sleep_rule_of(number);
	__u64 arguments[SLEEP_ARGUMENTS];

	registers_arguments(registers, arguments);
	query->scratch = is_current ? RESOURCE_AT_SWITCH : RESOURCE_AT_ATTACH;
	query->reason = rule.reason;
	if (!rule.reason) {
		query->reason =
			BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) ? SLEEP_DISK : SLEEP_OTHER;
		query->tags = number < 0 ? IN_PAGE_FAULT : 0;
		return;
	}
	query->tags = sleep_is_timed(rule, arguments) ? IN_TIMED_WAIT : 0;
	if (rule.subject != SUBJECT_NONE) /* as a number, which a global function can take */
		query->task = is_current ? bpf_get_current_task() : (__u64)kernel_pointer(&task);
	sleep_examine_subject(is_current ? nullptr : task, query, rule, arguments);
}

static __always_inline void sleep_store(struct thread *thread, const struct sleep_query *query)
{
	thread->clock.sleep_reason = query->reason;
	if (settings.stops) {
		thread->offcpu.sleep_tags = query->tags;
		thread->offcpu.resource = query->resource;
	}
}

/* For the current task, while it is still in the system call or fault that it sleeps in. */
__noinline int sleep_explain_current(struct thread *thread)
{
	struct sleep_query query = {};

	if (!settings.sleep_reasons || !thread)
		return 0;
	sleep_explain(bpf_get_current_task_btf(), thread, true, &query);
	sleep_store(thread, &query);
	return 0;
}

/* For a sleep that has no reason yet. The thread may wake up while its memory is read. */
static __always_inline void sleep_explain_other(struct task_struct *task)
{
	struct thread *thread = thread_of(task);
	struct sleep_query query = {};
	__u64 out_ns = thread ? thread->clock.out_ns : 0;

	if (!thread || thread->clock.in_ns || thread->clock.off_state != STATE_SLEEP ||
	    thread->clock.sleep_reason || thread->clock.stopped)
		return;
	sleep_explain(task, thread, false, &query);
	barrier();
	if (thread->clock.out_ns == out_ns && !thread->clock.in_ns)
		sleep_store(thread, &query);
}
