#include "resolve/namer.h"

#include <string.h>

#include "base/clock.h"
#include "resolve/kernel_symbols.h"
#include "resolve/merge.h"

/* After this long, an address that BPF could not read may hold something else. */
#define MAX_DEFERRAL_NS NS_PER_SECOND

/* A stack before it has names. Frames are innermost first. */
struct raw_stack {
	uint64_t image;
	bool is_fresh; /* its addresses can still be read for it */
	struct python_stack python;
	struct native_stack native;
};

static bool has_code(void *codes, uint64_t id)
{
	return codes_find(codes, id);
}

static void add_code(void *codes, const void *record, size_t size)
{
	codes_add(codes, record, size);
}

void namer_init(struct namer *namer, struct stack_table *stacks, struct native *native)
{
	*namer = (struct namer){
		.stacks = stacks,
		.native = native,
		.codes = codes_new(),
		.pythons = g_hash_table_new_full(nullptr, nullptr, nullptr,
						 (GDestroyNotify)python_unref),
	};
	namer->walker = python_walker_new(&(struct code_sink){has_code, add_code, namer->codes});
}

void namer_clear(struct namer *namer)
{
	python_walker_free(namer->walker);
	g_hash_table_unref(namer->pythons);
	codes_free(namer->codes);
	kernel_symbols_free(namer->kernel);
}

static struct python *python_of(const struct namer *namer, uint64_t image)
{
	return g_hash_table_lookup(namer->pythons, GSIZE_TO_POINTER(image));
}

static struct python_image image_of(const struct python *python, uint64_t image)
{
	return (struct python_image){image, python_process(python), &python_runtime(python)->layout,
				     clock_kernel_ns()};
}

static uint32_t push_python_frame(struct namer *namer, uint32_t parent, const struct raw_stack *raw,
				  const struct python_frame *frame)
{
	struct python_code *code = frame->unread ? nullptr : codes_find(namer->codes, frame->code);

	if (!code && !frame->unread && codes_refusals(namer->codes))
		return stack_push_label(namer->stacks, EMPTY_STACK, LABEL_PAST_LIMIT);
	if (code && (raw->is_fresh || (code->name && code->file))) {
		/* The record's addresses are those of its process, and of that one's forks. */
		struct python *python = python_of(namer, code->header.image);

		codes_complete(namer->codes, code, python ? python : python_of(namer, raw->image));
	}
	if (!code || !code->name)
		return stack_push_label(namer->stacks, parent, LABEL_UNKNOWN_CODE);
	return stack_push(namer->stacks, parent,
			  &(struct frame){
				  .kind = FRAME_PYTHON,
				  .function = code->name,
				  .file = code->file,
				  .line = python_code_line(code, frame->offset),
				  .first_line = MAX(code->header.first_line, 0),
				  .coroutine = code->header.flags & CODE_IS_ASYNC,
			  });
}

/* The root of a stack says why its outermost frames are missing. */
static uint32_t push_root(struct stack_table *stacks, const struct raw_stack *raw)
{
	uint32_t root = EMPTY_STACK;

	if (raw->python.end != PYTHON_COMPLETE)
		root = stack_push_label(stacks, root,
					raw->python.end == PYTHON_TOO_DEEP ? LABEL_TRUNCATED
									   : LABEL_TORN);
	if (raw->native.end == NATIVE_TOO_DEEP)
		return stack_push_label(stacks, root, LABEL_NATIVE_TRUNCATED);
	if (raw->native.end == NATIVE_NO_TABLE)
		return stack_push_label(stacks, root, LABEL_NATIVE_NO_TABLE);
	if (raw->native.end != NATIVE_COMPLETE)
		return stack_push_label(stacks, root, LABEL_NATIVE_TORN);
	return root;
}

