#include "native/library.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "native/debug_file.h"
#include "native/symbols.h"
#include "native/table.h"

#define MAX_VDSO_BYTES (1 << 20)
/* For the symbols and rows of all libraries. Each stays until its library is unloaded. */
#define MAX_KEPT_BYTES (20 << 20)

struct libraries {
	struct unwind_sink *sink;
	GHashTable *by_identity;
	uint32_t last_table;
	uint64_t refused;
	size_t kept_bytes;
};

struct libraries *libraries_new(struct unwind_sink *sink)
{
	struct libraries *libraries = g_new0(struct libraries, 1);

	libraries->sink = sink;
	libraries->by_identity = g_hash_table_new(g_str_hash, g_str_equal);
	return libraries;
}

void libraries_free(struct libraries *libraries)
{
	g_hash_table_unref(libraries->by_identity);
	g_free(libraries);
}

uint64_t libraries_refused(const struct libraries *libraries)
{
	return libraries->refused;
}

static void refuse(struct libraries *libraries, const struct mapping *mapping, int error)
{
	libraries->refused++;
	log_debug("no unwind table for %s: %s", mapping->path, g_strerror(-error));
}

/* The vDSO has no file, so it gets one, and is known by its content. */
static int open_vdso(const struct process *process, const struct mapping *mapping, char **identity)
{
	size_t size = MIN(mapping->end - mapping->start, MAX_VDSO_BYTES);
	g_autofree uint8_t *bytes = g_malloc(size);
	int error = process_read(process, mapping->start, bytes, size);
	int fd;

	if (error)
		return error;
	fd = memfd_create("vdso", MFD_CLOEXEC);
	if (fd < 0)
		return -errno;
	if (write(fd, bytes, size) != (ssize_t)size) {
		close(fd);
		return -ENOMEM;
	}
	*identity = g_compute_checksum_for_data(G_CHECKSUM_SHA256, bytes, size);
	return fd;
}

/* The numbers in /proc/PID/maps do not tell btrfs subvolumes or rewritten files apart. */
static int open_file(const struct process *process, const struct mapping *mapping, char **identity)
{
	int fd = process_open_mapping(process, mapping);
	struct stat status;

	if (fd < 0)
		return fd;
	if (fstat(fd, &status)) {
		close(fd);
		return -EIO;
	}
	*identity = g_strdup_printf("%lu %lu %ld %ld.%ld", status.st_dev, status.st_ino,
				    status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
	return fd;
}

static void remove_table(struct library *library)
{
	unwind_sink_remove_all(library->owner->sink, UNWIND_MAP_PAGES, library->table,
			       library->pages);
	library->pages = 0;
}

static int send_page(void *context, const struct unwind_row *rows, unsigned count)
{
	struct library *library = context;
	struct unwind_sink *sink = library->owner->sink;
	struct unwind_key key = {library->table, library->pages};
	struct unwind_page page;
	int error;

	memset(&page, (uint8_t)UNWIND_NO_ADDRESS, sizeof(page));
	memcpy(page.rows, rows, count * sizeof(*rows));
	error = sink->put(sink, UNWIND_MAP_PAGES, &key, &page);
	library->pages += !error;
	return error;
}

/* The rows are not kept: few libraries are ever unwound in user space. */
static int send_table(struct library *library)
{
	int error = table_stream(library->file, send_page, library);

	if (error)
		remove_table(library);
	return error;
}

struct library *library_get(struct libraries *libraries, const struct process *process,
			    const struct mapping *mapping)
{
	bool is_vdso = !mapping->inode && !strcmp(mapping->path, "[vdso]");
	g_autofree char *identity = nullptr;
	int fd = (is_vdso ? open_vdso : open_file)(process, mapping, &identity);
	struct library *library;
	struct elf_file *file;
	int error;

	if (fd == -EMFILE || fd == -ENFILE)
		refuse(libraries, mapping, fd);
	if (fd < 0)
		return nullptr;
	library = g_hash_table_lookup(libraries->by_identity, identity);
	if (library) {
		close(fd);
		return library_ref(library);
	}
	if (elf_file_open(fd, &file))
		return nullptr;
	if (g_hash_table_size(libraries->by_identity) >= UNWIND_MAX_LIBRARIES) {
		refuse(libraries, mapping, -E2BIG);
		elf_file_close(file);
		return nullptr;
	}

	library = g_new(struct library, 1);
	*library = (struct library){
		.owner = libraries,
		.identity = g_steal_pointer(&identity),
		.references = 1,
		.file = file,
		.debug_file = debug_file_open(process, file),
		.table = ++libraries->last_table,
	};
	g_hash_table_insert(libraries->by_identity, library->identity, library);
	error = libraries->sink ? send_table(library) : 0;
	if (error)
		refuse(libraries, mapping, error);
	return library;
}

struct library *library_ref(struct library *library)
{
	if (library)
		library->references++;
	return library;
}

void library_unref(struct library *library)
{
	if (!library || --library->references)
		return;
	g_hash_table_remove(library->owner->by_identity, library->identity);
	library->owner->kept_bytes -= library->kept_bytes;
	remove_table(library);
	symbols_free(library->symbols);
	g_clear_pointer(&library->rows, g_array_unref);
	elf_file_close(library->debug_file);
	elf_file_close(library->file);
	g_free(library->identity);
	g_free(library);
}

static bool may_keep(struct library *library, size_t bytes)
{
	struct libraries *libraries = library->owner;

	if (libraries->kept_bytes + bytes > MAX_KEPT_BYTES) {
		libraries->refused++;
		return false;
	}
	libraries->kept_bytes += bytes;
	library->kept_bytes += bytes;
	return true;
}

const GArray *library_rows(struct library *library)
{
	if (library->rows)
		return library->rows;
	library->rows = table_build(library->file);
	if (library->rows && !may_keep(library, library->rows->len * sizeof(struct unwind_row)))
		g_clear_pointer(&library->rows, g_array_unref);
	if (!library->rows)
		library->rows = g_array_new(false, false, sizeof(struct unwind_row));
	return library->rows;
}

const char *library_symbol(struct library *library, uint64_t address)
{
	if (!library->symbols_tried) {
		library->symbols_tried = true;
		library->symbols = symbols_load(library->file, library->debug_file);
		if (!may_keep(library, symbols_bytes(library->symbols)))
			g_clear_pointer(&library->symbols, symbols_free);
	}
	return library->symbols ? symbols_find(library->symbols, address) : nullptr;
}
