/* Process attributes that gilscope changes for itself, and that a launched command must not see. */
#pragma once

/*
 * Notes the signal mask, the ignored signals and the limit on open files. Then raises that limit,
 * and ignores SIGXFSZ, so that a write past RLIMIT_FSIZE fails and can be reported.
 */
void inherited_save(void);

/* For a child, before its exec. */
void inherited_restore(void);
