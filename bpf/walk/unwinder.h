/* The native unwinder. One source: BPF and user space each supply the four functions below. */
#pragma once

#include "abi/events.h"
#include "abi/native.h"
#include "abi/unwind.h"
#include "walk/hash.h"

#define UNWIND_WINDOW_BYTES 4096
#define UNWIND_SMALLEST_PAGE 4096
#define UNWIND_CACHE_BITS 8
#define UNWIND_CACHE_WAYS 4

struct unwind_cached {
	__u64 key;
	struct unwind_rule rule;
};

/* Starts zeroed. In BPF it lies in a map, which spares both the stack and the verifier. */
struct unwinder {
	struct unwind_cached cache[1 << UNWIND_CACHE_BITS][UNWIND_CACHE_WAYS];
	__u64 window[UNWIND_WINDOW_BYTES / 8]; /* a copy of part of the stack */
	__u64 window_start;
	__u64 window_size;
	struct user_registers registers;
	__u64 bx;   /* in the innermost frame */
	__u64 salt; /* of the layout, for the cache */
	__u64 epoch_bits;
	struct unwind_rule found;
	__u32 layout;
	__u32 interrupted; /* ip is the next instruction to run, and lr is live */
	__u32 unreadable;
	volatile __u32 index; /* in a register, Linux 6.1 would verify each path of a search */
};

/* Copies the target's memory to the start of the window. */
static __always_inline bool unwind_read(struct unwinder *unwinder, __u64 address, __u32 size);
/* These two return nullptr, or a row at UNWIND_NO_ADDRESS, past the end. */
static __always_inline const struct unwind_region *unwind_region_at(struct unwinder *unwinder,
								    __u32 index);
static __always_inline const struct unwind_row *unwind_row_at(struct unwinder *unwinder,
							      __u32 table, __u32 index);
/* Calls unwind_search(), which BPF wants verified only once. */
static __always_inline void unwind_cache_missed(struct unwinder *unwinder, __u64 address);

/* Leaves the rule for `address` in unwinder->found. */
static __always_inline void unwind_search(struct unwinder *unwinder, __u64 address)
{
	const struct unwind_region *region;
	const struct unwind_row *row;

	unwinder->found = (struct unwind_rule){.kind = UNWIND_NOT_CODE};
	unwinder->index = 0;
	for (__u32 step = 1 << (UNWIND_REGION_BITS - 1); step; step >>= 1) {
		region = unwind_region_at(unwinder, unwinder->index + step);
		if (region && region->start <= address)
			unwinder->index += step;
	}
	region = unwind_region_at(unwinder, unwinder->index);
	if (!region || address < region->start || address >= region->end)
		return;

	unwinder->found.kind = UNWIND_UNKNOWN;
	address -= region->bias;
	if (address >= UNWIND_NO_ADDRESS)
		return;
	unwinder->index = 0;
	for (__u32 step = 1 << (UNWIND_ROW_BITS - 1); step; step >>= 1) {
		row = unwind_row_at(unwinder, region->table, unwinder->index + step);
		if (row && row->address <= address)
			unwinder->index += step;
	}
	row = unwind_row_at(unwinder, region->table, unwinder->index);
	if (row && row->address <= address)
		unwinder->found = row->rule;
}

/* The key mixes in the layout, so a change of mappings leaves old entries unreachable. */
static __always_inline struct unwind_rule unwind_rule_for(struct unwinder *unwinder, __u64 address)
{
	__u64 key = (address ^ unwinder->salt) * HASH_MIXER;
	struct unwind_cached *set = unwinder->cache[key >> (64 - UNWIND_CACHE_BITS)];

	for (int way = 0; way < UNWIND_CACHE_WAYS; way++)
		if (set[way].key == key)
			return set[way].rule;

	unwind_cache_missed(unwinder, address);
	for (int way = UNWIND_CACHE_WAYS - 1; way > 0; way--)
		set[way] = set[way - 1];
	set[0].key = key;
	set[0].rule = unwinder->found;
	return unwinder->found;
}

/* A read stops at its page's end, since the next page may not be there. */
static __always_inline __u64 unwind_word(struct unwinder *unwinder, __u64 address)
{
	__u64 offset = address - unwinder->window_start;

	if (offset >= unwinder->window_size) {
		__u64 size = UNWIND_SMALLEST_PAGE - address % UNWIND_SMALLEST_PAGE;

		if (size > UNWIND_WINDOW_BYTES)
			size = UNWIND_WINDOW_BYTES;
		unwinder->window_start = address;
		unwinder->window_size = size;
		if (address % 8 || !unwind_read(unwinder, address, size))
			unwinder->unreadable = true;
		offset = 0;
	}
	return unwinder->window[offset / 8 % (UNWIND_WINDOW_BYTES / 8)];
}

