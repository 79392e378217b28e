#include "native/demangle.h"

#include <glib.h>
#include <setjmp.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty.h declares its own */
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* Red Hat's binutils-devel */
#endif

#define MAX_DEMANGLED_BYTES 2048

struct name_buffer {
	GString *text;
	jmp_buf full;
};

/* Back references let a short name expand without bound, and libiberty has no way to stop. */
static void append(const char *piece, size_t size, void *data)
{
	struct name_buffer *buffer = data;

	g_string_append_len(buffer->text, piece, (gssize)size);
	if (buffer->text->len > MAX_DEMANGLED_BYTES)
		longjmp(buffer->full, 1);
}

static bool demangle_with(typeof(rust_demangle_callback) demangler, const char *name, GString *text)
{
	struct name_buffer buffer = {.text = g_string_truncate(text, 0)};

	if (!setjmp(buffer.full))
		return demangler(name, DMGL_ANSI, append, &buffer) && text->len;
	g_string_append(g_string_truncate(text, MAX_DEMANGLED_BYTES), "...");
	return true;
}

char *demangle_name(const char *name)
{
	GString *text = g_string_new(nullptr);

	/* Rust goes first, because its older names are valid C++ too. */
	if (!demangle_with(rust_demangle_callback, name, text) &&
	    !demangle_with(cplus_demangle_v3_callback, name, text))
		g_string_assign(text, name);
	return g_string_free(text, false);
}
