#include "recording/recent.h"

#include "recording/writer.h"

static void drop_oldest(struct recent *recent)
{
	struct packed_segment *oldest = g_queue_pop_head(&recent->segments);

	recent->size -= oldest->blocks->len;
	g_byte_array_unref(oldest->blocks);
	g_free(oldest);
}

static void add_block(void *context, const void *block, size_t size, bool ends_segment)
{
	struct recent *recent = context;

	g_byte_array_append(recent->open.blocks, block, size);
	if (!ends_segment)
		return;
	g_queue_push_tail(&recent->segments, g_memdup2(&recent->open, sizeof(recent->open)));
	recent->size += recent->open.blocks->len;
	recent->open.blocks = g_byte_array_new();
	while (recent->segments.length > 1) {
		const struct packed_segment *oldest = g_queue_peek_head(&recent->segments);
		bool in_window = oldest->end_ns + recent->window_ns > recent->open.end_ns;

		if (in_window && recent->size <= recent->max_size)
			break;
		recent->shortened |= in_window;
		drop_oldest(recent);
	}
}

void recent_init(struct recent *recent, uint64_t window_ns, size_t max_size)
{
	*recent = (struct recent){
		.window_ns = window_ns,
		.max_size = max_size,
		.open.blocks = g_byte_array_new(),
		.writer = recording_writer_new(add_block, recent),
	};
}

void recent_clear(struct recent *recent)
{
	while (recent->segments.length)
		drop_oldest(recent);
	g_byte_array_unref(recent->open.blocks);
	recording_writer_free(recent->writer);
}

void recent_add(void *context, const struct trace_event *event)
{
	struct recent *recent = context;

	if (event->type == TRACE_SEGMENT_BEGIN)
		recent->open.start_ns = event->begin.start_ns;
	else if (event->type == TRACE_SEGMENT_END)
		recent->open.end_ns = event->end.end_ns;
	recording_writer_add(recent->writer, event);
}
