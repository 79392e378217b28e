#include "report/gzip.h"

#include <errno.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/log.h"

#define GZIP_WINDOW (MAX_WBITS + 16) /* zlib's way to ask for a gzip header */
#define MEMORY_LEVEL 8

struct gzip {
	z_stream zlib;
	FILE *out;
	Bytef buffer[1 << 16];
};

static void pump(struct gzip *gzip, int flush)
{
	do {
		gzip->zlib.next_out = gzip->buffer;
		gzip->zlib.avail_out = sizeof(gzip->buffer);
		deflate(&gzip->zlib, flush);
		fwrite(gzip->buffer, 1, sizeof(gzip->buffer) - gzip->zlib.avail_out, gzip->out);
	} while (!gzip->zlib.avail_out);
}

static ssize_t gzip_write(void *cookie, const char *data, size_t size)
{
	struct gzip *gzip = cookie;

	gzip->zlib.next_in = (const Bytef *)data;
	gzip->zlib.avail_in = size;
	pump(gzip, Z_NO_FLUSH);
	return (ssize_t)size;
}

static int gzip_close(void *cookie)
{
	struct gzip *gzip = cookie;

	pump(gzip, Z_FINISH);
	deflateEnd(&gzip->zlib);
	g_free(gzip);
	return 0;
}

FILE *gzip_open(FILE *out)
{
	struct gzip *gzip = g_new0(struct gzip, 1);
	FILE *stream = nullptr;

	gzip->out = out;
	/* The tracer's CPU time comes out of a production machine; disk space is cheaper. */
	if (deflateInit2(&gzip->zlib, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) == Z_OK)
		stream = fopencookie(
			gzip, "w",
			(cookie_io_functions_t){.write = gzip_write, .close = gzip_close});
	if (!stream) {
		deflateEnd(&gzip->zlib);
		g_free(gzip);
		log_error(-ENOMEM, "no memory to compress the output; free some and try again");
	}
	return stream;
}
