/* Tells from a thread's registers whether it is waiting on a GIL, and on which. */
#pragma once

#include "core/thread.h"

#define FUTEX_WAIT 0
#define FUTEX_WAIT_BITSET 9
#define FUTEX_COMMAND_MASK 0x7f
/* What glibc passes for a private condvar on the monotonic clock, such as the GIL's. */
#define FUTEX_TIMED_CONDVAR 0x89

#define PTHREAD_COND_SIZE 48
/* Where in a condvar its pair of futex words is. */
#define GLIBC_COND_FUTEXES 40
#define GLIBC_2_41_COND_FUTEXES 32

#define MUSL_WAITERS_CHECKED 4

static __always_inline bool is_futex_wait(const struct syscall *call)
{
	__u32 command = call->second & FUTEX_COMMAND_MASK;

	return call->number == SYSCALL_FUTEX &&
	       (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET);
}

static __always_inline struct gil_record *gil_record_of(struct python_process *python,
							const struct thread *thread)
{
	__u64 index = thread->gil_index;

	barrier_var(index);
	return &python->gils[index < GILS_PER_PROCESS ? index : 0];
}

/* The first record is the main interpreter's. GILs beyond the limit share the last. */
__noinline int gil_claim_record(struct python_process *python, __u64 address)
{
	if (!python || address == python->runtime.gil)
		return 0;
#pragma unroll /* as a loop, it makes newer kernels verify the whole program five times over */
	for (int i = 1; i < GILS_PER_PROCESS; i++) {
		__u64 owner = __sync_val_compare_and_swap(&python->gils[i].address, 0, address);

		if (!owner || owner == address)
			return i;
	}
	count_loss(LOSS_GILS);
	return GILS_PER_PROCESS - 1;
}

static __always_inline void gil_use(struct thread *thread, const struct python_runtime *runtime,
				    __u64 address, __u8 index)
{
	thread->gil = address;
	thread->gil_index = index;
	thread->gil_salt = thread->record.identity.image;
	thread->gil_size = runtime->layout.gil_size;
	thread->gil_cond = runtime->layout.gil_cond;
	thread->gil_switch_cond = runtime->layout.gil_switch_cond;
	thread->on_stack_condvars = runtime->condvar_waits_on_stack;
	thread->may_change_gil = runtime->layout.interp_gil != 0;
}

static __always_inline void gil_adopt(struct thread *thread, struct python_process *python,
				      __u64 address)
{
	if (thread->gil != address)
		gil_use(thread, &python->runtime, address, gil_claim_record(python, address));
}

static __always_inline __u64 gil_of_tstate(const struct python_layout *layout, __u64 tstate)
{
	return user_word(user_word(tstate + layout->tstate_interp) + layout->interp_gil) +
	       layout->gil_head;
}

static __always_inline __u64 gc_flag_of(const struct python_runtime *runtime, __u64 tstate)
{
	return python_gc_flag(runtime, user_word(tstate + runtime->layout.tstate_interp));
}

/*
 * Most threads keep one thread state for life, so each read that finds it unchanged lets one more
 * block go without a read, up to this many. A thread whose state has ever changed reads it every
 * time, and so does anything that takes a stack.
 */
#define MAX_TSTATE_CREDIT 32

/* Finds the current thread's state afresh, and the GIL of the interpreter that it is in. */
__noinline int gil_locate(struct thread *thread, struct python_process *python)
{
	const struct python_layout *layout;
	__u64 tstate;

	if (!thread || !python)
		return 0;
	layout = &python->runtime.layout;
	tstate = current_tstate(bpf_get_current_task_btf(), &python->runtime);
	if (tstate == thread->tstate && thread->gil && !thread->between_gils) {
		if (tstate && !thread->tstate_changes) {
			thread->tstate_repeats += thread->tstate_repeats < MAX_TSTATE_CREDIT;
			thread->tstate_credit = thread->tstate_repeats;
		}
		return 0;
	}
	thread->tstate_changes |= thread->tstate != 0;
	thread->tstate_credit = 0;
	thread->tstate = tstate;
	thread->between_gils = false;
	if (settings.stops)
		thread->gc_flag = gc_flag_of(&python->runtime, tstate);
	gil_adopt(thread, python,
		  layout->interp_gil && tstate ? gil_of_tstate(layout, tstate)
					       : python->runtime.gil);
	return 0;
}

