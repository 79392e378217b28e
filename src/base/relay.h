/*
 * Passes signals on to the launched command, unless their sender has reached it too.
 *
 * The command stays in gilscope's process group, so that the terminal, job control and SIGKILL to
 * the group treat it as they would alone. But siginfo does not say whether a signal went to one
 * process or to its whole group or cgroup. So a second child stands beside the command: a signal
 * that this relay process receives has reached the command as well.
 */
#pragma once

/* One `kill` may arrive twice within this time: timeout(1) and sudo repeat a group's signal. */
#define SIGNAL_ECHO_MS 100

/* `command` is the tail of main()'s argv. Returns 0 or a negative errno, and logs nothing. */
int relay_start(int command_pid, char **command);
void relay_stop(void);

/* 0 unless a command is running. */
int relay_command_pid(void);

/* Never blocks, and may be called from any thread. `sender` is a pid, or 0. */
void relay_signal(int number, int sender);
