/* Why a thread sleeps, judged by its system call and its file. Compiled for BPF and for the host.
 */
#pragma once

#include "abi/states.h"

#define SLEEP_ARGUMENTS 5

/* What a system call waits on. */
enum sleep_subject {
	SUBJECT_NONE,
	SUBJECT_FD,	   /* the first argument; the file's type refines the reason */
	SUBJECT_LOCKED_FD, /* the first argument; the file's type does not matter */
	SUBJECT_POLLFDS,   /* (array, count), as in poll */
	SUBJECT_FD_SETS,   /* (highest + 1, readable, writable), as in select */
	SUBJECT_PID,	   /* the first argument, as in wait4 */
	SUBJECT_ID,	   /* (type, id), as in waitid */
};

struct sleep_rule {
	__u8 reason;		      /* enum activity */
	__u8 subject;		      /* enum sleep_subject */
	__u8 timeout_argument;	      /* counted from 1; 0 if the call has none */
	bool timeout_in_milliseconds; /* negative for no time-out; otherwise a pointer, nullptr for
					 none */
};

#if defined(__TARGET_ARCH_x86) || defined(__x86_64__)
#define BOTH(x86, arm64, ...) [x86] = {__VA_ARGS__},
#define X86(x86, ...) [x86] = {__VA_ARGS__},
#else
#define BOTH(x86, arm64, ...) [arm64] = {__VA_ARGS__},
#define X86(x86, ...)
#endif
#define FILE_CALL .reason = SLEEP_DISK, .subject = SUBJECT_FD
#define SOCKET_CALL .reason = SLEEP_NETWORK, .subject = SUBJECT_FD
#define PATH_CALL .reason = SLEEP_DISK
#define POINTER(argument) .timeout_argument = (argument)
#define MILLISECONDS(argument) .timeout_argument = (argument), .timeout_in_milliseconds = true

#define SLEEP_RULE_COUNT 456

/* By system call number. A table, because the verifier would follow each case of a switch. */
/* clang-format off */
static const struct sleep_rule sleep_rules[SLEEP_RULE_COUNT] = {
	BOTH(202, 98, SLEEP_LOCK, POINTER(4))		/* futex */
	BOTH(449, 449, SLEEP_LOCK, POINTER(4))		/* futex_waitv */
	BOTH(455, 455, SLEEP_LOCK, POINTER(5))		/* futex_wait */
	BOTH(65, 193, .reason = SLEEP_LOCK)		/* semop */
	BOTH(220, 192, SLEEP_LOCK, POINTER(4))		/* semtimedop */
	BOTH(72, 25, .reason = SLEEP_LOCK, .subject = SUBJECT_LOCKED_FD) /* fcntl */
	BOTH(73, 32, .reason = SLEEP_LOCK, .subject = SUBJECT_LOCKED_FD) /* flock */

	BOTH(35, 101, .reason = SLEEP_TIMER)		/* nanosleep */
	BOTH(230, 115, .reason = SLEEP_TIMER)		/* clock_nanosleep */
	BOTH(128, 137, SLEEP_OTHER, POINTER(3))		/* rt_sigtimedwait */

	X86(7, SLEEP_POLL, SUBJECT_POLLFDS, MILLISECONDS(3))	/* poll */
	BOTH(271, 73, SLEEP_POLL, SUBJECT_POLLFDS, POINTER(3))	/* ppoll */
	X86(23, SLEEP_POLL, SUBJECT_FD_SETS, POINTER(5))	/* select */
	BOTH(270, 72, SLEEP_POLL, SUBJECT_FD_SETS, POINTER(5))	/* pselect6 */
	X86(232, SLEEP_POLL, MILLISECONDS(4))		/* epoll_wait */
	BOTH(281, 22, SLEEP_POLL, MILLISECONDS(4))	/* epoll_pwait */
	BOTH(441, 441, SLEEP_POLL, POINTER(4))		/* epoll_pwait2 */
	BOTH(426, 426, .reason = SLEEP_POLL)		/* io_uring_enter */

	BOTH(61, 260, .reason = SLEEP_CHILD, .subject = SUBJECT_PID)	/* wait4 */
	BOTH(247, 95, .reason = SLEEP_CHILD, .subject = SUBJECT_ID)	/* waitid */
	X86(58, .reason = SLEEP_CHILD)			/* vfork */
	BOTH(56, 220, .reason = SLEEP_CHILD)		/* clone, which is how arm64 does vfork */
	BOTH(435, 435, .reason = SLEEP_CHILD)		/* clone3 */

	BOTH(69, 189, .reason = SLEEP_PIPE)		/* msgsnd */
	BOTH(70, 188, .reason = SLEEP_PIPE)		/* msgrcv */
	BOTH(242, 182, SLEEP_PIPE, POINTER(5))		/* mq_timedsend */
	BOTH(243, 183, SLEEP_PIPE, POINTER(5))		/* mq_timedreceive */

	BOTH(42, 203, SOCKET_CALL)	/* connect */
	BOTH(43, 202, SOCKET_CALL)	/* accept */
	BOTH(288, 242, SOCKET_CALL)	/* accept4 */
	BOTH(44, 206, SOCKET_CALL)	/* sendto */
	BOTH(45, 207, SOCKET_CALL)	/* recvfrom */
	BOTH(46, 211, SOCKET_CALL)	/* sendmsg */
	BOTH(47, 212, SOCKET_CALL)	/* recvmsg */
	BOTH(299, 243, SOCKET_CALL)	/* recvmmsg */
	BOTH(307, 269, SOCKET_CALL)	/* sendmmsg */

	BOTH(0, 63, FILE_CALL)		/* read */
	BOTH(1, 64, FILE_CALL)		/* write */
	BOTH(17, 67, FILE_CALL)		/* pread64 */
	BOTH(18, 68, FILE_CALL)		/* pwrite64 */
	BOTH(19, 65, FILE_CALL)		/* readv */
	BOTH(20, 66, FILE_CALL)		/* writev */
	BOTH(295, 69, FILE_CALL)	/* preadv */
	BOTH(296, 70, FILE_CALL)	/* pwritev */
	BOTH(327, 286, FILE_CALL)	/* preadv2 */
	BOTH(328, 287, FILE_CALL)	/* pwritev2 */
	BOTH(40, 71, FILE_CALL)		/* sendfile */
	BOTH(275, 76, FILE_CALL)	/* splice */
	BOTH(326, 285, FILE_CALL)	/* copy_file_range */
	BOTH(5, 80, FILE_CALL)		/* fstat */
	BOTH(8, 62, FILE_CALL)		/* lseek */
	BOTH(74, 82, FILE_CALL)		/* fsync */
	BOTH(75, 83, FILE_CALL)		/* fdatasync */
	BOTH(77, 46, FILE_CALL)		/* ftruncate */
	BOTH(217, 61, FILE_CALL)	/* getdents64 */
	BOTH(277, 84, FILE_CALL)	/* sync_file_range */
	BOTH(285, 47, FILE_CALL)	/* fallocate */

	X86(2, PATH_CALL)		/* open */
	X86(4, PATH_CALL)		/* stat */
	X86(6, PATH_CALL)		/* lstat */
	X86(21, PATH_CALL)		/* access */
	X86(82, PATH_CALL)		/* rename */
	X86(83, PATH_CALL)		/* mkdir */
	X86(84, PATH_CALL)		/* rmdir */
	X86(87, PATH_CALL)		/* unlink */
	X86(89, PATH_CALL)		/* readlink */
	BOTH(257, 56, PATH_CALL)	/* openat */
	BOTH(258, 34, PATH_CALL)	/* mkdirat */
	BOTH(262, 79, PATH_CALL)	/* newfstatat */
	BOTH(263, 35, PATH_CALL)	/* unlinkat */
	BOTH(264, 38, PATH_CALL)	/* renameat */
	BOTH(267, 78, PATH_CALL)	/* readlinkat */
	BOTH(269, 48, PATH_CALL)	/* faccessat */
	BOTH(316, 276, PATH_CALL)	/* renameat2 */
	BOTH(332, 291, PATH_CALL)	/* statx */
	BOTH(437, 437, PATH_CALL)	/* openat2 */
	BOTH(439, 439, PATH_CALL)	/* faccessat2 */
	BOTH(26, 227, PATH_CALL)	/* msync */
	BOTH(162, 81, PATH_CALL)	/* sync */
	BOTH(306, 267, PATH_CALL)	/* syncfs */
	BOTH(208, 4, SLEEP_DISK, POINTER(5)) /* io_getevents */
};
/* clang-format on */

