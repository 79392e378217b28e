/* Captures the current task's stack, and names it with an id that user space can resolve. */
#pragma once

#include "abi/python.h"
#include "abi/stack.h"
#include "arch.h"
#include "common.h"
#include "walk/native_walk.h"
#include "walk/python_walk.h"
#include "walk/sent_ids.h"

/* Programs of different contexts can interrupt one another, so each has its own scratch space. */
enum stack_context {
	CONTEXT_IRQS_OFF, /* sched_switch and the sampling timer */
	CONTEXT_TASK,	  /* other tracepoints */
	CONTEXT_COUNT,
};

/* What a thread remembers between captures. Starts zeroed. */
struct stack_memo {
	__u64 last_id; /* known to be sent, which saves a look in a table that is rarely cached */
};

struct stack_request {
	__u64 image;
	__u64 now;
	__u64 tstate; /* 0 if the thread runs no Python */
	enum stack_context context;
	bool python_only; /* for another thread's tstate: no native or kernel frames */
};

struct machine_stacks {
	struct native_stack native;
	__u64 kernel[KERNEL_MAX_FRAMES];
};

struct stack_scratch {
	struct stack_request request;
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
	return settings.profile || settings.timeline || settings.stall_ns;
}

static __always_inline bool walk_read(struct code_reader *reader, void *buffer, __u32 size,
				      __u64 address)
{
	return !bpf_probe_read_user(buffer, size, (const void *)address);
}

static __always_inline bool walk_was_sent(struct code_reader *reader, __u64 id)
{
	return was_sent(id);
}

static __always_inline bool walk_send(struct code_reader *reader, __u64 id, void *record,
				      __u64 size)
{
	return send_definition(id, record, size);
}

static __always_inline bool wants_native_frames(bool is_python)
{
	return settings.native_frames == NATIVE_ALWAYS ||
	       (settings.native_frames == NATIVE_WITHOUT_PYTHON && !is_python);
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

__noinline int stack_walk_python(struct stack_scratch *scratch, const struct python_runtime *python)
{
	if (!walk_is_enabled() || !scratch || !python)
		return 0;

	__u32 context = scratch->request.context;
	struct python_loop loop = {&scratch->walk, bpf_map_lookup_elem(&code_readers, &context),
				   &python->layout};

	if (!loop.reader)
		return 0;
	loop.reader->image = scratch->request.image;
	loop.reader->now = scratch->request.now;
	python_walk_begin(loop.walk, loop.reader, loop.layout, scratch->request.tstate,
			  wants_native_frames(true));
	if (loop.walk->next)
		bpf_loop(PYTHON_MAX_STEPS, python_loop_step, &loop, 0);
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
	return send_definition(header->id, header,
			       sizeof(*header) + python_size + native_size + kernel_size);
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
	if (machine && header->kernel_count)
		id = stack_hash_kernel(machine, header->kernel_count, id);
	header->id = id |= STACK_ID_BITS;

	if (memo && memo->last_id == id)
		return id;
	if (!was_sent(id) && !send_stack(scratch, machine))
		return STACK_LOST;
	if (memo)
		memo->last_id = id;
	return id;
}

static __always_inline void walk_machine_stacks(void *ctx, struct stack_scratch *scratch,
						struct machine_stacks *machine, bool is_python)
{
	struct stack_header *header = &scratch->walk.header;

	if (wants_native_frames(is_python)) {
		native_walk(scratch->request.image, scratch->request.context, &machine->native);
		header->native_count = machine->native.count;
		header->native_end = machine->native.end;
	}
	if (settings.kernel_frames) {
		long size = bpf_get_stack(ctx, machine->kernel, sizeof(machine->kernel), 0);

		header->kernel_count = size > 0 ? (__u64)size / sizeof(__u64) : 0;
	}
}

/*
 * Returns the stack's id, or an enum reserved_stack. The records that define a new id are in the
 * ring before this returns. `python` is NULL for a process that is not Python.
 */
static __always_inline __u64 stack_capture(void *ctx, const struct stack_request *request,
					   const struct python_runtime *python,
					   struct stack_memo *memo)
{
	__u32 context = request->context;
	struct stack_scratch *scratch = bpf_map_lookup_elem(&stack_scratches, &context);
	struct machine_stacks *machine = NULL;

	if (!scratch)
		return STACK_NONE;
	scratch->request = *request;
	scratch->walk.header = (struct stack_header){};
	scratch->walk.hash = hash_word(EVENT_STACK, request->image);
	if (python && request->tstate)
		stack_walk_python(scratch, python);
	if (!request->python_only && (settings.kernel_frames || wants_native_frames(python))) {
		machine = bpf_map_lookup_elem(&machine_stacks, &context);
		if (machine)
			walk_machine_stacks(ctx, scratch, machine, python);
	}
	return stack_identify(scratch, machine, memo);
}
