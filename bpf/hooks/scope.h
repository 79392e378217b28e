/* Which tasks are targets, and what they are called in the tracer's PID namespace. */
#pragma once

#include "core/thread.h"

#define MAX_PID_NAMESPACE_LEVEL 32
#define MAX_ANCESTORS 64
#define PID_BITS 22

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u32);
	__type(value, __u8);
} target_pids SEC(".maps");

/*
 * When a task last left the traced cgroup. It goes into the task's keys, so that one that returns
 * is a new thread or process, with new stack ids and a new count of GIL waiters.
 */
TASK_STORAGE(departures, __u64);

/* Set once the first snapshot has taken in the targets: from then on, pids could be reused. */
bool adopted = false;

/* The number of the struct pid at `address` in the tracer's PID namespace, or 0 if it has none. */
__noinline int visible_number(__u64 address)
{
	struct pid *pid = (struct pid *)address;
	__u64 first = address + bpf_core_field_offset(struct pid, numbers);
	__u32 levels = BPF_CORE_READ(pid, level);

	for (__u32 level = 0; level <= MAX_PID_NAMESPACE_LEVEL; level++) {
		struct upid upid;

		/* clang would merge the two limits into one, which 6.1 cannot bound. */
		barrier_var(levels);
		if (level > levels)
			break;
		bpf_probe_read_kernel(&upid, sizeof(upid), (const struct upid *)first + level);
		if (BPF_CORE_READ((upid.ns), ns.inum) == settings.pid_namespace)
			return upid.nr;
	}
	return 0;
}

static __always_inline __u32 visible_tid(struct task_struct *task)
{
	return visible_number((__u64)BPF_CORE_READ(task, thread_pid));
}

static __always_inline __u32 visible_pid(struct task_struct *task)
{
	return visible_number((__u64)BPF_CORE_READ(task, group_leader, thread_pid));
}

static __always_inline bool is_in_cgroup(struct task_struct *task)
{
	struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);

	for (int i = 0; i < MAX_ANCESTORS && cgroup; i++) {
		if (BPF_CORE_READ(cgroup, kn, id) == settings.cgroup_id)
			return true;
		/* `self` is a cgroup's first member, so the cast saves relocating another type. */
		cgroup = (struct cgroup *)BPF_CORE_READ(cgroup, self.parent);
	}
	return false;
}

static __always_inline bool is_named_or_descends(struct task_struct *task)
{
	for (int i = 0; i < MAX_ANCESTORS; i++) {
		__u32 pid = visible_pid(task);

		if (!pid || pid == settings.tracer_pid)
			break;
		if (bpf_map_lookup_elem(&target_pids, &pid))
			return true;
		if (!settings.follow)
			break;
		task = BPF_CORE_READ(task, real_parent);
	}
	return false;
}

static __always_inline bool is_target(struct task_struct *task)
{
	if (task->flags & PF_EXITING)
		return false;
	if (settings.scope == SCOPE_PIDS && !adopted)
		return is_named_or_descends(task);
	if (settings.scope == SCOPE_PIDS)
		return thread_of(task->group_leader) ||
		       (settings.follow && thread_of(task->real_parent) &&
			visible_pid(task) != settings.tracer_pid);
	return visible_tid(task) && (settings.scope == SCOPE_EVERYTHING || is_in_cgroup(task));
}

/* The parts that change while a thread lives. */
static __always_inline void identity_refresh(struct task_struct *task,
					     struct thread_identity *identity)
{
	identity->thread_pointer = task_thread_pointer(task);
	identity->executable_pages = BPF_CORE_READ(task, mm, exec_vm);
	BPF_CORE_READ_INTO(&identity->comm, task, comm);
	BPF_CORE_READ_INTO(&identity->process_comm, task, group_leader, comm);
}

static __always_inline __u64 task_key(struct task_struct *task, __u32 id)
{
	const __u64 *left_ns = settings.scope == SCOPE_CGROUP
				       ? bpf_task_storage_get(&departures, task, nullptr, 0)
				       : nullptr;

	return (task->start_time + (left_ns ? *left_ns : 0)) << PID_BITS | id;
}

/* A thread that execs takes over the leader's id and start time, so the process keeps its key. */
static __always_inline void identity_read(struct task_struct *task,
					  struct thread_identity *identity)
{
	identity->process_key = task_key(task->group_leader, visible_pid(task));
	identity->pid = identity->process_key & ((1 << PID_BITS) - 1);
	identity->tid = visible_tid(task);
	identity->image = identity->process_key + (task->self_exec_id << PID_BITS);
	identity_refresh(task, identity);
}

/* Whether a traced thread has left the cgroup, or its process has left and come back. */
static __always_inline bool has_departed(struct task_struct *task,
					 const struct thread_identity *identity)
{
	return settings.scope == SCOPE_CGROUP &&
	       (!is_in_cgroup(task) ||
		task_key(task->group_leader, identity->pid) != identity->process_key);
}

__noinline int notice_image(const struct thread_identity *identity)
{
	struct thread_notice notice = {.kind = EVENT_IMAGE_CHANGED};

	if (!identity)
		return 0;
	notice.identity = *identity;
	return send_now(&notice, sizeof(notice), LOSS_EVENTS);
}

/* Asks for a snapshot, which takes in the targets that are not traced yet. */
static __always_inline void notice_targets(void)
{
	__u32 kind = EVENT_TARGETS_CHANGED;

	send_now(&kind, sizeof(kind), LOSS_EVENTS);
}

#define MAPPING_NOTICE_GAP_NS (2 * NS_PER_MS)

/*
 * Tells user space when the process has mapped code, which may be an interpreter or need unwind
 * tables, or when the thread pointer has changed: libc sets it only after the exec.
 */
static __always_inline void notice_mappings(struct task_struct *task, struct thread *thread,
					    __u64 pages, __u64 now)
{
	struct thread_identity *identity = &thread->record.identity;
	__u64 pointer = task_thread_pointer(task);

	if (pointer == identity->thread_pointer &&
	    (pages == identity->executable_pages ||
	     now - thread->noticed_mappings_ns < MAPPING_NOTICE_GAP_NS))
		return;
	identity->executable_pages = pages;
	identity->thread_pointer = pointer;
	thread->noticed_mappings_ns = now;
	notice_image(identity);
}
