/* The input is a row of records, each after a byte that gives its size in words. */
#include <stdlib.h>

#include "abi/stack.h"
#include "resolve/resolver.h"

/* Small ids, so that records often refer to one another. */
#define ID_COUNT 4

static void handle(struct resolver *resolver, const uint8_t *data, size_t size)
{
	g_autofree struct stack_header *record = g_memdup2(data, size);

	if (size >= sizeof(*record)) {
		record->kind = record->kind % 2 ? EVENT_STACK : EVENT_CODE;
		record->id %= ID_COUNT;
		record->image %= 2;
		record->kernel_count = 0; /* naming these would read /proc/kallsyms in each run */
	}
	resolver_handle_record(resolver, record, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct stack_table *stacks = stack_table_new();
	struct resolver *resolver = resolver_new(stacks, nullptr);

	for (size_t at = 0; at < size; at += 1 + 8UL * data[at])
		handle(resolver, data + at + 1, MIN(8UL * data[at], size - at - 1));
	resolver_forget_image(resolver, 0);
	for (uint64_t id = 0; id < ID_COUNT; id++)
		resolver_stack(resolver, id);
	for (uint32_t id = 0; id < stack_table_frame_count(stacks); id++) {
		const struct frame *frame = stack_table_frame(stacks, id);

		if (!g_utf8_validate(frame->function, -1, nullptr) ||
		    !g_utf8_validate(frame->file, -1, nullptr))
			abort();
	}
	resolver_free(resolver);
	stack_table_free(stacks);
	return 0;
}
