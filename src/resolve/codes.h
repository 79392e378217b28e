/* The code objects that stacks refer to, by id. Processes that run the same code share one. */
#pragma once

#include "model/stacks.h"
#include "python/code.h"

struct codes;

struct codes *codes_new(void);
void codes_free(struct codes *codes);

/* At the limit, new codes are refused. */
void codes_set_limit(struct codes *codes, size_t bytes);
size_t codes_bytes(const struct codes *codes);
uint64_t codes_refusals(const struct codes *codes);

/* Handles an EVENT_CODE record. */
void codes_add(struct codes *codes, const void *record, size_t size);

/* nullptr if there is none. Counts as a use. */
struct python_code *codes_find(struct codes *codes, uint64_t id);

/* Reads what the record lacked from `python`, which may be nullptr. */
void codes_complete(struct codes *codes, struct python_code *code, const struct python *python);

/* codes_sweep() frees those that were not added or used since the last codes_age(). */
void codes_age(struct codes *codes);
void codes_sweep(struct codes *codes);
