/* Python objects in the target's memory. They change while we read, and may be corrupt. */
#pragma once

#include "python/python.h"

/*
 * A view of the target's memory that reads each page once, since objects lie close together.
 * It never sees a later change, so make one for each short job. Needs PYTHON_READY.
 */
struct python_heap;
struct python_heap *python_heap_new(const struct python *python);
void python_heap_free(struct python_heap *heap);

int python_heap_read(struct python_heap *heap, uint64_t address, void *buffer, size_t size);

/* The pointer or integer at an address, or 0 if it cannot be read. */
uint64_t python_heap_word(struct python_heap *heap, uint64_t address);

/* The address of an object's type, or 0. */
uint64_t python_type_of(struct python_heap *heap, uint64_t object);

/* Whether the object's type is exactly the one with this tp_name, such as "code". */
bool python_type_is(struct python_heap *heap, uint64_t object, const char *name);

/*
 * `length` characters of `kind` bytes each (1, 2 or 4) as valid UTF-8. NULs, lone surrogates and
 * values past Unicode become U+FFFD. The caller frees the result.
 */
char *python_decode_string(const void *data, size_t length, unsigned int kind);

/* Up to `max_length` characters of a str, decoded as above, or nullptr if it is not one. */
char *python_read_string(struct python_heap *heap, uint64_t object, size_t max_length);

/* Whether the object is a str with this ASCII text. */
bool python_string_equals(struct python_heap *heap, uint64_t object, const char *text);

struct python_item {
	uint64_t key;
	uint64_t value;
	uint64_t hash; /* 0 where the dict keeps none, as when all its keys are str */
};

/* struct python_item for the first 131,072 entries of a dict. Empty if it is not one. */
GArray *python_dict_items(struct python_heap *heap, uint64_t dict);

/* The value under an ASCII key, or 0. */
uint64_t python_dict_get(struct python_heap *heap, uint64_t dict, const char *key);

/* An attribute from the __dict__ of an instance or a module, however it is stored, or 0. */
uint64_t python_attribute(struct python_heap *heap, uint64_t object, const char *name);
