/*
 * Looks behind a descriptor or a pid: refines a sleep's reason and, with `settings.stops`, names
 * what it waits for. Kernel objects are passed as numbers, which global functions can take on any
 * kernel.
 */
#pragma once

#include "abi/resource.h"
#include "core/sleep_reason.h"
#include "core/thread.h"
#include "walk/hash.h"

#include <bpf/bpf_endian.h>

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define TCP_LISTEN 10
#define MAX_SCHEDULE_TIMEOUT ((long)(~0UL >> 1))
#define UNIX_PATH_MAX 108

#define ANON_INODE_FS_MAGIC 0x09041934
#define PID_FS_MAGIC 0x50494446 /* where pidfds are from Linux 6.9 */
#define PIPEFS_MAGIC 0x50495045

#define PATH_STEPS 48
#define NAME_BYTES 128 /* the most that is copied of one name in a path */
#define CHILDREN_SEARCHED 16

/* Far fewer than RESOURCES_KEPT, so that the kernel forgets an id before user space does. */
#define SENT_RESOURCES 1024
__u64 sent_resources[SENT_RESOURCES] = {};

/* One sleep, while it is being explained. */
struct sleep_query {
	__u64 task;
	__u64 resource;
	__u32 reason;
	__u32 tags;
	__u32 scratch; /* enum resource_context */
};

/* The pass over sleeping threads can be switched out, so it has scratch space of its own. */
enum resource_context {
	RESOURCE_AT_SWITCH,
	RESOURCE_AT_ATTACH,
	RESOURCE_CONTEXT_COUNT,
};

struct resource_scratch {
	struct resource_record record;
	__u8 overrun[NAME_BYTES];
	struct dentry *dentry; /* how far a path has been followed */
	struct mount *mount;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, RESOURCE_CONTEXT_COUNT);
	__type(key, __u32);
	__type(value, struct resource_scratch);
} resource_scratches SEC(".maps");

/* For the types that need no relocation; nullptr if the read fails. */
static __always_inline void *kernel_pointer(const void *address)
{
	void *pointer;

	bpf_probe_read_kernel(&pointer, sizeof(pointer), address);
	return pointer;
}

/* Returns scratch space with the first `words` of its text zeroed; nullptr without `stops`. */
static __always_inline struct resource_scratch *resource_begin(const struct sleep_query *query,
							       enum resource_type type, int words)
{
	__u32 index = query->scratch;
	struct resource_scratch *scratch =
		settings.stops ? bpf_map_lookup_elem(&resource_scratches, &index) : nullptr;

	if (!scratch)
		return nullptr;
	__builtin_memset(&scratch->record, 0,
			 __builtin_offsetof(struct resource_record, text) + words * sizeof(__u64));
	scratch->record.kind = EVENT_RESOURCE;
	scratch->record.type = type;
	scratch->record.size = words * sizeof(__u64);
	return scratch;
}

static __always_inline __u64 *resource_sent_slot(__u64 id)
{
	return &sent_resources[(id >> 32) % SENT_RESOURCES];
}

static __always_inline void resource_send(struct sleep_query *query, struct resource_record *record,
					  __u64 id)
{
	__u64 size = record->size;

	barrier_var(size);
	record->id = id;
	if (size > RESOURCE_TEXT_BYTES ||
	    !send(record, __builtin_offsetof(struct resource_record, text) + size, LOSS_STACKS))
		return;
	*resource_sent_slot(id) = query->resource = id;
}

/* Names a resource by its content, which is `number` and the first `words` of `text`. */
static __always_inline void resource_finish(struct sleep_query *query,
					    struct resource_record *record, int words)
{
	__u64 id = hash_word(record->type, record->number << 8);

#pragma unroll
	for (int i = 0; i < words; i++)
		id = hash_word(id, ((const __u64 *)record->text)[i]);
	id |= 1;
	if (*resource_sent_slot(id) == id)
		query->resource = id;
	else
		resource_send(query, record, id);
}

/*
 * An accepted connection is named by its local side, since each client has a port of its own. It is
 * known by the backlog that it inherited from the listening socket.
 */
