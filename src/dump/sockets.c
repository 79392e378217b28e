#include "dump/sockets.h"

#include <netinet/tcp.h>
#include <stdio.h>
#include <unistd.h>

#include "abi/resource.h"
#include "dump/unix_peers.h"
#include "resolve/resources.h"

#define UNIX_ACCEPTING 0x10000 /* __SO_ACCEPTCON, in the Flags column */
#define HEX_DIGITS_PER_WORD 8

struct endpoint {
	uint32_t address[4];
	unsigned port;
};

struct socket {
	enum resource_type type;
	bool stream;
	bool listening;
	struct endpoint local;
	struct endpoint remote;
	char *path;
};

static const struct table {
	const char *name;
	enum resource_type type;
	bool stream;
} tables[] = {
	{"unix", RESOURCE_UNIX, false}, {"tcp", RESOURCE_IPV4, true},
	{"tcp6", RESOURCE_IPV6, true},	{"udp", RESOURCE_IPV4, false},
	{"udp6", RESOURCE_IPV6, false},
};

struct sockets {
	int pid;
	size_t tables_read;
	GHashTable *by_inode;
	GHashTable *listening_ports;
	int peers; /* from unix_peers_open(); 0 until it is needed */
};

static void socket_free(void *socket)
{
	g_free(((struct socket *)socket)->path);
	g_free(socket);
}

struct sockets *sockets_new(int pid)
{
	struct sockets *sockets = g_new(struct sockets, 1);

	*sockets = (struct sockets){
		.pid = pid,
		.by_inode = g_hash_table_new_full(nullptr, nullptr, nullptr, socket_free),
		.listening_ports = g_hash_table_new(nullptr, nullptr),
	};
	return sockets;
}

void sockets_free(struct sockets *sockets)
{
	g_hash_table_unref(sockets->by_inode);
	g_hash_table_unref(sockets->listening_ports);
	if (sockets->peers > 0)
		close(sockets->peers);
	g_free(sockets);
}

/* Returns the next column, and steps over it. */
static const char *next_column(char **line)
{
	*line += strspn(*line, " ");
	return strtok_r(*line, " \n", line) ?: "";
}

static const char *nth_column(char **line, int count)
{
	while (--count)
		next_column(line);
	return next_column(line);
}

/* "0100007F:1F90": the address is printed as 32-bit words in host order. */
static struct endpoint parse_endpoint(const char *text)
{
	struct endpoint endpoint = {};
	const char *colon = strchrnul(text, ':');
	size_t digits = colon - text;

	for (size_t i = 0; i < MIN(digits / HEX_DIGITS_PER_WORD, G_N_ELEMENTS(endpoint.address));
	     i++) {
		char word[HEX_DIGITS_PER_WORD + 1] = "";

		memcpy(word, text + i * HEX_DIGITS_PER_WORD, HEX_DIGITS_PER_WORD);
		endpoint.address[i] = strtoul(word, nullptr, 16);
	}
	endpoint.port = *colon ? strtoul(colon + 1, nullptr, 16) : 0;
	return endpoint;
}

/* Each returns the inode, or 0 for a heading or a socket that no process has open. */
static uint64_t parse_inet(char *line, struct socket *socket)
{
	socket->local = parse_endpoint(nth_column(&line, 2));
	socket->remote = parse_endpoint(next_column(&line));
	socket->listening = strtol(next_column(&line), nullptr, 16) == TCP_LISTEN;
	return strtoull(nth_column(&line, 6), nullptr, 10);
}

static uint64_t parse_unix(char *line, struct socket *socket)
{
	uint64_t inode;

	socket->listening = strtol(nth_column(&line, 4), nullptr, 16) & UNIX_ACCEPTING;
	inode = strtoull(nth_column(&line, 3), nullptr, 10);
	if (inode && *g_strchomp(line))
		socket->path = g_utf8_make_valid(line, -1);
	return inode;
}

static void read_table(struct sockets *sockets, const struct table *table)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/net/%s", sockets->pid, table->name);
	g_autofree char *line = nullptr;
	FILE *file = fopen(path, "re");
	size_t capacity = 0;

	while (file && getline(&line, &capacity, file) > 0) {
		struct socket socket = {.type = table->type, .stream = table->stream};
		uint64_t inode =
			(table->type == RESOURCE_UNIX ? parse_unix : parse_inet)(line, &socket);

		if (!inode)
			continue;
		g_hash_table_insert(sockets->by_inode, GSIZE_TO_POINTER(inode),
				    g_memdup2(&socket, sizeof(socket)));
		if (socket.listening && socket.stream)
			g_hash_table_add(sockets->listening_ports,
					 GUINT_TO_POINTER(socket.local.port));
	}
	if (file)
		fclose(file);
}

/* As in a trace, a connection that this side accepted is named by its local end. */
static void describe_inet(const struct sockets *sockets, const struct socket *socket,
			  struct dump_wait *wait)
{
	bool accepted =
		socket->stream && g_hash_table_contains(sockets->listening_ports,
							GUINT_TO_POINTER(socket->local.port));
	const struct endpoint *named = accepted ? &socket->local : &socket->remote;
	struct resource_record record = {.type = socket->type, .number = named->port};

	if (accepted && !socket->listening)
		wait->tags |= IN_CLIENT_WAIT;
	memcpy(record.text, named->address, sizeof(named->address));
	if (named->port)
		wait->resource = resources_format(&record);
}

/* As in a trace, both ends are named by the server's path, and a socket pair is a pipe. */
static void describe_unix(struct sockets *sockets, uint64_t inode, const struct socket *socket,
			  struct dump_wait *wait)
{
	const struct socket *peer;

	if (socket->path) {
		wait->tags |= socket->listening ? 0 : IN_CLIENT_WAIT;
		wait->resource = g_strdup(socket->path);
		return;
	}
	sockets->peers = sockets->peers ?: unix_peers_open(sockets->pid);
	peer = g_hash_table_lookup(sockets->by_inode,
				   GSIZE_TO_POINTER(unix_peers_find(sockets->peers, inode)));
	if (peer && peer->path)
		wait->resource = g_strdup(peer->path);
	else if (peer)
		wait->reason = SLEEP_PIPE;
}

void sockets_describe(struct sockets *sockets, uint64_t inode, struct dump_wait *wait)
{
	const struct socket *socket;

	while (!(socket = g_hash_table_lookup(sockets->by_inode, GSIZE_TO_POINTER(inode)))) {
		if (sockets->tables_read == G_N_ELEMENTS(tables))
			return;
		read_table(sockets, &tables[sockets->tables_read++]);
	}
	if (socket->listening)
		wait->tags |= IN_ACCEPT;
	if (socket->type == RESOURCE_UNIX)
		describe_unix(sockets, inode, socket, wait);
	else
		describe_inet(sockets, socket, wait);
}
