/* Where CPython keeps each field that gilscope reads, for each known build. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "abi/python.h"

/* Byte offsets, or NO_FIELD. tools/layouts.c names the CPython member behind each. */
struct python_offsets {
	struct python_layout event; /* its interp_* members are filled in by runtime.c */

	uint32_t runtime_initialized;
	uint32_t runtime_interpreters; /* the head of the list, followed by the main one */
	uint32_t runtime_gil;
	uint32_t runtime_tstate_key;
	uint32_t runtime_collecting;
	uint32_t interp_next;
	uint32_t interp_threads;
	uint32_t interp_modules;
	uint32_t interp_gil;
	uint32_t interp_gc;
	uint32_t gc_collecting;
	uint32_t stop_the_world_to_qsbr;
	uint32_t qsbr_array;
	uint32_t qsbr_entry_size;
	uint32_t qsbr_entry_shared;
	uint32_t tstate_next;

	uint32_t object_type;
	uint32_t managed_dict_before; /* these two count backwards from the object */
	uint32_t managed_values_before;
	uint32_t type_name;
	uint32_t type_flags;
	uint32_t type_basic_size;
	uint32_t type_dict_offset;
	uint32_t type_shared_keys;
	uint32_t dict_keys;
	uint32_t dict_values;
	uint32_t keys_size;
	uint32_t keys_log2_index_bytes;
	uint32_t keys_kind;
	uint32_t keys_entry_count;
	uint32_t keys_indices;
	uint32_t values_items;
	uint32_t values_capacity;
	uint32_t values_valid;

	uint32_t object_size; /* of the header that every object starts with */
	uint32_t tuple_items;
	uint32_t function_name;
	uint32_t descriptor_definition;
	uint32_t generator_frame; /* a pointer up to 3.10, then the frame itself */
	uint32_t frame_locals;
	uint32_t frame_value_stack; /* these three up to 3.10 */
	uint32_t frame_block_count;
	uint32_t frame_blocks;
	uint32_t code_local_count; /* these two from 3.11 */
	uint32_t code_exception_table;
	uint32_t code_stack_size;
	uint32_t code_names;
};

/* The first words of _PyRuntime. From 3.13 they are _Py_DebugOffsets. */
struct published_offsets {
	char cookie[8];
	uint64_t version;
	uint64_t free_threaded;
	uint64_t words[125];
};

struct python_build {
	int minor;
	bool free_threaded;
	size_t mutex_size; /* the libc's pthread_mutex_t, which some of CPython's structs embed */
};

/* -ENOTSUP for a build that is not in the table, or whose published offsets make no sense. */
int python_offsets_for(const struct python_build *build, const struct published_offsets *published,
		       struct python_offsets *offsets);
