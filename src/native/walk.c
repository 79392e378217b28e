#include "native/walk.h"

#include <sys/cdefs.h>

#include "walk/unwinder.h"

struct walker {
	struct unwinder unwinder; /* first, so that a pointer to it is a pointer to the whole */
	const struct process *process;
	const struct layout *layout;
	struct library *library; /* of the region that was asked for last */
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
		return NULL;
	region = &g_array_index(walker->layout->regions, struct region, index);
	walker->library = region->library;
	return &region->unwind;
}

static __always_inline const struct unwind_row *unwind_row_at(struct unwinder *unwinder,
							      __u32 table, __u32 index)
{
	const GArray *rows = table ? library_rows(((struct walker *)unwinder)->library) : NULL;

	return rows && index < rows->len ? &g_array_index(rows, struct unwind_row, index) : NULL;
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

void walker_run(struct walker *walker, const struct process *process, const struct layout *layout,
		uint32_t epoch, const struct user_registers *registers, struct native_stack *stack)
{
	walker->process = process;
	walker->layout = layout;
	walker->unwinder.registers = *registers;
	unwind_begin(&walker->unwinder, (struct unwind_image){layout->id, epoch}, stack);
	while (unwind_step(&walker->unwinder, stack))
		;
}
