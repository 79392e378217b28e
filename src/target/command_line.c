#include "target/command_line.h"

#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

#define MAX_BYTES 4096

/* Returns the length of the file's start, which it ends with a zero; 0 on failure. */
static size_t read_start(int pid, const char *name, char text[MAX_BYTES + 1])
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : read(fd, text, MAX_BYTES);

	if (fd >= 0)
		close(fd);
	text[MAX(size, 0)] = '\0';
	return MAX(size, 0);
}

char *command_line_read(int pid)
{
	char text[MAX_BYTES + 1];
	size_t size = read_start(pid, "cmdline", text);

	for (size_t i = 0; i < size; i++)
		if (!text[i])
			text[i] = ' ';
	return *g_strchomp(text) ? g_utf8_make_valid(text, -1) : nullptr;
}

/* The line is "PID (COMM) S PPID ...", and COMM may hold parentheses. */
int command_line_parent(int pid)
{
	char text[MAX_BYTES + 1];
	const char *end = read_start(pid, "stat", text) ? strrchr(text, ')') : nullptr;

	return end && strlen(end) > strlen(") S ")
		       ? (int)g_ascii_strtoll(end + strlen(") S "), nullptr, 10)
		       : 0;
}
