/* The code is what compilers make of `return variable;` under each access model. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "python/tls_getter.h"

#include <cmocka.h>

typedef GArray *decoder(const struct process *process, uint64_t address, uint64_t size);

/* The global offset table is one page after the code. */
static struct {
	_Alignas(4096) char code[4096];
	int64_t table[2];
} module;

static void assert_decodes(decoder *decode, const void *code, size_t size, int64_t expected)
{
	g_autoptr(GArray) offsets = nullptr;
	struct process *process;

	memcpy(module.code, code, size);
	assert_int_equal(process_open(getpid(), &process), 0);
	offsets = decode(process, (uintptr_t)module.code, size);
	process_unref(process);
	assert_int_equal(offsets->len, 1);
	assert_int_equal(g_array_index(offsets, int64_t, 0), expected);
}

#define assert_x86(code, expected)                                                                 \
	assert_decodes(tls_getter_offsets_x86, code, sizeof(code) - 1, expected)

static void decodes_x86(void **state)
{
	/* mov %fs:-24,%rax */
	assert_x86("\x64\x48\x8b\x04\x25\xe8\xff\xff\xff\xc3", -24);
	/* mov %fs:0,%rax; lea -32(%rax),%rax; mov (%rax),%rax */
	assert_x86("\x64\x48\x8b\x04\x25\0\0\0\0\x48\x8d\x80\xe0\xff\xff\xff\x48\x8b\x00\xc3", -32);

	module.table[0] = -40;
	/* mov table(%rip),%rax; mov %fs:(%rax),%rax */
	assert_x86("\x48\x8b\x05\xf9\x0f\0\0\x64\x48\x8b\x00\xc3", -40);
	module.table[1] = 16;
	/* lea table(%rip),%rdi; call __tls_get_addr; mov (%rax),%rax */
	assert_x86("\x66\x48\x8d\x3d\xf8\x0f\0\0\x66\x66\x48\xe8\0\0\0\0\x48\x8b\x00\xc3", 16);
}

static void decodes_arm64(void **state)
{
	/* mrs x0, tpidr_el0; add x0, x0, #0x1000; add x0, x0, #0x18; ldr x0, [x0, #8] */
	static const uint32_t local[] = {0xd53bd040, 0x91400400, 0x91006000, 0xf9400400,
					 0xd65f03c0};
	/* A frame, then adrp x0, table; ldr x2, [x0]; add x0, x0, #0; blr x2; ldr x0, [x1, x0] */
	static const uint32_t descriptor[] = {0xa9bf7bfd, 0xd53bd041, 0x910003fd, 0xb0000000,
					      0xf9400002, 0x91000000, 0xd63f0040, 0xf8606820,
					      0xa8c17bfd, 0xd65f03c0};
	static const int64_t module_and_offset[] = {2, 8};

	assert_decodes(tls_getter_offsets_arm64, local, sizeof(local), 0x1020);
	module.table[1] = 0x40;
	assert_decodes(tls_getter_offsets_arm64, descriptor, sizeof(descriptor), 0x40);
	module.table[1] = (intptr_t)module_and_offset;
	assert_decodes(tls_getter_offsets_arm64, descriptor, sizeof(descriptor), 8);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(decodes_x86),
		cmocka_unit_test(decodes_arm64),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
