/* Walks as BPF does, with one object out of reach, and lets the resolver finish the stack. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "fake_frames.h"
#include "python/runtime.h"
#include "resolve/resolver.h"
#include "walk/python_walk.h"

#define IMAGE 1

struct fixture {
	struct fake fake;
	struct stack_table *stacks;
	struct resolver *resolver;
	uint64_t unreadable_page;
	uint64_t frames[3]; /* outermost first */
	uint64_t codes[3];
	struct code_reader reader;
	struct python_walk walk;
};

static bool walk_is_enabled(void)
{
	return true;
}

static bool walk_read(struct code_reader *reader, void *buffer, __u32 size, __u64 address)
{
	const struct fixture *f = reader->host;

	return address / WALK_PAGE != f->unreadable_page &&
	       (address + size - 1) / WALK_PAGE != f->unreadable_page &&
	       !process_read(f->fake.process, address, buffer, size);
}

static bool walk_was_sent(struct code_reader *reader, __u64 id)
{
	return false;
}

static bool walk_send(struct code_reader *reader, __u64 id, void *record, __u64 size)
{
	resolver_handle_record(((struct fixture *)reader->host)->resolver, record, size);
	return true;
}

static void start_page(struct fake *fake)
{
	fake_allocate(fake, 2UL * WALK_PAGE - fake->used % WALK_PAGE);
}

static int set_up(void **state)
{
	static const char *const names[] = {"outer", "middle", "inner"};
	struct fixture *f = *state = g_new0(struct fixture, 1);
	struct python *python = g_atomic_rc_box_new0(struct python);

	f->fake = fake_open();
	for (int i = 0; i < 3; i++) {
		start_page(&f->fake);
		f->codes[i] = fake_allocate(&f->fake, 256);
		start_page(&f->fake);
		fake_define(&f->fake, f->codes[i], names[i]);
		start_page(&f->fake);
		f->frames[i] = fake_call(&f->fake, f->codes[i], i);
	}
	python->process = process_ref(f->fake.process);
	python->runtime.layout = f->fake.layout;
	python->offsets = fake_offsets(12);
	f->stacks = stack_table_new();
	f->resolver = resolver_new(f->stacks, nullptr);
	resolver_add_python(f->resolver, IMAGE, python);
	python_unref(python);
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *f = *state;

	resolver_free(f->resolver);
	stack_table_free(f->stacks);
	fake_close(&f->fake);
	g_free(f);
	return 0;
}

static void walk_without(struct fixture *f, uint64_t address, enum deferral may_defer)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	f->unreadable_page = address / WALK_PAGE;
	f->reader = (struct code_reader){f, {IMAGE, 0, now, now, may_defer, false}, .id = 0};
	f->walk.header = (struct stack_header){
		.kind = EVENT_STACK, .id = now | STACK_ID_BITS, .image = IMAGE, .walked_ns = now};
	python_walk_begin(&f->walk, &f->reader, &f->fake.layout, f->fake.tstate, false);
	while (f->walk.next && python_walk_step(&f->walk, &f->reader, &f->fake.layout))
		;
}

/* `expected` has "name:line " for each frame, innermost first. */
static void check_stack(struct fixture *f, const char *expected)
{
	const struct stack_header *header = &f->walk.header;
	g_autoptr(GString) text = g_string_new("");

	resolver_handle_record(f->resolver, header,
			       sizeof(*header) + header->python_count * sizeof(*f->walk.frames));
	for (uint32_t stack = resolver_stack(f->resolver, header->id); stack != EMPTY_STACK;
	     stack = stack_parent(f->stacks, stack))
		g_string_append_printf(text, "%s:%d ", stack_frame(f->stacks, stack)->function,
				       stack_frame(f->stacks, stack)->line);
	assert_string_equal(text->str, expected);
}

static void no_unreadable_page_costs_a_frame(void **state)
{
	struct fixture *f = *state;
	int deferred = 0;

	for (size_t at = 0; at < f->fake.used; at += WALK_PAGE) {
		walk_without(f, FAKE_START + at, DEFER_ALL);
		check_stack(f, "inner:3 middle:2 outer:1 ");
		deferred += (int)f->reader.scope.deferred;
	}
	/* The thread state, and each frame, code object and set of names. */
	assert_int_equal(deferred, 10);
}

static void a_resuming_threads_innermost_frame_is_not_read_later(void **state)
{
	struct fixture *f = *state;

	walk_without(f, f->frames[2], DEFER_CALLERS);
	check_stack(f, "[torn]:0 ");
	walk_without(f, f->frames[1], DEFER_CALLERS);
	check_stack(f, "inner:3 middle:2 outer:1 ");
}

static void an_address_read_too_late_is_not_given_its_new_name(void **state)
{
	struct fixture *f = *state;

	walk_without(f, f->codes[1], DEFER_ALL);
	f->walk.header.walked_ns -= 2 * NS_PER_SECOND;
	fake_define(&f->fake, f->codes[1], "successor");
	check_stack(f, "inner:3 [unknown code]:0 outer:1 ");
}

static void an_address_that_holds_no_code_tears_the_stack(void **state)
{
	struct fixture *f = *state;

	fake_store(f->frames[1] + f->fake.layout.frame_code, WALK_PAGE, 8);
	walk_without(f, 0, DEFER_ALL);
	check_stack(f, "inner:3 [torn]:0 ");
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		TEST(no_unreadable_page_costs_a_frame),
		TEST(a_resuming_threads_innermost_frame_is_not_read_later),
		TEST(an_address_read_too_late_is_not_given_its_new_name),
		TEST(an_address_that_holds_no_code_tears_the_stack),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
