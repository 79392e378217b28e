#include "resolve/codes.h"

struct codes {
	GHashTable *by_id;
	struct qualnames *qualnames;
	uint32_t generation;
	size_t bytes;
	size_t limit;
	uint64_t refusals;
};

struct codes *codes_new(void)
{
	struct codes *codes = g_new0(struct codes, 1);

	codes->by_id =
		g_hash_table_new_full(nullptr, nullptr, nullptr, (GDestroyNotify)python_code_free);
	codes->qualnames = qualnames_new();
	codes->limit = SIZE_MAX;
	return codes;
}

void codes_free(struct codes *codes)
{
	qualnames_free(codes->qualnames);
	g_hash_table_unref(codes->by_id);
	g_free(codes);
}

void codes_set_limit(struct codes *codes, size_t bytes)
{
	codes->limit = bytes;
}

size_t codes_bytes(const struct codes *codes)
{
	return codes->bytes;
}

uint64_t codes_refusals(const struct codes *codes)
{
	return codes->refusals;
}

struct python_code *codes_find(struct codes *codes, uint64_t id)
{
	struct python_code *code = g_hash_table_lookup(codes->by_id, GSIZE_TO_POINTER(id));

	if (code)
		code->generation = codes->generation;
	return code;
}

void codes_add(struct codes *codes, const void *record, size_t size)
{
	const struct code_header *header = record;
	struct python_code *code;

	if (size < sizeof(*header) || codes_find(codes, header->id))
		return;
	if (codes->bytes >= codes->limit) {
		codes->refusals++;
		return;
	}
	code = python_code_parse(record, size);
	if (!code)
		return;
	code->generation = codes->generation;
	codes->bytes += python_code_bytes(code);
	g_hash_table_insert(codes->by_id, GSIZE_TO_POINTER(header->id), code);
}

void codes_complete(struct codes *codes, struct python_code *code, const struct python *python)
{
	bool has_room = codes->bytes < codes->limit;

	if (code->completed)
		return;
	codes->bytes -= python_code_bytes(code);
	python_code_complete(code, has_room ? python : nullptr, codes->qualnames);
	codes->bytes += python_code_bytes(code);
}

void codes_age(struct codes *codes)
{
	codes->generation++;
}

static gboolean release_if_old(void *id, void *value, void *context)
{
	struct python_code *code = value;
	struct codes *codes = context;

	if (code->generation == codes->generation)
		return false;
	codes->bytes -= python_code_bytes(code);
	return true;
}

void codes_sweep(struct codes *codes)
{
	g_hash_table_foreach_remove(codes->by_id, release_if_old, codes);
}
