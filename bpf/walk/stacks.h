/* Captures the current task's stack, and names it with an id that user space can resolve. */
#pragma once

#include "abi/python.h"
#include "abi/stack.h"
#include "arch.h"
#include "common.h"
#include "walk/budget.h"
#include "walk/native_walk.h"
#include "walk/python_walk.h"
#include "walk/sent_ids.h"

struct walk_budget walk_budget = {};

/* What a thread remembers between captures. Starts zeroed. */
struct stack_memo {
	__u64 last_sent; /* a sent_key(), which saves a look in a table that is rarely cached */
};

#define C_THREAD_MIN_AGE_NS (100 * NS_PER_MS)

struct stack_request {
	__u64 image;
	__u64 now;
	__u64 unchanged_ns; /* as in struct walk_scope; 0 if the thread has just run */
	__u64 tstate;	    /* 0 if the thread runs no Python */
	enum stack_context context;
	bool budgeted;	  /* of a kind that sampling can thin out, so it is charged */
	bool python_only; /* for another thread's tstate: no native or kernel frames */
};

struct machine_stacks {
	struct native_stack native;
	__u64 kernel[KERNEL_MAX_FRAMES];
};

struct stack_scratch {
	struct stack_request request;
	__u32 deferred;	   /* user space has to read some of this stack itself, and soon */
	__u32 cost;	   /* of the walk: see walk_read() */
	__u64 in_c_thread; /* see is_in_c_thread() */
	struct python_walk walk;
	/* The record runs on from the walk's header and frames. */
	__u8 record_tail[sizeof(struct machine_stacks)];
};

/* Three maps, because a per-CPU value is limited to 32 KiB. */
#define SCRATCH_MAP(name, value_type)                                                              \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);                                           \
		__uint(max_entries, CONTEXT_COUNT);                                                \
		__type(key, __u32);                                                                \
		__type(value, value_type);                                                         \
	} name SEC(".maps")

SCRATCH_MAP(stack_scratches, struct stack_scratch);
SCRATCH_MAP(code_readers, struct code_reader);
SCRATCH_MAP(machine_stacks, struct machine_stacks);

/*
 * Before Linux 6.8, a global function is verified even if nothing calls it. Each one here starts
 * with this test, so that a run without stacks pays nothing and need not create their maps.
 */
static __always_inline bool walk_is_enabled(void)
{
	return settings.stops || settings.stall_ns;
}

/* A walk's time goes into reads of memory that is not in the cache, so those measure its cost. */
#define BYTES_COSTING_A_READ 512
#define NATIVE_FRAMES_COSTING_A_READ 2

static __always_inline bool walk_read(struct code_reader *reader, void *buffer, __u32 size,
				      __u64 address)
{
	reader->cost += 1 + size / BYTES_COSTING_A_READ;
	return !bpf_probe_read_user(buffer, size, (const void *)address);
}

static __always_inline bool walk_was_sent(struct code_reader *reader, __u64 id)
{
	return was_sent(id);
}

static __always_inline bool walk_send(struct code_reader *reader, __u64 id, void *record,
				      __u64 size)
{
	return send_definition(id, record, size, false);
}

static __always_inline bool wants_native_frames(bool is_python)
{
	return settings.native_frames == NATIVE_ALWAYS ||
	       (settings.native_frames == NATIVE_WITHOUT_PYTHON && !is_python);
}

/*
 * Whether a thread that C code started uses Python without a frame, as for a callback. Python's own
 * threads have none only as they start and end.
 */
static __always_inline bool is_in_c_thread(const struct stack_scratch *scratch)
{
	const struct stack_header *header = &scratch->walk.header;
	struct task_struct *task;

	if (settings.native_frames != NATIVE_FOR_C_THREADS || !scratch->request.tstate ||
	    header->python_count || header->python_end)
		return false;
	task = bpf_get_current_task_btf();
	return task->pid != task->tgid && !(task->flags & PF_EXITING) &&
	       scratch->request.now > task->start_time + C_THREAD_MIN_AGE_NS;
}

struct python_loop {
	struct python_walk *walk;
	struct code_reader *reader;
	const struct python_layout *layout;
};

