#include "recording/directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/invoker.h"
#include "base/log.h"
#include "base/output.h"
#include "recording/layout.h"

#define NAME_PATTERN "^stall-[0-9]{8}T[0-9]{6}\\.[0-9]{6}Z\\.gilscope\\z"
#define DIRECTORY_MODE 0755

static int make_directory(const char *path)
{
	g_autofree char *whole = g_canonicalize_filename(path, nullptr);
	g_autofree char *parent_path = g_path_get_dirname(whole),
			*name = g_path_get_basename(whole);
	int fd, parent = output_open_directory(parent_path);

	if (parent < 0)
		return parent;
	fd = mkdirat(parent, name, DIRECTORY_MODE)
		     ?: openat(parent, name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		fd = log_failure(-errno, "choose another directory", "cannot create %s", path);
	else
		invoker_give(fd, path);
	close(parent);
	return fd;
}

int directory_open(const char *path)
{
	int fd, found;

	if (access(path, F_OK) && errno == ENOENT)
		return make_directory(path);
	found = output_open_directory(path);
	if (found < 0)
		return found;
	fd = faccessat(found, ".", W_OK, AT_EACCESS) ?: openat(found, ".", O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		fd = log_failure(-errno, "choose another directory", "cannot save in %s", path);
	close(found);
	return fd;
}

bool directory_may_open(const char *path)
{
	g_autofree char *whole = g_canonicalize_filename(path, nullptr);
	g_autofree char *parent = g_path_get_dirname(whole),
			*inside = g_build_filename(path, ".", nullptr);

	return !eaccess(inside, W_OK) || (errno == ENOENT && !eaccess(parent, W_OK));
}

char *directory_new_name(void)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_utc();

	return g_date_time_format(now, "stall-%Y%m%dT%H%M%S.%fZ.gilscope");
}

/* Its size if it is a recording that belongs to whoever gilscope writes as; or else -1. */
static off_t size_if_own(int directory, const char *name)
{
	char magic[sizeof(RECORDING_MAGIC)] = "";
	struct stat status;
	int fd;

	/* Checked first, since opening a device can have effects. */
	if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode) ||
	    (status.st_uid != invoker_uid() && status.st_uid != geteuid()))
		return -1;
	fd = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return -1;
	if (read(fd, magic, sizeof(magic) - 1) < 0 || strcmp(magic, RECORDING_MAGIC) != 0)
		status.st_size = -1;
	close(fd);
	return status.st_size;
}

int directory_trim(int directory, uint64_t size, const char *spared)
{
	g_autoptr(GRegex) pattern = g_regex_new(NAME_PATTERN, G_REGEX_RAW, 0, nullptr);
	struct dirent **entries;
	int count = scandirat(directory, ".", &entries, nullptr, alphasort), error = 0;
	uint64_t total;

	if (count < 0)
		return -errno;
	total = MAX(size_if_own(directory, spared), 0);
	while (count--) {
		const char *name = entries[count]->d_name;
		bool counts = g_regex_match(pattern, name, 0, nullptr) && strcmp(name, spared) != 0;
		off_t own = counts ? size_if_own(directory, name) : -1;

		total += MAX(own, 0);
		if (own >= 0 && total > size && unlinkat(directory, name, 0) && errno != ENOENT)
			error = -errno;
		free(entries[count]);
	}
	free(entries);
	return error;
}
