#include "base/write_queue.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <limits.h>
#include <poll.h>
#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/threads.h"

#define CHUNK_OVERHEAD 128 /* so that many short lines cannot outgrow the limit */
#define STALLED_US G_TIME_SPAN_SECOND
#define SIGNAL_CHECK_US (50 * G_TIME_SPAN_MILLISECOND)
#define READER_CHECK_US G_TIME_SPAN_MILLISECOND

struct queue {
	dev_t device;
	ino_t inode;
	GQueue chunks; /* GBytes of at most PIPE_BUF, so that a slow reader's progress shows */
	size_t bytes;  /* a writer thread runs while this is not 0 */
	int fd;	       /* the writer thread's own */
	int error;     /* not yet returned to a caller */
	bool abandoned;
	gint64 busy_since_us;
	gint64 progress_us;
};

static GMutex lock; /* of all below, and of every queue */
static GCond changed;
static GSList *queues;
static unsigned signal_count;
static gint64 last_signal_us;

static bool is_writable(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, timeout_ms) > 0;
}

int write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(fd, (const char *)data + done, size - done);

		if (written >= 0)
			done += written;
		else if (errno == EAGAIN) /* a command that shares the file made it non-blocking */
			is_writable(fd, -1);
		else if (errno != EINTR)
			return -errno;
	}
	return 0;
}

static void *write_chunks(void *argument)
{
	struct queue *queue = argument;
	int error = 0;

	g_mutex_lock(&lock);
	while (queue->bytes) {
		g_autoptr(GBytes) chunk = g_queue_pop_head(&queue->chunks);
		size_t size;
		const void *data = g_bytes_get_data(chunk, &size);

		g_mutex_unlock(&lock);
		error = error ?: write_all(queue->fd, data, size);
		g_mutex_lock(&lock);
		queue->bytes -= size + CHUNK_OVERHEAD;
		queue->progress_us = g_get_monotonic_time();
	}
	close(queue->fd);
	queue->error = error;
	g_cond_broadcast(&changed);
	g_mutex_unlock(&lock);
	return nullptr;
}

/* nullptr for a file that has no reader to wait for. */
static struct queue *find_queue(int fd)
{
	struct queue *queue;
	struct stat file;

	if (fstat(fd, &file) || S_ISREG(file.st_mode))
		return nullptr;
	for (const GSList *link = queues; link; link = link->next) {
		queue = link->data;
		if (queue->device == file.st_dev && queue->inode == file.st_ino)
			return queue;
	}
	queue = g_new(struct queue, 1);
	*queue = (struct queue){.device = file.st_dev, .inode = file.st_ino};
	queues = g_slist_prepend(queues, queue);
	return queue;
}

static bool start_writer(struct queue *queue, int fd)
{
	queue->busy_since_us = queue->progress_us = g_get_monotonic_time();
	queue->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (queue->fd < 0)
		return false;
	if (!threads_start(write_chunks, queue))
		return true;
	close(queue->fd);
	return false;
}

/*
 * A run's first signal asks for its output, so it gives up only a reader that had stalled already.
 * A later one gives up a reader that is merely slow, too.
 */
static bool should_abandon(const struct queue *queue)
{
	bool stalled = g_get_monotonic_time() - queue->progress_us > STALLED_US;
	bool signalled_while_busy = last_signal_us > queue->busy_since_us;

	if (is_writable(queue->fd, 0))
		return false;
	return signal_count > 1 ? stalled || signalled_while_busy : stalled && signalled_while_busy;
}

static int wait_for_backlog(struct queue *queue, size_t max_bytes)
{
	int error;

	while (queue->bytes > max_bytes && !queue->abandoned) {
		g_cond_wait_until(&changed, &lock, g_get_monotonic_time() + SIGNAL_CHECK_US);
		queue->abandoned = queue->bytes > max_bytes && should_abandon(queue);
	}
	error = queue->abandoned ? -ECANCELED : queue->error;
	queue->error = 0;
	return error;
}

static void push_chunks(struct queue *queue, const char *data, size_t size)
{
	for (size_t done = 0; done < size; done += PIPE_BUF) {
		size_t part = MIN(size - done, PIPE_BUF);

		g_queue_push_tail(&queue->chunks, g_bytes_new(data + done, part));
		queue->bytes += part + CHUNK_OVERHEAD;
	}
}

int write_queue_add(int fd, const void *data, size_t size)
{
	[[maybe_unused]] g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
	struct queue *queue = find_queue(fd);
	int error = queue ? wait_for_backlog(queue, BACKLOG_LIMIT) : 0;
	bool was_idle;

	if (error || !size)
		return error;
	was_idle = !queue || !queue->bytes;
	if (!queue || (was_idle && !start_writer(queue, fd))) {
		g_clear_pointer(&locker, g_mutex_locker_free);
		return write_all(fd, data, size);
	}
	push_chunks(queue, data, size);
	/* While the reader keeps up, finish before returning: a command's output may come next. */
	while (was_idle && queue->bytes && is_writable(fd, 0))
		g_cond_wait_until(&changed, &lock, g_get_monotonic_time() + READER_CHECK_US);
	return wait_for_backlog(queue, SIZE_MAX);
}

bool write_queue_is_full(int fd, enum backlog limit)
{
	[[maybe_unused]] g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
	const struct queue *queue = find_queue(fd);

	return queue && queue->bytes > limit;
}

int write_queue_drain(int fd)
{
	[[maybe_unused]] g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
	struct queue *queue = find_queue(fd);

	return queue ? wait_for_backlog(queue, 0) : 0;
}

void write_queue_note_signal(bool is_echo)
{
	[[maybe_unused]] g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);

	signal_count += !is_echo;
	last_signal_us = g_get_monotonic_time();
}
