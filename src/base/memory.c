#include "base/memory.h"

#include <glib.h>
#include <stdckdint.h>
#include <string.h>
#include <unistd.h>

static bool enforced;

void memory_enforce_cap(void)
{
	enforced = true;
}

/* The second field of statm is the resident size in pages. */
static size_t resident_bytes(void)
{
	g_autofree char *statm = nullptr;
	const char *field = g_file_get_contents("/proc/self/statm", &statm, nullptr, nullptr)
				    ? strchr(statm, ' ')
				    : nullptr;

	return field ? g_ascii_strtoull(field, nullptr, 10) * getpagesize() : 0;
}

bool memory_has_room(size_t bytes)
{
	size_t total;

	return !enforced ||
	       (!ckd_add(&total, resident_bytes(), bytes) && total <= MEMORY_CAP_BYTES);
}

bool memory_exceeds(size_t bytes)
{
	return enforced && resident_bytes() > bytes;
}
