/*
 * Lets the BPF sources compile for the host. The helpers below are replaced by fakes, and any other
 * crashes if a test reaches it. CO-RE relocations become plain accesses to vmlinux.h's structs.
 */
#pragma once

#define __TARGET_ARCH_x86

#include <string.h>

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#undef SEC
#define SEC(name)
#undef __always_inline
#define __always_inline inline

#define __builtin_preserve_access_index(access) (access)
#undef bpf_core_field_exists
#define bpf_core_field_exists(field) fake_field_exists(#field)
#undef bpf_core_field_offset
#define bpf_core_field_offset __builtin_offsetof
#undef bpf_core_enum_value_exists
#define bpf_core_enum_value_exists(type, value) true
#undef bpf_core_type_id_kernel
#define bpf_core_type_id_kernel(type) 0
#undef __ksym
#define __ksym
#undef BPF_CORE_READ_BITFIELD_PROBED
#define BPF_CORE_READ_BITFIELD_PROBED(pointer, field) ((pointer)->field)

#define bpf_get_current_task() ((__u64)fake_get_current_task())
#define bpf_get_current_task_btf fake_get_current_task
#define bpf_get_prandom_u32 fake_get_prandom_u32
#define bpf_get_smp_processor_id() 0
#define bpf_ktime_get_ns() kernel.now
#define bpf_map_lookup_elem fake_map_lookup
#define bpf_map_update_elem(...) (-1)
#define bpf_probe_read_kernel fake_read_kernel
#define bpf_probe_read_user fake_read_user
#define bpf_ringbuf_output(ring, record, size, flags) fake_ringbuf_output(record, size)
#define bpf_ringbuf_query(...) 0
#define bpf_seq_write(file, record, size) fake_seq_write(file, record, size)
#define bpf_task_pt_regs fake_task_pt_regs
#define bpf_task_storage_delete fake_storage_delete
#define bpf_task_storage_get(map, task, initial, flags)                                            \
	fake_storage_get(map, task, flags, sizeof(*(map)->value))

/* A macro, since each step has its own type of context and C cannot call them through one type. */
#define bpf_loop(count, step, context, flags)                                                      \
	({                                                                                         \
		__u32 steps_taken = 0;                                                             \
		while (steps_taken < (count) && !(step)(steps_taken++, context))                   \
			;                                                                          \
		steps_taken;                                                                       \
	})

static bool fake_field_exists(const char *field);
static struct task_struct *fake_get_current_task(void);
static __u32 fake_get_prandom_u32(void) __attribute__((unused));
static void *fake_map_lookup(void *map, const void *key);
static long fake_read_kernel(void *to, __u32 size, const void *from);
static long fake_read_user(void *to, __u32 size, const void *from);
static long fake_ringbuf_output(const void *record, __u64 size);
static long fake_seq_write(void *file, const void *record, __u32 size);
static struct pt_regs *fake_task_pt_regs(struct task_struct *task);
static long fake_storage_delete(void *map, struct task_struct *task);
static void *fake_storage_get(void *map, struct task_struct *task, __u64 flags, __u64 size);
