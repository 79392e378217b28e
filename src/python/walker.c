#include "python/walker.h"

#include "walk/python_walk.h"

struct python_walker {
	const struct process *process;
	struct code_sink sink;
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

	return walker->sink.has(walker->sink.context, id);
}

static bool walk_send(struct code_reader *reader, __u64 id, void *record, __u64 size)
{
	const struct python_walker *walker = reader->host;

	walker->sink.add(walker->sink.context, record, size);
	return true;
}

struct python_walker *python_walker_new(const struct code_sink *sink)
{
	struct python_walker *walker = g_new0(struct python_walker, 1);

	walker->sink = *sink;
	walker->reader.host = walker;
	return walker;
}

void python_walker_free(struct python_walker *walker)
{
	g_free(walker);
}

void python_walker_forget(struct python_walker *walker)
{
	walker->reader.scope.generation++;
}

static void aim(struct python_walker *walker, const struct python_image *image, uint64_t since_ns)
{
	struct walk_scope *scope = &walker->reader.scope;

	walker->process = image->process;
	scope->image = image->id;
	scope->now = MAX(image->now, scope->now + 1);
	scope->unchanged_ns = since_ns ? MIN(since_ns, scope->now) : scope->now;
}

static struct python_stack walk_on(struct python_walker *walker, const struct python_layout *layout)
{
	struct python_walk *walk = &walker->walk;

	for (int step = 0; walk->next && step < PYTHON_MAX_STEPS; step++)
		if (!python_walk_step(walk, &walker->reader, layout))
			break;
	return (struct python_stack){walk->frames, walk->header.python_count,
				     walk->header.python_end};
}

struct python_stack python_walker_walk(struct python_walker *walker,
				       const struct python_image *image, uint64_t tstate,
				       uint64_t since_ns)
{
	aim(walker, image, since_ns);
	python_walk_begin(&walker->walk, &walker->reader, image->layout, tstate, true);
	return walk_on(walker, image->layout);
}

/* Returns false if the frame's address holds no code object. */
static bool add_unread_frame(struct python_walker *walker, const struct python_layout *layout,
			     struct python_frame frame)
{
	struct python_walk *walk = &walker->walk;
	const struct known_code *known;
	uint64_t globals = 0;

	if (layout->frame_owner == NO_FIELD) {
		globals = frame.globals;
		frame.entry = 0;
	}
	if (find_code(&walker->reader, layout, frame.code, globals, &known) != PYTHON_COMPLETE)
		return false;
	frame.code = known->id;
	frame.unread = false;
	if (is_before_start(known, frame.offset))
		mark_entry(walk, frame.entry);
	else
		walk->frames[walk->header.python_count++] = frame;
	return true;
}

struct python_stack python_walker_finish(struct python_walker *walker,
					 const struct python_image *image,
					 const struct stack_header *header,
					 const struct python_frame *frames)
{
	struct python_walk *walk = &walker->walk;

	aim(walker, image, header->walked_ns - header->walked_ns % DEFERRED_PERIOD_NS);
	walk->header = *header;
	walk->header.python_count = 0;
	walk->next = 0;
	if (header->python_end == PYTHON_UNREAD_FRAME)
		python_walk_seek(walk, image->layout, header->unread);
	for (size_t i = 0; i < header->python_count; i++) {
		if (!frames[i].unread) {
			walk->frames[walk->header.python_count++] = frames[i];
		} else if (!add_unread_frame(walker, image->layout, frames[i])) {
			walk->header.python_end = PYTHON_TORN;
			walk->next = 0;
			break;
		}
	}
	return walk_on(walker, image->layout);
}
