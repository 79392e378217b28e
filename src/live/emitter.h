/* Sends events on, and numbers and defines the strings, frames and stacks that they refer to. */
#pragma once

#include "model/events.h"

struct emitter;

struct emitter *emitter_new(trace_event_fn *on_event, void *context);
void emitter_free(struct emitter *emitter);

/* A TRACE_SEGMENT_END also forgets every number. */
void emitter_send(struct emitter *emitter, const struct trace_event *event);

/* Each returns the number in this segment, and sends the definition first if it is new. */
uint32_t emitter_string(struct emitter *emitter, const char *text);
uint32_t emitter_stack(struct emitter *emitter, const struct stack_table *stacks, uint32_t stack);

/* The same as emitter_string(), and frees the text. */
uint32_t emitter_take_string(struct emitter *emitter, char *text);

/* A rough count of the bytes that this segment's definitions take up. */
size_t emitter_size(const struct emitter *emitter);
