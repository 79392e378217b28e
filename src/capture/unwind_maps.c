#include "capture/unwind_maps.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <glib.h>

#include "abi/stack.h"
#include "abi/unwind.h"
#include "base/log.h"
#include "native/sink.h"

static const struct {
	const char *name;
	uint32_t entries;
} maps[UNWIND_MAP_COUNT] = {
	[UNWIND_MAP_IMAGES] = {"unwind_images", UNWIND_MAX_IMAGES},
	[UNWIND_MAP_REGIONS] = {"unwind_regions", UNWIND_MAX_REGIONS},
	[UNWIND_MAP_PAGES] = {"unwind_pages", UNWIND_MAX_ROWS / UNWIND_PAGE_ROWS},
};

struct unwind_maps {
	struct unwind_sink sink; /* first, so that a pointer to it is a pointer to the whole */
	int descriptors[UNWIND_MAP_COUNT];
};

static int resize(struct bpf_object *object, const char *name, uint32_t entries)
{
	struct bpf_map *map = bpf_object__find_map_by_name(object, name);
	int error = map ? bpf_map__set_max_entries(map, entries) : -ENOENT;

	if (error)
		return log_error(error, "cannot size the BPF map %s: rebuild gilscope", name);
	return 0;
}

int unwind_maps_prepare(struct bpf_object *object, bool wanted)
{
	int error;

	if (!wanted)
		return 0;
	error = resize(object, "unwinders", CONTEXT_COUNT);
	for (int map = 0; map < UNWIND_MAP_COUNT && !error; map++)
		error = resize(object, maps[map].name, maps[map].entries);
	return error;
}

static int descriptor(struct unwind_sink *sink, enum unwind_map map)
{
	return ((struct unwind_maps *)sink)->descriptors[map];
}

static int put_entry(struct unwind_sink *sink, enum unwind_map map, const void *key,
		     const void *value)
{
	return bpf_map_update_elem(descriptor(sink, map), key, value, BPF_ANY);
}

static void remove_entry(struct unwind_sink *sink, enum unwind_map map, const void *key)
{
	bpf_map_delete_elem(descriptor(sink, map), key);
}

struct unwind_sink *unwind_maps_open(struct bpf_object *object)
{
	struct unwind_maps *opened = g_new(struct unwind_maps, 1);

	opened->sink = (struct unwind_sink){.put = put_entry, .remove = remove_entry};
	for (int map = 0; map < UNWIND_MAP_COUNT; map++)
		opened->descriptors[map] = bpf_object__find_map_fd_by_name(object, maps[map].name);
	return &opened->sink;
}

void unwind_maps_close(struct unwind_sink *sink)
{
	g_free(sink);
}
