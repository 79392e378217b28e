#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/invoker.h"
#include "base/log.h"
#include "base/write_queue.h"

#define MAX_LINKS 40 /* as in the kernel */
#define FILE_MODE 0644

struct output {
	char *path;
	char *name;
	char *temporary;
	bool temporary_exists;
	bool in_place;
	int directory;
	int fd;
	int error;
	FILE *stream;
	char buffer[1 << 16];
};

static bool is_trusted(uid_t owner)
{
	return owner == 0 || owner == geteuid() || owner == invoker_uid();
}

static int refuse(const struct output *output, int error, const char *reason)
{
	return log_error(error, "cannot write %s: %s", output->path, reason);
}

static int fail(const struct output *output, int error)
{
	const char *remedy = "choose another path";

	if (error == -ENOENT)
		remedy = "create the directory or choose another path";
	else if (error == -ENXIO)
		remedy = "keep a reader on the pipe";
	return log_failure(error, remedy, "cannot write %s", output->path);
}

static int enter(struct output *output, const char *name, int flags)
{
	int next = openat(output->directory, name, O_PATH | O_DIRECTORY | O_CLOEXEC | flags);

	if (next < 0)
		return fail(output, -errno);
	if (output->directory >= 0)
		close(output->directory);
	output->directory = next;
	return 0;
}

/* Prepends the link's target to `rest`. It is read by descriptor, so it cannot be swapped. */
static int expand_link(struct output *output, int link, const char *name, GString *rest)
{
	char target[PATH_MAX];
	struct statfs filesystem;
	ssize_t length;

	/* A link in /proc is safe, and only the kernel can follow one such as /proc/PID/root. */
	if (!fstatfs(link, &filesystem) && filesystem.f_type == PROC_SUPER_MAGIC)
		return enter(output, name, 0);
	length = readlinkat(link, "", target, sizeof(target));
	if (length <= 0)
		return fail(output, length ? -errno : -ENOENT);
	g_string_prepend_c(rest, '/');
	g_string_prepend_len(rest, target, length);
	return target[0] == '/' ? enter(output, "/", 0) : 0;
}

