#include "resolve/resolver.h"

#include <string.h>

#include "abi/stack.h"
#include "base/clock.h"
#include "model/profile.h"
#include "python/code.h"
#include "python/walker.h"
#include "resolve/kernel_symbols.h"
#include "resolve/merge.h"

struct image {
	uint64_t id;
	struct resolver *resolver;
	struct python *python; /* NULL until it is added */
	struct python_walker *walker;
	GHashTable *codes;   /* struct python_code by id */
	GHashTable *waiting; /* stack records by id, kept until the interpreter is added */
};

struct resolver {
	struct stack_table *stacks;
	struct native *native;
	struct kernel_symbols *kernel; /* loaded on first use */
	struct qualnames *qualnames;
	GHashTable *images;
	GHashTable *resolved; /* stacks of the table by id */
	GHashTable *waiting;  /* the image of each stack id that waits */
};

/* A stack before it has names. Frames are innermost first. */
struct raw_stack {
	uint64_t image;
	struct python_stack python;
	const struct native_frame *native;
	size_t native_count;
	enum native_end native_end;
};

static void image_free(struct image *image)
{
	python_walker_free(image->walker);
	if (image->python)
		python_unref(image->python);
	g_hash_table_unref(image->waiting);
	g_hash_table_unref(image->codes);
	g_free(image);
}

static struct image *find_image(const struct resolver *resolver, uint64_t id)
{
	return g_hash_table_lookup(resolver->images, GSIZE_TO_POINTER(id));
}

static struct image *ensure_image(struct resolver *resolver, uint64_t id)
{
	struct image *image = find_image(resolver, id);

	if (image)
		return image;
	image = g_new0(struct image, 1);
	image->id = id;
	image->resolver = resolver;
	image->codes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)python_code_free);
	image->waiting = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_hash_table_insert(resolver->images, GSIZE_TO_POINTER(id), image);
	return image;
}

struct resolver *resolver_new(struct stack_table *stacks, struct native *native)
{
	struct resolver *resolver = g_new0(struct resolver, 1);

	resolver->stacks = stacks;
	resolver->native = native;
	resolver->qualnames = qualnames_new();
	resolver->images = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)image_free);
	resolver->resolved = g_hash_table_new(NULL, NULL);
	resolver->waiting = g_hash_table_new(NULL, NULL);
	return resolver;
}

void resolver_free(struct resolver *resolver)
{
	if (!resolver)
		return;
	g_hash_table_unref(resolver->waiting);
	g_hash_table_unref(resolver->resolved);
	g_hash_table_unref(resolver->images);
	qualnames_free(resolver->qualnames);
	kernel_symbols_free(resolver->kernel);
	g_free(resolver);
}

static uint32_t push_python_frame(struct resolver *resolver, uint32_t parent,
				  const struct image *image, const struct python_frame *raw)
{
	struct python_code *code =
		image ? g_hash_table_lookup(image->codes, GSIZE_TO_POINTER(raw->code_id)) : NULL;

	if (code)
		python_code_complete(code, image->python, resolver->qualnames);
	if (!code || !code->name)
		return stack_push_label(resolver->stacks, parent, LABEL_UNKNOWN_CODE);

	struct frame frame = {
		.kind = FRAME_PYTHON,
		.function = code->name,
		.file = code->file,
		.line = python_code_line(code, raw->offset),
		.first_line = MAX(code->header.first_line, 0),
		.coroutine = code->header.flags & CODE_IS_ASYNC,
	};

	return stack_push(resolver->stacks, parent, &frame);
}

