/* Which CPython this is, from what it keeps in memory. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "python/runtime.h"

#define COOKIE "xdebugpy"
#define SCAN_CHUNK (64 << 10)
#define MAX_SCAN (64 << 20)
#define BANNER_SIZE 250

/* The release levels of PY_VERSION_HEX. The ABI is frozen from the first candidate. */
enum {
	ALPHA = 0xa,
	BETA = 0xb,
	CANDIDATE = 0xc,
	FINAL = 0xf
};

static int decode_number(struct python *python, uint32_t number, struct python_build *build)
{
	unsigned int major = number >> 24, level = number >> 4 & 0xf;
	const char *level_name = level == ALPHA ? "a" : level == BETA ? "b" : "rc";
	char suffix[8] = "";

	build->minor = (int)(number >> 16 & 0xff);
	if (level != FINAL)
		g_snprintf(suffix, sizeof(suffix), "%s%u", level_name, number & 0xf);
	g_snprintf(python->version, sizeof(python->version), "%u.%d.%u%s%s", major, build->minor,
		   number >> 8 & 0xff, suffix, build->free_threaded ? "t" : "");
	return major == 3 && level >= CANDIDATE ? 0 : -ENOTSUP;
}

/* "3.9.2 (default, Feb 28 2021, 17:03:44) \n[GCC 10.2.1]". Vendors add words after the number. */
static int decode_banner(struct python *python, const char *text, struct python_build *build)
{
	size_t length = strspn(text, "0123456789.abrc+");
	const char *end = text + 2 + strspn(text + 2, "0123456789");

	if (end == text + 2 || *end != '.' || text[length] != ' ' ||
	    length >= sizeof(python->version) || !strchr(text, '(') || !strchr(text, '['))
		return -EAGAIN;
	g_strlcpy(python->version, text, length + 1);
	build->minor = (int)g_ascii_strtoull(text + 2, nullptr, 10);
	return text[0] == '3' && !strpbrk(python->version, "ab") ? 0 : -ENOTSUP;
}

/* Before 3.11 the version is only in Py_GetVersion()'s static buffer, which start-up fills. */
static int scan_for_banner(struct python *python, struct python_build *build)
{
	const struct elf_range *zeroed = &python->symbols.zeroed;
	g_autofree char *chunk = g_malloc(SCAN_CHUNK + BANNER_SIZE + 1);

	for (uint64_t at = 0; at < MIN(zeroed->size, MAX_SCAN); at += SCAN_CHUNK) {
		size_t size = MIN(zeroed->size - at, SCAN_CHUNK + BANNER_SIZE);
		char *end = chunk + MIN(size, SCAN_CHUNK + 1);

		if (process_read(python->process, zeroed->address + at, chunk, size))
			break;
		chunk[size] = '\0';
		for (char *dot = chunk; ++dot < end && (dot = memchr(dot, '.', end - dot));) {
			char text[BANNER_SIZE + 1] = "";
			int result;

			if (dot[-1] != '2' && dot[-1] != '3')
				continue;
			memcpy(text, dot - 1, strnlen(dot - 1, BANNER_SIZE));
			result = decode_banner(python, text, build);
			if (result != -EAGAIN)
				return result;
		}
	}
	return -EAGAIN;
}

int python_read_version(struct python *python, const struct published_offsets *published,
			struct python_build *build)
{
	uint64_t number;
	int error;

	if (memcmp(published->cookie, COOKIE, sizeof(published->cookie)) == 0) {
		build->free_threaded = published->free_threaded;
		return decode_number(python, (uint32_t)published->version, build);
	}
	if (python->symbols.version) {
		number = python_read_pointer(python, python->symbols.version);
		error = number ? decode_number(python, (uint32_t)number, build) : -EAGAIN;
	} else {
		error = scan_for_banner(python, build);
	}
	/* From 3.13 the offsets come with the cookie, so without it there are none. */
	return !error && build->minor >= 13 ? -ENOTSUP : error;
}