static long python_loop_step(__u32 index, struct python_loop *loop)
{
	return python_walk_step(loop->walk, loop->reader, loop->layout) ? 0 : 1;
}

/* The current thread seems to have no thread state. That may be because it could not be read. */
static __always_inline void check_tstate_path(struct python_walk *walk, struct code_reader *reader,
					      const struct tstate_path *path)
{
	__u64 thread_pointer = task_thread_pointer(bpf_get_current_task_btf());
	__u64 word = thread_pointer;

	for (__u32 i = 0; i < TSTATE_PATH_STEPS && i < path->depth && word; i++) {
		if (!walk_read(reader, &word, sizeof(word), word + path->offsets[i])) {
			python_walk_give_up(walk, reader, PYTHON_UNREAD_THREAD, thread_pointer);
			return;
		}
	}
}

/* Apart from the walk itself, to keep its locals out of the deepest chain of calls. */
__noinline int stack_begin_python(struct stack_scratch *scratch, struct code_reader *reader,
				  const struct python_runtime *python)
{
	if (!walk_is_enabled() || !scratch || !reader || !python)
		return 0;

	const struct stack_request *request = &scratch->request;

	reader->scope = (struct walk_scope){
		.image = request->image,
		.generation = stack_generation,
		.now = request->now,
		.unchanged_ns = request->unchanged_ns ?: request->now,
		.may_defer = request->context == CONTEXT_RESUME ? DEFER_CALLERS : DEFER_ALL,
	};
	reader->cost = 0;
	scratch->walk.next = 0;
	if (request->tstate)
		python_walk_begin(&scratch->walk, reader, &python->layout, request->tstate,
				  wants_native_frames(true));
	else if (!request->python_only)
		check_tstate_path(&scratch->walk, reader, &python->tstate_path);
	return 0;
}

__noinline int stack_walk_python(struct stack_scratch *scratch, const struct python_runtime *python)
{
	if (!walk_is_enabled() || !scratch || !python)
		return 0;

	__u32 context = scratch->request.context;
	struct code_reader *reader = bpf_map_lookup_elem(&code_readers, &context);
	struct python_loop loop = {&scratch->walk, reader, &python->layout};

	if (!reader)
		return 0;
	stack_begin_python(scratch, reader, python);
	if (scratch->walk.next)
		bpf_loop(PYTHON_MAX_STEPS, python_loop_step, &loop, 0);
	scratch->deferred = reader->scope.deferred;
	scratch->cost = reader->cost;
	scratch->in_c_thread = is_in_c_thread(scratch);
	return 0;
}

__noinline __u64 stack_hash_kernel(const struct machine_stacks *machine, __u32 count, __u64 hash)
{
	if (!settings.kernel_frames || !machine)
		return hash;
	for (__u32 i = 0; i < KERNEL_MAX_FRAMES && i < count; i++)
		hash = hash_word(hash, machine->kernel[i]);
	return hash;
}

static __always_inline bool send_stack(struct stack_scratch *scratch,
				       const struct machine_stacks *machine)
{
	struct stack_header *header = &scratch->walk.header;
	__u64 python_size = header->python_count * sizeof(struct python_frame);
	__u64 native_size = header->native_count * sizeof(struct native_frame);
	__u64 kernel_size = header->kernel_count * sizeof(__u64);

	WALK_BOUND(python_size);
	WALK_BOUND(native_size);
	WALK_BOUND(kernel_size);
	if (python_size > sizeof(scratch->walk.frames) ||
	    native_size > sizeof(machine->native.frames) || kernel_size > sizeof(machine->kernel))
		return false;
	if (machine) {
		__u8 *tail = (__u8 *)scratch->walk.frames + python_size;

		bpf_probe_read_kernel(tail, native_size, machine->native.frames);
		bpf_probe_read_kernel(tail + native_size, kernel_size, machine->kernel);
	}
	header->kind = EVENT_STACK;
	header->image = scratch->request.image;
	header->walked_ns = scratch->request.now;
	return send_definition(header->id, header,
			       sizeof(*header) + python_size + native_size + kernel_size,
			       scratch->deferred);
}

