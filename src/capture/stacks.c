/* Steers how the BPF side takes stacks. */
#include <bpf/bpf.h>
#include <unistd.h>

#include "base/log.h"
#include "capture/internal.h"

#define RESUME_TRACEPOINT "sched_exit_tp"
#define RESUME_FUNCTION "schedule"

/* A kernel or its security policy can forbid fexit, which would fail the load of all programs. */
static bool can_load_fexit(void)
{
	static const struct bpf_insn return_zero[] = {
		{.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0},
		{.code = BPF_JMP | BPF_EXIT},
	};
	int function = libbpf_find_vmlinux_btf_id(RESUME_FUNCTION, BPF_TRACE_FEXIT);
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_FEXIT,
		    .attach_btf_id = function);
	int fd = function < 0 ? function
			      : bpf_prog_load(BPF_PROG_TYPE_TRACING, nullptr, "GPL", return_zero,
					      G_N_ELEMENTS(return_zero), &options);

	if (fd >= 0)
		close(fd);
	return fd >= 0;
}

void capture_choose_resume_hook(struct gilscope_bpf *bpf, const struct settings *settings)
{
	bool wanted = settings->stops ? !settings->exact : settings->loop_step_ns != 0;
	bool has_tracepoint = wanted && !bpf_program__set_attach_target(bpf->progs.on_resume, 0,
									RESUME_TRACEPOINT);

	bpf_program__set_autoload(bpf->progs.on_resume, has_tracepoint);
	bpf_program__set_autoload(bpf->progs.on_schedule_return,
				  wanted && !has_tracepoint && can_load_fexit());
	bpf_program__set_autoattach(bpf->progs.on_resume, false);
	bpf_program__set_autoattach(bpf->progs.on_schedule_return, false);
}

/* Every task on the machine pays for the hook, so it is attached only when it begins to matter. */
void capture_attach_resume_hook_if_due(struct capture *capture)
{
	struct gilscope_bpf *bpf = capture->bpf;
	struct walk_budget *budget = &bpf->bss->walk_budget;

	if (capture->tried_resume_hook || budget->debt < BUDGET_BURST_READS / 2)
		return;
	capture->tried_resume_hook = true;
	if (bpf_program__autoload(bpf->progs.on_resume))
		bpf->links.on_resume = bpf_program__attach(bpf->progs.on_resume);
	/* This can load and still not attach, as on arm64 before Linux 6.4. */
	if (bpf_program__autoload(bpf->progs.on_schedule_return))
		bpf->links.on_schedule_return = bpf_program__attach(bpf->progs.on_schedule_return);
	if (bpf->links.on_resume)
		budget->resume_hook = RESUME_ALWAYS;
	else if (bpf->links.on_schedule_return)
		budget->resume_hook = RESUME_SCHEDULE;
	else
		log_debug("no hook runs as a thread resumes, so every stop is walked");
}

void capture_forget_stacks(struct capture *capture)
{
	capture->bpf->bss->stack_generation++;
}

uint64_t capture_take_exact_stop_ns(struct capture *capture)
{
	struct walk_budget *budget = &capture->bpf->bss->walk_budget;
	uint32_t present_ns = __atomic_load_n(&budget->threshold_ns, __ATOMIC_SEQ_CST);
	uint32_t past_ns = __atomic_exchange_n(&budget->highest_threshold_ns, 0, __ATOMIC_SEQ_CST);

	return MAX(present_ns, past_ns);
}
