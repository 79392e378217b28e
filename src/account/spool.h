/* Markers in a nameless file. After its first failure, which it logs, it does nothing. */
#pragma once

#include "model/marker.h"

struct spool;

int spool_new(const char *directory, struct spool **spool);
void spool_free(struct spool *spool);

void spool_append(struct spool *spool, const struct marker *marker);

/* Visits each marker in order, and keeps those for which `keep` is true. */
void spool_filter(struct spool *spool, bool (*keep)(const struct marker *, void *), void *context);

int spool_error(const struct spool *spool);
