#include "python/qualnames.h"

#include <inttypes.h>
#include <string.h>

#include "abi/stack.h"
#include "python/objects.h"

#define MAX_OBJECTS 20000 /* in one search */
#define MAX_NESTING 12
#define MAX_BYTES (2 << 20) /* at which all is forgotten, to be searched for again */
#define ENTRY_BYTES 80

/* Offsets in CPython 3.8 to 3.10, which get no more releases that could move a field. */
#define FIRST_FIELD 16
#define TUPLE_ITEMS 24
#define TYPE_FLAGS 168
#define TYPE_DICT 264
#define CODE_CONSTANTS 56

#define TYPE_IS_HEAP_TYPE (1UL << 9)
#define TYPE_IS_METATYPE (1UL << 31)
#define CODE_IS_FUNCTION 1 /* CO_OPTIMIZED, which a class body lacks */

struct function_fields {
	int code;
	int closure;
	int qualname;
};

struct qualnames {
	GHashTable *names;    /* by place_key() */
	GHashTable *searched; /* modules, each with the size it had */
	size_t bytes;
};

struct search {
	struct qualnames *qualnames;
	const struct python_layout *layout;
	struct python_heap *heap;
	GHashTable *visited;
	GQueue objects;
	int budget;
};

struct qualnames *qualnames_new(void)
{
	struct qualnames *qualnames = g_new0(struct qualnames, 1);

	qualnames->names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	qualnames->searched = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
	return qualnames;
}

void qualnames_free(struct qualnames *qualnames)
{
	g_hash_table_unref(qualnames->searched);
	g_hash_table_unref(qualnames->names);
	g_free(qualnames);
}

static char *place_key(const struct code_place *place)
{
	return g_strdup_printf("%d %s %s", place->first_line, place->name, place->file);
}

static char *string_at(struct search *search, uint64_t field)
{
	return python_read_string(search->heap, python_heap_word(search->heap, field),
				  CODE_PART_BYTES);
}

static void enqueue(struct search *search, uint64_t object)
{
	if (object && search->budget-- > 0 &&
	    g_hash_table_add(search->visited, GSIZE_TO_POINTER(object)))
		g_queue_push_tail(&search->objects, GSIZE_TO_POINTER(object));
}

static void enqueue_values(struct search *search, const GArray *items)
{
	for (guint i = 0; i < items->len; i++)
		enqueue(search, g_array_index(items, struct python_item, i).value);
}

/* The item at `index`, or 0 past the end or the budget. */
static uint64_t tuple_item(struct search *search, uint64_t tuple, uint64_t index)
{
	if (search->budget-- <= 0 || index >= python_heap_word(search->heap, tuple + FIRST_FIELD))
		return 0;
	return python_heap_word(search->heap, tuple + TUPLE_ITEMS + 8 * index);
}

/* Names a code object `prefix` and its own name, then the code that is nested in it. */
static void name_code(struct search *search, uint64_t code, const char *prefix, int nesting)
{
	const struct python_layout *layout = search->layout;
	g_autofree char *name = string_at(search, code + layout->code_name);
	g_autofree char *file = string_at(search, code + layout->code_filename);
	struct code_place place = {
		name, file, (int)python_heap_word(search->heap, code + layout->code_first_line)};

	if (!name || !file || nesting > MAX_NESTING || search->qualnames->bytes > 2UL * MAX_BYTES)
		return;

	g_autofree char *key = place_key(&place);

	/* Prefer a name found through the enclosing code, as __qualname__ can be changed. */
	if (!nesting && g_hash_table_contains(search->qualnames->names, key))
		return;
	search->qualnames->bytes += ENTRY_BYTES + strlen(key) + strlen(prefix) + strlen(name);
	g_hash_table_insert(search->qualnames->names, g_steal_pointer(&key),
			    g_strconcat(prefix, name, nullptr));

	bool is_comprehension = name[0] == '<' && !g_str_equal(name, "<lambda>");
	bool has_locals =
		python_heap_word(search->heap, code + layout->code_flags) & CODE_IS_FUNCTION;
	g_autofree char *inner_prefix = g_strconcat(
		prefix, name, has_locals && !is_comprehension ? ".<locals>." : ".", nullptr);
	uint64_t constants = python_heap_word(search->heap, code + CODE_CONSTANTS), constant;

	for (uint64_t i = 0; (constant = tuple_item(search, constants, i)); i++)
		if (python_type_is(search->heap, constant, "code"))
			name_code(search, constant, inner_prefix, nesting + 1);
}

