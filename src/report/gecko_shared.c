/* The tables that all threads share. Stacks and frames keep their order in the stack table. */
#include "report/gecko_writer.h"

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

static void put_line(struct gecko_writer *writer, int line)
{
	json_put_uint_if(writer->json, nullptr, line > 0, line);
}

static void write_stacks(struct gecko_writer *writer)
{
	const struct stack_table *stacks = writer->stacks;
	size_t count = stack_table_stack_count(stacks) - 1;

	gecko_begin_table(writer, "stackTable", count);
	GECKO_COLUMN(writer, "frame", count,
		     json_put_uint(writer->json, nullptr, stack_frame_id(stacks, i + 1)));
	GECKO_COLUMN(writer, "prefix", count,
		     gecko_put_stack(writer, nullptr, stack_parent(stacks, i + 1)));
	json_end_object(writer->json);
}

static void write_frames(struct gecko_writer *writer)
{
	const struct stack_table *stacks = writer->stacks;
	size_t count = stack_table_frame_count(stacks);

	gecko_begin_table(writer, "frameTable", count);
	GECKO_COLUMN(
		writer, "func", count,
		json_put_uint(writer->json, nullptr,
			      catalog_function(&writer->catalog, stack_table_frame(stacks, i))));
	GECKO_COLUMN(
		writer, "category", count,
		json_put_uint(writer->json, nullptr, category_of(stack_table_frame(stacks, i))));
	GECKO_COLUMN(writer, "line", count, put_line(writer, stack_table_frame(stacks, i)->line));
	GECKO_COLUMN(writer, "address", count, json_put_int(writer->json, nullptr, -1));
	GECKO_COLUMN(writer, "inlineDepth", count, json_put_int(writer->json, nullptr, 0));
	GECKO_COLUMN(writer, "subcategory", count, json_put_int(writer->json, nullptr, 0));
	GECKO_COLUMN(writer, "nativeSymbol", count, json_put_null(writer->json, nullptr));
	GECKO_COLUMN(writer, "innerWindowID", count, json_put_null(writer->json, nullptr));
	GECKO_COLUMN(writer, "column", count, json_put_null(writer->json, nullptr));
	json_end_object(writer->json);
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
	gecko_begin_table(writer, "funcTable", count);
	GECKO_COLUMN(writer, "name", count,
		     json_put_uint(writer->json, nullptr, functions[i]->name));
	/* The "script" filter then shows Python frames, and keeps the labels. */
	GECKO_COLUMN(writer, "isJS", count,
		     json_put_bool(writer->json, nullptr, functions[i]->kind == FRAME_PYTHON));
	GECKO_COLUMN(writer, "relevantForJS", count,
		     json_put_bool(writer->json, nullptr, functions[i]->kind == FRAME_LABEL));
	GECKO_COLUMN(writer, "source", count,
		     json_put_uint_if(writer->json, nullptr, functions[i]->file,
				      rows[functions[i]->file] - 1));
	GECKO_COLUMN(writer, "lineNumber", count, put_line(writer, functions[i]->first_line));
	GECKO_COLUMN(writer, "resource", count, json_put_int(writer->json, nullptr, -1));
	GECKO_COLUMN(writer, "columnNumber", count, json_put_null(writer->json, nullptr));
	json_end_object(writer->json);
	gecko_begin_table(writer, "sources", file_count);
	GECKO_COLUMN(writer, "filename", file_count,
		     json_put_uint(writer->json, nullptr, files[i]));
	GECKO_COLUMN(writer, "uuid", file_count, json_put_null(writer->json, nullptr));
	json_end_object(writer->json);
}

void gecko_write_shared(struct gecko_writer *writer)
{
	const GPtrArray *strings = writer->catalog.strings;

	json_begin_object(writer->json, "shared");
	write_stacks(writer);
	write_frames(writer);
	write_functions(writer);
	GECKO_COLUMN(writer, "stringArray", strings->len,
		     json_put_text(writer->json, nullptr, strings->pdata[i]));
	json_put_literal(writer->json, "resourceTable",
			 "{\"length\":0,\"lib\":[],\"name\":[],\"host\":[],\"type\":[]}");
	json_put_literal(
		writer->json, "nativeSymbols",
		"{\"length\":0,\"libIndex\":[],\"address\":[],\"name\":[],\"functionSize\":[]}");
	json_end_object(writer->json);
}