/* Returns the id of the stack that was walked, and defines it if it is new. */
__noinline __u64 stack_identify(struct stack_scratch *scratch, const struct machine_stacks *machine,
				struct stack_memo *memo)
{
	if (!walk_is_enabled() || !scratch)
		return STACK_NONE;

	struct stack_header *header = &scratch->walk.header;
	__u64 id = hash_word(scratch->walk.hash, header->python_end << 8 | header->native_end);

	if (header->python_end == PYTHON_LOST)
		return STACK_LOST;
	if (!(header->python_count | header->python_end | header->native_count |
	      header->native_end | header->kernel_count))
		return STACK_NONE;
	if (machine && header->native_count)
		id = hash_word(id, machine->native.hash);
	if (machine && header->native_end == NATIVE_UNREAD_CALLER) {
		/* The unread callers differ between threads, so the stack pointer is part of the
		 * id. */
		__u64 last = (header->native_count - 1ULL) % NATIVE_MAX_FRAMES;

		id = hash_word(id + machine->native.frames[last].cfa,
			       scratch->request.now / DEFERRED_PERIOD_NS);
		scratch->deferred = true;
	}
	if (machine && header->kernel_count)
		id = stack_hash_kernel(machine, header->kernel_count, id);
	header->id = id |= STACK_ID_BITS;

	__u64 key = sent_key(id);

	if (memo && memo->last_sent == key)
		return id;
	if (!was_sent(id) && !send_stack(scratch, machine))
		return STACK_LOST;
	if (memo)
		memo->last_sent = key;
	return id;
}

__noinline int stack_charge(__u64 reads, __u64 now)
{
	if (walk_is_enabled() && !settings.exact)
		budget_spend(&walk_budget, reads, now,
			     settings.stops && walk_budget.resume_hook != RESUME_NONE);
	return 0;
}

static __always_inline void walk_machine_stacks(void *ctx, struct stack_scratch *scratch,
						struct machine_stacks *machine, bool is_python)
{
	struct stack_header *header = &scratch->walk.header;

	if (wants_native_frames(is_python) || scratch->in_c_thread) {
		native_walk(scratch->request.image, scratch->request.context, &machine->native);
		header->native_count = machine->native.count;
		header->native_end = machine->native.end;
		header->native_fp = machine->native.fp;
		scratch->cost += machine->native.count / NATIVE_FRAMES_COSTING_A_READ;
	}
	if (settings.kernel_frames) {
		long size = bpf_get_stack(ctx, machine->kernel, sizeof(machine->kernel), 0);

		header->kernel_count = size > 0 ? (__u64)size / sizeof(__u64) : 0;
		scratch->cost += header->kernel_count;
	}
}

/*
 * Returns the stack's id, or an enum reserved_stack. The records that define a new id are in the
 * ring before this returns. `python` is nullptr for a process that is not Python.
 */
static __always_inline __u64 stack_capture(void *ctx, const struct stack_request *request,
					   const struct python_runtime *python,
					   struct stack_memo *memo)
{
	__u32 context = request->context;
	struct stack_scratch *scratch = bpf_map_lookup_elem(&stack_scratches, &context);
	struct machine_stacks *machine = nullptr;

	if (!scratch)
		return STACK_NONE;
	scratch->request = *request;
	scratch->walk.header = (struct stack_header){};
	scratch->walk.hash = hash_word(EVENT_STACK, request->image);
	scratch->deferred = scratch->cost = scratch->in_c_thread = 0;
	if (python)
		stack_walk_python(scratch, python);
	if (!request->python_only &&
	    (settings.kernel_frames || wants_native_frames(python) || scratch->in_c_thread)) {
		machine = bpf_map_lookup_elem(&machine_stacks, &context);
		if (machine)
			walk_machine_stacks(ctx, scratch, machine, python);
	}
	/* An uncharged walk still ends the budget's period, so that the threshold can fall. */
	stack_charge(request->budgeted ? BUDGET_READS_PER_WALK + scratch->cost : 0, request->now);
	return stack_identify(scratch, machine, memo);
}
