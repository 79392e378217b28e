/* What `ps` shows everyone of a process. */
#pragma once

/* Its arguments, joined by spaces and cut at 4 KiB, as valid UTF-8; nullptr if it has none or is
 * gone.
 */
char *command_line_read(int pid);

/* Its parent's pid; 0 if that is unknown. */
int command_line_parent(int pid);
