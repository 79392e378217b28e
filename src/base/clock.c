#include "base/clock.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

#include "abi/types.h"

static int64_t read_namespace_offset(void)
{
	g_autofree char *offsets = nullptr;
	char *nanoseconds;
	int64_t seconds;

	if (!g_file_get_contents("/proc/self/timens_offsets", &offsets, nullptr, nullptr) ||
	    !g_str_has_prefix(offsets, "monotonic"))
		return 0;
	seconds = strtoll(offsets + strlen("monotonic"), &nanoseconds, 10);
	return seconds * (int64_t)NS_PER_SECOND + strtoll(nanoseconds, nullptr, 10);
}

uint64_t clock_kernel_ns(void)
{
	static int64_t offset_ns;
	static bool known;

	if (!known)
		offset_ns = read_namespace_offset();
	known = true;
	return clock_ns(CLOCK_MONOTONIC) - offset_ns;
}
