#include "report/gecko_writer.h"

#define MS_DECIMALS 6

uint32_t gecko_memo(struct gecko_writer *writer, enum gecko_memo memo, uint64_t key,
		    gecko_memo_fn *compute)
{
	void *full_key = GSIZE_TO_POINTER(key << 4 | memo), *value;

	if (!g_hash_table_lookup_extended(writer->memos, full_key, nullptr, &value)) {
		value = GUINT_TO_POINTER(compute(writer, key));
		g_hash_table_insert(writer->memos, full_key, value);
	}
	return GPOINTER_TO_UINT(value);
}

uint32_t gecko_copy_stack(struct gecko_writer *writer, uint32_t stack)
{
	g_autoptr(GArray) missing = nullptr;
	uint32_t known = stack;

	if (stack == EMPTY_STACK || writer->copies[stack])
		return writer->copies[stack];
	missing = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	for (; known != EMPTY_STACK && !writer->copies[known];
	     known = stack_parent(writer->source, known))
		g_array_append_val(missing, known);
	for (guint i = missing->len; i--;) {
		uint32_t child = g_array_index(missing, uint32_t, i);

		writer->copies[child] = stack_push(writer->stacks, writer->copies[known],
						   stack_frame(writer->source, child));
		known = child;
	}
	return writer->copies[stack];
}

void gecko_put_ms(struct gecko_writer *writer, const char *key, uint64_t ns)
{
	json_put_fixed(writer->json, key, ns, MS_DECIMALS);
}

void gecko_put_time(struct gecko_writer *writer, const char *key, uint64_t monotonic_ns)
{
	const struct report *report = writer->report;

	gecko_put_ms(writer, key,
		     CLAMP(monotonic_ns, report->start_ns, report->end_ns) - report->start_ns);
}

void gecko_put_stack(struct gecko_writer *writer, const char *key, uint32_t stack)
{
	json_put_uint_if(writer->json, key, stack != EMPTY_STACK, stack - 1);
}

void gecko_begin_table(struct gecko_writer *writer, const char *key, size_t length)
{
	json_begin_object(writer->json, key);
	json_put_uint(writer->json, "length", length);
}
