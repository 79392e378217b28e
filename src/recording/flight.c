/*
 * A file grows by writing new segments and a new end over its old end, so it is a whole recording
 * from the moment that its name is told, and stalls that share it cost only the segments between.
 */
#include "recording/flight.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/invoker.h"
#include "base/log.h"
#include "base/text.h"
#include "base/write_queue.h"
#include "recording/directory.h"
#include "recording/layout.h"
#include "recording/recent.h"

#define AFTERMATH_NS (2 * NS_PER_SECOND)
#define MAX_WINDOW_SIZE (16 << 20)
/* Stalls without end must still give separate files, so that old ones can be removed. */
#define MAX_WINDOWS_IN_FILE 6
#define FILE_MODE 0644

struct file {
	char *name; /* nullptr if no file is open */
	char *path;
	int directory;
	int fd;
	size_t size; /* without its end */
	uint64_t start_ns;
	uint64_t end_ns;
};

struct flight {
	struct flight_options options;
	struct recent recent;
	struct file file;
	uint64_t follow_until_ns; /* segments are added to the file until it reaches this */
	bool failing;
	bool told_shortened;
};

static void close_file(struct file *file)
{
	if (file->name) {
		close(file->fd);
		close(file->directory);
	}
	g_free(file->name);
	g_free(file->path);
	*file = (struct file){};
}

int flight_new(const struct flight_options *options, struct flight **result)
{
	int directory = directory_open(options->directory);
	struct flight *flight;

	if (directory < 0)
		return directory;
	close(directory);
	*result = flight = g_new0(struct flight, 1);
	flight->options = *options;
	recent_init(&flight->recent, options->window_ns,
		    MIN(MAX_WINDOW_SIZE, options->keep_size / 2));
	return 0;
}

void flight_free(struct flight *flight)
{
	if (!flight)
		return;
	close_file(&flight->file);
	recent_clear(&flight->recent);
	g_free(flight);
}

static int fail(struct flight *flight, int error)
{
	if (!flight->failing)
		log_failure(error, "stalls are still reported, and each tries again",
			    "cannot save a recording in %s", flight->options.directory);
	flight->failing = true;
	return error;
}

static int write_end(const struct file *file)
{
	struct block_header end = block_header_make(BLOCK_ENDS_FILE, 0, 0);

	return write_all(file->fd, &end, sizeof(end));
}

static size_t unsaved_size(const struct flight *flight)
{
	size_t size = 0;

	for (GList *link = flight->recent.segments.head; link; link = link->next) {
		const struct packed_segment *segment = link->data;

		size += segment->end_ns > flight->file.end_ns ? segment->blocks->len : 0;
	}
	return size;
}

/* On failure, the file is as it was. */
static int append_unsaved(struct flight *flight)
{
	struct file *file = &flight->file, grown = *file;
	uint64_t keep_size = flight->options.keep_size;
	size_t added = unsaved_size(flight) + sizeof(struct block_header);
	int error = directory_trim(file->directory, keep_size - MIN(keep_size, added), file->name);

	lseek(file->fd, (off_t)file->size, SEEK_SET);
	for (GList *link = flight->recent.segments.head; link && !error; link = link->next) {
		const struct packed_segment *segment = link->data;

		if (segment->end_ns <= file->end_ns)
			continue;
		error = write_all(file->fd, segment->blocks->data, segment->blocks->len);
		grown.size += segment->blocks->len;
		grown.start_ns = grown.start_ns ?: segment->start_ns;
		grown.end_ns = segment->end_ns;
	}
	error = error ?: write_end(file);
	if (!error) {
		*file = grown;
		return 0;
	}
	lseek(file->fd, (off_t)file->size, SEEK_SET);
	if (ftruncate(file->fd, (off_t)(file->size + sizeof(struct block_header))) ||
	    write_end(file))
		log_debug("%s has lost its end: %m", file->path);
	return fail(flight, error);
}

static bool has_room(const struct flight *flight)
{
	return flight->file.size + unsaved_size(flight) + sizeof(struct block_header) <=
	       flight->options.keep_size;
}

/* Whether the file can go on to the present with no gap, and has not been removed or moved. */
static bool can_grow(const struct flight *flight)
{
	const struct packed_segment *oldest = flight->recent.segments.head->data;
	const struct file *file = &flight->file;
	struct stat named, open;

	return file->name && oldest->start_ns <= file->end_ns && has_room(flight) &&
	       !stat(file->path, &named) && !fstat(file->fd, &open) &&
	       named.st_dev == open.st_dev && named.st_ino == open.st_ino;
}

static int start_file(struct flight *flight)
{
	struct file *file = &flight->file;
	struct file_header header = file_header_make();
	int error;

	close_file(file);
	file->size = sizeof(header);
	if (!has_room(flight)) {
		if (!flight->failing)
			log_error(0, "cannot save a recording: one second of it is larger than "
				     "--keep; raise that");
		flight->failing = true;
		return -EFBIG;
	}
	if (flight->failing && !directory_may_open(flight->options.directory))
		return -EACCES;
	file->directory = directory_open(flight->options.directory);
	flight->failing |= file->directory < 0;
	if (file->directory < 0)
		return file->directory;
	file->name = directory_new_name();
	file->path = g_build_filename(flight->options.directory, file->name, nullptr);
	file->fd = openat(file->directory, file->name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC,
			  FILE_MODE);
	if (file->fd >= 0)
		invoker_give(file->fd, file->path);
	error = file->fd < 0 ? -errno : write_all(file->fd, &header, sizeof(header));
	error = error ? fail(flight, error) : append_unsaved(flight);
	if (error && file->fd >= 0)
		unlinkat(file->directory, file->name, 0);
	if (error)
		close_file(file);
	return error;
}

static void tell_shortened(struct flight *flight)
{
	const struct file *file = &flight->file;

	if (!flight->recent.shortened || flight->told_shortened)
		return;
	flight->told_shortened = true;
	log_status("The --window does not always fit in %zu kB, so a recording may be shorter: "
		   "this one has %s.",
		   flight->recent.max_size / 1000,
		   text_duration(file->end_ns - file->start_ns).text);
}

const char *flight_save(struct flight *flight)
{
	const struct file *file = &flight->file;
	uint64_t longest_ns = MAX_WINDOWS_IN_FILE * MAX(flight->options.window_ns, AFTERMATH_NS);
	bool shares;

	if (!flight->recent.segments.length)
		return nullptr;
	shares = can_grow(flight) && file->end_ns - file->start_ns < longest_ns;
	if (shares ? unsaved_size(flight) && append_unsaved(flight) : start_file(flight))
		return nullptr;
	flight->failing = false;
	flight->follow_until_ns = file->end_ns + AFTERMATH_NS;
	tell_shortened(flight);
	return file->path;
}

void flight_add(void *context, const struct trace_event *event)
{
	struct flight *flight = context;

	recent_add(&flight->recent, event);
	if (event->type != TRACE_SEGMENT_END || !flight->file.name)
		return;
	/* Close a file that cannot grow: if the user has removed it, that frees its space. */
	if (!can_grow(flight))
		close_file(&flight->file);
	else if (flight->file.end_ns < flight->follow_until_ns && append_unsaved(flight))
		flight->follow_until_ns = 0;
}
