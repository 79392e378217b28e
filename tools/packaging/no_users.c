/*
 * An empty user database, for the static binary. GLib refers to these to find a home directory,
 * which gilscope never asks for. glibc's own would load the host's NSS modules, which work only
 * with the glibc that they were built for.
 */
#include <pwd.h>
#include <stddef.h>

struct passwd *getpwuid(uid_t uid)
{
	return nullptr;
}

int getpwuid_r(uid_t uid, struct passwd *entry, char *buffer, size_t size, struct passwd **result)
{
	*result = nullptr;
	return 0;
}

int getpwnam_r(const char *name, struct passwd *entry, char *buffer, size_t size,
	       struct passwd **result)
{
	*result = nullptr;
	return 0;
}
