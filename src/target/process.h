/* Read-only access to one image of a process. Everything that comes back is untrusted. */
#pragma once

#include <glib.h>
#include <stddef.h>
#include <stdint.h>

struct process;

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint64_t device;
	uint64_t inode;
	bool executable;
	bool writable;
	char *path; /* as the target sees it, without " (deleted)"; may be "" or "[vdso]" */
};

/*
 * `pid` is in the tracer's namespace. After the process execs or exits, reads fail: they never
 * reach another program. Nothing here prints; failures are negative errnos.
 */
[[nodiscard]] int process_open(int pid, struct process **process);
struct process *process_ref(struct process *process);
void process_unref(struct process *process);
int process_pid(const struct process *process);

/* As a parent and its child do between vfork and exec. */
bool process_shares_memory(int pid, int other_pid);

/* Whether the image has ended, by exec or exit. */
bool process_is_gone(const struct process *process);

/* Reads all of `size` bytes, or fails: -ESRCH once the image is gone, otherwise -EFAULT. */
[[nodiscard]] int process_read(const struct process *process, uint64_t address, void *buffer,
			       size_t size);

/* struct mapping in address order, or nullptr with errno set. */
GArray *process_mappings(const struct process *process);

/* Opens the very file that is mapped, even if it was deleted or replaced. Returns a descriptor. */
int process_open_mapping(const struct process *process, const struct mapping *mapping);

/* Opens a regular file by a path that cannot leave the target's root. Returns a descriptor. */
int process_open_path(const struct process *process, const char *path);
