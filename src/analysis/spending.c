#include "analysis/spending.h"

#include "analysis/tally.h"
#include "base/compare.h"

/* The rows that differ only in their thread and stack. */
static guint bucket_hash(const void *key)
{
	const struct spending *bucket = key;

	return (g_direct_hash(bucket->process) * 31 + g_str_hash(bucket->resource ?: "")) * 31 +
	       bucket->state * ACTIVITY_COUNT + bucket->activity;
}

static gboolean bucket_equal(const void *left, const void *right)
{
	const struct spending *a = left, *b = right;

	return a->process == b->process && a->state == b->state && a->activity == b->activity &&
	       a->role == b->role && !g_strcmp0(a->resource, b->resource);
}

static void spending_clear(void *spending)
{
	g_ptr_array_unref(((struct spending *)spending)->rows);
}

static void bucket_free(void *bucket)
{
	spending_clear(bucket);
	g_free(bucket);
}

static struct spending describe(struct spending spending, const struct culprit_group *group,
				const struct waits *waits)
{
	uint64_t faults_ns = 0;

	spending.culprit = group->culprit;
	spending.rows = g_ptr_array_ref(group->rows);
	for (unsigned i = 0; i < group->rows->len; i++) {
		const struct profile_row *row = group->rows->pdata[i];

		faults_ns += row->tags & IN_PAGE_FAULT ? row->ns : 0;
		if (row->thread == group->culprit.thread) {
			spending.process = row->process;
			spending.upstream = waits_upstream(waits, row);
		}
	}
	spending.page_faults = faults_ns > group->culprit.ns / 2;
	return spending;
}

static int by_time(const void *left, const void *right)
{
	return COMPARE(((const struct spending *)right)->culprit.ns,
		       ((const struct spending *)left)->culprit.ns);
}

GArray *spending_sum(const struct origins *origins, const struct waits *waits,
		     const GPtrArray *rows, bool merge_processes)
{
	g_autoptr(GPtrArray) buckets = g_ptr_array_new_with_free_func(bucket_free);
	g_autoptr(GHashTable) known = g_hash_table_new(bucket_hash, bucket_equal);
	GArray *spendings = g_array_new(FALSE, FALSE, sizeof(struct spending));

	for (unsigned i = 0; i < rows->len; i++) {
		struct profile_row *row = rows->pdata[i];
		struct spending key = {.process = merge_processes ? nullptr : row->process,
				       .state = row->state,
				       .activity = row->activity,
				       .resource = row->resource,
				       .role = waits_role(waits, row)};
		struct spending *bucket;

		/* A server has as many peers as clients. */
		if (merge_processes && row->tags & IN_CLIENT_WAIT)
			key.resource = nullptr;
		bucket = g_hash_table_lookup(known, &key);
		if (!bucket) {
			key.rows = g_ptr_array_new();
			bucket = g_memdup2(&key, sizeof(key));
			g_hash_table_add(known, bucket);
			g_ptr_array_add(buckets, bucket);
		}
		g_ptr_array_add(bucket->rows, row);
	}
	for (unsigned i = 0; i < buckets->len; i++) {
		const struct spending *bucket = buckets->pdata[i];
		g_autoptr(GArray) groups = culprits_group(origins, bucket->rows);

		for (unsigned j = 0; j < groups->len; j++) {
			struct spending spending = describe(
				*bucket, &g_array_index(groups, struct culprit_group, j), waits);

			g_array_append_val(spendings, spending);
		}
	}
	g_array_set_clear_func(spendings, spending_clear);
	g_array_sort(spendings, by_time);
	return spendings;
}
