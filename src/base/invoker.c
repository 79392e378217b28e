#include "base/invoker.h"

#include <glib.h>
#include <stdint.h>
#include <unistd.h>

#include "base/log.h"

static unsigned sudo_id(const char *variable)
{
	const char *text = g_getenv(variable);
	guint64 id;

	if (geteuid() || !text ||
	    !g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX - 1, &id, nullptr))
		return -1U;
	return (unsigned)id;
}

uid_t invoker_uid(void)
{
	return sudo_id("SUDO_UID");
}

gid_t invoker_gid(void)
{
	return sudo_id("SUDO_GID");
}

void invoker_give(int fd, const char *path)
{
	if (fchown(fd, invoker_uid(), invoker_gid()))
		log_debug("%s keeps its owner: %m", path);
}
