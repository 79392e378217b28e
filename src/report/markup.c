#include "report/markup.h"

void markup_printf(FILE *out, const char *format, ...)
{
	g_autoptr(GString) markup = nullptr;
	g_autofree char *escaped = nullptr;
	va_list arguments;

	va_start(arguments, format);
	escaped = g_markup_vprintf_escaped(format, arguments);
	va_end(arguments);
	/* These two are valid UTF-8, but an XML parser rejects a file that holds either. */
	markup = g_string_new(escaped);
	g_string_replace(markup, "\xef\xbf\xbe", "\\ufffe", 0);
	g_string_replace(markup, "\xef\xbf\xbf", "\\uffff", 0);
	fputs(markup->str, out);
}
