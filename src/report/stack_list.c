#include "report/stack_list.h"

#include "base/text.h"
#include "report/names.h"

void stack_list_write(FILE *out, const struct stack_table *stacks, uint32_t stack, int indent,
		      unsigned max_lines)
{
	unsigned left_out = 0;

	for (unsigned line = 0; stack != EMPTY_STACK && line < max_lines; line++) {
		g_autofree char *name = names_frame(stack_frame(stacks, stack));
		uint32_t frame_id = stack_frame_id(stacks, stack);
		unsigned repeats = 0;

		for (; stack != EMPTY_STACK && stack_frame_id(stacks, stack) == frame_id; repeats++)
			stack = stack_parent(stacks, stack);
		fprintf(out, "%*s%s", indent, "", name);
		if (repeats > 1)
			fprintf(out, " [%u times]", repeats);
		fputc('\n', out);
	}
	for (; stack != EMPTY_STACK; left_out++)
		stack = stack_parent(stacks, stack);
	if (left_out)
		fprintf(out, "%*s[%u more frame%s]\n", indent, "", left_out, text_plural(left_out));
}

void stack_list_put(struct json *json, const char *key, const struct stack_table *stacks,
		    uint32_t stack)
{
	json_begin_array(json, key);
	for (; stack != EMPTY_STACK; stack = stack_parent(stacks, stack)) {
		const struct frame *frame = stack_frame(stacks, stack);

		json_begin_object(json, nullptr);
		json_put_text(json, "function", frame->function);
		json_put_text(json, "file", frame->kind == FRAME_LABEL ? nullptr : frame->file);
		json_put_uint_if(json, "line", frame->line > 0, frame->line);
		json_end_object(json);
	}
	json_end_array(json);
}

void stack_list_write_thread(FILE *out, const char *name, int tid)
{
	g_autofree char *printable = text_printable(name && *name ? name : "[unnamed]");

	fprintf(out, "%s (%d)", printable, tid);
}
