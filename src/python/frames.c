#include "python/frames.h"

#include <string.h>

#define MAX_FRAMES 4096
#define MAX_SLOTS 256
#define MAX_NAMES 1024
#define MAX_NAME_LENGTH 1024
#define MAX_EXCEPTION_TABLE_BYTES 65536
#define MAX_TRY_BLOCKS 20 /* CO_MAXBLOCKS */
#define OWNED_BY_INTERPRETER 3
#define REFERENCE_TAG 3ULL /* from 3.14, the low bits of a reference in a frame are flags */

/* PyTryBlock, up to 3.10. */
struct try_block {
	int32_t type;
	int32_t handler;
	int32_t level;
};

static uint64_t word_at(const struct frame_reader *reader, uint64_t address)
{
	return python_heap_word(reader->heap, address);
}

static uint32_t int_at(const struct frame_reader *reader, uint64_t address)
{
	uint32_t value;

	return python_heap_read(reader->heap, address, &value, sizeof(value)) ? 0 : value;
}

static uint64_t reference_at(const struct frame_reader *reader, uint64_t address)
{
	return word_at(reader, address) & ~REFERENCE_TAG;
}

static uint64_t code_of(const struct frame_reader *reader, uint64_t frame)
{
	return reference_at(reader, frame + reader->offsets->event.frame_code);
}

GArray *frames_list(const struct frame_reader *reader, uint64_t tstate)
{
	const struct python_layout *layout = &reader->offsets->event;
	GArray *frames = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	uint64_t frame = word_at(reader, tstate + layout->tstate_frame);

	if (layout->cframe_frame != NO_FIELD)
		frame = word_at(reader, frame + layout->cframe_frame);
	for (int step = 0; frame && step < MAX_FRAMES; step++) {
		if (layout->frame_owner == NO_FIELD ||
		    (uint8_t)int_at(reader, frame + layout->frame_owner) < OWNED_BY_INTERPRETER)
			g_array_append_val(frames, frame);
		frame = word_at(reader, frame + layout->frame_previous);
	}
	return frames;
}

uint64_t frames_of_generator(const struct frame_reader *reader, uint64_t generator)
{
	uint64_t field = generator + reader->offsets->generator_frame;

	if (!python_type_is(reader->heap, generator, "generator"))
		return 0;
	return reader->offsets->frame_blocks == NO_FIELD ? field : word_at(reader, field);
}

static char *string_at(const struct frame_reader *reader, uint64_t address)
{
	return python_read_string(reader->heap, word_at(reader, address), MAX_NAME_LENGTH);
}

bool frames_runs(const struct frame_reader *reader, uint64_t frame, const char *file,
		 const char *function)
{
	const struct python_layout *layout = &reader->offsets->event;
	uint64_t code = code_of(reader, frame);
	g_autofree char *name = string_at(reader, code + layout->code_name);
	g_autofree char *path = nullptr;
	const char *dot = name ? strrchr(name, '.') : nullptr;

	if (g_strcmp0(dot ? dot + 1 : name, function) != 0)
		return false;
	path = string_at(reader, code + layout->code_filename);
	return path && g_str_has_suffix(path, file);
}

int frames_name_index(const struct frame_reader *reader, uint64_t frame, const char *name)
{
	const struct python_offsets *offsets = reader->offsets;
	uint64_t names = word_at(reader, code_of(reader, frame) + offsets->code_names);
	uint64_t count = word_at(reader, names + offsets->object_size);

	for (uint64_t i = 0; i < MIN(count, MAX_NAMES); i++) {
		uint64_t item = word_at(reader, names + offsets->tuple_items + i * sizeof(item));

		if (python_string_equals(reader->heap, item, name))
			return (int)i;
	}
	return -1;
}

uint64_t frames_self(const struct frame_reader *reader, uint64_t frame)
{
	return reference_at(reader, frame + reader->offsets->frame_locals);
}

static uint64_t value_stack_of(const struct frame_reader *reader, uint64_t frame)
{
	const struct python_offsets *offsets = reader->offsets;

	if (offsets->frame_value_stack != NO_FIELD)
		return word_at(reader, frame + offsets->frame_value_stack);
	return frame + offsets->frame_locals +
	       sizeof(uint64_t) *
		       int_at(reader, code_of(reader, frame) + offsets->code_local_count);
}

/* A bound method starts with what it calls: a PyMethodDef, or a function. Its object follows. */
static uint64_t bound_object(const struct frame_reader *reader, uint64_t method)
{
	return word_at(reader, method + reader->offsets->object_size + sizeof(uint64_t));
}

GArray *frames_values(const struct frame_reader *reader, uint64_t frame)
{
	GArray *values = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	uint64_t stack = value_stack_of(reader, frame);
	uint32_t size = int_at(reader, code_of(reader, frame) + reader->offsets->code_stack_size);

	for (uint32_t i = 0; i < MIN(size, MAX_SLOTS); i++) {
		uint64_t value = reference_at(reader, stack + i * sizeof(value));

		if (python_type_is(reader->heap, value, "builtin_function_or_method"))
			value = bound_object(reader, value);
		g_array_append_val(values, value);
	}
	return values;
}

