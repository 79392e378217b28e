#include "recording/decoder.h"

#include <recording.pb-c.h>
#include <stdckdint.h>
#include <string.h>

#include "base/memory.h"
#include "recording/layout.h"

/* One byte of a file can make the account keep a process, and a copy of each of its names. */
#define EVENTS_PER_MEMORY_CHECK 1024

/* How far the decoding of one block has got. */
struct cursor {
	const struct fields *fields;
	const Recording__Block *block;
	const Recording__Column **columns; /* by field; nullptr if it is absent */
	size_t rows[EVENT_TYPE_COUNT];
	uint64_t last_time_ns[EVENT_TYPE_COUNT];
};

void decoder_init(struct decoder *decoder, trace_event_fn *on_event, void *context)
{
	*decoder =
		(struct decoder){.on_event = on_event,
				 .context = context,
				 .totals = g_new0(uint64_t, fields_get()->first[EVENT_TYPE_COUNT]),
				 .depths = g_array_new(FALSE, TRUE, sizeof(uint16_t))};
}

void decoder_clear(struct decoder *decoder)
{
	g_free(decoder->totals);
	g_array_unref(decoder->depths);
}

static bool fail(struct decoder *decoder, const char *fault)
{
	decoder->fault = fault;
	return false;
}

static bool match_column(struct cursor *cursor, const Recording__Column *column)
{
	const struct fields *fields = cursor->fields;

	for (unsigned i = 0; i < fields->first[EVENT_TYPE_COUNT]; i++) {
		if (fields->all[i].index == column->index &&
		    !strcmp(fields->all[i].name, column->field)) {
			cursor->columns[i] = column;
			return true;
		}
	}
	return false;
}

static bool accept_value(struct decoder *decoder, const struct field *field, uint64_t *total,
			 uint64_t value)
{
	if (field->kind == FIELD_AMOUNT)
		return !ckd_add(total, *total, value) && *total <= field->max;
	if (field->is_signed)
		return (int64_t)value == (int32_t)value;
	if (field->kind == FIELD_NUMBER || field->kind == FIELD_TIME)
		return value <= field->max;
	return value <= decoder->defined[field->kind];
}

static bool load_row(struct decoder *decoder, struct cursor *cursor, struct trace_event *event)
{
	const struct fields *fields = cursor->fields;
	size_t row = cursor->rows[event->type]++;

	for (unsigned i = fields->first[event->type]; i < fields->first[event->type + 1]; i++) {
		const Recording__Column *column = cursor->columns[i];
		uint64_t value = column && row < column->n_values ? column->values[row] : 0;

		if (fields->all[i].kind == FIELD_TIME)
			value = cursor->last_time_ns[event->type] += value;
		if (!value)
			continue;
		if (!accept_value(decoder, &fields->all[i], &decoder->totals[i], value))
			return fail(decoder, fields->all[i].name);
		field_store(&fields->all[i], event, value);
	}
	return true;
}

static bool load_string(struct decoder *decoder, struct cursor *cursor, struct trace_event *event)
{
	size_t row = cursor->rows[TRACE_STRING]++;

	if (row >= cursor->block->n_strings)
		return fail(decoder, "count of strings");
	event->string = cursor->block->strings[row];
	if (strlen(event->string) > MAX_STRING_SIZE || !g_utf8_validate(event->string, -1, nullptr))
		return fail(decoder, "string");
	return true;
}

static bool cross_edge(struct decoder *decoder, uint64_t time_ns)
{
	if (time_ns < decoder->time_ns)
		return fail(decoder, "order of times");
	decoder->time_ns = time_ns;
	decoder->in_segment = !decoder->in_segment;
	memset(decoder->defined, 0, sizeof(decoder->defined));
	g_array_set_size(decoder->depths, EMPTY_STACK + 1);
	return true;
}

/* Writers walk a stack for each row that has it, so depth must be bounded. */
static bool define_stack(struct decoder *decoder, const struct trace_stack *stack)
{
	uint16_t depth = g_array_index(decoder->depths, uint16_t, stack->parent) + 1;

	if (!stack->frame || depth > MAX_STACK_DEPTH)
		return fail(decoder, "stack");
	g_array_append_val(decoder->depths, depth);
	decoder->defined[FIELD_STACK]++;
	return true;
}

/* Checks what no single field shows, and counts the definitions. */
static bool follow(struct decoder *decoder, const struct trace_event *event)
{
	if (decoder->in_segment == (event->type == TRACE_SEGMENT_BEGIN))
		return fail(decoder, "order of events");
	switch (event->type) {
	case TRACE_SEGMENT_BEGIN:
		if (!event->begin.settings.histogram_unit_ns || !event->begin.settings.sample_hz)
			return fail(decoder, "begin.settings");
		return cross_edge(decoder, event->begin.start_ns);
	case TRACE_SEGMENT_END:
		return cross_edge(decoder, event->end.end_ns);
	case TRACE_STRING:
		decoder->defined[FIELD_STRING]++;
		return true;
	case TRACE_FRAME:
		decoder->defined[FIELD_FRAME]++;
		return true;
	case TRACE_STACK:
		return define_stack(decoder, &event->stack);
	default:
		return true;
	}
}

static bool decode(struct decoder *decoder, const Recording__Block *block, bool ends_segment)
{
	const struct fields *fields = fields_get();
	g_autofree const Recording__Column **columns =
		g_new0(const Recording__Column *, fields->first[EVENT_TYPE_COUNT]);
	struct cursor cursor = {.fields = fields, .block = block, .columns = columns};
	size_t count = block->types.len;

	if (!count || count > MAX_BLOCK_EVENTS || block->n_columns > MAX_BLOCK_COLUMNS)
		return fail(decoder, "count of events or columns");
	for (size_t i = 0; i < block->n_columns; i++)
		decoder->unknown_columns += !match_column(&cursor, block->columns[i]);
	for (size_t i = 0; i < count; i++) {
		struct trace_event event;

		memset(&event, 0, sizeof(event)); /* an initializer may skip part of a union */
		event.type = block->types.data[i];
		if (event.type >= EVENT_TYPE_COUNT ||
		    (event.type == TRACE_SEGMENT_END) != (ends_segment && i + 1 == count))
			return fail(decoder, "type of event");
		if (!(event.type == TRACE_STRING ? load_string : load_row)(decoder, &cursor,
									   &event) ||
		    !follow(decoder, &event))
			return false;
		decoder->on_event(decoder->context, &event);
		if (++decoder->events % EVENTS_PER_MEMORY_CHECK == 0 &&
		    memory_exceeds(MAX_READER_MEMORY))
			return false;
	}
	return true;
}

bool decoder_add(struct decoder *decoder, const void *message, size_t size, bool ends_segment)
{
	Recording__Block *block = recording__block__unpack(nullptr, size, message);
	bool valid;

	if (!block)
		return fail(decoder, "message");
	valid = decode(decoder, block, ends_segment);
	recording__block__free_unpacked(block, nullptr);
	return valid;
}
