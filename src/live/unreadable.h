#pragma once

#include <errno.h>

#include "live/registry.h"

/* The other errors mean that the process, or the thread that it was read through, has gone. */
static inline bool watch_is_unreadable(const struct interpreter_watch *watch)
{
	return watch->error && watch->error != -ESRCH && watch->error != -ENOENT &&
	       watch->error != -EAGAIN;
}