static int descend(struct output *output, const char *name, GString *rest, int *links)
{
	int error, entry = openat(output->directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (entry < 0)
		return fail(output, -errno);
	if (fstat(entry, &status))
		error = fail(output, -errno);
	else if (!S_ISLNK(status.st_mode))
		error = enter(output, name, O_NOFOLLOW);
	else if (!is_trusted(status.st_uid))
		error = refuse(output, -ELOOP,
			       "it leads through another user's symbolic link; give the real path");
	else if (++*links > MAX_LINKS)
		error = fail(output, -ELOOP);
	else
		error = expand_link(output, entry, name, rest);
	close(entry);
	return error;
}

/* Walks the path a name at a time, so that the owner of each link can be checked. */
static int open_directory(struct output *output)
{
	g_autoptr(GString) rest = g_string_new(output->path);
	int links = 0, error = enter(output, rest->str[0] == '/' ? "/" : ".", 0);
	const char *slash;

	while (!error && (slash = strchr(rest->str, '/'))) {
		g_autofree char *name = g_strndup(rest->str, slash - rest->str);

		g_string_erase(rest, 0, slash - rest->str + 1);
		if (*name)
			error = descend(output, name, rest, &links);
	}
	output->name = g_strdup(rest->len ? rest->str : ".");
	return error;
}

static int open_in_place(struct output *output)
{
	struct stat status;

	output->in_place = true;
	output->fd = openat(output->directory, output->name,
			    O_WRONLY | O_NOFOLLOW | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
	if (output->fd < 0 || fstat(output->fd, &status) || fcntl(output->fd, F_SETFL, 0))
		return fail(output, -errno);
	if (!S_ISCHR(status.st_mode) && !(S_ISFIFO(status.st_mode) && is_trusted(status.st_uid)))
		return refuse(output, -EPERM, "another user put it there; choose another path");
	return 0;
}

static int open_temporary(struct output *output, mode_t mode)
{
	output->temporary = g_strdup_printf(".gilscope-%08x%08x", g_random_int(), g_random_int());
	/* O_TMPFILE leaves nothing behind after SIGKILL, but NFS and overlayfs may lack it. */
	output->fd = openat(output->directory, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
	if (output->fd < 0 && errno == EOPNOTSUPP) {
		output->fd = openat(output->directory, output->temporary,
				    O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
		output->temporary_exists = output->fd >= 0;
	}
	if (output->fd < 0)
		return fail(output, -errno);
	invoker_give(output->fd, output->path);
	return 0;
}

int output_descriptor(const char *path)
{
	static const char *const directories[] = {"/dev/fd/", "/proc/self/fd/"};
	guint64 fd;

	if (!strcmp(path, "-") || !strcmp(path, "/dev/stdout"))
		return STDOUT_FILENO;
	if (!strcmp(path, "/dev/stderr"))
		return STDERR_FILENO;
	for (size_t i = 0; i < G_N_ELEMENTS(directories); i++)
		if (g_str_has_prefix(path, directories[i]) &&
		    g_ascii_string_to_unsigned(path + strlen(directories[i]), 10, 0, INT_MAX, &fd,
					       nullptr))
			return (int)fd;
	return -1;
}

/* A duplicate shares the file's offset, and works for a socket, which cannot be opened again. */
static int open_descriptor(struct output *output, int fd)
{
	/* gilscope's own descriptors are close-on-exec, which an inherited one cannot be. */
	if (fcntl(fd, F_GETFD) != 0)
		return refuse(output, -EBADF,
			      fd > STDERR_FILENO ? "that descriptor is not open; sudo closes such "
						   "descriptors, so use `-o - | COMMAND`"
						 : "it is closed; open it, or name a file");
	if ((fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
		return refuse(output, -EBADF, "it is open only for reading; choose another path");
	output->in_place = true;
	output->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return output->fd < 0 ? fail(output, -errno) : 0;
}

/* Container images often link a log's name to /dev/stdout. No other final link is followed. */
static int open_link(struct output *output)
{
	char target[PATH_MAX] = "";

	if (readlinkat(output->directory, output->name, target, sizeof(target) - 1) > 0 &&
	    target[0] == '/' && output_descriptor(target) >= 0)
		return open_descriptor(output, output_descriptor(target));
	return refuse(output, -ELOOP,
		      "it is a symbolic link; give the real path, or use - for stdout");
}

static int open_file(struct output *output)
{
	const uint64_t pinned = STATX_ATTR_MOUNT_ROOT | STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND;
	int error = open_directory(output);
	struct statx old;

	if (error)
		return error;
	if (statx(output->directory, output->name, AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_MODE,
		  &old))
		return errno == ENOENT ? open_temporary(output, FILE_MODE) : fail(output, -errno);
	if (S_ISCHR(old.stx_mode) || S_ISFIFO(old.stx_mode))
		return open_in_place(output);
	if (S_ISLNK(old.stx_mode))
		return open_link(output);
	if (S_ISDIR(old.stx_mode))
		return refuse(output, -EISDIR, "it is a directory; name a file in it");
	if (!S_ISREG(old.stx_mode) || old.stx_attributes & pinned)
		return refuse(output, -EPERM, "it cannot be replaced; choose another path");
	return open_temporary(output, FILE_MODE & (old.stx_mode | S_IRUSR | S_IWUSR));
}

/* stdio remembers that a write failed, but not why. */
static ssize_t write_keeping_error(void *cookie, const char *data, size_t size)
{
	struct output *output = cookie;

	if (!output->error)
		output->error = write_queue_add(output->fd, data, size);
	return output->error ? 0 : (ssize_t)size;
}

int output_open(const char *path, struct output **result)
{
	struct output *output = g_new0(struct output, 1);
	int error, fd = output_descriptor(path);

	output->path = g_strdup(strcmp(path, "-") ? path : "standard output");
	output->directory = AT_FDCWD;
	output->fd = -1;
	output->stream =
		fopencookie(output, "w", (cookie_io_functions_t){.write = write_keeping_error});
	if (!output->stream ||
	    setvbuf(output->stream, output->buffer, _IOFBF, sizeof(output->buffer)))
		error = fail(output, -ENOMEM);
	else
		error = fd >= 0 ? open_descriptor(output, fd) : open_file(output);
	if (error)
		g_clear_pointer(&output, output_free);
	*result = output;
	return error;
}

int output_open_directory(const char *path)
{
	struct output *output = g_new0(struct output, 1);
	int result;

	output->path = g_strconcat(path, g_str_has_suffix(path, "/") ? "" : "/", nullptr);
	output->directory = AT_FDCWD;
	output->fd = -1;
	result = open_directory(output) ?: g_steal_fd(&output->directory);
	output_free(output);
	return result;
}

FILE *output_stream(struct output *output)
{
	return output->stream;
}

static int put_in_place(struct output *output)
{
	g_autofree char *self = g_strdup_printf("/proc/self/fd/%d", output->fd);

	/* Network filesystems report a full disk only at a sync. */
	if (fdatasync(output->fd))
		return -errno;
	if (!output->temporary_exists &&
	    linkat(AT_FDCWD, self, output->directory, output->temporary, AT_SYMLINK_FOLLOW))
		return -errno;
	output->temporary_exists = true;
	if (renameat(output->directory, output->temporary, output->directory, output->name))
		return -errno;
	output->temporary_exists = false;
	return 0;
}

void output_make_public(struct output *output)
{
	if (!output->in_place && fchmod(output->fd, FILE_MODE))
		log_debug("%s keeps its mode: %m", output->path);
}

bool output_is_full(const struct output *output)
{
	return write_queue_is_full(output->fd, BACKLOG_OF_REPORTS);
}

bool output_has_failed(const struct output *output)
{
	return output->error;
}

int output_commit_queued(struct output *output)
{
	fflush(output->stream);
	if (!output->error && !output->in_place)
		output->error = put_in_place(output);
	return output->error ? fail(output, output->error) : 0;
}

int output_commit(struct output *output)
{
	fflush(output->stream);
	if (!output->error)
		output->error = write_queue_drain(output->fd);
	return output_commit_queued(output);
}

void output_free(struct output *output)
{
	if (!output)
		return;
	output->error = -ECANCELED; /* so that closing flushes nothing */
	if (output->stream)
		fclose(output->stream);
	if (output->temporary_exists)
		unlinkat(output->directory, output->temporary, 0);
	if (output->fd >= 0)
		close(output->fd);
	if (output->directory >= 0)
		close(output->directory);
	g_free(output->temporary);
	g_free(output->name);
	g_free(output->path);
	g_free(output);
}
