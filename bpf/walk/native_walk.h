/* Unwinds the current task's user stack from .eh_frame tables, without frame pointers. */
#pragma once

#include "abi/native.h"
#include "arch.h"
#include "common.h"
#include "walk/unwinder.h"

/* User space sizes these three. Their entries take memory only while they exist. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct unwind_image);
} unwind_images SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1);
	__type(key, struct unwind_key);
	__type(value, struct unwind_region);
} unwind_regions SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1);
	__type(key, struct unwind_key);
	__type(value, struct unwind_page);
} unwind_pages SEC(".maps");

/* One for each context. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct unwinder);
} unwinders SEC(".maps");

static __always_inline bool unwind_read(struct unwinder *unwinder, __u64 address, __u32 size)
{
	return !bpf_probe_read_user(unwinder->window, size, (const void *)address);
}

static __always_inline const struct unwind_region *unwind_region_at(struct unwinder *unwinder,
								    __u32 index)
{
	struct unwind_key key = {unwinder->layout, index};

	return bpf_map_lookup_elem(&unwind_regions, &key);
}

static __always_inline const struct unwind_row *unwind_row_at(struct unwinder *unwinder,
							      __u32 table, __u32 index)
{
	struct unwind_key key = {table, index / UNWIND_PAGE_ROWS};
	const struct unwind_page *page = bpf_map_lookup_elem(&unwind_pages, &key);
	__u64 row = index % UNWIND_PAGE_ROWS;

	barrier_var(row); /* the verifier knows no bound for a remainder */
	return page && row < UNWIND_PAGE_ROWS ? &page->rows[row] : nullptr;
}

__noinline int native_search(struct unwinder *unwinder, __u64 address)
{
	if (unwinder)
		unwind_search(unwinder, address);
	return 0;
}

static __always_inline void unwind_cache_missed(struct unwinder *unwinder, __u64 address)
{
	native_search(unwinder, address);
}

struct native_walker {
	struct unwinder *unwinder;
	struct native_stack *stack;
};

/* More frames to a bpf_loop() call save mitigated returns, but each adds to the verifier's work. */
#define NATIVE_FRAMES_PER_CALL 2

static long native_steps(__u32 index, struct native_walker *walker)
{
	struct unwinder *unwinder = walker->unwinder;
	struct native_stack *stack = walker->stack;

#pragma nounroll
	for (int i = 0; i < NATIVE_FRAMES_PER_CALL; i++)
		if (!unwind_step(unwinder, stack))
			return 1;
	return 0;
}

__noinline int native_unwind(__u64 image, __u32 context, struct native_stack *stack)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct native_walker walker = {bpf_map_lookup_elem(&unwinders, &context), stack};
	struct unwind_image *known = bpf_map_lookup_elem(&unwind_images, &image);

	if (!stack)
		return 0;
	stack->count = 0;
	stack->end = NATIVE_NO_TABLE;
	if (!walker.unwinder)
		return 0;

	walker.unwinder->registers = task_user_registers(task);
#if defined(__TARGET_ARCH_x86)
	/* The register in which vfork() keeps its return address. */
	walker.unwinder->registers.lr = task_syscall(task).first;
	walker.unwinder->bx = task_registers(task)->bx;
#endif
	unwind_begin(walker.unwinder, known ? *known : (struct unwind_image){}, stack);
	bpf_loop(NATIVE_MAX_FRAMES / NATIVE_FRAMES_PER_CALL, native_steps, &walker, 0);
	return 0;
}

/* `context` is an enum stack_context. `stack` is in a map. */
static __always_inline void native_walk(__u64 image, __u32 context, struct native_stack *stack)
{
	native_unwind(image, context, stack);
}

/* Lets a forked child unwind before user space has seen it. native_forget() undoes this. */
static __always_inline void native_share_with_child(__u64 parent_image, __u64 child_image)
{
	struct unwind_image *known = bpf_map_lookup_elem(&unwind_images, &parent_image);

	if (known)
		bpf_map_update_elem(&unwind_images, &child_image, known, BPF_NOEXIST);
}
