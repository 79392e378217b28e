/* Names, sharing, limits and the user-space unwinder, with this very process as the target. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "abi/native.h"
#include "native/demangle.h"
#include "native/native.h"
#include "native/sink.h"
#include "native/symbols.h"

#define IMAGE 1

struct fixture {
	struct unwind_sink sink;
	GHashTable *keys[UNWIND_MAP_COUNT];
	unsigned room_for_pages;
	struct process *process;
	struct native *native;
	struct native_stack stack;
	void *expected[64];
	int expected_count;
};

static int put_key(struct unwind_sink *sink, enum unwind_map map, const void *key,
		   const void *value)
{
	struct fixture *fixture = (struct fixture *)sink;

	if (map == UNWIND_MAP_PAGES &&
	    g_hash_table_size(fixture->keys[map]) >= fixture->room_for_pages)
		return -E2BIG;
	g_hash_table_add(fixture->keys[map], g_memdup2(key, sizeof(uint64_t)));
	return 0;
}

static void remove_key(struct unwind_sink *sink, enum unwind_map map, const void *key)
{
	uint64_t aligned;

	memcpy(&aligned, key, sizeof(aligned));
	g_hash_table_remove(((struct fixture *)sink)->keys[map], &aligned);
}

static int set_up(void **state)
{
	struct fixture *fixture = g_new0(struct fixture, 1);

	fixture->sink = (struct unwind_sink){put_key, remove_key};
	for (int map = 0; map < UNWIND_MAP_COUNT; map++)
		fixture->keys[map] =
			g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, nullptr);
	fixture->room_for_pages = UINT_MAX;
	fixture->native = native_new(&fixture->sink);
	*state = fixture;
	return process_open(getpid(), &fixture->process);
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	native_free(fixture->native);
	process_unref(fixture->process);
	for (int map = 0; map < UNWIND_MAP_COUNT; map++)
		g_hash_table_unref(fixture->keys[map]);
	g_free(fixture);
	return 0;
}

static void refresh(struct fixture *fixture, uint64_t image)
{
	assert_int_equal(native_refresh(fixture->native, image, fixture->process), 0);
}

static const char *name_at(struct fixture *fixture, uint64_t address)
{
	bool in_eval_loop;

	return native_describe(fixture->native, IMAGE, address, &in_eval_loop).function;
}

static __attribute__((noinline)) void walk_from_here(struct fixture *fixture)
{
	ucontext_t context;

	fixture->expected_count = backtrace(fixture->expected, G_N_ELEMENTS(fixture->expected));
	getcontext(&context);
#if defined(__x86_64__)
	struct user_registers registers = {context.uc_mcontext.gregs[REG_RIP],
					   context.uc_mcontext.gregs[REG_RSP],
					   context.uc_mcontext.gregs[REG_RBP], 0};
#else
	struct user_registers registers = {context.uc_mcontext.pc, context.uc_mcontext.sp,
					   context.uc_mcontext.regs[29], 0};
#endif
	native_walk_blocked(fixture->native, IMAGE, &registers, &fixture->stack);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	walk_from_here(info->si_value.sival_ptr);
}

static void agrees_with_libgcc_through_a_signal_handler(void **state)
{
	struct fixture *fixture = *state;
	const struct native_stack *stack = &fixture->stack;

	backtrace(fixture->expected, 1); /* loads libgcc */
	refresh(fixture, IMAGE);
	sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO},
		  nullptr);
	sigqueue(getpid(), SIGUSR1, (union sigval){.sival_ptr = fixture});

	assert_int_equal(stack->end, NATIVE_COMPLETE);
	assert_string_equal(name_at(fixture, stack->frames[0].address), "walk_from_here");
	assert_string_equal(name_at(fixture, stack->frames[stack->count - 1].address), "_start");
	assert_true(stack->count >= 7);
	/* From the outside in, since the sanitizer adds a frame of its own to backtrace(). */
	for (unsigned i = 1; i < stack->count; i++)
		assert_in_range((uint64_t)fixture->expected[fixture->expected_count - i] -
					stack->frames[stack->count - i].address,
				0, 1);
}

static __attribute__((noinline)) void walk_from_depth(struct fixture *fixture, int depth)
{
	if (depth)
		walk_from_depth(fixture, depth - 1);
	else
		walk_from_here(fixture);
	__asm__ volatile(""); /* no tail call */
}

static void says_why_a_stack_is_cut_short(void **state)
{
	struct fixture *fixture = *state;
	uint64_t secret[2] = {0x5ec4e7, 0x5ec4e7};
	struct user_registers registers = {.ip = (uint64_t)g_free, .sp = (uint64_t)secret};

	refresh(fixture, IMAGE);
	walk_from_depth(fixture, NATIVE_MAX_FRAMES);
	assert_int_equal(fixture->stack.end, NATIVE_TOO_DEEP);
	assert_int_equal(fixture->stack.count, NATIVE_MAX_FRAMES);

	native_walk_blocked(fixture->native, IMAGE, &registers, &fixture->stack);
	assert_int_equal(fixture->stack.end, NATIVE_NO_TABLE);
	assert_int_equal(fixture->stack.count, 1);
#if defined(__x86_64__)
	registers.sp = 8;
	native_walk_blocked(fixture->native, IMAGE, &registers, &fixture->stack);
	assert_int_equal(fixture->stack.end, NATIVE_UNREADABLE);
#endif
}

static void names_code_and_nothing_else(void **state)
{
	struct fixture *fixture = *state;

	refresh(fixture, IMAGE);
	assert_string_equal(name_at(fixture, (uint64_t)set_up), "set_up");
	assert_string_equal(name_at(fixture, (uint64_t)dlsym(RTLD_DEFAULT, "getpid")), "getpid");
	assert_string_equal(name_at(fixture, getauxval(AT_SYSINFO_EHDR) + 1), "[vdso]+0x1");
	assert_string_equal(name_at(fixture, (uint64_t)fixture), "[unknown]");
}