static uint32_t name_stack(struct namer *namer, const struct raw_stack *raw)
{
	const struct native_frame *native = raw->native.frames;
	bool in_eval_loop[NATIVE_MAX_FRAMES];
	struct merged_frame merged[PYTHON_MAX_FRAMES + NATIVE_MAX_FRAMES];
	struct merge_input input = {
		.python = raw->python.frames,
		.python_count = raw->python.count,
		.native = native,
		.in_eval_loop = in_eval_loop,
		.native_count = namer->native ? raw->native.count : 0,
		.complete =
			raw->python.end == PYTHON_COMPLETE && raw->native.end == NATIVE_COMPLETE,
	};
	uint32_t stack = push_root(namer->stacks, raw);

	for (size_t i = 0; i < input.native_count; i++)
		native_describe(namer->native, raw->image, native[i].address, &in_eval_loop[i]);
	for (size_t i = merge_frames(&input, merged);
	     i-- && !stack_ends_in(namer->stacks, stack, LABEL_PAST_LIMIT);) {
		size_t index = merged[i].index;

		g_assert(index < (merged[i].is_python ? input.python_count : input.native_count));

		if (merged[i].is_python) {
			stack = push_python_frame(namer, stack, raw, &input.python[index]);
		} else {
			struct frame frame =
				native_describe(namer->native, raw->image, native[index].address,
						&in_eval_loop[index]);

			stack = stack_push(namer->stacks, stack, &frame);
		}
	}
	return stack;
}

static struct python_stack walk_python(struct namer *namer, const struct python *python,
				       uint64_t image_id, uint64_t tstate, uint64_t since_ns)
{
	struct python_image image = image_of(python, image_id);

	if (!tstate)
		return (struct python_stack){};
	return python_walker_walk(namer->walker, &image, tstate, since_ns);
}

static bool has_unread_frames(const struct python_stack *stack)
{
	for (size_t i = 0; i < stack->count; i++)
		if (stack->frames[i].unread)
			return true;
	return stack->end >= PYTHON_UNREAD_FRAME;
}

static void read_deferred_python(struct namer *namer, const struct stack_header *record,
				 struct python_stack *stack)
{
	struct python *python = python_of(namer, record->image);
	uint64_t tstate = record->unread;

	if (!python || !has_unread_frames(stack) || process_is_gone(python_process(python)))
		return;

	struct python_image image = image_of(python, record->image);

	if (stack->end == PYTHON_UNREAD_THREAD)
		tstate = python_current_tstate(python, record->unread);
	if (stack->end == PYTHON_UNREAD_THREAD || stack->end == PYTHON_UNREAD_TSTATE)
		*stack = walk_python(namer, python, record->image, tstate, 0);
	else
		*stack = python_walker_finish(namer->walker, &image, record, stack->frames);
}

uint32_t namer_name_record(struct namer *namer, const struct stack_header *record)
{
	const struct python_frame *python = (const void *)(record + 1);
	const struct native_frame *native = (const void *)(python + record->python_count);
	const __u64 *kernel = (const void *)(native + record->native_count);
	struct raw_stack raw = {
		.image = record->image,
		.is_fresh = clock_kernel_ns() < record->walked_ns + MAX_DEFERRAL_NS,
		.python = {python, record->python_count, record->python_end},
		.native = {record->native_count, record->native_end, .fp = record->native_fp},
	};
	uint32_t stack;

	memcpy(raw.native.frames, native, record->native_count * sizeof(*native));
	if (raw.is_fresh)
		read_deferred_python(namer, record, &raw.python);
	if (raw.is_fresh && namer->native && raw.native.end == NATIVE_UNREAD_CALLER)
		native_walk_callers(namer->native, raw.image, &raw.native);
	stack = name_stack(namer, &raw);
	if (!record->kernel_count)
		return stack;
	if (!namer->kernel)
		namer->kernel = kernel_symbols_load("/proc/kallsyms");
	return kernel_push_addresses(namer->kernel, namer->stacks, stack, kernel,
				     record->kernel_count);
}

uint32_t namer_walk_thread(struct namer *namer, const struct blocked_thread *thread)
{
	struct python *python = python_of(namer, thread->image);
	struct raw_stack raw = {.image = thread->image, .is_fresh = true};
	uint32_t stack;

	if (python)
		raw.python = walk_python(namer, python, thread->image,
					 python_current_tstate(python, thread->thread_pointer),
					 thread->since_ns);
	if (thread->native_frames && namer->native)
		native_walk_blocked(namer->native, thread->image, &thread->registers, &raw.native);
	stack = name_stack(namer, &raw);
	return thread->kernel_frames ? kernel_push_blocked(namer->stacks, stack, thread->tid)
				     : stack;
}
