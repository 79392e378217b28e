#include "base/memory.h"

#include <glib.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

static size_t cap_bytes = SIZE_MAX;

void memory_enforce_cap(void)
{
	cap_bytes = MEMORY_CAP_BYTES;
}

/* The second field of statm is the resident size in pages. */
bool memory_has_room(size_t bytes)
{
	g_autofree char *statm = nullptr;
	const char *field = g_file_get_contents("/proc/self/statm", &statm, nullptr, nullptr)
				    ? strchr(statm, ' ')
				    : nullptr;
	size_t resident = field ? g_ascii_strtoull(field, nullptr, 10) * getpagesize() : 0;

	return resident + bytes <= cap_bytes;
}
