#include "native/walk.h"

#include <sys/cdefs.h>

#include "native/frame_pointer.h"
#include "walk/unwinder.h"

#define MAX_ROWS_TO_PROLOGUE 64

struct walker {
	struct unwinder unwinder; /* first, so that a pointer to it is a pointer to the whole */
	const struct process *process;
	const struct layout *layout;
	struct library *library; /* of the region that was asked for last */
	uint64_t bias;		 /* likewise */
};

static __always_inline bool unwind_read(struct unwinder *unwinder, __u64 address, __u32 size)
{
	return !process_read(((struct walker *)unwinder)->process, address, unwinder->window, size);
}

static __always_inline const struct unwind_region *unwind_region_at(struct unwinder *unwinder,
								    __u32 index)
{
	struct walker *walker = (struct walker *)unwinder;
	const struct region *region;

	if (index >= walker->layout->regions->len)
		return nullptr;
	region = &g_array_index(walker->layout->regions, struct region, index);
	walker->library = region->library;
	walker->bias = region->unwind.bias;
	return &region->unwind;
}

static __always_inline const struct unwind_row *unwind_row_at(struct unwinder *unwinder,
							      __u32 table, __u32 index)
{
	const GArray *rows = table ? library_rows(((struct walker *)unwinder)->library) : nullptr;

	return rows && index < rows->len ? &g_array_index(rows, struct unwind_row, index) : nullptr;
}

static __always_inline void unwind_cache_missed(struct unwinder *unwinder, __u64 address)
{
	unwind_search(unwinder, address);
}

struct walker *walker_new(void)
{
	return g_new0(struct walker, 1);
}

void walker_free(struct walker *walker)
{
	g_free(walker);
}

/* For a walk that began without a frame pointer, and has come to a frame that needs one. */
static void recover_frame_pointer(struct walker *walker)
{
	struct unwinder *unwinder = &walker->unwinder;
	struct user_registers *registers = &unwinder->registers;
	uint32_t index;

	unwind_search(unwinder, registers->ip - !unwinder->interrupted);
	if (unwinder->found.kind != UNWIND_FP)
		return;
	index = unwinder->index;
	for (uint32_t back = 0; back <= MIN(index, MAX_ROWS_TO_PROLOGUE); back++) {
		uint64_t address = walker->bias + unwind_row_at(unwinder, 1, index - back)->address;

		if (frame_pointer_is_set_at(walker->process, address)) {
			registers->fp = frame_pointer_infer(walker->process, address, registers->ip,
							    registers->sp);
			return;
		}
	}
}

void walker_run(struct walker *walker, const struct process *process, const struct layout *layout,
		uint32_t epoch, const struct user_registers *registers, struct native_stack *stack)
{
	walker->process = process;
	walker->layout = layout;
	walker->unwinder.registers = *registers;
	unwind_begin(&walker->unwinder, (struct unwind_image){layout->id, epoch}, stack);
	do {
		if (!walker->unwinder.registers.fp && !registers->fp)
			recover_frame_pointer(walker);
	} while (unwind_step(&walker->unwinder, stack));
}

void walker_continue(struct walker *walker, const struct process *process,
		     const struct layout *layout, struct native_stack *stack)
{
	struct unwinder *unwinder = &walker->unwinder;
	uint32_t kept = stack->count - 1;
	struct native_frame last = stack->frames[kept];

	walker->process = process;
	walker->layout = layout;
	unwinder->registers = (struct user_registers){
		.ip = (last.address & NATIVE_ADDRESS_MASK) + 1, .sp = last.cfa, .fp = stack->fp};
	unwind_begin(unwinder,
		     (struct unwind_image){layout->id, last.address >> NATIVE_ADDRESS_BITS}, stack);
	unwinder->interrupted = false;
	stack->count = kept;
	while (unwind_step(unwinder, stack))
		;
}
