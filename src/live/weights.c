#include "live/weights.h"

static guint key_hash(const void *pointer)
{
	const struct weight_key *key = pointer;

	return (guint)key->stack + key->tags * 2 + key->sampled;
}

static gboolean key_equal(const void *left, const void *right)
{
	const struct weight_key *a = left, *b = right;

	return a->stack == b->stack && a->tags == b->tags && a->sampled == b->sampled;
}

struct stack_weight *weights_entry(struct traced_thread *thread, const struct weight_key *key)
{
	struct stack_weight *entry;

	if (!thread->weights)
		thread->weights = g_hash_table_new_full(key_hash, key_equal, g_free, NULL);
	entry = g_hash_table_lookup(thread->weights, key);
	if (!entry) {
		entry = g_new0(struct stack_weight, 1);
		entry->key = *key;
		g_hash_table_add(thread->weights, entry);
	}
	return entry;
}

void weight_add(struct weight *sum, const struct weight *part)
{
	for (int state = 0; state < STATE_COUNT; state++)
		sum->state_ns[state] += part->state_ns[state];
	sum->blame += part->blame;
}

void weights_note_open_cycle(struct traced_thread *thread, const struct cycle *cycle)
{
	struct weight_key key = {.stack = cycle->stack, .tags = cycle->tags};
	struct stack_weight *entry = weights_entry(thread, &key);

	if (thread->open_weight)
		thread->open_weight->unfinished = (struct weight){0};
	thread->open_weight = entry;
	for (int state = STATE_ON_CPU + 1; state < STATE_COUNT; state++)
		entry->unfinished.state_ns[state] = cycle->state_ns[state];
	entry->unfinished.blame = cycle->blame_ns;
}

struct weight weights_take(struct stack_weight *entry)
{
	struct weight total = entry->in_kernel;

	weight_add(&total, &entry->delivered);
	weight_add(&total, &entry->unfinished);
	for (int state = 0; state < STATE_COUNT; state++)
		total.state_ns[state] =
			sub_saturating(total.state_ns[state], entry->reported.state_ns[state]);
	total.blame = sub_saturating(total.blame, entry->reported.blame);
	weight_add(&entry->reported, &total);
	return total;
}

void weights_fold(struct traced_thread *row, struct traced_thread *thread)
{
	GHashTableIter entries;
	void *entry;

	if (!thread->weights)
		return;
	g_hash_table_iter_init(&entries, thread->weights);
	while (g_hash_table_iter_next(&entries, &entry, NULL)) {
		struct weight weight = weights_take(entry);

		weight_add(&weights_entry(row, entry)->delivered, &weight);
	}
}
