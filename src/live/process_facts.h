/* Reads what is known of a process besides its threads: its command line, CPUs and GIL settings. */
#pragma once

#include "live/emitter.h"
#include "live/registry.h"

/* Reads the command line and the parent. With `cpus`, also the affinity and the quota. */
void process_facts_read(struct traced_process *process, bool cpus);

/* Needs PYTHON_READY. Reads the switch interval, and whether a GIL is in use now. */
void process_facts_read_gil(struct traced_process *process);

/*
 * Takes in the switch interval that an exiting thread last saw, or 0. The process may be gone
 * before it is read again, and a live one is read again before the segment ends.
 */
void process_facts_notice_interval(struct traced_process *process, uint64_t interval_us);

/* A forked child may exit before it can be read. */
void process_facts_inherit(struct traced_process *child, const struct traced_process *parent);

void process_facts_emit(struct traced_process *process, bool exited, struct emitter *emitter);
