#include "python/objects.h"

#include <errno.h>
#include <string.h>

#include "python/runtime.h"

#define PAGE 4096
#define MAX_PAGES 1024
#define MAX_ENTRIES 131072
#define MAX_ATTRIBUTES 1024
#define MAX_NAME 64
#define REPLACEMENT_CHARACTER 0xfffd

/* tp_flags */
#define INLINE_VALUES (1 << 2)
#define MANAGED_DICT (1 << 4)
#define IS_STRING (1 << 28)
#define IS_DICT (1 << 29)

/* A str's state, after string_kind_shift */
#define STRING_KIND 7
#define STRING_COMPACT 8
#define STRING_ASCII 16

struct python_heap {
	const struct process *process;
	const struct python_offsets *offsets;
	GHashTable *pages;
};

struct python_heap *python_heap_new(const struct python *python)
{
	struct python_heap *heap = g_new(struct python_heap, 1);

	heap->process = python->process;
	heap->offsets = &python->offsets;
	heap->pages = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
	return heap;
}

void python_heap_free(struct python_heap *heap)
{
	if (!heap)
		return;
	g_hash_table_unref(heap->pages);
	g_free(heap);
}

static const char *load_page(struct python_heap *heap, uint64_t number)
{
	char *page = g_hash_table_lookup(heap->pages, GSIZE_TO_POINTER(number));

	if (page || !number)
		return page;
	page = g_malloc(PAGE);
	if (process_read(heap->process, number * PAGE, page, PAGE)) {
		g_free(page);
		return nullptr;
	}
	if (g_hash_table_size(heap->pages) >= MAX_PAGES)
		g_hash_table_remove_all(heap->pages);
	g_hash_table_insert(heap->pages, GSIZE_TO_POINTER(number), page);
	return page;
}

int python_heap_read(struct python_heap *heap, uint64_t address, void *buffer, size_t size)
{
	for (size_t done = 0; done < size;) {
		const char *page = load_page(heap, (address + done) / PAGE);
		size_t within = (address + done) % PAGE;
		size_t count = MIN(size - done, PAGE - within);

		if (!page)
			return -EFAULT;
		memcpy((char *)buffer + done, page + within, count);
		done += count;
	}
	return 0;
}

uint64_t python_heap_word(struct python_heap *heap, uint64_t address)
{
	uint64_t word;

	return python_heap_read(heap, address, &word, sizeof(word)) ? 0 : word;
}

static uint8_t read_byte(struct python_heap *heap, uint64_t address)
{
	return (uint8_t)python_heap_word(heap, address);
}

static bool holds_bytes(struct python_heap *heap, uint64_t address, const char *text, size_t size)
{
	char bytes[MAX_NAME];

	return size <= sizeof(bytes) && python_heap_read(heap, address, bytes, size) == 0 &&
	       memcmp(bytes, text, size) == 0;
}

uint64_t python_type_of(struct python_heap *heap, uint64_t object)
{
	return python_heap_word(heap, object + heap->offsets->object_type);
}

bool python_type_is(struct python_heap *heap, uint64_t object, const char *name)
{
	uint64_t text =
		python_heap_word(heap, python_type_of(heap, object) + heap->offsets->type_name);

	return holds_bytes(heap, text, name, strlen(name) + 1);
}

static uint64_t type_flags_of(struct python_heap *heap, uint64_t object)
{
	return python_heap_word(heap, python_type_of(heap, object) + heap->offsets->type_flags);
}

char *python_decode_string(const void *data, size_t length, unsigned int kind)
{
	GString *text = g_string_sized_new(length);

	for (size_t i = 0; i < length && kind <= sizeof(gunichar); i++) {
		gunichar character = 0;

		memcpy(&character, (const char *)data + i * kind, kind);
		if (!character || !g_unichar_validate(character))
			character = REPLACEMENT_CHARACTER;
		g_string_append_unichar(text, character);
	}
	return g_string_free(text, FALSE);
}

/* Where a str's characters are, or 0 if the object is no str. */
static uint64_t string_data(struct python_heap *heap, uint64_t object, unsigned int *kind)
{
	const struct python_layout *layout = &heap->offsets->event;
	uint64_t state =
		python_heap_word(heap, object + layout->string_state) >> layout->string_kind_shift;

	*kind = state & STRING_KIND;
	if (!(type_flags_of(heap, object) & IS_STRING) || (*kind != 1 && *kind != 2 && *kind != 4))
		return 0;
	if (!(state & STRING_COMPACT))
		return python_heap_word(heap, object + layout->string_compact_data);
	return object +
	       (state & STRING_ASCII ? layout->string_ascii_data : layout->string_compact_data);
}

static uint64_t string_length(struct python_heap *heap, uint64_t object)
{
	return python_heap_word(heap, object + heap->offsets->event.string_length);
}

char *python_read_string(struct python_heap *heap, uint64_t object, size_t max_length)
{
	unsigned int kind;
	uint64_t data = string_data(heap, object, &kind);
	uint64_t length = string_length(heap, object);
	g_autofree void *characters = nullptr;

	if (!data)
		return nullptr;
	length = MIN(length, max_length);
	characters = g_malloc_n(length + 1, kind);
	if (python_heap_read(heap, data, characters, length * kind))
		return nullptr;
	return python_decode_string(characters, length, kind);
}