/* The root of a stack says why its outermost frames are missing. */
static uint32_t push_root(struct stack_table *stacks, const struct raw_stack *raw)
{
	uint32_t root = EMPTY_STACK;

	if (raw->python.end != PYTHON_COMPLETE)
		root = stack_push_label(stacks, root,
					raw->python.end == PYTHON_TOO_DEEP ? LABEL_TRUNCATED
									   : LABEL_TORN);
	if (raw->native_end == NATIVE_TOO_DEEP)
		return stack_push_label(stacks, root, LABEL_NATIVE_TRUNCATED);
	if (raw->native_end == NATIVE_NO_TABLE)
		return stack_push_label(stacks, root, LABEL_NATIVE_NO_TABLE);
	if (raw->native_end != NATIVE_COMPLETE)
		return stack_push_label(stacks, root, LABEL_NATIVE_TORN);
	return root;
}

static uint32_t name_stack(struct resolver *resolver, const struct raw_stack *raw)
{
	const struct image *image = find_image(resolver, raw->image);
	bool in_eval_loop[NATIVE_MAX_FRAMES];
	struct merged_frame merged[PYTHON_MAX_FRAMES + NATIVE_MAX_FRAMES];
	struct merge_input input = {
		.python = raw->python.frames,
		.python_count = raw->python.count,
		.native = raw->native,
		.in_eval_loop = in_eval_loop,
		.native_count = resolver->native ? raw->native_count : 0,
		.complete =
			raw->python.end == PYTHON_COMPLETE && raw->native_end == NATIVE_COMPLETE,
	};
	uint32_t stack = push_root(resolver->stacks, raw);

	for (size_t i = 0; i < input.native_count; i++)
		native_describe(resolver->native, raw->image, raw->native[i].address,
				&in_eval_loop[i]);
	for (size_t i = merge_frames(&input, merged); i--;) {
		size_t index = merged[i].index;

		g_assert(index < (merged[i].is_python ? input.python_count : input.native_count));

		if (merged[i].is_python) {
			stack = push_python_frame(resolver, stack, image, &input.python[index]);
		} else {
			struct frame frame =
				native_describe(resolver->native, raw->image,
						raw->native[index].address, &in_eval_loop[index]);

			stack = stack_push(resolver->stacks, stack, &frame);
		}
	}
	return stack;
}

static void define_stack(struct resolver *resolver, const struct stack_header *header)
{
	const struct python_frame *python = (const void *)(header + 1);
	const struct native_frame *native = (const void *)(python + header->python_count);
	const __u64 *kernel = (const void *)(native + header->native_count);
	struct raw_stack raw = {
		.image = header->image,
		.python = {python, header->python_count, header->python_end},
		.native = native,
		.native_count = header->native_count,
		.native_end = header->native_end,
	};
	uint32_t stack = name_stack(resolver, &raw);

	if (header->kernel_count) {
		if (!resolver->kernel)
			resolver->kernel = kernel_symbols_load("/proc/kallsyms");
		stack = kernel_push_addresses(resolver->kernel, resolver->stacks, stack, kernel,
					      header->kernel_count);
	}
	g_hash_table_insert(resolver->resolved, GSIZE_TO_POINTER(header->id),
			    GUINT_TO_POINTER(stack));
}

static gboolean define_waiting_stack(void *id, void *record, void *context)
{
	struct resolver *resolver = context;

	define_stack(resolver, record);
	g_hash_table_remove(resolver->waiting, id);
	return TRUE;
}

static void define_waiting_stacks(struct image *image)
{
	g_hash_table_foreach_remove(image->waiting, define_waiting_stack, image->resolver);
}

static void handle_stack(struct resolver *resolver, const struct stack_header *header, size_t size)
{
	if (size < sizeof(*header) || header->python_count > PYTHON_MAX_FRAMES ||
	    header->native_count > NATIVE_MAX_FRAMES ||
	    size != sizeof(*header) + header->python_count * sizeof(struct python_frame) +
			    header->native_count * sizeof(struct native_frame) +
			    header->kernel_count * sizeof(__u64))
		return;

	void *id = GSIZE_TO_POINTER(header->id);
	struct image *image = find_image(resolver, header->image);

	if (g_hash_table_contains(resolver->resolved, id) ||
	    g_hash_table_contains(resolver->waiting, id))
		return;
	if (image && !image->python) {
		g_hash_table_insert(image->waiting, id, g_memdup2(header, size));
		g_hash_table_insert(resolver->waiting, id, image);
		return;
	}
	/* Not when it was added: its libraries may have been read only after that. */
	if (image)
		define_waiting_stacks(image);
	define_stack(resolver, header);
}

