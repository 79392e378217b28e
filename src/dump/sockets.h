/* Names a process's sockets from the tables in /proc/PID/net. */
#pragma once

#include "model/dump.h"

struct sockets;

/* Reads each table when it is first needed. */
struct sockets *sockets_new(int pid);
void sockets_free(struct sockets *sockets);

/* Sets the resource and the tags of a wait on the socket with this inode. */
void sockets_describe(struct sockets *sockets, uint64_t inode, struct dump_wait *wait);
