#include "target/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/kcmp.h>
#include <linux/openat2.h>
#include <stdckdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define MAX_MAPPINGS (1 << 20)
#define DELETED " (deleted)"

struct process {
	int pid;
	int directory; /* /proc/PID, which a later owner of the number cannot take over */
	int memory;    /* tied by the kernel to the address space it was opened on */
};

static int open_at(int directory, const char *path, int flags)
{
	int fd = openat(directory, path, flags | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

/* Exited threads and kernel threads have no address space, and so no executable. */
static bool lacks_memory(int directory)
{
	char byte;

	return readlinkat(directory, "exe", &byte, 1) < 0 && (errno == ENOENT || errno == ESRCH);
}

/* /proc/TID has map_files, which /proc/PID/task/TID lacks. */
static int open_thread(int threads, const char *tid)
{
	g_autofree char *path = g_strconcat("/proc/", tid, nullptr);
	int thread = open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY);

	if (thread < 0)
		return -ESRCH;
	/* Checked after opening, so that the id cannot have gone to another process. */
	if (faccessat(threads, tid, F_OK, 0) == 0 && !lacks_memory(thread))
		return thread;
	close(thread);
	return -ESRCH;
}

/* The /proc directory of the leader or, once that has exited, of a thread that lives on. */
static int open_live_thread(const struct process *process)
{
	int thread = -ESRCH;
	struct dirent *entry;
	DIR *threads;
	int fd;

	if (!lacks_memory(process->directory))
		return open_at(process->directory, ".", O_PATH | O_DIRECTORY);
	fd = open_at(process->directory, "task", O_RDONLY | O_DIRECTORY);
	if (fd < 0)
		return -ESRCH;
	threads = fdopendir(fd);
	if (!threads) {
		close(fd);
		return -ENOMEM;
	}
	while (thread < 0 && (entry = readdir(threads)))
		if (g_ascii_isdigit(entry->d_name[0]))
			thread = open_thread(fd, entry->d_name);
	closedir(threads);
	return thread;
}

static int open_entry(const struct process *process, const char *name, int flags)
{
	int thread = open_live_thread(process);
	int fd;

	if (thread < 0)
		return thread;
	fd = open_at(thread, name, flags);
	close(thread);
	return fd;
}

static void process_close(void *data)
{
	struct process *process = data;

	if (process->memory >= 0)
		close(process->memory);
	if (process->directory >= 0)
		close(process->directory);
}

int process_open(int pid, struct process **process)
{
	g_autofree char *path = g_strdup_printf("/proc/%d", pid);
	struct process *opened = g_atomic_rc_box_new0(struct process);
	int result;

	opened->pid = pid;
	opened->directory = open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY);
	result = opened->directory < 0 ? opened->directory : open_entry(opened, "mem", O_RDONLY);
	opened->memory = result;
	if (result < 0) {
		process_unref(opened);
		return result == -ENOENT ? -ESRCH : result;
	}
	*process = opened;
	return 0;
}

struct process *process_ref(struct process *process)
{
	return g_atomic_rc_box_acquire(process);
}

void process_unref(struct process *process)
{
	if (process)
		g_atomic_rc_box_release_full(process, process_close);
}

int process_pid(const struct process *process)
{
	return process->pid;
}

bool process_shares_memory(int pid, int other_pid)
{
	return syscall(SYS_kcmp, pid, other_pid, KCMP_VM, 0, 0) == 0;
}

int process_read(const struct process *process, uint64_t address, void *buffer, size_t size)
{
	ssize_t count;
	off_t end;

	if (ckd_add(&end, address, size))
		return -EFAULT;
	count = pread(process->memory, buffer, size, (off_t)address);
	if (count == (ssize_t)size)
		return 0;
	return count == 0 ? -ESRCH : -EFAULT;
}

bool process_is_gone(const struct process *process)
{
	char byte;

	return process_read(process, 0, &byte, 1) == -ESRCH;
}

/* start-end perms offset major:minor inode path. Several times faster than sscanf. */
static bool parse_mapping(char *line, struct mapping *mapping)
{
	static const int bases[] = {16, 16, 0, 16, 16, 16, 10};
	uint64_t fields[G_N_ELEMENTS(bases)] = {};
	const char *permissions = nullptr;
	size_t length;

	for (size_t i = 0; i < G_N_ELEMENTS(bases); i++) {
		if (bases[i]) {
			fields[i] = strtoull(line, &line, bases[i]);
		} else {
			permissions = line;
			line += strnlen(line, 4);
		}
		if (!*line++)
			return false;
	}
	line += strspn(line, " ");
	length = strcspn(line, "\n");
	line[length] = '\0';
	if (g_str_has_suffix(line, DELETED))
		length -= strlen(DELETED);
	*mapping = (struct mapping){
		.start = fields[0],
		.end = fields[1],
		.offset = fields[3],
		.device = makedev(fields[4], fields[5]),
		.inode = fields[6],
		.writable = permissions[1] == 'w',
		.executable = permissions[2] == 'x',
		.path = g_strndup(line, length),
	};
	return true;
}

