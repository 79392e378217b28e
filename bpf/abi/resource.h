/* The record that defines a resource id: what a sleeping thread waits for. */
#pragma once

#include "abi/types.h"

#define RESOURCE_TEXT_BYTES 256

enum resource_type {
	RESOURCE_IPV4, /* `text` holds the address, and `number` the port */
	RESOURCE_IPV6, /* the same */
	RESOURCE_UNIX, /* `text` holds the socket's path; an abstract one starts with a zero */
	RESOURCE_FILE, /* `text` holds the names along the path, last first, each ended by a zero */
	RESOURCE_CHILD, /* `text` holds the process's name */
};

enum resource_flag {
	RESOURCE_CUT = 1 << 0, /* the start of the path is missing */
};

/* Sent before the first use of its id, and only as far as `size` bytes of `text`. */
struct resource_record {
	__u32 kind; /* EVENT_RESOURCE */
	__u8 type;
	__u8 flags;
	__u16 size;
	__u64 id; /* a hash of what identifies the resource; never 0 */
	__u64 number;
	__u8 text[RESOURCE_TEXT_BYTES];
};
