#include "native/native.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "native/demangle.h"
#include "native/symbols.h"
#include "native/walk.h"

/* Stacks are named a moment after they were taken, and a library can be closed in between. */
#define MAX_UNMAPPED 32
/* An address outside the known mappings has them read again, at most this often. */
#define MISS_REFRESH_NS (100 * NS_PER_MS)

struct unmapped {
	struct region region; /* first, for region_clear() */
	uint16_t last_epoch;
};

struct image {
	uint64_t id;
	struct native *native;
	struct process *process; /* nullptr until the first refresh */
	struct layout *layout;
	GArray *unmapped; /* latest first */
	uint16_t epoch;
	uint64_t missed_ns;
};

struct native {
	struct unwind_sink *sink;
	struct libraries *libraries;
	struct walker *walker;
	GHashTable *images;
	GHashTable *layouts; /* a set of those that images have */
	uint32_t last_layout;
	uint64_t refused;
	char *function; /* of the frame last described */
};

static void release_layout(struct native *native, struct layout *layout)
{
	if (!layout)
		return;
	if (layout->references == 1)
		g_hash_table_remove(native->layouts, layout);
	layout_unref(layout);
}

static void image_free(void *data)
{
	struct image *image = data;

	release_layout(image->native, image->layout);
	g_array_unref(image->unmapped);
	g_clear_pointer(&image->process, process_unref);
	g_free(image);
}

struct native *native_new(struct unwind_sink *sink)
{
	struct native *native = g_new0(struct native, 1);

	native->sink = sink;
	native->libraries = libraries_new(sink);
	native->walker = walker_new();
	native->images = g_hash_table_new_full(g_int64_hash, g_int64_equal, nullptr, image_free);
	native->layouts = g_hash_table_new(layout_hash, layout_equal);
	return native;
}

void native_free(struct native *native)
{
	if (!native)
		return;
	g_hash_table_unref(native->images);
	g_hash_table_unref(native->layouts);
	walker_free(native->walker);
	libraries_free(native->libraries);
	g_free(native->function);
	g_free(native);
}

static void remember_unmapped(struct image *image, const struct layout *next)
{
	const GArray *regions = image->layout->regions;
	uint16_t epoch = image->epoch;

	for (unsigned i = 0; i < regions->len; i++) {
		const struct region *region = &g_array_index(regions, struct region, i);
		const struct region *successor = layout_find(next, region->unwind.start);
		struct unmapped copy;

		if (!region->library || (successor && region_equal(region, successor)))
			continue;
		copy = (struct unmapped){region_copy(region), epoch};
		image->epoch = epoch + 1;
		g_array_prepend_val(image->unmapped, copy);
		g_array_set_size(image->unmapped, MIN(image->unmapped->len, MAX_UNMAPPED));
	}
}

/* Takes over the reference. */
static struct image *set_layout(struct native *native, uint64_t id, struct layout *layout)
{
	struct image *image = g_hash_table_lookup(native->images, &id);
	struct unwind_sink *sink = native->sink;

	if (!image) {
		image = g_new(struct image, 1);
		*image = (struct image){
			.id = id,
			.native = native,
			.unmapped = g_array_new(false, false, sizeof(struct unmapped)),
		};
		g_array_set_clear_func(image->unmapped, region_clear);
		g_hash_table_insert(native->images, &image->id, image);
	}
	if (layout != image->layout) {
		if (image->layout)
			remember_unmapped(image, layout);
		if (sink && sink->put(sink, UNWIND_MAP_IMAGES, &id,
				      &(struct unwind_image){layout->id, image->epoch}))
			native->refused += layout->regions->len;
	}
	release_layout(native, image->layout);
	image->layout = layout;
	return image;
}

/* Takes over the reference, and returns one to the equal layout that is in the sink. */
static struct layout *share_layout(struct native *native, struct layout *layout)
{
	struct layout *equal = g_hash_table_lookup(native->layouts, layout);

	if (equal) {
		layout_unref(layout);
		return layout_ref(equal);
	}
	layout->id = ++native->last_layout;
	g_hash_table_add(native->layouts, layout);
	native->refused += layout->left_out;
	if (native->sink)
		native->refused += layout_send(layout, native->sink);
	return layout;
}

