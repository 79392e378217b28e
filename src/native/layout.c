#include "native/layout.h"

#include <stdlib.h>

#define MAX_REGIONS ((1 << UNWIND_REGION_BITS) - 1)

struct region region_copy(const struct region *region)
{
	library_ref(region->library);
	g_ref_string_acquire(region->path);
	return *region;
}

void region_clear(void *data)
{
	struct region *region = data;

	library_unref(region->library);
	g_ref_string_release(region->path);
}

bool region_equal(const struct region *a, const struct region *b)
{
	return a->unwind.start == b->unwind.start && a->unwind.end == b->unwind.end &&
	       a->offset == b->offset && a->library == b->library && a->path == b->path;
}

bool region_holds(const struct region *region, uint64_t address)
{
	return address >= region->unwind.start && address < region->unwind.end;
}

static bool region_is_of(const struct region *region, const struct mapping *mapping)
{
	return region->unwind.start == mapping->start && region->unwind.end == mapping->end &&
	       region->offset == mapping->offset && region->device == mapping->device &&
	       region->inode == mapping->inode;
}

static struct region region_open(struct libraries *libraries, const struct process *process,
				 const struct mapping *mapping)
{
	g_autofree char *path = g_utf8_make_valid(mapping->path, -1);
	struct region region = {
		.unwind = {mapping->start, mapping->end, .bias = mapping->start - mapping->offset},
		.library = library_get(libraries, process, mapping),
		.offset = mapping->offset,
		.device = mapping->device,
		.inode = mapping->inode,
		.path = g_ref_string_new_intern(path),
	};
	uint64_t bias;

	if (region.library && !elf_file_load_bias(region.library->file, mapping, &bias)) {
		region.unwind.bias = bias;
		region.unwind.table = region.library->table;
	} else {
		g_clear_pointer(&region.library, library_unref);
	}
	return region;
}

struct layout *layout_new(struct libraries *libraries, const struct process *process,
			  const GArray *mappings, const struct layout *previous)
{
	struct layout *layout = g_new0(struct layout, 1);
	uint64_t end = 0;

	layout->references = 1;
	layout->regions = g_array_new(false, false, sizeof(struct region));
	g_array_set_clear_func(layout->regions, region_clear);
	for (unsigned i = 0; i < mappings->len; i++) {
		const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
		const struct region *known;
		struct region region;

		/* Lines can overlap when the mappings change while they are read. */
		if (!mapping->executable || mapping->start < end)
			continue;
		if (layout->regions->len == MAX_REGIONS) {
			layout->left_out++;
			continue;
		}
		known = previous ? layout_find(previous, mapping->start) : nullptr;
		region = known && region_is_of(known, mapping)
				 ? region_copy(known)
				 : region_open(libraries, process, mapping);
		g_array_append_val(layout->regions, region);
		end = mapping->end;
	}
	return layout;
}

struct layout *layout_ref(struct layout *layout)
{
	layout->references++;
	return layout;
}

void layout_unref(struct layout *layout)
{
	if (--layout->references)
		return;
	if (layout->sink)
		unwind_sink_remove_all(layout->sink, UNWIND_MAP_REGIONS, layout->id,
				       layout->regions->len);
	g_array_unref(layout->regions);
	g_free(layout);
}

unsigned layout_hash(const void *layout)
{
	const GArray *regions = ((const struct layout *)layout)->regions;
	unsigned hash = 0;

	for (unsigned i = 0; i < regions->len; i++)
		hash = hash * 31 +
		       g_int64_hash(&g_array_index(regions, struct region, i).unwind.end);
	return hash;
}

gboolean layout_equal(const void *a, const void *b)
{
	const GArray *left = ((const struct layout *)a)->regions;
	const GArray *right = ((const struct layout *)b)->regions;
	bool equal = left->len == right->len;

	for (unsigned i = 0; equal && i < left->len; i++)
		equal = region_equal(&g_array_index(left, struct region, i),
				     &g_array_index(right, struct region, i));
	return equal;
}

unsigned layout_send(struct layout *layout, struct unwind_sink *sink)
{
	struct unwind_key key = {.owner = layout->id};

	layout->sink = sink;
	while (key.index < layout->regions->len &&
	       !sink->put(sink, UNWIND_MAP_REGIONS, &key,
			  &g_array_index(layout->regions, struct region, key.index).unwind))
		key.index++;
	return layout->regions->len - key.index;
}

static int compare_to_region(const void *address, const void *region)
{
	uint64_t wanted = *(const uint64_t *)address;

	if (region_holds(region, wanted))
		return 0;
	return wanted < ((const struct region *)region)->unwind.start ? -1 : 1;
}

const struct region *layout_find(const struct layout *layout, uint64_t address)
{
	const GArray *regions = layout->regions;

	if (!regions->len)
		return nullptr;
	return bsearch(&address, regions->data, regions->len, sizeof(struct region),
		       compare_to_region);
}
