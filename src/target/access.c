/* Repeats a refused access step by step, since the kernel's checks all fail with the same errno. */
#include "target/access.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/capability.h"
#include "target/process.h"

#define MISSING(capability) capability " is missing: run it as root with sudo, or grant that"
#define POLICY "a security policy forbids it: allow ptrace in AppArmor, SELinux or Yama"

static const char *explain_memory(int pid)
{
	g_autofree char *memory = g_strdup_printf("/proc/%d/mem", pid);
	g_autofree char *program = g_strdup_printf("/proc/%d/exe", pid);
	bool foreign = faccessat(AT_FDCWD, memory, R_OK, AT_EACCESS) && errno == EACCES;
	char byte;
	/* readlink() of /proc/PID/exe needs ptrace access, but no file permission. */
	bool guarded = !foreign || (readlink(program, &byte, 1) < 0 && errno == EACCES);

	if (!guarded)
		return MISSING("CAP_DAC_READ_SEARCH");
	if (capability_held(CAP_SYS_PTRACE))
		return POLICY;
	return foreign ? "CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH are missing: run it as root with "
			 "sudo, or grant them"
		       : MISSING("CAP_SYS_PTRACE");
}

const char *access_explain(int pid, int error)
{
	struct process *process;

	if (process_open(pid, &process))
		return explain_memory(pid);
	process_unref(process);
	if (error == -EPERM && !capability_held(CAP_CHECKPOINT_RESTORE) &&
	    !capability_held(CAP_SYS_ADMIN))
		return "a file that it maps is deleted or hidden, and " MISSING(
			"CAP_CHECKPOINT_RESTORE");
	if (!capability_held(CAP_DAC_READ_SEARCH) && !capability_held(CAP_DAC_OVERRIDE))
		return "a file that it maps is private, and " MISSING("CAP_DAC_READ_SEARCH");
	return "a security policy or a FUSE mount hides a file that it maps: let root read it";
}
