#include "account/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/output.h"

#define BATCH 1024

struct spool {
	char *directory;
	int fd;
	int error;
	size_t batches; /* in the file, which holds only whole ones */
	size_t buffered;
	struct marker buffer[BATCH];
};

static int fail(struct spool *spool, int error)
{
	spool->error = log_error(error,
				 "cannot spool the timeline in %s: %s; make room there, or set "
				 "TMPDIR to another directory",
				 spool->directory, strerror(-error));
	return error;
}

int spool_new(const char *directory, struct spool **result)
{
	g_autofree char *path = g_build_filename(directory, ".gilscope-XXXXXX", NULL);
	struct spool *spool = g_new0(struct spool, 1);
	int error = 0;

	spool->directory = g_strdup(directory);
	spool->fd = mkostemp(path, O_CLOEXEC);
	if (spool->fd < 0 || unlink(path)) {
		error = fail(spool, -errno);
		g_clear_pointer(&spool, spool_free);
	}
	*result = spool;
	return error;
}

void spool_free(struct spool *spool)
{
	if (!spool)
		return;
	if (spool->fd >= 0)
		close(spool->fd);
	g_free(spool->directory);
	g_free(spool);
}

void spool_append(struct spool *spool, const struct marker *marker)
{
	int error;

	if (spool->error)
		return;
	spool->buffer[spool->buffered++] = *marker;
	if (spool->buffered < BATCH)
		return;
	error = output_write_all(spool->fd, spool->buffer, sizeof(spool->buffer));
	if (error)
		fail(spool, error);
	spool->buffered = 0;
	spool->batches++;
}

static void append_kept(struct spool *spool, const struct marker *markers, size_t count,
			bool (*keep)(const struct marker *, void *), void *context)
{
	for (size_t i = 0; i < count && !spool->error; i++)
		if (keep(&markers[i], context))
			spool_append(spool, &markers[i]);
}

/* In place: the writing never overtakes the reading. */
void spool_filter(struct spool *spool, bool (*keep)(const struct marker *, void *), void *context)
{
	const size_t size = sizeof(spool->buffer), batches = spool->batches,
		     buffered = spool->buffered;
	g_autofree struct marker *tail = g_memdup2(spool->buffer, size), *batch = g_malloc(size);

	spool->batches = spool->buffered = 0;
	lseek(spool->fd, 0, SEEK_SET);
	for (size_t i = 0; i < batches && !spool->error; i++) {
		ssize_t got = pread(spool->fd, batch, size, (off_t)(i * size));

		if (got != (ssize_t)size)
			fail(spool, got < 0 ? -errno : -EIO);
		append_kept(spool, batch, BATCH, keep, context);
	}
	append_kept(spool, tail, buffered, keep, context);
	if (!spool->error && ftruncate(spool->fd, (off_t)(spool->batches * size)))
		fail(spool, -errno);
}

int spool_error(const struct spool *spool)
{
	return spool->error;
}
