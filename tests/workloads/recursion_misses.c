/* Preloaded into gilscope, to have the kernel seem to have skipped each BPF program once. */
#include <dlfcn.h>
#include <linux/bpf.h>

int bpf_obj_get_info_by_fd(int fd, void *info, __u32 *size)
{
	typeof(&bpf_obj_get_info_by_fd) real = dlsym(RTLD_NEXT, "bpf_obj_get_info_by_fd");
	int error = real(fd, info, size);

	if (!error && *size == sizeof(struct bpf_prog_info))
		((struct bpf_prog_info *)info)->recursion_misses++;
	return error;
}
