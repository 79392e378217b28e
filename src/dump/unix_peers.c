#include "dump/unix_peers.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

/*
 * A netlink socket answers for the namespace that it was made in. If setns() is refused, that is
 * gilscope's own, where a socket of another namespace is simply not found.
 */
static void *open_in_namespace(void *path)
{
	int fd, namespace = open(path, O_RDONLY | O_CLOEXEC);

	if (namespace >= 0) {
		setns(namespace, CLONE_NEWNET);
		close(namespace);
	}
	fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
	return GINT_TO_POINTER(fd < 0 ? -errno : fd);
}

int unix_peers_open(int pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/ns/net", pid);
	/* setns() moves only the calling thread, so one is made for the purpose. */
	GThread *thread = g_thread_try_new("unix-peers", open_in_namespace, path, nullptr);

	return thread ? GPOINTER_TO_INT(g_thread_join(thread)) : -EAGAIN;
}

uint64_t unix_peers_find(int peers, uint64_t inode)
{
	const struct {
		struct nlmsghdr header;
		struct unix_diag_req body;
	} request = {
		{.nlmsg_len = sizeof(request),
		 .nlmsg_type = SOCK_DIAG_BY_FAMILY,
		 .nlmsg_flags = NLM_F_REQUEST},
		{.sdiag_family = AF_UNIX,
		 .udiag_ino = inode,
		 .udiag_show = UDIAG_SHOW_PEER,
		 .udiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}},
	};
	struct {
		struct nlmsghdr header;
		struct unix_diag_msg body;
		struct rtattr attributes[32];
	} reply = {};
	ssize_t left;

	/* The kernel replies before send() returns. */
	if (send(peers, &request, sizeof(request), 0) < 0)
		return 0;
	left = recv(peers, &reply, sizeof(reply), 0) - (ssize_t)NLMSG_LENGTH(sizeof(reply.body));
	if (reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
		return 0;
	for (struct rtattr *at = reply.attributes; RTA_OK(at, left); at = RTA_NEXT(at, left))
		if (at->rta_type == UNIX_DIAG_PEER)
			return *(uint32_t *)RTA_DATA(at);
	return 0;
}
