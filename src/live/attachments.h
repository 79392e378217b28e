/* What is attached to one interpreter: its uprobe, its watchpoints, and its GIL's first holder. */
#pragma once

#include "live/tracer.h"

/* Attaches what it can, and leaves `needs_attachments` set if it has to be called again. */
void attachments_add(struct tracer *tracer, struct traced_process *process);
void attachments_remove(struct tracer *tracer, struct traced_process *process);

void attachments_notice_thread_exit(struct tracer *tracer, const struct traced_thread *thread);

/* The image has ended, by an exec or with its last thread. */
void attachments_notice_end(struct tracer *tracer, struct traced_process *process, uint64_t end_ns);

/* Adds the time without a uprobe, up to `until_ns`, to LOSS_UPROBE_GAP_NS. */
void attachments_count_gap(struct tracer *tracer, struct traced_process *process,
			   uint64_t until_ns);
