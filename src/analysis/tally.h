/* Sums of time by a pointer or a small number, and comparisons of shares. */
#pragma once

#include <glib.h>
#include <stdint.h>

static inline GHashTable *tally_new(void)
{
	return g_hash_table_new(nullptr, nullptr);
}

static inline uint64_t tally_of(GHashTable *tally, const void *key)
{
	return GPOINTER_TO_SIZE(g_hash_table_lookup(tally, key));
}

/* Returns the new sum. */
static inline uint64_t tally_add(GHashTable *tally, const void *key, uint64_t ns)
{
	ns += tally_of(tally, key);
	g_hash_table_insert(tally, (void *)key, GSIZE_TO_POINTER(ns));
	return ns;
}

static inline bool reaches(uint64_t part, unsigned percent, uint64_t whole)
{
	return (double)part * 100 >= (double)whole * percent;
}

/* ns * part / whole, for a part no larger than the whole; 0 if the whole is. */
static inline uint64_t portion(uint64_t ns, uint64_t part, uint64_t whole)
{
	return whole ? (uint64_t)((unsigned __int128)ns * MIN(part, whole) / whole) : 0;
}

/* The array in `lists` under `key`, which is added if it is missing. */
static inline GPtrArray *lists_at(GHashTable *lists, const void *key)
{
	GPtrArray *list = g_hash_table_lookup(lists, key);

	if (!list)
		g_hash_table_insert(lists, (void *)key, list = g_ptr_array_new());
	return list;
}

static inline GHashTable *lists_new(void)
{
	return g_hash_table_new_full(nullptr, nullptr, nullptr, (GDestroyNotify)g_ptr_array_unref);
}