/* Moves the registers to the caller's. Returns whether they make sense. */
static __always_inline bool unwind_apply(struct unwinder *unwinder, struct unwind_rule rule)
{
	struct user_registers *registers = &unwinder->registers;
	bool from_fp = rule.kind == UNWIND_FP || rule.kind == UNWIND_FP_INDIRECT;
	__u64 cfa = (from_fp ? registers->fp : registers->sp) + rule.offset;

	if (rule.kind == UNWIND_PLT) {
		cfa = registers->sp + ((__s64)(registers->ip % 16) >= rule.offset ? 16 : 8);
	} else if (rule.kind == UNWIND_INNERMOST_BX) {
		cfa = unwinder->bx + rule.offset;
	} else if (rule.kind == UNWIND_SP_INDIRECT) {
		cfa = unwind_word(unwinder, cfa) + 8;
	} else if (rule.kind == UNWIND_FP_INDIRECT) {
		cfa = unwind_word(unwinder, cfa);
		registers->fp = unwind_word(unwinder, registers->fp);
	}

	if (rule.fp_slot == UNWIND_LOST)
		registers->fp = 0;
	else if (rule.fp_slot != UNWIND_IN_REGISTER)
		registers->fp = unwind_word(unwinder, cfa + rule.fp_slot * 8LL);

	if (rule.return_slot != UNWIND_IN_REGISTER)
		registers->lr = unwind_word(unwinder, cfa + rule.return_slot * 8LL);
	else if (!unwinder->interrupted)
		return false;

	if (rule.kind == UNWIND_SIGNAL) {
		registers->sp = unwind_word(unwinder, cfa);
		registers->ip = unwind_word(unwinder, cfa + 8);
		unwinder->interrupted = true;
	} else {
		if (cfa < registers->sp)
			return false;
		registers->sp = cfa;
		registers->ip = registers->lr & NATIVE_ADDRESS_MASK; /* arm64 signs it */
		unwinder->interrupted = false;
	}
	return !unwinder->unreadable;
}

/* Call it once unwinder->registers are set. */
static __always_inline void unwind_begin(struct unwinder *unwinder, struct unwind_image image,
					 struct native_stack *stack)
{
	unwinder->layout = image.layout;
	unwinder->salt = image.layout * HASH_MIXER;
	unwinder->epoch_bits = (__u64)image.epoch << NATIVE_ADDRESS_BITS;
	unwinder->interrupted = true;
	unwinder->unreadable = false;
	unwinder->window_size = 0;
	stack->count = 0;
	stack->hash = 0;
	stack->end = NATIVE_TOO_DEEP;
}

/* Adds one frame, and returns whether to go on. */
static __always_inline bool unwind_step(struct unwinder *unwinder, struct native_stack *stack)
{
	__u64 address = unwinder->registers.ip - !unwinder->interrupted;
	struct unwind_rule rule = unwind_rule_for(unwinder, address);
	__u64 count = stack->count;
	struct native_frame *frame;

	if (count >= NATIVE_MAX_FRAMES)
		return false;
	/* A return address outside all code may be the target's data, so it is not recorded. */
	if (rule.kind == UNWIND_NOT_CODE && count) {
		stack->end = NATIVE_NO_TABLE;
		return false;
	}
	frame = &stack->frames[count];
	stack->count = count + 1;
	frame->address = address | unwinder->epoch_bits;
	stack->hash = hash_word(stack->hash, frame->address);
	frame->cfa = unwinder->registers.sp;

	if (rule.kind <= UNWIND_OUTERMOST || (rule.kind >= UNWIND_INNERMOST_SP && count)) {
		stack->end = rule.kind == UNWIND_OUTERMOST ? NATIVE_COMPLETE : NATIVE_NO_TABLE;
		return false;
	}
	stack->fp = unwinder->registers.fp;
	if (!unwind_apply(unwinder, rule)) {
		stack->end =
			unwinder->unreadable && count ? NATIVE_UNREAD_CALLER : NATIVE_UNREADABLE;
		return false;
	}
	frame->cfa = unwinder->registers.sp;
	return true;
}
