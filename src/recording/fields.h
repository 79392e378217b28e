/* The fields of each type of event, as the columns that a recording stores them in. */
#pragma once

#include "model/events.h"

#define EVENT_TYPE_COUNT (TRACE_SEGMENT_END + 1)

enum field_kind {
	FIELD_NUMBER,
	FIELD_AMOUNT, /* summed over the file, and `max` bounds that total */
	FIELD_TIME,   /* stored as the step from the time before it, among events of its type */
	FIELD_STRING, /* the number of a definition */
	FIELD_FRAME,
	FIELD_STACK,
	FIELD_KIND_COUNT,
};

/* One integer of an event. An array has one for each element. */
struct field {
	const char *name;
	uint32_t index;
	uint16_t offset; /* in struct trace_event */
	uint8_t size;
	bool is_signed;
	enum field_kind kind;
	uint64_t max; /* the highest valid value, unless it is signed or a definition */
};

struct fields {
	const struct field *all; /* those of type `t` are from first[t] up to first[t + 1] */
	unsigned first[EVENT_TYPE_COUNT + 1];
};

const struct fields *fields_get(void);

static inline uint64_t field_load(const struct field *field, const struct trace_event *event)
{
	const void *at = (const char *)event + field->offset;

	if (field->size == sizeof(uint64_t))
		return *(const uint64_t *)at;
	if (field->is_signed)
		return (uint64_t)(int64_t)(*(const int32_t *)at);
	return field->size == sizeof(uint32_t) ? *(const uint32_t *)at : *(const uint8_t *)at;
}

static inline void field_store(const struct field *field, struct trace_event *event, uint64_t value)
{
	void *at = (char *)event + field->offset;

	if (field->size == sizeof(uint64_t))
		*(uint64_t *)at = value;
	else if (field->size == sizeof(uint32_t))
		*(uint32_t *)at = (uint32_t)value;
	else
		*(uint8_t *)at = (uint8_t)value;
}
