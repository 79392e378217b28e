#include "live/emitter.h"

#include <string.h>

/* What a definition costs here and in account/, besides its text. */
#define DEFINITION_BYTES 64

struct emitter {
	trace_event_fn *on_event;
	void *context;
	/* Each maps a text, or an id in the stack table, to its number. */
	GHashTable *strings;
	GHashTable *frames;
	GHashTable *stacks;
	GArray *undefined; /* scratch space: a stack and its ancestors, innermost first */
	size_t size;
};

struct emitter *emitter_new(trace_event_fn *on_event, void *context)
{
	struct emitter *emitter = g_new(struct emitter, 1);

	*emitter = (struct emitter){
		.on_event = on_event,
		.context = context,
		.strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr),
		.frames = g_hash_table_new(nullptr, nullptr),
		.stacks = g_hash_table_new(nullptr, nullptr),
		.undefined = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
	};
	return emitter;
}

void emitter_free(struct emitter *emitter)
{
	g_hash_table_unref(emitter->strings);
	g_hash_table_unref(emitter->frames);
	g_hash_table_unref(emitter->stacks);
	g_array_unref(emitter->undefined);
	g_free(emitter);
}

void emitter_send(struct emitter *emitter, const struct trace_event *event)
{
	emitter->on_event(emitter->context, event);
	if (event->type != TRACE_SEGMENT_END)
		return;
	g_hash_table_remove_all(emitter->strings);
	g_hash_table_remove_all(emitter->frames);
	g_hash_table_remove_all(emitter->stacks);
	emitter->size = 0;
}

size_t emitter_size(const struct emitter *emitter)
{
	return emitter->size;
}

static uint32_t number_of(GHashTable *numbers, const void *key)
{
	return GPOINTER_TO_UINT(g_hash_table_lookup(numbers, key));
}

static uint32_t define(struct emitter *emitter, GHashTable *numbers, void *key,
		       const struct trace_event *definition)
{
	uint32_t number = g_hash_table_size(numbers) + 1;

	g_hash_table_insert(numbers, key, GUINT_TO_POINTER(number));
	emitter->size += DEFINITION_BYTES;
	emitter_send(emitter, definition);
	return number;
}

uint32_t emitter_string(struct emitter *emitter, const char *text)
{
	uint32_t number = text ? number_of(emitter->strings, text) : 0;

	if (number || !text)
		return number;
	emitter->size += 2 * strlen(text);
	return define(emitter, emitter->strings, g_strdup(text),
		      &(struct trace_event){.type = TRACE_STRING, .string = text});
}

uint32_t emitter_take_string(struct emitter *emitter, char *text)
{
	uint32_t number = emitter_string(emitter, text);

	g_free(text);
	return number;
}

static uint32_t frame_number(struct emitter *emitter, const struct stack_table *stacks,
			     uint32_t frame_id)
{
	const struct frame *frame = stack_table_frame(stacks, frame_id);
	uint32_t number = number_of(emitter->frames, GUINT_TO_POINTER(frame_id));
	struct trace_event event = {
		.type = TRACE_FRAME,
		.frame = {.kind = frame->kind,
			  .line = frame->line,
			  .first_line = frame->first_line,
			  .coroutine = frame->coroutine},
	};

	if (number)
		return number;
	event.frame.function = emitter_string(emitter, frame->function);
	event.frame.file = emitter_string(emitter, frame->file);
	return define(emitter, emitter->frames, GUINT_TO_POINTER(frame_id), &event);
}

uint32_t emitter_stack(struct emitter *emitter, const struct stack_table *stacks, uint32_t stack)
{
	GArray *undefined = emitter->undefined;
	uint32_t number = 0;

	for (; stack != EMPTY_STACK; stack = stack_parent(stacks, stack)) {
		number = number_of(emitter->stacks, GUINT_TO_POINTER(stack));
		if (number)
			break;
		g_array_append_val(undefined, stack);
	}
	while (undefined->len) {
		struct trace_event event = {.type = TRACE_STACK, .stack.parent = number};

		stack = g_array_index(undefined, uint32_t, undefined->len - 1);
		g_array_remove_index(undefined, undefined->len - 1);
		event.stack.frame = frame_number(emitter, stacks, stack_frame_id(stacks, stack));
		number = define(emitter, emitter->stacks, GUINT_TO_POINTER(stack), &event);
	}
	return number;
}