#undef BOTH
#undef X86
#undef FILE_CALL
#undef SOCKET_CALL
#undef PATH_CALL
#undef POINTER
#undef MILLISECONDS

/* The reason is ACTIVITY_UNKNOWN for a call that has no rule. */
static inline struct sleep_rule sleep_rule_of(__u64 syscall)
{
	/* clang would test a copy of the number, which leaves the index unbounded on 6.1. */
	__asm__ volatile("" : "+r"(syscall));
	return syscall < SLEEP_RULE_COUNT ? sleep_rules[syscall] : (struct sleep_rule){};
}

static inline bool sleep_is_timed(struct sleep_rule rule, const __u64 arguments[SLEEP_ARGUMENTS])
{
	__u64 timeout = rule.timeout_argument == 3   ? arguments[2]
			: rule.timeout_argument == 4 ? arguments[3]
						     : arguments[4];

	if (!rule.timeout_argument)
		return rule.reason == SLEEP_TIMER;
	return rule.timeout_in_milliseconds ? (__s32)timeout >= 0 : timeout != 0;
}

/* How many descriptors a poll or select may be waiting on. With none, it is a plain sleep. */
static inline __u32 sleep_descriptor_bound(struct sleep_rule rule,
					   const __u64 arguments[SLEEP_ARGUMENTS])
{
	return rule.subject == SUBJECT_POLLFDS ? arguments[1] : arguments[0];
}

/* The type bits of st_mode. */
enum file_type {
	FILE_TYPE_MASK = 0170000,
	FILE_TYPE_FIFO = 0010000,
	FILE_TYPE_CHARACTER_DEVICE = 0020000,
	FILE_TYPE_SOCKET = 0140000,
};

/* For a file that has an inode of its own. A socket pair is a pipe, but its mode cannot say so. */
static inline enum activity sleep_reason_of_mode(__u32 mode)
{
	switch (mode & FILE_TYPE_MASK) {
	case FILE_TYPE_SOCKET:
		return SLEEP_NETWORK;
	case FILE_TYPE_FIFO:
		return SLEEP_PIPE;
	case FILE_TYPE_CHARACTER_DEVICE:
		return SLEEP_OTHER;
	default:
		return SLEEP_DISK;
	}
}

/* For a file without one. `name` is what follows "anon_inode:" in /proc/PID/fd, zero-padded. */
static inline enum activity sleep_reason_of_anonymous(const char name[8])
{
	if (name[1] == 'e') /* [eventfd], [eventpoll] */
		return name[6] == 'f' ? SLEEP_PIPE : SLEEP_POLL;
	if (name[1] == 't' && name[2] == 'i') /* [timerfd] */
		return SLEEP_TIMER;
	return name[1] == 'p' && name[2] == 'i' ? SLEEP_CHILD : SLEEP_OTHER; /* [pidfd] */
}
