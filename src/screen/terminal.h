/* Takes over the terminal, and gives it back as it was. */
#pragma once

struct terminal;

/* Checks that a screen can be drawn, and changes nothing yet. Reports its own failures. */
int terminal_open(struct terminal **terminal);

/*
 * From now on, holds back whatever would be printed over the screen, by gilscope or by a command
 * that it launches, and keeps the keyboard from that command.
 */
int terminal_divert(struct terminal *terminal);

/* Diverts, and starts curses. */
int terminal_show(struct terminal *terminal);

/* Restores the terminal, and prints what was held back. */
void terminal_hide(struct terminal *terminal);

/* Prints what a command has written since. */
void terminal_close(struct terminal *terminal);

int terminal_input_fd(const struct terminal *terminal);

/* False while output is stopped, as by Ctrl-S or a stalled ssh, when drawing would block. */
bool terminal_is_writable(const struct terminal *terminal);

/* Call now and then: it bounds what is held back. Returns false if the terminal has hung up. */
bool terminal_tend(struct terminal *terminal);
