/* Steers how the BPF side takes stacks. */
#include "capture/internal.h"

void capture_forget_stacks(struct capture *capture)
{
	capture->bpf->bss->stack_generation++;
}

uint64_t capture_take_exact_stop_ns(struct capture *capture)
{
	return 0;
}