int native_refresh(struct native *native, uint64_t id, struct process *process)
{
	struct image *image = g_hash_table_lookup(native->images, &id);
	g_autoptr(GArray) mappings = process_mappings(process);
	struct layout *layout;

	if (!mappings)
		return -errno;
	/* An exited process has no mappings. Keep the old ones, to name its last stacks. */
	if (!mappings->len)
		return -ESRCH;
	layout = layout_new(native->libraries, process, mappings, image ? image->layout : nullptr);
	image = set_layout(native, id, share_layout(native, layout));
	if (!image->process)
		image->process = process_ref(process);
	return 0;
}

void native_inherit(struct native *native, uint64_t child, uint64_t parent)
{
	const struct image *image = g_hash_table_lookup(native->images, &parent);

	if (image && !g_hash_table_contains(native->images, &child))
		set_layout(native, child, layout_ref(image->layout));
}

void native_forget(struct native *native, uint64_t id)
{
	if (native->sink)
		native->sink->remove(native->sink, UNWIND_MAP_IMAGES, &id);
	g_hash_table_remove(native->images, &id);
}

uint64_t native_libraries_refused(const struct native *native)
{
	return native->refused + libraries_refused(native->libraries);
}

/* The first region to be unmapped since `epoch` that held the address, or else today's. */
static const struct region *find_region(struct image *image, uint64_t address, uint16_t epoch)
{
	const struct region *region = layout_find(image->layout, address);
	uint64_t now;

	for (unsigned i = 0; i < image->unmapped->len; i++) {
		const struct unmapped *old = &g_array_index(image->unmapped, struct unmapped, i);

		if ((int16_t)(old->last_epoch - epoch) >= 0 && region_holds(&old->region, address))
			region = &old->region;
	}
	if (region || !image->process)
		return region;
	now = clock_ns(CLOCK_MONOTONIC);
	if (now - image->missed_ns < MISS_REFRESH_NS)
		return nullptr;
	image->missed_ns = now;
	native_refresh(image->native, image->id, image->process);
	return layout_find(image->layout, address);
}

static char *name_function(const struct region *region, uint64_t address, bool *in_eval_loop)
{
	const char *symbol = region->library ? library_symbol(region->library, address) : nullptr;
	const char *slash = strrchr(region->path, '/');
	g_autofree char *demangled = nullptr;

	if (!*region->path)
		return g_strdup("[generated code]");
	if (!symbol)
		return g_strdup_printf("%s+0x%" PRIx64, slash ? slash + 1 : region->path, address);
	*in_eval_loop = symbols_is_eval_loop(symbol);
	demangled = demangle_name(symbol);
	return g_utf8_make_valid(demangled, -1);
}

struct frame native_describe(struct native *native, uint64_t id, uint64_t address,
			     bool *in_eval_loop)
{
	struct image *image = g_hash_table_lookup(native->images, &id);
	uint16_t epoch = address >> NATIVE_ADDRESS_BITS;
	const struct region *region;

	address &= NATIVE_ADDRESS_MASK;
	region = image ? find_region(image, address, epoch) : nullptr;
	*in_eval_loop = false;
	if (!region)
		return (struct frame){.kind = FRAME_NATIVE, .function = "[unknown]", .file = ""};
	g_free(native->function);
	native->function = name_function(region, address - region->unwind.bias, in_eval_loop);
	return (struct frame){
		.kind = FRAME_NATIVE, .function = native->function, .file = region->path};
}

void native_walk_blocked(struct native *native, uint64_t id, const struct user_registers *registers,
			 struct native_stack *stack)
{
	const struct image *image = g_hash_table_lookup(native->images, &id);

	stack->count = 0;
	stack->end = NATIVE_NO_TABLE;
	if (image && image->process)
		walker_run(native->walker, image->process, image->layout, image->epoch, registers,
			   stack);
}

void native_walk_callers(struct native *native, uint64_t id, struct native_stack *stack)
{
	const struct image *image = g_hash_table_lookup(native->images, &id);

	if (image && image->process && stack->count)
		walker_continue(native->walker, image->process, image->layout, stack);
}
