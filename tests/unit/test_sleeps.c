/* The reasons for sleeps, and the names of their resources. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>
#include <sys/syscall.h>

#include "core/sleep_reason.h"
#include "resolve/resources.h"

static void test_rules_have_the_numbers_of_the_system_headers(void **state)
{
	static const struct {
		enum activity reason;
		long numbers[24];
	} groups[] = {
		{SLEEP_LOCK, {SYS_futex, SYS_semop, SYS_semtimedop, SYS_fcntl, SYS_flock}},
		{SLEEP_TIMER, {SYS_nanosleep, SYS_clock_nanosleep}},
		{SLEEP_POLL, {SYS_ppoll, SYS_pselect6, SYS_epoll_pwait, SYS_io_uring_enter}},
		{SLEEP_CHILD, {SYS_wait4, SYS_waitid, SYS_clone, SYS_clone3}},
		{SLEEP_PIPE, {SYS_msgsnd, SYS_msgrcv, SYS_mq_timedsend, SYS_mq_timedreceive}},
		{SLEEP_NETWORK,
		 {SYS_connect, SYS_accept, SYS_accept4, SYS_sendto, SYS_recvfrom, SYS_sendmsg,
		  SYS_recvmsg, SYS_sendmmsg, SYS_recvmmsg}},
		{SLEEP_DISK,
		 {SYS_write, SYS_pread64, SYS_pwrite64, SYS_readv, SYS_writev, SYS_preadv2,
		  SYS_sendfile, SYS_fsync, SYS_fdatasync, SYS_ftruncate, SYS_getdents64, SYS_openat,
		  SYS_newfstatat, SYS_unlinkat, SYS_renameat2, SYS_statx, SYS_msync, SYS_syncfs}},
		{ACTIVITY_UNKNOWN, {SYS_mmap, SYS_ioctl, -1, 100000}},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(groups); i++)
		for (const long *number = groups[i].numbers; *number; number++)
			assert_int_equal(sleep_rule_of(*number).reason, groups[i].reason);
}

static bool is_timed(long syscall, __u64 fourth)
{
	return sleep_is_timed(sleep_rule_of(syscall), (__u64[SLEEP_ARGUMENTS]){1, 1, 1, fourth, 1});
}

static void test_time_outs(void **state)
{
	assert_false(is_timed(SYS_futex, 0));
	assert_true(is_timed(SYS_futex, 0x7ffe0000));
	assert_false(is_timed(SYS_epoll_pwait, 0xffffffff)); /* an int of -1 */
	assert_true(is_timed(SYS_epoll_pwait, 500));
	assert_true(is_timed(SYS_clock_nanosleep, 0));
	assert_false(is_timed(SYS_recvfrom, 1));
}

static void define(struct resources *resources, struct resource_record record)
{
	resources_handle_record(resources, &record,
				offsetof(struct resource_record, text) + record.size);
}

#define assert_named(expected, kind_, bytes, ...)                                                  \
	do {                                                                                       \
		define(resources, (struct resource_record){.id = ++id,                             \
							   .type = (kind_),                        \
							   .text = {bytes},                        \
							   .size = sizeof(bytes) - 1,              \
							   __VA_ARGS__});                          \
		assert_string_equal(resources_text(resources, id), expected);                      \
	} while (0)

static void test_names(void **state)
{
	struct resources *resources = resources_new();
	uint64_t id = 0;

	assert_named("10.0.0.5:5432", RESOURCE_IPV4, "\12\0\0\5", .number = 5432);
	assert_named("[::1]:80", RESOURCE_IPV6, "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\1", .number = 80);
	assert_named("10.0.0.5:80", RESOURCE_IPV6, "\0\0\0\0\0\0\0\0\0\0\377\377\12\0\0\5",
		     .number = 80);
	assert_named("/run/db.sock", RESOURCE_UNIX, "/run/db.sock\0\0\0");
	assert_named("@abstract", RESOURCE_UNIX, "\0abstract\0\0");
	assert_named("/var/log/app.log", RESOURCE_FILE, "app.log\0log\0var\0");
	assert_named(".../log/app.log", RESOURCE_FILE, "app.log\0log\0", .flags = RESOURCE_CUT);
	assert_named("bad\xef\xbf\xbd", RESOURCE_CHILD, "bad\377");
	assert_null(resources_text(resources, 0));
	assert_null(resources_text(resources, id + 1));
	resources_free(resources);
}

static void test_only_unused_names_are_forgotten(void **state)
{
	struct resources *resources = resources_new();

	for (uint64_t id = 1; id < 3 * (uint64_t)RESOURCES_KEPT; id++) {
		define(resources,
		       (struct resource_record){
			       .id = id, .type = RESOURCE_CHILD, .text = "a", .size = 1});
		assert_non_null(resources_text(resources, 1));
	}
	assert_null(resources_text(resources, 2));
	assert_non_null(resources_text(resources, 2 * (uint64_t)RESOURCES_KEPT));
	resources_free(resources);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_rules_have_the_numbers_of_the_system_headers),
		cmocka_unit_test(test_time_outs),
		cmocka_unit_test(test_names),
		cmocka_unit_test(test_only_unused_names_are_forgotten),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