bool python_string_equals(struct python_heap *heap, uint64_t object, const char *text)
{
	unsigned int kind;
	uint64_t data;

	if (string_length(heap, object) != strlen(text))
		return false;
	data = string_data(heap, object, &kind);
	return data && kind == 1 && holds_bytes(heap, data, text, strlen(text));
}

/* The entries of a dict, or of an instance that shares its keys with others of its class. */
struct table {
	uint64_t entries;
	uint64_t count;
	uint64_t values; /* an array of their own, or 0 if they are in the entries */
	bool has_hashes;
};

static struct table open_table(struct python_heap *heap, uint64_t keys, uint64_t values)
{
	const struct python_offsets *offsets = heap->offsets;
	struct table table = {
		.entries = keys + offsets->keys_indices,
		.count = python_heap_word(heap, keys + offsets->keys_entry_count),
		.values = values ? values + offsets->values_items : 0,
		.has_hashes = offsets->keys_kind == NO_FIELD ||
			      read_byte(heap, keys + offsets->keys_kind) == 0,
	};

	if (offsets->keys_size == NO_FIELD) {
		table.entries += 1ull
				 << (read_byte(heap, keys + offsets->keys_log2_index_bytes) % 64);
	} else {
		uint64_t slots = python_heap_word(heap, keys + offsets->keys_size);

		table.entries += slots * (slots <= UINT8_MAX ? 1 : slots <= UINT16_MAX ? 2 : 4);
	}
	if (values && offsets->values_capacity != NO_FIELD) {
		uint8_t capacity = read_byte(heap, values + offsets->values_capacity);

		table.count = MIN(table.count, capacity);
	}
	table.count = MIN(table.count, MAX_ENTRIES);
	return table;
}

static struct table open_dict(struct python_heap *heap, uint64_t dict)
{
	if (!(type_flags_of(heap, dict) & IS_DICT))
		return (struct table){};
	return open_table(heap, python_heap_word(heap, dict + heap->offsets->dict_keys),
			  python_heap_word(heap, dict + heap->offsets->dict_values));
}

/* A deleted entry has no key or no value. */
static int read_item(struct python_heap *heap, const struct table *table, uint64_t index,
		     struct python_item *item)
{
	size_t size = (table->has_hashes ? 3 : 2) * sizeof(uint64_t);
	uint64_t words[3] = {};
	int error = python_heap_read(heap, table->entries + index * size,
				     words + !table->has_hashes, size);

	*item = (struct python_item){.hash = words[0], .key = words[1], .value = words[2]};
	if (table->values)
		item->value = python_heap_word(heap, table->values + index * sizeof(uint64_t));
	return error;
}

static uint64_t table_get(struct python_heap *heap, struct table table, const char *key)
{
	struct python_item item;

	for (uint64_t i = 0; i < table.count && read_item(heap, &table, i, &item) == 0; i++)
		if (item.value && python_string_equals(heap, item.key, key))
			return item.value;
	return 0;
}

GArray *python_dict_items(struct python_heap *heap, uint64_t dict)
{
	GArray *items = g_array_new(FALSE, FALSE, sizeof(struct python_item));
	struct table table = open_dict(heap, dict);
	struct python_item item;

	for (uint64_t i = 0; i < table.count && read_item(heap, &table, i, &item) == 0; i++)
		if (item.key && item.value)
			g_array_append_val(items, item);
	return items;
}

uint64_t python_dict_get(struct python_heap *heap, uint64_t dict, const char *key)
{
	return table_get(heap, open_dict(heap, dict), key);
}

/* From 3.11 an instance has bare values until something asks for its dict. */
static struct table open_attributes(struct python_heap *heap, uint64_t object)
{
	const struct python_offsets *offsets = heap->offsets;
	uint64_t type = python_type_of(heap, object);
	uint64_t flags = type_flags_of(heap, object);
	uint64_t dict, values = 0;

	if (offsets->managed_dict_before == NO_FIELD || !(flags & MANAGED_DICT)) {
		int64_t offset = (int64_t)python_heap_word(heap, type + offsets->type_dict_offset);

		return open_dict(heap, offset > 0 ? python_heap_word(heap, object + offset) : 0);
	}
	dict = python_heap_word(heap, object - offsets->managed_dict_before);
	if (offsets->managed_values_before != NO_FIELD) {
		values = python_heap_word(heap, object - offsets->managed_values_before);
	} else if (offsets->values_valid == NO_FIELD) {
		values = dict & 1 ? dict + 1 : 0; /* 3.12 keeps either in one word */
	} else if (!dict && flags & INLINE_VALUES) {
		values = object + python_heap_word(heap, type + offsets->type_basic_size);
		if (!read_byte(heap, values + offsets->values_valid))
			values = 0;
	}
	if (!values)
		return open_dict(heap, dict);
	return open_table(heap, python_heap_word(heap, type + offsets->type_shared_keys), values);
}

uint64_t python_attribute(struct python_heap *heap, uint64_t object, const char *name)
{
	struct table table = open_attributes(heap, object);

	table.count = MIN(table.count, MAX_ATTRIBUTES);
	return table_get(heap, table, name);
}