static void handle_code(void *context, const void *record, size_t size)
{
	struct python_code *code = python_code_parse(record, size);

	if (!code)
		return;

	struct image *image = ensure_image(context, code->header.image);
	void *id = GSIZE_TO_POINTER(code->header.id);

	if (g_hash_table_contains(image->codes, id))
		python_code_free(code);
	else
		g_hash_table_insert(image->codes, id, code);
}

void resolver_handle_record(struct resolver *resolver, const void *record, size_t size)
{
	const __u32 *kind = record;

	if (size >= sizeof(*kind) && *kind == EVENT_STACK)
		handle_stack(resolver, record, size);
	else if (size >= sizeof(*kind) && *kind == EVENT_CODE)
		handle_code(resolver, record, size);
}

void resolver_add_python(struct resolver *resolver, uint64_t image_id, struct python *python)
{
	struct image *image = ensure_image(resolver, image_id);

	python_ref(python);
	g_clear_pointer(&image->walker, python_walker_free);
	g_clear_pointer(&image->python, python_unref);
	image->python = python;
}

void resolver_forget_image(struct resolver *resolver, uint64_t image_id)
{
	struct image *image = find_image(resolver, image_id);

	if (!image)
		return;
	define_waiting_stacks(image);
	g_hash_table_remove(resolver->images, GSIZE_TO_POINTER(image_id));
}

uint32_t resolver_stack(struct resolver *resolver, uint64_t stack_id)
{
	void *id = GSIZE_TO_POINTER(stack_id), *stack;
	struct image *waiting_in = g_hash_table_lookup(resolver->waiting, id);

	if (stack_id == STACK_NONE)
		return EMPTY_STACK;
	if (stack_id == STACK_UNWALKED)
		return stack_push_label(resolver->stacks, EMPTY_STACK, LABEL_NOT_SAMPLED);
	if (waiting_in)
		define_waiting_stacks(waiting_in);
	if (g_hash_table_lookup_extended(resolver->resolved, id, NULL, &stack))
		return GPOINTER_TO_UINT(stack);
	return stack_push_label(resolver->stacks, EMPTY_STACK, LABEL_LOST);
}

static struct python_stack walk_python(struct image *image, uint64_t thread_pointer)
{
	uint64_t tstate = python_current_tstate(image->python, thread_pointer);

	if (!tstate)
		return (struct python_stack){};
	if (!image->walker)
		image->walker = python_walker_new(python_process(image->python),
						  &python_runtime(image->python)->layout, image->id,
						  handle_code, image->resolver);
	/* A coarse clock lets the threads that are walked in a row share what was read. */
	return python_walker_walk(image->walker, tstate, clock_ns(CLOCK_MONOTONIC_COARSE));
}

uint32_t resolver_walk_thread(struct resolver *resolver, const struct blocked_thread *thread)
{
	struct image *image = find_image(resolver, thread->image);
	struct raw_stack raw = {.image = thread->image};
	struct native_stack native;

	if (image && image->python)
		raw.python = walk_python(image, thread->thread_pointer);
	if (thread->native_frames && resolver->native) {
		native_walk_blocked(resolver->native, thread->image, &thread->registers, &native);
		raw.native = native.frames;
		raw.native_count = native.count;
		raw.native_end = native.end;
	}

	uint32_t stack = name_stack(resolver, &raw);

	return thread->kernel_frames ? kernel_push_blocked(resolver->stacks, stack, thread->tid)
				     : stack;
}
