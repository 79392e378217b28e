#include "native/debug_file.h"

#include <fcntl.h>

static struct elf_file *keep_if_same_build(int fd, const char *build_id)
{
	g_autofree char *its_id = nullptr;
	struct elf_file *file;

	if (fd < 0 || elf_file_open(fd, &file))
		return nullptr;
	its_id = elf_file_build_id(file);
	if (!g_strcmp0(its_id, build_id))
		return file;
	elf_file_close(file);
	return nullptr;
}

struct elf_file *debug_file_open(const struct process *process, struct elf_file *file)
{
	g_autofree char *id = elf_file_build_id(file);
	g_autofree char *path = nullptr;
	struct elf_file *found;

	if (!id)
		return nullptr;
	path = g_strdup_printf("/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2);
	found = keep_if_same_build(process_open_path(process, path), id);
	return found ? found
		     : keep_if_same_build(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), id);
}
