#include "base/streams.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "base/write_queue.h"

static int stdout_error;
static size_t dropped_stderr_bytes;

static ssize_t write_stdout(void *unused, const char *data, size_t size)
{
	if (!stdout_error)
		stdout_error = write_queue_add(STDOUT_FILENO, data, size);
	return stdout_error ? 0 : (ssize_t)size;
}

static void say_what_was_dropped(void)
{
	g_autofree char *line = nullptr;

	if (!dropped_stderr_bytes)
		return;
	line = g_strdup_printf("Dropped %zu bytes of messages, as their reader was too slow.\n",
			       dropped_stderr_bytes);
	write_queue_add(STDERR_FILENO, line, strlen(line));
	dropped_stderr_bytes = 0;
}

static ssize_t write_stderr(void *unused, const char *data, size_t size)
{
	if (write_queue_is_full(STDERR_FILENO, BACKLOG_OF_MESSAGES)) {
		dropped_stderr_bytes += size;
	} else {
		say_what_was_dropped();
		write_queue_add(STDERR_FILENO, data, size);
	}
	return (ssize_t)size;
}

static void replace(FILE **stream, cookie_write_function_t *write, char *buffer, size_t size)
{
	FILE *queued = fopencookie(nullptr, "w", (cookie_io_functions_t){.write = write});

	if (!queued)
		return;
	setvbuf(queued, buffer, buffer ? _IOFBF : _IONBF, size);
	fflush(*stream);
	*stream = queued;
}

void streams_open(void)
{
	static char buffer[1 << 16];

	replace(&stdout, write_stdout, buffer, sizeof(buffer));
	replace(&stderr, write_stderr, nullptr, 0);
}

int streams_flush(void)
{
	static bool reported;

	if ((fflush(stdout) || ferror(stdout)) && !stdout_error)
		stdout_error = errno ? -errno : -EIO;
	if (!stdout_error || reported)
		return stdout_error;
	reported = true;
	return log_failure(stdout_error, "send it elsewhere", "cannot write the output");
}

int streams_finish(void)
{
	int error = streams_flush();

	if (!error) {
		stdout_error = write_queue_drain(STDOUT_FILENO);
		error = streams_flush();
	}
	say_what_was_dropped();
	write_queue_drain(STDERR_FILENO);
	return error;
}