static void mapping_clear(void *mapping)
{
	g_free(((struct mapping *)mapping)->path);
}

/* Takes over `fd`, which may be a negative errno. */
static GArray *read_mappings(int fd)
{
	g_autofree char *line = nullptr;
	struct mapping mapping;
	size_t capacity = 0;
	GArray *mappings;
	FILE *file;

	if (fd < 0) {
		errno = fd == -ENOENT ? ESRCH : -fd;
		return nullptr;
	}
	file = fdopen(fd, "r");
	if (!file) {
		close(fd);
		return nullptr;
	}
	mappings = g_array_new(FALSE, FALSE, sizeof(mapping));
	g_array_set_clear_func(mappings, mapping_clear);
	while (mappings->len <= MAX_MAPPINGS && getline(&line, &capacity, file) > 0)
		if (parse_mapping(line, &mapping))
			g_array_append_val(mappings, mapping);
	/* A read fails or ends when the thread exits under it, and half a list would mislead. */
	int error = ferror(file) || !mappings->len ? EAGAIN
		    : mappings->len > MAX_MAPPINGS ? E2BIG
						   : 0;

	fclose(file);
	if (!error)
		return mappings;
	g_array_unref(mappings);
	errno = error;
	return nullptr;
}

GArray *process_mappings(const struct process *process)
{
	GArray *mappings = read_mappings(open_entry(process, "maps", O_RDONLY));

	if (!mappings || !process_is_gone(process))
		return mappings;
	g_array_unref(mappings);
	errno = ESRCH;
	return nullptr;
}

/* Takes over `handle`, an O_PATH descriptor: merely opening a FIFO or a device can block or act. */
static int reopen_regular(int handle)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", handle);
	struct stat status;
	int fd = -EINVAL;

	if (handle < 0)
		return handle;
	/* O_NONBLOCK, so as not to wait for a lease to be given up. */
	if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode))
		fd = open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
	close(handle);
	return fd;
}

int process_open_path(const struct process *process, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};
	int root = open_entry(process, "root", O_PATH | O_DIRECTORY);
	int handle = -EAGAIN;

	if (root < 0)
		return root;
	/* The kernel asks for a retry when a rename or a mount anywhere races with a "..". */
	for (int attempt = 0; handle == -EAGAIN && attempt < 8; attempt++) {
		handle = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
		if (handle < 0)
			handle = -errno;
	}
	close(root);
	return reopen_regular(handle);
}

/* On overlayfs and btrfs, stat() and the maps file disagree, so compare mapping with mapping. */
static bool is_mapped_file(int fd, const struct mapping *mapping)
{
	void *probe = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
	g_autoptr(GArray) own = nullptr;

	if (probe == MAP_FAILED)
		return false;
	own = read_mappings(open_at(AT_FDCWD, "/proc/self/maps", O_RDONLY));
	munmap(probe, 1);
	for (guint i = 0; own && i < own->len; i++) {
		const struct mapping *seen = &g_array_index(own, struct mapping, i);

		if (seen->start <= (uintptr_t)probe && (uintptr_t)probe < seen->end)
			return seen->device == mapping->device && seen->inode == mapping->inode;
	}
	return false;
}

static int keep_if_mapped(int fd, const struct mapping *mapping)
{
	if (fd < 0 || is_mapped_file(fd, mapping))
		return fd;
	close(fd);
	return -ESTALE;
}

int process_open_mapping(const struct process *process, const struct mapping *mapping)
{
	g_autofree char *name =
		g_strdup_printf("map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
	int handle, by_path, fd;

	if (!mapping->inode)
		return -ENOENT;
	handle = open_entry(process, name, O_PATH);
	if (process_is_gone(process)) {
		if (handle >= 0)
			close(handle);
		return -ESRCH;
	}
	if (handle >= 0)
		return reopen_regular(handle);

	/* map_files needs CAP_CHECKPOINT_RESTORE, and its names change when a mapping is split. */
	by_path = keep_if_mapped(process_open_path(process, mapping->path), mapping);
	if (by_path >= 0)
		return by_path;
	fd = keep_if_mapped(reopen_regular(open_entry(process, "exe", O_PATH)), mapping);
	if (fd >= 0)
		return fd;
	return by_path == -EACCES ? by_path : handle;
}