static __always_inline void resource_of_inet(struct sleep_query *query, struct sock *sock,
					     bool ipv6)
{
	struct resource_scratch *scratch =
		resource_begin(query, ipv6 ? RESOURCE_IPV6 : RESOURCE_IPV4, 2);
	struct resource_record *record;
	bool local;

	if (!scratch)
		return;
	record = &scratch->record;
	if (!(query->tags & IN_ACCEPT) && BPF_CORE_READ(sock, sk_max_ack_backlog))
		query->tags |= IN_CLIENT_WAIT;
	local = query->tags & (IN_ACCEPT | IN_CLIENT_WAIT);
	record->number = local ? BPF_CORE_READ(sock, __sk_common.skc_num)
			       : bpf_ntohs(BPF_CORE_READ(sock, __sk_common.skc_dport));
	if (!ipv6)
		bpf_probe_read_kernel(record->text, 4,
				      local ? &sock->__sk_common.skc_rcv_saddr
					    : &sock->__sk_common.skc_daddr);
	else if (bpf_core_field_exists(sock->__sk_common.skc_v6_daddr))
		bpf_probe_read_kernel(record->text, 16,
				      local ? &sock->__sk_common.skc_v6_rcv_saddr
					    : &sock->__sk_common.skc_v6_daddr);
	if (record->number)
		resource_finish(query, record, 2);
}

/* Both ends of a connection are named by the server's path. A socket pair has none. */
static __always_inline void resource_of_unix(struct sleep_query *query, struct unix_sock *sock)
{
	const int words = UNIX_PATH_MAX / sizeof(__u64) + 1;
	struct unix_sock *peer = (struct unix_sock *)BPF_CORE_READ(sock, peer);
	struct unix_address *address = peer ? BPF_CORE_READ(peer, addr) : nullptr;
	struct resource_scratch *scratch;
	__u64 size;
	int length;

	if (!address) {
		address = BPF_CORE_READ(sock, addr);
		if (peer && address)
			query->tags |= IN_CLIENT_WAIT;
		else if (peer)
			query->reason = SLEEP_PIPE;
	}
	scratch = address ? resource_begin(query, RESOURCE_UNIX, words) : nullptr;
	if (!scratch)
		return;
	bpf_probe_read_kernel(&length, sizeof(length), &address->len);
	size = length - sizeof(address->family);
	barrier_var(size);
	if (size <= UNIX_PATH_MAX &&
	    !bpf_probe_read_kernel(scratch->record.text, size, address->path))
		resource_finish(query, &scratch->record, words);
}

__noinline int resource_of_socket(struct sleep_query *query, __u64 file)
{
	struct socket *socket;
	struct sock *sock;
	__u16 family;

	if (!settings.sleep_reasons || !query)
		return 0;
	socket = BPF_CORE_READ((struct file *)file, private_data);
	sock = kernel_pointer(&socket->sk);
	family = BPF_CORE_READ(sock, __sk_common.skc_family);
	if (settings.stops && BPF_CORE_READ(sock, __sk_common.skc_state) == TCP_LISTEN)
		query->tags |= IN_ACCEPT;
	if (settings.stops && BPF_CORE_READ(sock, sk_rcvtimeo) != MAX_SCHEDULE_TIMEOUT)
		query->tags |= IN_TIMED_WAIT;
	if (family == AF_INET || family == AF_INET6)
		resource_of_inet(query, sock, family == AF_INET6);
	else if (family == AF_UNIX && bpf_core_field_exists(((struct unix_sock *)0)->peer))
		resource_of_unix(query, (struct unix_sock *)sock);
	return 0;
}

/* One step towards the root of the mount namespace: to a parent directory, or out of a mount. */
static long resource_path_step(__u32 index, struct resource_scratch **context)
{
	struct resource_scratch *scratch = *context;
	struct resource_record *record = &scratch->record;
	struct dentry *dentry = scratch->dentry;
	struct mount *mount = scratch->mount;
	__u64 used = record->size;
	long copied;

	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		scratch->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		scratch->mount = BPF_CORE_READ(mount, mnt_parent);
		if (scratch->mount != mount)
			return 0;
		record->flags = 0;
		return 1;
	}
	barrier_var(used);
	if (used >= RESOURCE_TEXT_BYTES)
		return 1;
	copied = bpf_probe_read_kernel_str(&record->text[used], NAME_BYTES,
					   BPF_CORE_READ(dentry, d_name.name));
	if (copied <= 0 || used + copied > RESOURCE_TEXT_BYTES)
		return 1;
	record->size = used + copied;
	scratch->dentry = BPF_CORE_READ(dentry, d_parent);
	return scratch->dentry == dentry;
}

/* The path is followed only for an id that is new. The name's hash in the id covers a rename. */
__noinline int resource_of_path(struct sleep_query *query, __u64 address)
{
	struct resource_scratch *scratch =
		query ? resource_begin(query, RESOURCE_FILE, 0) : nullptr;
	struct file *file = (struct file *)address;
	struct dentry *dentry;
	__u64 mount, id;

	if (!scratch)
		return 0;
	dentry = BPF_CORE_READ(file, f_path.dentry);
	mount = (__u64)BPF_CORE_READ(file, f_path.mnt);
	id = hash_word(hash_word(mount, (__u64)dentry), BPF_CORE_READ(dentry, d_name.hash_len)) | 1;
	if (*resource_sent_slot(id) == id) {
		query->resource = id;
		return 0;
	}
	scratch->dentry = dentry;
	scratch->mount = (struct mount *)(mount - bpf_core_field_offset(struct mount, mnt));
	scratch->record.flags = RESOURCE_CUT;
	bpf_loop(PATH_STEPS, resource_path_step, &scratch, 0);
	resource_send(query, &scratch->record, id);
	return 0;
}

