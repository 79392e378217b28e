#include "python/layout.h"

#include <errno.h>
#include <glib.h>
#include <string.h>

/*
 * A cell of the table is an offset, or one of:
 *   NONE        this build lacks the field
 *   AT(n)       the interpreter publishes the offset, n bytes into _Py_DebugOffsets
 *   MUTEXES(n)  added to an offset that has n pthread mutexes before it
 */
#define NONE NO_FIELD
#define IS_PUBLISHED (1u << 31)
#define AT(position) (IS_PUBLISHED | (position))
#define MUTEX_SHIFT 24
#define MUTEXES(count) ((count) << MUTEX_SHIFT)
#define TABLE_MUTEX_SIZE 40

#define MAX_BUILDS 24

#define ROW(field, ...)                                                                            \
	{offsetof(struct python_offsets, field),                                                   \
	 sizeof(((struct python_offsets *)nullptr)->field),                                        \
	 {__VA_ARGS__}},

static const struct row {
	size_t position;
	size_t size;
	uint32_t cells[MAX_BUILDS];
} rows[] = {
#include "python/layouts.inc"
};

/* The first two rows name the builds. */
static int find_column(const struct python_build *build)
{
	for (int column = 0; column < MAX_BUILDS && rows[0].cells[column]; column++)
		if ((int)rows[0].cells[column] == build->minor &&
		    rows[1].cells[column] == build->free_threaded)
			return column;
	return -ENOTSUP;
}

int python_offsets_for(const struct python_build *build, const struct published_offsets *published,
		       struct python_offsets *offsets)
{
	int column = find_column(build);

	if (column < 0)
		return column;
	*offsets = (struct python_offsets){};
	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		uint32_t cell = rows[i].cells[column];
		uint64_t value = cell % MUTEXES(1);

		if (cell & IS_PUBLISHED) {
			g_assert(value + sizeof(value) <= sizeof(*published));
			memcpy(&value, (const char *)published + value, sizeof(value));
			if (value >= NO_FIELD)
				return -ENOTSUP;
		} else {
			value += (cell >> MUTEX_SHIFT) * (build->mutex_size - TABLE_MUTEX_SIZE);
		}
		/* Both architectures are little-endian. */
		memcpy((char *)offsets + rows[i].position, &value, rows[i].size);
	}
	return 0;
}
