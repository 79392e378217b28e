#include "report/gecko_writer.h"

#define MS_DECIMALS 6

uint32_t gecko_memo(struct gecko_writer *writer, enum gecko_memo memo, uint64_t key,
		    gecko_memo_fn *compute)
{
	void *full_key = GSIZE_TO_POINTER(key << 4 | memo), *value;

	if (!g_hash_table_lookup_extended(writer->memos, full_key, NULL, &value)) {
		value = GUINT_TO_POINTER(compute(writer, key));
		g_hash_table_insert(writer->memos, full_key, value);
	}
	return GPOINTER_TO_UINT(value);
}

uint32_t gecko_copy_stack(struct gecko_writer *writer, uint32_t stack)
{
	g_autoptr(GArray) missing = NULL;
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

static void put_decimal(struct gecko_writer *writer, const char *prefix, uint64_t value,
			int decimals)
{
	char text[32], *at = text + sizeof(text);

	for (; decimals && value % 10 == 0; decimals--)
		value /= 10;
	*--at = '\0';
	do {
		*--at = (char)('0' + value % 10);
		value /= 10;
		if (--decimals == 0)
			*--at = '.';
	} while (value || decimals >= 0);
	gecko_put(writer, prefix);
	gecko_put(writer, at);
}

void gecko_put_integer(struct gecko_writer *writer, const char *prefix, uint64_t value)
{
	put_decimal(writer, prefix, value, 0);
}

void gecko_put_ms(struct gecko_writer *writer, const char *prefix, uint64_t ns)
{
	put_decimal(writer, prefix, ns, MS_DECIMALS);
}

void gecko_put_time(struct gecko_writer *writer, const char *prefix, uint64_t monotonic_ns)
{
	const struct report *report = writer->report;

	gecko_put_ms(writer, prefix,
		     CLAMP(monotonic_ns, report->start_ns, report->end_ns) - report->start_ns);
}

void gecko_put_stack(struct gecko_writer *writer, const char *prefix, uint32_t stack)
{
	gecko_put(writer, prefix);
	if (stack == EMPTY_STACK)
		gecko_put(writer, "null");
	else
		gecko_put_integer(writer, "", stack - 1);
}
