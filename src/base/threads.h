#pragma once

/*
 * Starts a detached thread that runs no signal handler, since a handler must interrupt the main
 * thread's poll(). Returns 0 or a negative errno.
 */
int threads_start(void *(*run)(void *argument), void *argument);
