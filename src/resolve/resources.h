/* Names what sleeping threads wait for, from the kernel's EVENT_RESOURCE records. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "abi/resource.h"

/* At least this many of the most recently used resources are remembered, and at most twice that. */
#define RESOURCES_KEPT 16384

/* The text of a resource, which the caller frees; nullptr if it has none. */
char *resources_format(const struct resource_record *record);

struct resources;

struct resources *resources_new(void);
void resources_free(struct resources *resources);

void resources_handle_record(struct resources *resources, const void *record, size_t size);

/*
 * Such as "10.0.0.5:5432" or "/var/log/app.log": valid UTF-8, untrusted, and lent until the next
 * call to this module. nullptr for id 0, and for an id that was never defined or has been
 * forgotten.
 */
const char *resources_text(struct resources *resources, uint64_t id);
