/* The executable mappings of an image at one time. A layout never changes, so forks share it. */
#pragma once

#include "abi/unwind.h"
#include "native/library.h"

struct region {
	struct unwind_region unwind;
	struct library *library; /* nullptr for generated code, or a file that cannot be read */
	uint64_t offset;
	uint64_t device;
	uint64_t inode;
	char *path; /* a GRefString of valid UTF-8 */
};

struct layout {
	uint32_t id;
	unsigned references;
	GArray *regions;
	struct unwind_sink *sink; /* that holds the regions, or nullptr */
	uint32_t left_out;	  /* mappings past the limit */
};

/* Takes the libraries of unchanged mappings from `previous`, which may be nullptr. */
struct layout *layout_new(struct libraries *libraries, const struct process *process,
			  const GArray *mappings, const struct layout *previous);
struct layout *layout_ref(struct layout *layout);
void layout_unref(struct layout *layout);

/* These compare regions, not ids. */
unsigned layout_hash(const void *layout);
gboolean layout_equal(const void *a, const void *b);

/* Returns how many regions the sink had no room for. */
unsigned layout_send(struct layout *layout, struct unwind_sink *sink);

/* nullptr if no region holds `address`. */
const struct region *layout_find(const struct layout *layout, uint64_t address);

struct region region_copy(const struct region *region);
void region_clear(void *region);
bool region_equal(const struct region *a, const struct region *b);
bool region_holds(const struct region *region, uint64_t address);
