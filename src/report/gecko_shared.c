/* The tables that all threads share. A row of stacks or frames keeps its place in the stack table.
 */
#include "report/gecko_writer.h"

#include <string.h>

#include "model/profile.h"
#include "report/json_text.h"

/* A sample takes the colour of its innermost frame, which is its state. */
static unsigned category_of(const struct frame *frame)
{
	switch (frame->kind) {
	case FRAME_PYTHON:
		return CATEGORY_PYTHON;
	case FRAME_NATIVE:
		return CATEGORY_NATIVE;
	case FRAME_KERNEL:
		return CATEGORY_KERNEL;
	case FRAME_LABEL:
		break;
	}
	for (int state = 0; state <= STATE_UNKNOWN; state++)
		if (frame->label == (state == STATE_UNKNOWN ? LABEL_LOST : state_label(state)))
			return CATEGORY_FIRST_STATE + state;
	return CATEGORY_OTHER;
}

static void put_optional(struct gecko_writer *writer, bool present, uint64_t value)
{
	gecko_put(writer, json_text_number(present, value).text);
}

static void put_line(struct gecko_writer *writer, int line)
{
	put_optional(writer, line > 0, line);
}

static void write_stacks(struct gecko_writer *writer)
{
	const struct stack_table *stacks = writer->stacks;
	size_t count = stack_table_stack_count(stacks) - 1;

	GECKO_TABLE(writer, "\"stackTable\":", count);
	GECKO_COLUMN(writer, "frame", count,
		     gecko_put_integer(writer, "", stack_frame_id(stacks, i + 1)));
	GECKO_COLUMN(writer, "prefix", count,
		     gecko_put_stack(writer, "", stack_parent(stacks, i + 1)));
	gecko_put(writer, "}");
}

static void write_frames(struct gecko_writer *writer)
{
	const struct stack_table *stacks = writer->stacks;
	size_t count = stack_table_frame_count(stacks);

	GECKO_TABLE(writer, ",\"frameTable\":", count);
	GECKO_COLUMN(writer, "func", count,
		     gecko_put_integer(
			     writer, "",
			     catalog_function(&writer->catalog, stack_table_frame(stacks, i))));
	GECKO_COLUMN(writer, "category", count,
		     gecko_put_integer(writer, "", category_of(stack_table_frame(stacks, i))));
	GECKO_COLUMN(writer, "line", count, put_line(writer, stack_table_frame(stacks, i)->line));
	GECKO_COLUMN(writer, "address", count, gecko_put(writer, "-1"));
	GECKO_COLUMN(writer, "inlineDepth", count, gecko_put(writer, "0"));
	GECKO_COLUMN(writer, "subcategory", count, gecko_put(writer, "0"));
	GECKO_COLUMN(writer, "nativeSymbol", count, gecko_put(writer, "null"));
	GECKO_COLUMN(writer, "innerWindowID", count, gecko_put(writer, "null"));
	GECKO_COLUMN(writer, "column", count, gecko_put(writer, "null"));
	gecko_put(writer, "}");
}

static void put_flag(struct gecko_writer *writer, bool flag)
{
	gecko_put(writer, flag ? "true" : "false");
}

static void write_functions(struct gecko_writer *writer)
{
	struct catalog_function **functions = (void *)writer->catalog.functions->pdata;
	size_t count = writer->catalog.functions->len, file_count = 0;
	g_autofree uint32_t *files = g_new(uint32_t, count);
	g_autofree uint32_t *rows = g_new0(uint32_t, writer->catalog.strings->len); /* plus one */

	for (size_t i = 0; i < count; i++) {
		if (functions[i]->file && !rows[functions[i]->file]) {
			files[file_count++] = functions[i]->file;
			rows[functions[i]->file] = file_count;
		}
	}
	GECKO_TABLE(writer, ",\"funcTable\":", count);
	GECKO_COLUMN(writer, "name", count, gecko_put_integer(writer, "", functions[i]->name));
	/* The "script" filter then shows Python frames, and keeps the labels. */
	GECKO_COLUMN(writer, "isJS", count, put_flag(writer, functions[i]->kind == FRAME_PYTHON));
	GECKO_COLUMN(writer, "relevantForJS", count,
		     put_flag(writer, functions[i]->kind == FRAME_LABEL));
	GECKO_COLUMN(writer, "source", count,
		     put_optional(writer, functions[i]->file, rows[functions[i]->file] - 1));
	GECKO_COLUMN(writer, "lineNumber", count, put_line(writer, functions[i]->first_line));
	GECKO_COLUMN(writer, "resource", count, gecko_put(writer, "-1"));
	GECKO_COLUMN(writer, "columnNumber", count, gecko_put(writer, "null"));
	GECKO_TABLE(writer, "},\"sources\":", file_count);
	GECKO_COLUMN(writer, "filename", file_count, gecko_put_integer(writer, "", files[i]));
	GECKO_COLUMN(writer, "uuid", file_count, gecko_put(writer, "null"));
	gecko_put(writer, "}");
}

void gecko_write_shared(struct gecko_writer *writer)
{
	const GPtrArray *strings = writer->catalog.strings;

	gecko_put(writer, ",\"shared\":{");
	write_stacks(writer);
	write_frames(writer);
	write_functions(writer);
	GECKO_COLUMN(writer, "stringArray", strings->len,
		     json_text_write(writer->out, strings->pdata[i]));
	gecko_put(writer,
		  ",\"resourceTable\":{\"length\":0,\"lib\":[],\"name\":[],\"host\":[],\"type\":[]}"
		  ",\"nativeSymbols\":{\"length\":0,\"libIndex\":[],\"address\":[],\"name\":[],"
		  "\"functionSize\":[]}}");
}
