/* Runtimes that are made up in this process's memory, to stand for versions nobody has installed.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "python/runtime.h"

#include <cmocka.h>

static void assert_loads(struct python_symbols symbols, int status, const char *version)
{
	struct python python = {.symbols = symbols};

	assert_int_equal(process_open(getpid(), &python.process), 0);
	assert_int_equal(python_load(&python), status);
	assert_string_equal(python_version(&python), version);
	process_unref(python.process);
}

static void assert_published(struct published_offsets published, int status, const char *version)
{
	memcpy(published.cookie, "xdebugpy", sizeof(published.cookie));
	assert_loads((struct python_symbols){.runtime = (uintptr_t)&published}, status, version);
}

static void assert_banner(const char *banner, size_t position, int status, const char *version)
{
	size_t size = 1 << 17;
	g_autofree char *zeroed = g_malloc0(size);

	g_strlcpy(zeroed + position, banner, size - position);
	assert_loads((struct python_symbols){.runtime = (uintptr_t)zeroed + size / 4,
					     .zeroed = {(uintptr_t)zeroed, size}},
		     status, version);
}

static void refuses_versions_that_it_does_not_know(void **state)
{
	assert_published((struct published_offsets){.version = 0x036300f0}, PYTHON_UNSUPPORTED,
			 "3.99.0");
	assert_published((struct published_offsets){.version = 0x040d01f0}, PYTHON_UNSUPPORTED,
			 "4.13.1");
	assert_published((struct published_offsets){.version = 0x030f00b2, .free_threaded = 1},
			 PYTHON_UNSUPPORTED, "3.15.0b2t");
	assert_banner("3.7.3 (default, Jan  1 2020) \n[GCC 8.3.0]", 8, PYTHON_UNSUPPORTED, "3.7.3");
	assert_banner("2.7.18 (default, Jan  1 2020) \n[GCC 8.3.0]", 8, PYTHON_UNSUPPORTED,
		      "2.7.18");
}

static void refuses_published_offsets_that_make_no_sense(void **state)
{
	struct published_offsets published = {.version = 0x030e00f0};

	memset(published.words, 0x7f, sizeof(published.words));
	assert_published(published, PYTHON_UNSUPPORTED, "3.14.0");
}

static void finds_the_banner_wherever_it_lies(void **state)
{
	const char *banner = "3.10.4+ | packaged by a vendor | (main, Jan  1 2022) [GCC 10.3.0]";

	assert_banner(banner, 0, PYTHON_STARTING, "3.10.4+");
	for (size_t position = (1 << 16) - 8; position < (1 << 16) + 2; position++)
		assert_banner(banner, position, PYTHON_STARTING, "3.10.4+");
	assert_banner("/usr/lib/python3.9/lib-dynload", 8, PYTHON_STARTING, "unknown");
	assert_banner("3.0.13 30 Jan 2024", 8, PYTHON_STARTING, "unknown");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(refuses_versions_that_it_does_not_know),
		cmocka_unit_test(refuses_published_offsets_that_make_no_sense),
		cmocka_unit_test(finds_the_banner_wherever_it_lies),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
