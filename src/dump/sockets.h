/* Names a process's sockets from the tables in /proc/PID/net. */
#pragma once

#include "model/dump.h"

struct sockets;

/* Reads each table when it is first needed. */
struct sockets *sockets_new(int pid);
void sockets_free(struct sockets *sockets);

/* Sets the resource and the tags of a wait on this socket, and for a socket pair the reason. */
void sockets_describe(struct sockets *sockets, uint64_t inode, struct dump_wait *wait);
