#include "report/catalog.h"

#include <string.h>

#include "base/text.h"

static guint function_hash(const void *key)
{
	const struct catalog_function *function = key;

	return (function->name * 8191 + function->file) * 8191 + (guint)function->first_line;
}

static gboolean function_equal(const void *left, const void *right)
{
	return !memcmp(left, right, sizeof(struct catalog_function));
}

void catalog_init(struct catalog *catalog)
{
	catalog->strings = g_ptr_array_new_with_free_func(g_free);
	catalog->functions = g_ptr_array_new_with_free_func(g_free);
	catalog->string_indexes = g_hash_table_new(g_str_hash, g_str_equal);
	catalog->function_indexes = g_hash_table_new(function_hash, function_equal);
	catalog_string(catalog, "");
}

void catalog_clear(struct catalog *catalog)
{
	g_hash_table_unref(catalog->function_indexes);
	g_hash_table_unref(catalog->string_indexes);
	g_ptr_array_unref(catalog->functions);
	g_ptr_array_unref(catalog->strings);
}

/* Takes `entry`. */
static uint32_t index_of(GPtrArray *entries, GHashTable *indexes, void *entry)
{
	void *index;

	if (g_hash_table_lookup_extended(indexes, entry, nullptr, &index)) {
		g_free(entry);
		return GPOINTER_TO_UINT(index);
	}
	g_hash_table_insert(indexes, entry, GUINT_TO_POINTER(entries->len));
	g_ptr_array_add(entries, entry);
	return entries->len - 1;
}

uint32_t catalog_string(struct catalog *catalog, const char *text)
{
	return index_of(catalog->strings, catalog->string_indexes, text_printable(text));
}

uint32_t catalog_function(struct catalog *catalog, const struct frame *frame)
{
	struct catalog_function *function = g_new(struct catalog_function, 1);

	function->name = catalog_string(catalog, frame->function);
	function->file = catalog_string(catalog, frame->file);
	function->first_line = frame->first_line;
	function->kind = frame->kind;
	return index_of(catalog->functions, catalog->function_indexes, function);
}
