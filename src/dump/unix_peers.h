/* Asks the kernel for the other end of a Unix socket, as `ss -x` does: /proc does not tell. */
#pragma once

#include <stdint.h>

/* A descriptor for unix_peers_find() in the process's network namespace, or a negative errno. */
int unix_peers_open(int pid);

/* The inode of the peer; 0 if there is none, it is not yet accepted, or the kernel will not say. */
uint64_t unix_peers_find(int peers, uint64_t inode);