static void visit_function(struct search *search, uint64_t function)
{
	struct function_fields fields = search->layout->minor < 10
						? (struct function_fields){16, 48, 104}
						: (struct function_fields){48, 72, 40};
	uint64_t code = python_heap_word(search->heap, function + fields.code);
	uint64_t closure = python_heap_word(search->heap, function + fields.closure), cell;
	g_autofree char *name = string_at(search, code + search->layout->code_name);
	g_autofree char *qualname = string_at(search, function + fields.qualname);

	/* A decorator's wrapper takes the name of the function in its closure. */
	for (uint64_t i = 0; closure && (cell = tuple_item(search, closure, i)); i++)
		enqueue(search, python_heap_word(search->heap, cell + FIRST_FIELD));
	if (!name || !qualname)
		return;

	char *dot = strrchr(qualname, '.'), *last = dot ? dot + 1 : qualname;

	if (g_str_equal(last, name)) {
		*last = '\0';
		name_code(search, code, qualname, 0);
	}
}

static bool is_python_class(struct python_heap *heap, uint64_t object)
{
	return python_heap_word(heap, python_type_of(heap, object) + TYPE_FLAGS) &
		       TYPE_IS_METATYPE &&
	       python_heap_word(heap, object + TYPE_FLAGS) & TYPE_IS_HEAP_TYPE;
}

static void visit(struct search *search, uint64_t object)
{
	struct python_heap *heap = search->heap;

	if (python_type_is(heap, object, "function")) {
		visit_function(search, object);
	} else if (is_python_class(heap, object)) {
		g_autoptr(GArray) items =
			python_dict_items(heap, python_heap_word(heap, object + TYPE_DICT));

		enqueue_values(search, items);
	} else if (python_type_is(heap, object, "property")) {
		for (uint64_t accessor = 0; accessor < 3; accessor++)
			enqueue(search,
				python_heap_word(heap, object + FIRST_FIELD + 8 * accessor));
	} else if (python_type_is(heap, object, "classmethod") ||
		   python_type_is(heap, object, "staticmethod")) {
		enqueue(search, python_heap_word(heap, object + FIRST_FIELD));
	} else if (python_type_is(heap, object, "cached_property")) {
		enqueue(search, python_attribute(heap, object, "func"));
	} else if (python_type_is(heap, object, "functools._lru_cache_wrapper")) {
		enqueue(search, python_attribute(heap, object, "__wrapped__"));
	}
}

static void search_module(struct qualnames *qualnames, const struct python *python,
			  uint64_t globals)
{
	g_autoptr(GHashTable) visited = g_hash_table_new(nullptr, nullptr);
	struct search search = {
		.qualnames = qualnames,
		.layout = &python_runtime(python)->layout,
		.heap = python_heap_new(python),
		.visited = visited,
		.budget = MAX_OBJECTS,
	};
	g_autoptr(GArray) items = python_dict_items(search.heap, globals);
	char *module = g_strdup_printf("%d %" PRIx64 " %u", process_pid(python_process(python)),
				       globals, items->len);

	if (qualnames->bytes > MAX_BYTES) {
		g_hash_table_remove_all(qualnames->names);
		g_hash_table_remove_all(qualnames->searched);
		qualnames->bytes = 0;
	}
	if (g_hash_table_add(qualnames->searched, module)) {
		qualnames->bytes += ENTRY_BYTES;
		enqueue_values(&search, items);
	}
	while (!g_queue_is_empty(&search.objects))
		visit(&search, GPOINTER_TO_SIZE(g_queue_pop_head(&search.objects)));
	python_heap_free(search.heap);
}

const char *qualnames_find(struct qualnames *qualnames, const struct code_place *place,
			   const struct python *python, uint64_t globals)
{
	/* Generated code, such as every dataclass's __init__, shares its place with other code. */
	if (g_str_equal(place->name, "<module>") ||
	    (place->file[0] == '<' && !g_str_has_prefix(place->file, "<frozen ")))
		return nullptr;

	g_autofree char *key = place_key(place);

	if (python && !g_hash_table_contains(qualnames->names, key))
		search_module(qualnames, python, globals);
	return g_hash_table_lookup(qualnames->names, key);
}
