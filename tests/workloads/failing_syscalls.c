/*
 * Preloaded into gilscope, makes the kernel seem short of memory. While the file $FAIL_WHILE
 * exists, the call that $FAIL_CALL names fails: pidfd_open, or perf_event_open on one thread.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool fails(const char *call)
{
	const char *chosen = getenv("FAIL_CALL"), *flag = getenv("FAIL_WHILE");

	return chosen && flag && !strcmp(call, chosen) && !access(flag, F_OK);
}

long syscall(long number, ...) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	long a[6];
	va_list list;

	/* clang-tidy 22 does not recognise C23's va_start. */
	va_start(list, number);
	for (int i = 0; i < 6; i++)
		a[i] = va_arg(list, long); /* NOLINT(clang-analyzer-security.VAList) */
	va_end(list);
	if ((number == SYS_pidfd_open && fails("pidfd_open")) ||
	    (number == SYS_perf_event_open && (int)a[1] > 0 && fails("perf_event_open"))) {
		errno = ENOMEM;
		return -1;
	}
	return real(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}
