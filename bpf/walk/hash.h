/* Compiled both for BPF and for user space. */
#pragma once

#include "abi/types.h"

#define HASH_MIXER 0x9e3779b97f4a7c15ULL

static __always_inline __u64 hash_word(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * HASH_MIXER;
	return hash ^ (hash >> 29);
}
