#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/mman.h>

#include <cmocka.h>

#include "base/memory.h"

static void room_shrinks_by_what_is_resident(void **state)
{
	const size_t half = MEMORY_CAP_BYTES / 2;
	void *pages;

	memory_enforce_cap();
	assert_true(memory_has_room(half));
	pages = mmap(nullptr, half, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	assert_false(memory_has_room(half));
	munmap(pages, half);
	assert_true(memory_has_room(half));
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(room_shrinks_by_what_is_resident)};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
