#include "account/definitions.h"

void definitions_init(struct definitions *definitions)
{
	definitions->strings = g_ptr_array_new_with_free_func(g_free);
	definitions->frames = g_array_new(FALSE, TRUE, sizeof(struct trace_frame));
	definitions->stacks = g_array_new(FALSE, TRUE, sizeof(uint32_t));
	definitions_reset(definitions);
}

void definitions_clear(struct definitions *definitions)
{
	g_ptr_array_unref(definitions->strings);
	g_array_unref(definitions->frames);
	g_array_unref(definitions->stacks);
}

/* Entry 0 of each stays zero, and stands for "none". */
void definitions_reset(struct definitions *definitions)
{
	g_ptr_array_set_size(definitions->strings, 1);
	g_array_set_size(definitions->frames, 1);
	g_array_set_size(definitions->stacks, 1);
}

const char *definitions_string(const struct definitions *definitions, uint32_t number)
{
	return definitions->strings->pdata[number];
}

uint32_t definitions_stack(const struct definitions *definitions, uint32_t number)
{
	return g_array_index(definitions->stacks, uint32_t, number);
}

static void add_stack(struct definitions *definitions, const struct trace_stack *event,
		      struct stack_table *stacks)
{
	const struct trace_frame *frame =
		&g_array_index(definitions->frames, struct trace_frame, event->frame);
	uint32_t stack = stack_push(
		stacks, definitions_stack(definitions, event->parent),
		&(struct frame){
			.kind = frame->kind,
			.function = definitions_string(definitions, frame->function) ?: "",
			.file = definitions_string(definitions, frame->file),
			.line = frame->line,
			.first_line = frame->first_line,
			.coroutine = frame->coroutine,
		});

	g_array_append_val(definitions->stacks, stack);
}

void definitions_add(struct definitions *definitions, const struct trace_event *event,
		     struct stack_table *stacks)
{
	if (event->type == TRACE_STRING)
		g_ptr_array_add(definitions->strings, g_strdup(event->string));
	else if (event->type == TRACE_FRAME)
		g_array_append_vals(definitions->frames, &event->frame, 1);
	else
		add_stack(definitions, &event->stack, stacks);
}
