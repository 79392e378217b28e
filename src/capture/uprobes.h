/*
 * Uprobes on pthread_cond_signal. The kernel can take a tenth of a second over one, so they are
 * attached and removed by a thread of their own.
 */
#pragma once

#include <glib.h>

#include "capture/capture.h"

struct uprobe;

struct uprobe_site {
	uint64_t image; /* hits in any other are ignored */
	int libc_fd;
	uint64_t offset;
	GArray *tids; /* the probe is attached to the first of these that is alive */
};

/* The error that any attachment would meet; -ENOENT if there is none. */
int uprobe_try(struct capture *capture);

/* Takes over the site's descriptor and array. */
struct uprobe *uprobe_request(struct capture *capture, const struct uprobe_site *site);

/*
 * Returns -EINPROGRESS, a failure, or the id of a thread. The probe fires in every thread of the
 * process for as long as that one lives.
 */
int uprobe_result(struct uprobe *uprobe, bool wait);

void uprobe_release(struct capture *capture, struct uprobe *uprobe);
