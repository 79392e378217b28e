#include "resolve/resources.h"

#include <arpa/inet.h>
#include <glib.h>
#include <string.h>

#define HEADER_SIZE offsetof(struct resource_record, text)

/* Two generations of id to text. When `recent` is full, it replaces `old`. */
struct resources {
	GHashTable *recent;
	GHashTable *old;
};

static GHashTable *generation_new(void)
{
	return g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
}

struct resources *resources_new(void)
{
	struct resources *resources = g_new(struct resources, 1);

	*resources = (struct resources){generation_new(), generation_new()};
	return resources;
}

void resources_free(struct resources *resources)
{
	if (!resources)
		return;
	g_hash_table_unref(resources->recent);
	g_hash_table_unref(resources->old);
	g_free(resources);
}

static void remember(struct resources *resources, uint64_t id, char *text)
{
	if (g_hash_table_size(resources->recent) >= RESOURCES_KEPT) {
		g_hash_table_unref(resources->old);
		resources->old = resources->recent;
		resources->recent = generation_new();
	}
	g_hash_table_insert(resources->recent, GSIZE_TO_POINTER(id), text);
}

static void append_address(GString *text, const struct resource_record *record)
{
	char address[INET6_ADDRSTRLEN];
	struct in6_addr ipv6;

	memcpy(&ipv6, record->text, sizeof(ipv6));
	if (record->type == RESOURCE_IPV4 || IN6_IS_ADDR_V4MAPPED(&ipv6)) {
		const void *ipv4 = record->type == RESOURCE_IPV4 ? record->text : &ipv6.s6_addr[12];

		g_string_append(text, inet_ntop(AF_INET, ipv4, address, sizeof(address)));
	} else {
		g_string_append_printf(text, "[%s]",
				       inet_ntop(AF_INET6, &ipv6, address, sizeof(address)));
	}
	g_string_append_printf(text, ":%u", (uint16_t)record->number);
}

static void append_path(GString *text, const struct resource_record *record)
{
	const char *names = (const char *)record->text;

	for (size_t at = 0, length; at < record->size; at += length + 1) {
		length = strnlen(names + at, record->size - at);
		g_string_prepend_len(text, names + at, (gssize)length);
		g_string_prepend_c(text, '/');
	}
	if (record->flags & RESOURCE_CUT)
		g_string_prepend(text, "...");
}

/* An abstract socket's name starts with a zero, which ss(8) shows as "@". */
static void append_name(GString *text, const struct resource_record *record)
{
	const char *name = (const char *)record->text;
	size_t skipped = record->type == RESOURCE_UNIX && record->size && !name[0];

	g_string_append_len(text, "@", (gssize)skipped);
	g_string_append_len(text, name + skipped,
			    (gssize)strnlen(name + skipped, record->size - skipped));
}

char *resources_format(const struct resource_record *record)
{
	g_autoptr(GString) text = g_string_new(nullptr);

	if (record->type == RESOURCE_IPV4 || record->type == RESOURCE_IPV6)
		append_address(text, record);
	else if (record->type == RESOURCE_FILE)
		append_path(text, record);
	else
		append_name(text, record);
	return text->len ? g_utf8_make_valid(text->str, (gssize)text->len) : nullptr;
}

void resources_handle_record(struct resources *resources, const void *data, size_t size)
{
	struct resource_record record = {};
	char *text;

	if (size < HEADER_SIZE || size > sizeof(record))
		return;
	memcpy(&record, data, size);
	record.size = MIN(record.size, size - HEADER_SIZE);
	text = resources_format(&record);
	if (text)
		remember(resources, record.id, text);
}

const char *resources_text(struct resources *resources, uint64_t id)
{
	void *text = g_hash_table_lookup(resources->recent, GSIZE_TO_POINTER(id));

	if (!text &&
	    g_hash_table_steal_extended(resources->old, GSIZE_TO_POINTER(id), nullptr, &text))
		remember(resources, id, text);
	return text;
}
