#include "python/walker.h"

#include "walk/python_walk.h"

struct python_walker {
	const struct process *process;
	const struct python_layout *layout;
	code_handler handler;
	void *context;
	GHashTable *sent_ids;
	struct code_reader reader;
	struct python_walk walk;
};

static bool walk_is_enabled(void)
{
	return true;
}

static bool walk_read(struct code_reader *reader, void *buffer, __u32 size, __u64 address)
{
	const struct python_walker *walker = reader->host;

	return !process_read(walker->process, address, buffer, size);
}

static bool walk_was_sent(struct code_reader *reader, __u64 id)
{
	const struct python_walker *walker = reader->host;

	return g_hash_table_contains(walker->sent_ids, GSIZE_TO_POINTER(id));
}

static bool walk_send(struct code_reader *reader, __u64 id, void *record, __u64 size)
{
	const struct python_walker *walker = reader->host;

	walker->handler(walker->context, record, size);
	g_hash_table_add(walker->sent_ids, GSIZE_TO_POINTER(id));
	return true;
}

struct python_walker *python_walker_new(const struct process *process,
					const struct python_layout *layout, uint64_t image,
					code_handler handler, void *context)
{
	struct python_walker *walker = g_new0(struct python_walker, 1);

	walker->process = process;
	walker->layout = layout;
	walker->handler = handler;
	walker->context = context;
	walker->sent_ids = g_hash_table_new(NULL, NULL);
	walker->reader.host = walker;
	walker->reader.image = image;
	return walker;
}

void python_walker_free(struct python_walker *walker)
{
	if (!walker)
		return;
	g_hash_table_unref(walker->sent_ids);
	g_free(walker);
}

struct python_stack python_walker_walk(struct python_walker *walker, uint64_t tstate, uint64_t now)
{
	struct python_walk *walk = &walker->walk;

	walker->reader.now = now;
	python_walk_begin(walk, &walker->reader, walker->layout, tstate, true);
	for (int step = 0; walk->next && step < PYTHON_MAX_STEPS; step++)
		if (!python_walk_step(walk, &walker->reader, walker->layout))
			break;
	return (struct python_stack){walk->frames, walk->header.python_count,
				     walk->header.python_end};
}