/*
 * A thread that enters an interpreter waits for that GIL before its thread state changes. Accepts
 * `address` as the thread's GIL if last_holder->interp->ceval.gil points to it.
 */
__noinline int gil_try_address(struct thread *thread, struct python_process *python, __u64 address)
{
	struct gil_head head;

	if (!thread || !python)
		return false;
	if (address != python->runtime.gil &&
	    (bpf_probe_read_user(&head, sizeof(head), (const void *)address) ||
	     (__u32)head.locked > 1 || !head.last_holder ||
	     gil_of_tstate(&python->runtime.layout, head.last_holder) != address))
		return false;
	gil_adopt(thread, python, address);
	thread->between_gils = true;
	return true;
}

static __always_inline bool gil_contains(const struct thread *thread, __u64 address)
{
	return address - thread->gil < thread->gil_size;
}

/* Whether the call could be a GIL wait. It needs no look-up and no read, to rule most out cheaply.
 */
static __always_inline bool gil_may_own(const struct thread *thread, const struct syscall *call)
{
	if (!is_futex_wait(call))
		return false;
	return !thread->gil || gil_contains(thread, call->first) || thread->on_stack_condvars ||
	       (thread->may_change_gil && (__u32)call->second == FUTEX_TIMED_CONDVAR &&
		call->first != thread->not_a_gil);
}

static __always_inline enum gil_block gil_block_at(const struct thread *thread, __u64 futex)
{
	__u64 offset = futex - thread->gil;

	if (offset - thread->gil_cond < PTHREAD_COND_SIZE)
		return BLOCK_TAKE;
	return offset - thread->gil_switch_cond < PTHREAD_COND_SIZE ? BLOCK_FORCED_SWITCH
								    : BLOCK_MUTEX;
}

/* Whether `futex` is in one of the newest nodes of the condvar's queue. */
__noinline int musl_condvar_has(__u64 condvar, __u64 futex)
{
	__u64 link = condvar + MUSL_COND_HEAD;

	for (int i = 0; i < MUSL_WAITERS_CHECKED; i++) {
		__u64 waiter = user_word(link);

		if (!waiter || waiter + MUSL_WAITER_FUTEX == futex)
			return waiter != 0;
		link = waiter + MUSL_WAITER_NEXT;
	}
	return false;
}

/* For the current task, which is in a wait on `futex`. Returns an enum gil_block. */
__noinline int gil_classify(struct thread *thread, struct python_process *python, __u64 futex)
{
	const struct python_layout *layout;

	if (!thread || !python)
		return BLOCK_NONE;
	layout = &python->runtime.layout;
	if (!thread->gil || (thread->may_change_gil && thread->on_stack_condvars)) {
		gil_locate(thread, python);
	} else if (thread->may_change_gil && !gil_contains(thread, futex)) {
		__u64 start = (futex & ~7ULL) - layout->gil_cond;

		if (!gil_try_address(thread, python, start - GLIBC_COND_FUTEXES))
			gil_try_address(thread, python, start - GLIBC_2_41_COND_FUTEXES);
	}
	if (gil_contains(thread, futex))
		return gil_block_at(thread, futex);
	if (thread->on_stack_condvars) {
		if (musl_condvar_has(thread->gil + layout->gil_cond, futex))
			return BLOCK_TAKE;
		if (musl_condvar_has(thread->gil + layout->gil_switch_cond, futex))
			return BLOCK_FORCED_SWITCH;
		/* A waiter that was just signalled is off the queue, but still in the same call. */
		if (thread->wait.start_ns && thread->wait.futex == futex)
			return thread->wait.block;
	} else {
		thread->not_a_gil = futex;
	}
	return BLOCK_NONE;
}
