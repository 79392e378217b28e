/* stdout and stderr, written through base/write_queue.h. They have no fileno(). */
#pragma once

void streams_open(void);

/* Queues stdout's buffer, without waiting for its reader. Reports a failure to write, once. */
int streams_flush(void);

/* Waits until stdout and stderr are written, and reports a failure as streams_flush() does. */
int streams_finish(void);
