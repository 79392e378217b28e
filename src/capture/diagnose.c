/* Finds out why the programs cannot be loaded, by probing for features and not for versions. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/capability.h"
#include "base/log.h"
#include "capture/internal.h"

/* About what a load takes: one for each map, program and link. */
#define LOAD_DESCRIPTORS 96

static bool has_helper(enum bpf_func_id helper)
{
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_RAW_TRACEPOINT, helper, nullptr) > 0;
}

static bool is_short_of_descriptors(void)
{
	int fds[LOAD_DESCRIPTORS], count = 0;

	while (count < LOAD_DESCRIPTORS &&
	       (fds[count] = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)) >= 0)
		count++;
	for (int i = 0; i < count; i++)
		close(fds[i]);
	return count < LOAD_DESCRIPTORS;
}

/*
 * Loads a valid call of bpf_probe_read_kernel. libbpf's own probe reads the verifier's log, whose
 * wording for a withheld helper has changed, so an older libbpf finds the helper on 6.12.
 */
static bool may_read_kernel(void)
{
	const struct bpf_insn program[] = {
		{.code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_1, .src_reg = BPF_REG_10},
		{.code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8},
		{.code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_2, .imm = 8},
		{.code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_3, .imm = 0},
		{.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel},
		{.code = BPF_JMP | BPF_EXIT},
	};
	int fd = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, nullptr, "GPL", program,
			       G_N_ELEMENTS(program), nullptr);

	if (fd >= 0)
		close(fd);
	return fd >= 0;
}

int diagnose_before_load(void)
{
	bool bpf = capability_held(CAP_BPF), perfmon = capability_held(CAP_PERFMON);

	if (!capability_held(CAP_SYS_ADMIN) && !(bpf && perfmon))
		return log_error(-EPERM,
				 "no privileges to trace, %s missing: run it as root with sudo, or "
				 "grant what is missing",
				 bpf ? "CAP_PERFMON is"
				     : (perfmon ? "CAP_BPF is" : "CAP_BPF and CAP_PERFMON are"));
	if (access("/sys/kernel/btf/vmlinux", R_OK))
		return log_error(-ENOENT,
				 "no BTF at /sys/kernel/btf/vmlinux: use a kernel built with "
				 "CONFIG_DEBUG_INFO_BTF=y, and in a container mount /sys");
	return 0;
}

int diagnose_load_failure(int error, bool stacks)
{
	/* libbpf's feature probes fail without descriptors too, so its error may be any. */
	if (error == -EMFILE || is_short_of_descriptors())
		return log_failure(-EMFILE, nullptr, "cannot load the BPF programs");
	if (libbpf_probe_bpf_map_type(BPF_MAP_TYPE_PERCPU_ARRAY, nullptr) <= 0 ||
	    !has_helper(BPF_FUNC_ktime_get_ns))
		return log_error(error,
				 "the kernel refuses BPF here: run as root in the host's user "
				 "namespace, without a seccomp or LSM rule against bpf()");
	if (!has_helper(BPF_FUNC_task_pt_regs))
		return log_error(error, "this kernel is too old, it lacks bpf_task_pt_regs: use "
					"Linux 6.1 or later");
	if (!may_read_kernel())
		return log_error(error, "kernel lockdown forbids tracing: boot with "
					"lockdown=integrity or none in place of confidentiality");
	if (stacks && !has_helper(BPF_FUNC_loop))
		return log_error(error, "this kernel is too old for stacks, which need bpf_loop "
					"(Linux 5.17): use `gilscope hist`, or a newer kernel");
	/* The verifier gives ENOSPC for a log too long, and not for a full disk. */
	return log_failure(error == -ENOSPC ? -EINVAL : error, "run again with -v for its reasons",
			   "the kernel rejected the BPF programs");
}
