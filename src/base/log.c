#include "base/log.h"

#include <errno.h>
#include <stdio.h>

#include "base/text.h"

static bool log_verbose;

void log_set_verbose(bool verbose)
{
	log_verbose = verbose;
}

bool log_is_verbose(void)
{
	return log_verbose;
}

G_GNUC_PRINTF(2, 0) static void log_line(const char *prefix, const char *format, va_list arguments)
{
	g_autofree char *line = g_strdup_vprintf(format, arguments);
	g_autofree char *printable = text_printable(line);

	fprintf(stderr, "%s%s\n", prefix, printable);
}

int log_error(int error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	log_line("gilscope: ", format, arguments);
	va_end(arguments);
	return error;
}

static const char *remedy_for(int error, const char *otherwise)
{
	switch (-error) {
	case EMFILE:
		return "raise the limit on open files (RLIMIT_NOFILE, ulimit -n)";
	case ENFILE:
		return "raise the system's limit on open files (fs.file-max)";
	case EFBIG:
		return "raise the limit on file size (RLIMIT_FSIZE, ulimit -f)";
	case ENOMEM:
		return "free some memory, or raise gilscope's limit on it";
	case ENOSPC:
	case EDQUOT:
		return "free some space or choose another disk";
	case EPIPE:
		return "keep a reader on the pipe, or write to a file";
	default:
		return otherwise;
	}
}

int log_failure(int error, const char *remedy, const char *format, ...)
{
	g_autofree char *what = nullptr;
	va_list arguments;

	va_start(arguments, format);
	what = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	if (error == -ECANCELED) /* from base/write_queue.h */
		return log_error(error,
				 "%s: gave up at a signal, as nothing reads it or its reader is "
				 "slow; check the reader",
				 what);
	return log_error(error, "%s: %s; %s", what, g_strerror(-error), remedy_for(error, remedy));
}

void log_status(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	log_line("", format, arguments);
	va_end(arguments);
}

void log_debug(const char *format, ...)
{
	va_list arguments;

	if (!log_verbose)
		return;
	va_start(arguments, format);
	log_line("debug: ", format, arguments);
	va_end(arguments);
}