static void equal_images_share_everything(void **state)
{
	struct fixture *fixture = *state;
	unsigned pages, regions;

	refresh(fixture, IMAGE + 1);
	pages = g_hash_table_size(fixture->keys[UNWIND_MAP_PAGES]);
	regions = g_hash_table_size(fixture->keys[UNWIND_MAP_REGIONS]);
	assert_true(pages && regions);
	refresh(fixture, IMAGE + 2);
	native_inherit(fixture->native, IMAGE, IMAGE + 2);
	native_forget(fixture->native, IMAGE + 1);
	native_forget(fixture->native, IMAGE + 2);
	assert_int_equal(g_hash_table_size(fixture->keys[UNWIND_MAP_PAGES]), pages);
	assert_int_equal(g_hash_table_size(fixture->keys[UNWIND_MAP_REGIONS]), regions);
	assert_string_equal(name_at(fixture, (uint64_t)set_up), "set_up");

	native_forget(fixture->native, IMAGE);
	for (int map = 0; map < UNWIND_MAP_COUNT; map++)
		assert_int_equal(g_hash_table_size(fixture->keys[map]), 0);
}

static void counts_each_refused_library_once(void **state)
{
	struct fixture *fixture = *state;
	uint64_t refused;

	fixture->room_for_pages = 3;
	refresh(fixture, IMAGE);
	refused = native_libraries_refused(fixture->native);
	assert_true(refused >= 2);
	refresh(fixture, IMAGE);
	assert_int_equal(native_libraries_refused(fixture->native), refused);
	assert_string_equal(name_at(fixture, (uint64_t)set_up), "set_up");
}

/* Maps the page of a library that holds `function`, and returns where that function now is. */
static uint64_t map_function(void *page, const char *function)
{
	uint64_t size = getpagesize(), offset;
	Dl_info info;
	int fd;

	assert_true(dladdr(dlsym(RTLD_DEFAULT, function), &info));
	offset = (uint64_t)info.dli_saddr - (uint64_t)info.dli_fbase;
	fd = open(info.dli_fname, O_RDONLY);
	assert_ptr_equal(mmap(page, size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd,
			      (off_t)(offset - offset % size)),
			 page);
	close(fd);
	return (uint64_t)page + offset % size;
}

static uint64_t frame_at(struct fixture *fixture, uint64_t address)
{
	refresh(fixture, IMAGE);
	native_walk_blocked(fixture->native, IMAGE, &(struct user_registers){.ip = address},
			    &fixture->stack);
	return fixture->stack.frames[0].address;
}

static void a_reused_address_keeps_both_names(void **state)
{
	struct fixture *fixture = *state;
	void *page = mmap(nullptr, getpagesize(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t first = frame_at(fixture, map_function(page, "g_free"));
	uint64_t second = frame_at(fixture, map_function(page, "getpid"));

	munmap(page, getpagesize());
	refresh(fixture, IMAGE);
	assert_string_equal(name_at(fixture, first), "g_free");
	assert_string_equal(name_at(fixture, second), "getpid");
}

static void finds_the_cold_part_of_a_stripped_eval_loop(void **state)
{
	struct elf_file *file;
	struct symbols *symbols;
	struct elf_range text;
	unsigned cold = 0;

	assert_int_equal(elf_file_open(open("/usr/bin/python3", O_RDONLY), &file), 0);
	assert_int_equal(elf_file_section(file, ".text", &text), 0);
	symbols = symbols_load(file, nullptr);
	for (uint64_t address = text.address; address < text.address + text.size; address += 64)
		cold += !g_strcmp0(symbols_find(symbols, address), "_PyEval_EvalFrameDefault.cold");
	assert_in_range(cold * 64, 1000, 100000);
	assert_true(symbols_is_eval_loop("_PyEval_EvalFrameDefault.cold"));
	assert_false(symbols_is_eval_loop("_PyEval_EvalFrameDefaultReal"));
	symbols_free(symbols);
	elf_file_close(file);
}

static void demangles(void **state)
{
	const char *cases[][2] = {
		{"_ZN4shop4Cart5totalEi", "shop::Cart::total"},
		{"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
		{"_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar"},
		{"_Znot", "_Znot"},
		{"main", "main"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *name = demangle_name(cases[i][0]);

		assert_string_equal(name, cases[i][1]);
	}
}

static void bounds_a_name_that_keeps_doubling(void **state)
{
	g_autoptr(GString) name = g_string_new("_Z1fI1pIiiE");
	g_autofree char *demangled = nullptr;

	for (const char *id = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *id; id++)
		g_string_append_printf(name, "S0_IS%c_S%c_E", *id, *id);
	demangled = demangle_name(g_string_append(name, "Evv")->str);
	assert_true(g_str_has_prefix(demangled, "f<p<int, int>, p<p<int"));
	assert_in_range(strlen(demangled), 2048, 2051);
}

#define WITH_FIXTURE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_FIXTURE(agrees_with_libgcc_through_a_signal_handler),
		WITH_FIXTURE(says_why_a_stack_is_cut_short),
		WITH_FIXTURE(names_code_and_nothing_else),
		WITH_FIXTURE(equal_images_share_everything),
		WITH_FIXTURE(counts_each_refused_library_once),
		WITH_FIXTURE(a_reused_address_keeps_both_names),
		cmocka_unit_test(finds_the_cold_part_of_a_stripped_eval_loop),
		cmocka_unit_test(demangles),
		cmocka_unit_test(bounds_a_name_that_keeps_doubling),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
