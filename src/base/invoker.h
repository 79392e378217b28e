/* The user who ran sudo. Each is -1 if there is none, which chown(2) takes as "leave it". */
#pragma once

#include <sys/types.h>

uid_t invoker_uid(void);
gid_t invoker_gid(void);

/* Makes that user the owner of a file that gilscope has created, where the filesystem allows. */
void invoker_give(int fd, const char *path);
