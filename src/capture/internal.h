/* What the files of capture/ share. */
#pragma once

#include <glib.h>

#include "abi/budget.h"
#include "capture/capture.h"
#include "gilscope.skel.h"

struct capture {
	struct capture_options options;
	struct gilscope_bpf *bpf;
	struct ring_buffer *ring;
	int64_t drain_allowance; /* in bytes */
	bool tried_resume_hook;
	struct unwind_sink *unwind_sink;
	GPtrArray *samplers; /* struct bpf_link */
	GThreadPool *detacher;
	struct uprobe_worker *uprobe_worker;
};

int capture_attach_samplers(struct capture *capture);

/* See enum resume_hook. The first is called before loading. */
void capture_choose_resume_hook(struct gilscope_bpf *bpf, const struct settings *settings);
void capture_attach_resume_hook_if_due(struct capture *capture);

void uprobe_worker_free(struct uprobe_worker *worker);

/* Each reports what stands in the way of tracing, and returns it. */
int diagnose_before_load(void);
int diagnose_load_failure(int error, bool stacks);
