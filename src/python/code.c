#include "python/code.h"

#include <string.h>

#include "python/line_table.h"
#include "python/objects.h"

#define MAX_LINE_TABLE_BYTES (1 << 20)
#define MAX_PATH_LENGTH (1 << 16)
#define CUT_MARK "..."
#define CODE_OVERHEAD_BYTES 160 /* of five allocations, and of a place in a hash table */

static char *decode_part(const struct object_copy *copy, const void *bytes)
{
	bool has_valid_width = copy->width == 1 || copy->width == 2 || copy->width == 4;

	if (!has_valid_width || (copy->size && !copy->copied))
		return nullptr;
	return python_decode_string(bytes, copy->copied / copy->width, copy->width);
}

/* Takes over `path`, which may be nullptr. A path is cut at its start, to keep the file's name. */
static char *shorten_path(char *path, bool is_cut)
{
	long excess = path ? g_utf8_strlen(path, -1) - (long)CODE_PART_BYTES : 0;
	char *shorter;

	if (!path || (excess <= 0 && !is_cut))
		return path;
	shorter = g_strconcat(CUT_MARK, g_utf8_offset_to_pointer(path, MAX(excess, 0)), nullptr);
	g_free(path);
	return shorter;
}

struct python_code *python_code_parse(const void *record, size_t size)
{
	const struct code_header *header = record;
	const uint8_t *parts[CODE_PART_COUNT];
	size_t at = sizeof(*header);

	if (size < at)
		return nullptr;
	for (int part = 0; part < CODE_PART_COUNT; part++) {
		parts[part] = (const uint8_t *)record + at;
		at += CODE_PADDED(header->parts[part].copied);
		if (at > size)
			return nullptr;
	}

	const struct object_copy *file = &header->parts[CODE_FILE];
	struct python_code *code = g_new0(struct python_code, 1);

	code->header = *header;
	code->name = decode_part(&header->parts[CODE_NAME], parts[CODE_NAME]);
	code->file = shorten_path(decode_part(file, parts[CODE_FILE]), file->copied < file->size);
	code->line_table =
		g_bytes_new(parts[CODE_LINE_TABLE], header->parts[CODE_LINE_TABLE].copied);
	return code;
}

void python_code_free(struct python_code *code)
{
	g_bytes_unref(code->line_table);
	g_free(code->name);
	g_free(code->file);
	g_free(code);
}

static bool has_whole_line_table(const struct python_code *code)
{
	const struct object_copy *copy = &code->header.parts[CODE_LINE_TABLE];

	return copy->width && g_bytes_get_size(code->line_table) == copy->size;
}

static bool is_whole(const struct python_code *code)
{
	return code->name && code->file && has_whole_line_table(code);
}

size_t python_code_bytes(const struct python_code *code)
{
	return sizeof(*code) + CODE_OVERHEAD_BYTES + g_bytes_get_size(code->line_table) +
	       (code->name ? strlen(code->name) : 0) + (code->file ? strlen(code->file) : 0);
}

/* The object may have been freed since, so it must agree with what was copied of it. */
static void fetch_line_table(struct python_code *code, const struct python *python,
			     struct python_heap *heap)
{
	const struct python_layout *layout = &python_runtime(python)->layout;
	struct object_copy *copy = &code->header.parts[CODE_LINE_TABLE];
	uint64_t size = python_heap_word(heap, copy->object + layout->bytes_size);

	if (!python_type_is(heap, copy->object, "bytes") || size > MAX_LINE_TABLE_BYTES ||
	    size < copy->copied || (copy->width && size != copy->size))
		return;

	g_autofree uint8_t *bytes = g_malloc(size + 1);

	if (process_read(python_process(python), copy->object + layout->bytes_data, bytes, size) ||
	    (copy->copied &&
	     memcmp(bytes, g_bytes_get_data(code->line_table, nullptr), copy->copied) != 0))
		return;
	g_bytes_unref(code->line_table);
	code->line_table = g_bytes_new_take(g_steal_pointer(&bytes), size);
	copy->size = size;
	copy->width = 1;
}

static void fetch_missing_parts(struct python_code *code, const struct python *python)
{
	const struct object_copy *parts = code->header.parts;
	struct python_heap *heap = python_heap_new(python);

	if (!code->name)
		code->name = python_read_string(heap, parts[CODE_NAME].object, CODE_PART_BYTES);
	if (!code->file)
		code->file = shorten_path(
			python_read_string(heap, parts[CODE_FILE].object, MAX_PATH_LENGTH), false);
	if (!has_whole_line_table(code))
		fetch_line_table(code, python, heap);
	python_heap_free(heap);
}

void python_code_complete(struct python_code *code, const struct python *python,
			  struct qualnames *qualnames)
{
	if (code->completed || (code->header.minor >= 11 && is_whole(code)))
		return;
	code->completed = python && !process_is_gone(python_process(python));
	if (python && !is_whole(code))
		fetch_missing_parts(code, python);
	if (code->header.minor >= 11 || !code->name || !code->file)
		return;

	struct code_place place = {code->name, code->file, code->header.first_line};
	const char *qualname = qualnames_find(qualnames, &place, python, code->header.globals);

	if (qualname) {
		g_free(code->name);
		code->name = g_strdup(qualname);
	}
}

int python_code_line(struct python_code *code, int32_t offset)
{
	struct line_table table = {
		.minor = (int)code->header.minor,
		.first_line = code->header.first_line,
		.bytes = g_bytes_get_data(code->line_table, nullptr),
		.size = g_bytes_get_size(code->line_table),
		.is_cut = !has_whole_line_table(code),
	};

	if (offset == UNKNOWN_OFFSET)
		return 0;
	if (!code->last_line || code->last_offset != offset) {
		code->last_offset = offset;
		code->last_line = line_table_find(&table, offset);
	}
	return code->last_line;
}