/* Six bits a byte, most significant first; bit 6 says that more follow. */
static uint64_t read_varint(const uint8_t **at, const uint8_t *end)
{
	uint64_t value = 0;

	for (bool more = true; more && *at < end; (*at)++) {
		value = value << 6 | (**at & 63);
		more = **at & 64;
	}
	return value;
}

/* The index of the frame's instruction, from 3.11. */
static uint64_t instruction_of(const struct frame_reader *reader, uint64_t frame)
{
	const struct python_layout *layout = &reader->offsets->event;
	uint64_t code = code_of(reader, frame), bytecode = code + layout->code_bytecode;
	uint64_t copy = layout->frame_tlbc_index == NO_FIELD
				? 0
				: int_at(reader, frame + layout->frame_tlbc_index);

	if (copy)
		bytecode = word_at(reader, word_at(reader, code + layout->code_tlbc) +
						   sizeof(uint64_t) * (1 + copy));
	return (word_at(reader, frame + layout->frame_position) - bytecode) / sizeof(uint16_t);
}

static uint64_t depth_in_exception_table(const struct frame_reader *reader, uint64_t frame)
{
	const struct python_offsets *offsets = reader->offsets;
	uint64_t table = word_at(reader, code_of(reader, frame) + offsets->code_exception_table);
	uint64_t size = word_at(reader, table + offsets->event.bytes_size);
	uint64_t instruction = instruction_of(reader, frame);
	g_autofree uint8_t *bytes = size > MAX_EXCEPTION_TABLE_BYTES ? nullptr : g_malloc(size);

	if (!bytes ||
	    python_heap_read(reader->heap, table + offsets->event.bytes_data, bytes, size))
		return 0;
	for (const uint8_t *at = bytes, *end = bytes + size; at < end;) {
		uint64_t start = read_varint(&at, end), length = read_varint(&at, end), depth;

		read_varint(&at, end); /* the handler */
		depth = read_varint(&at, end) >> 1;
		if (instruction - start < length)
			return depth;
	}
	return 0;
}

/*
 * How many slots of the value stack the innermost exception handler would keep. A running frame
 * does not record the top of its stack, but these slots are in use for certain. They include the
 * __exit__ of each `with` block that has been entered, and not that of one being entered.
 */
static uint64_t handler_depth(const struct frame_reader *reader, uint64_t frame)
{
	const struct python_offsets *offsets = reader->offsets;
	uint32_t count;

	if (offsets->frame_blocks == NO_FIELD)
		return depth_in_exception_table(reader, frame);
	count = int_at(reader, frame + offsets->frame_block_count);
	if (!count || count > MAX_TRY_BLOCKS)
		return 0;
	return int_at(reader, frame + offsets->frame_blocks +
				      (count - 1) * sizeof(struct try_block) +
				      offsetof(struct try_block, level));
}

static bool is_exit_definition(const struct frame_reader *reader, uint64_t definition)
{
	char name[sizeof("__exit__")];

	return !python_heap_read(reader->heap, word_at(reader, definition), name, sizeof(name)) &&
	       !memcmp(name, "__exit__", sizeof(name));
}

static bool is_exit_function(const struct frame_reader *reader, uint64_t function)
{
	return python_type_is(reader->heap, function, "function") &&
	       python_string_equals(reader->heap,
				    word_at(reader, function + reader->offsets->function_name),
				    "__exit__");
}

/* Up to 3.13 a `with` block keeps a bound __exit__. From 3.14 the object is in the next slot. */
static uint64_t manager_in(const struct frame_reader *reader, uint64_t value, uint64_t next)
{
	const struct python_offsets *offsets = reader->offsets;
	uint64_t callee = word_at(reader, value + offsets->object_size);

	if (python_type_is(reader->heap, value, "builtin_function_or_method"))
		return is_exit_definition(reader, callee) ? bound_object(reader, value) : 0;
	if (python_type_is(reader->heap, value, "method"))
		return is_exit_function(reader, callee) ? bound_object(reader, value) : 0;
	if (python_type_is(reader->heap, value, "method_descriptor"))
		return is_exit_definition(reader,
					  word_at(reader, value + offsets->descriptor_definition))
			       ? next
			       : 0;
	return is_exit_function(reader, value) ? next : 0;
}

GArray *frames_context_managers(const struct frame_reader *reader, uint64_t frame)
{
	GArray *managers = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	uint64_t depth = handler_depth(reader, frame);
	uint64_t stack = value_stack_of(reader, frame);

	for (uint64_t i = 0; i < MIN(depth, MAX_SLOTS); i++) {
		uint64_t slot = stack + i * sizeof(slot);
		uint64_t next = i + 1 < depth ? reference_at(reader, slot + sizeof(slot)) : 0;
		uint64_t manager = manager_in(reader, reference_at(reader, slot), next);

		if (manager)
			g_array_append_val(managers, manager);
	}
	return managers;
}