/* A child is named without its pid, so that the runs of one command add up. */
__noinline int resource_of_process(struct sleep_query *query, __u64 task)
{
	struct resource_scratch *scratch =
		query ? resource_begin(query, RESOURCE_CHILD, 2) : nullptr;

	if (scratch && !bpf_probe_read_kernel(scratch->record.text, COMM_SIZE,
					      ((struct task_struct *)task)->comm))
		resource_finish(query, &scratch->record, 2);
	return 0;
}

static __always_inline void resource_of_pidfd(struct sleep_query *query, struct pid *pid)
{
	__u64 link = (__u64)BPF_CORE_READ(pid, tasks[0].first);

	query->reason = SLEEP_CHILD;
	if (link)
		resource_of_process(query,
				    link - bpf_core_field_offset(struct task_struct, pid_links));
}

/* Searches one thread's children, newest first. Any `pid` below 1 stands for an only child. */
__noinline int resource_search_children(struct sleep_query *query, __u64 task, __s32 pid)
{
	struct task_struct *parent = (struct task_struct *)task;
	struct list_head *head, *link, ends;
	__u32 level;

	if (!settings.stops || !query)
		return 0;
	head = &parent->children;
	level = BPF_CORE_READ(parent, thread_pid, level);
	bpf_probe_read_kernel(&ends, sizeof(ends), head);
	link = ends.prev;
	for (int i = 0; i < CHILDREN_SEARCHED && link != head; i++) {
		__u64 child = (__u64)link - bpf_core_field_offset(struct task_struct, sibling);
		struct upid *numbers =
			BPF_CORE_READ((struct task_struct *)child, thread_pid)->numbers;
		int number;

		bpf_probe_read_kernel(&number, sizeof(number), &numbers[level].nr);
		if (number == pid || (pid < 1 && ends.next == ends.prev))
			return resource_of_process(query, child);
		link = kernel_pointer(&link->prev);
	}
	return 0;
}

/* A child belongs to the thread that forked it, which is mostly the waiter or the main thread. */
static __always_inline void resource_of_child(struct sleep_query *query, __s32 pid)
{
	struct task_struct *task = (struct task_struct *)query->task;

	resource_search_children(query, query->task, pid);
	if (settings.stops && !query->resource && pid > 0)
		resource_search_children(query, (__u64)BPF_CORE_READ(task, group_leader), pid);
}

/* The current task's table is read by plain loads, which cost far less than calls of a helper. */
static __always_inline struct file *query_file(const struct sleep_query *query, __u32 fd)
{
	struct task_struct *task = (struct task_struct *)query->task;
	struct fdtable table;

	if (query->scratch == RESOURCE_AT_SWITCH) {
		const struct fdtable *own = bpf_get_current_task_btf()->files->fdt;

		table = (struct fdtable){own->max_fds, own->fd};
	} else {
		bpf_probe_read_kernel(&table, sizeof(table), BPF_CORE_READ(task, files, fdt));
	}
	return fd < table.max_fds ? kernel_pointer(&table.fd[fd]) : nullptr;
}

/* Leaves the query as it is if another thread has closed the descriptor. */
__noinline int resource_of_descriptor(struct sleep_query *query, __u32 fd)
{
	struct inode *inode;
	struct file *file;
	char name[8];
	__u32 magic;

	if (!settings.sleep_reasons || !query)
		return 0;
	file = query_file(query, fd);
	if (!file)
		return 0;
	inode = BPF_CORE_READ(file, f_inode);
	query->reason = sleep_reason_of_mode(BPF_CORE_READ(inode, i_mode));
	if (query->reason == SLEEP_NETWORK)
		return resource_of_socket(query, (__u64)file);
	magic = BPF_CORE_READ(inode, i_sb, s_magic);
	if (magic == PID_FS_MAGIC) {
		resource_of_pidfd(query, BPF_CORE_READ(inode, i_private));
	} else if (magic == ANON_INODE_FS_MAGIC) {
		bpf_probe_read_kernel(name, sizeof(name),
				      BPF_CORE_READ(file, f_path.dentry, d_name.name));
		query->reason = sleep_reason_of_anonymous(name);
		if (query->reason == SLEEP_CHILD)
			resource_of_pidfd(query, BPF_CORE_READ(file, private_data));
	} else if (magic != PIPEFS_MAGIC) {
		resource_of_path(query, (__u64)file);
	}
	return 0;
}
