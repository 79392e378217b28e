#include "report/names.h"

#include "base/text.h"

G_GNUC_PRINTF(1, 2) static char *printable_printf(const char *format, ...)
{
	g_autofree char *text = nullptr;
	va_list arguments;

	va_start(arguments, format);
	text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	return text_printable(text);
}

char *names_frame(const struct frame *frame)
{
	if (frame->kind != FRAME_PYTHON)
		return text_printable(*frame->function ? frame->function : "[unnamed]");
	if (!frame->line)
		return printable_printf("%s (%s)", frame->function, frame->file);
	return printable_printf("%s (%s:%d)", frame->function, frame->file, frame->line);
}

char *names_thread(const struct thread_report *thread)
{
	if (thread->name && *thread->name)
		return text_printable(thread->name);
	return thread->folded ? g_strdup("[exited threads]")
			      : g_strdup_printf("[thread %d]", thread->tid);
}

char *names_process(const struct process_report *process)
{
	return printable_printf("%s (%d)", process->comm ?: "", process->pid);
}
