/*
 * Writes to pipes, sockets and terminals through a thread, so that a slow reader does not hold up
 * the event loop. Descriptors of one file share a queue, which keeps their writes in order. Regular
 * files are written at once. Errors are negative errnos, and none is logged here.
 */
#pragma once

#include <stddef.h>

/* Bytes queued for one file. Messages have more room, since they may share a file with reports. */
enum backlog {
	BACKLOG_OF_REPORTS = 4 << 20,
	BACKLOG_OF_MESSAGES = 8 << 20,
	BACKLOG_LIMIT = 16 << 20,
};

/*
 * May return an earlier write's error. Waits for the reader only past BACKLOG_LIMIT, so a writer
 * that must never wait asks first whether the queue is full.
 */
int write_queue_add(int fd, const void *data, size_t size);
bool write_queue_is_full(int fd, enum backlog limit);

/* Waits until all is written. Returns -ECANCELED if signals ended the wait. */
int write_queue_drain(int fd);

/* Takes each signal that ends the run, from any thread. An echo is not a second signal. */
void write_queue_note_signal(bool is_echo);

/* Bypasses the queue, and blocks. */
int write_all(int fd, const void *data, size_t size);
