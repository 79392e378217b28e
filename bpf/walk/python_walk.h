/* Walks the frames of one CPython thread state. Compiled both for BPF and for user space. */
#pragma once

#include "walk/python_code.h"

#define FRAME_HEAD_BYTES 128
#define FRAME_OWNED_BY_GENERATOR 1
#define FRAME_OWNED_BY_INTERPRETER 3 /* and above: a marker on the C stack */
#define FRAME_CODE_TAG 3ULL
/* A frame may come with one marker or shim, and neither counts towards the depth. */
#define PYTHON_MAX_STEPS (2 * PYTHON_MAX_FRAMES + 4)

#define WINDOW_BYTES (WALK_PAGE + FRAME_HEAD_BYTES)
#define FRAME_FIELD(type, frame, offset) WALK_FIELD(type, frame, offset, FRAME_HEAD_BYTES)

/* On free-threaded builds, each thread but the first runs its own copy of the bytecode. */
#define BYTECODE_COPIES 256
struct bytecode_copy {
	__u64 key;
	__u64 address;
};

struct python_walk {
	__u64 hash;
	__u64 next;   /* the frame to read */
	__u64 callee; /* the frame before it */
	__u64 cframe; /* 3.11, if entries are wanted: the one that the next frame runs in */
	__u64 head_size;
	__u64 window_start;
	__u64 window_starts; /* a frame at window_start + any less than this is in the window */
	/* A copy of part of a page of the data stack, then room for one frame from elsewhere. */
	__u8 window[WINDOW_BYTES + FRAME_HEAD_BYTES];
	struct bytecode_copy copies[BYTECODE_COPIES];
	struct stack_header header;
	struct python_frame frames[PYTHON_MAX_FRAMES];
};

static __always_inline void python_walk_begin(struct python_walk *walk, struct code_reader *reader,
					      const struct python_layout *layout, __u64 tstate,
					      bool wants_entries)
{
	__u64 top = 0;
	bool readable = walk_read(reader, &top, sizeof(top), tstate + layout->tstate_frame);

	walk->cframe = 0;
	if (readable && layout->cframe_frame != NO_FIELD) {
		walk->cframe = wants_entries ? top : 0;
		readable = walk_read(reader, &top, sizeof(top), top + layout->cframe_frame);
	}
	walk->next = readable ? top : 0;
	walk->callee = top;
	walk->window_starts = 0;
	walk->head_size = layout->frame_owner != NO_FIELD ? layout->frame_owner + 1
							  : layout->frame_position + 4;
	walk->header.python_count = 0;
	walk->header.python_end = !readable ? PYTHON_TORN : top ? PYTHON_TOO_DEEP : PYTHON_COMPLETE;
}

/*
 * From 3.11 a caller's frame usually lies just below its callee's, so the rest of the page, which
 * must be mapped too, is read along with it.
 */
static __always_inline const __u8 *read_frame(struct python_walk *walk, struct code_reader *reader,
					      const struct python_layout *layout)
{
	__u64 address = walk->next, size = walk->head_size;
	__u64 at = address - walk->window_start;

	if (address % 8)
		return 0;
	if (at < walk->window_starts)
		return walk->window + (at & (WALK_PAGE - 8));

	size &= FRAME_HEAD_BYTES - 1;
	if (layout->frame_owner == NO_FIELD || walk->callee - address >= WALK_PAGE) {
		__u8 *alone = walk->window + WINDOW_BYTES;

		return walk_read(reader, alone, size, address) ? alone : 0;
	}
	at = address % WALK_PAGE;
	walk->window_start = address - at;
	walk->window_starts = at + 1;
	return walk_read(reader, walk->window, at + size, address - at) ? walk->window + at : 0;
}

/* Where a copy is, is believed until its code object is next confirmed. */
static __always_inline __u64 find_bytecode_copy(struct python_walk *walk,
						struct code_reader *reader,
						const struct known_code *known, __u64 list_field,
						__u64 index)
{
	__u64 place = hash_word(known->key, index), key = place ^ known->confirmed_at;
	struct bytecode_copy *copy = &walk->copies[(place >> 56) % BYTECODE_COPIES];

	if (copy->key != key) {
		copy->key = key;
		copy->address = walk_word(reader, walk_word(reader, list_field) + 8 * (1 + index));
	}
	return copy->address;
}

static __always_inline __s64 frame_offset(struct python_walk *walk, struct code_reader *reader,
					  const struct python_layout *layout, const __u8 *frame,
					  const struct known_code *known, __u64 code)
{
	if (layout->code_bytecode == NO_FIELD)
		return FRAME_FIELD(__s32, frame, layout->frame_position);

	__u64 bytecode = code + layout->code_bytecode;

	if (layout->frame_tlbc_index != NO_FIELD) {
		__u64 index = FRAME_FIELD(__u32, frame, layout->frame_tlbc_index);

		if (index)
			bytecode = find_bytecode_copy(walk, reader, known, code + layout->code_tlbc,
						      index);
	}
	return (__s64)(FRAME_FIELD(__u64, frame, layout->frame_position) - bytecode);
}

/* Notes that the outermost frame so far was called from C. */
static __always_inline void mark_entry(struct python_walk *walk, __u64 address)
{
	__u64 last = walk->header.python_count - 1ULL;

	WALK_BOUND(last);
	if (last < PYTHON_MAX_FRAMES && !walk->frames[last].entry)
		walk->frames[last].entry = address;
}

static __always_inline enum python_end add_frame(struct python_walk *walk,
						 struct code_reader *reader,
						 const struct python_layout *layout,
						 const __u8 *frame, __u8 owner)
{
	__u64 code = FRAME_FIELD(__u64, frame, layout->frame_code) & ~FRAME_CODE_TAG;
	__u64 key = address_key(reader, code);
	const struct known_code *known = cached_code(reader, key);

	if (known->key != key || !is_believed(known, reader->now)) {
		reader->address = code;
		reader->globals = FRAME_FIELD(__u64, frame, layout->frame_globals);

		enum python_end end = python_identify_code(reader, layout);

		if (end != PYTHON_COMPLETE)
			return end;
	}

	__s64 offset = frame_offset(walk, reader, layout, frame, known, code);
	__u64 count = walk->header.python_count;

	if (offset < known->first_offset && owner != FRAME_OWNED_BY_GENERATOR)
		return PYTHON_COMPLETE;
	if (offset != (__s32)offset)
		offset = -1;
	WALK_BOUND(count);
	if (count >= PYTHON_MAX_FRAMES)
		return PYTHON_TOO_DEEP;
	walk->frames[count] = (struct python_frame){.code_id = known->id, .offset = (__s32)offset};
	walk->header.python_count = count + 1;
	walk->hash = hash_word(walk->hash, known->id + offset);
	return PYTHON_COMPLETE;
}

/* Takes in one frame. Returns whether there is another. */
static __always_inline bool python_walk_step(struct python_walk *walk, struct code_reader *reader,
					     const struct python_layout *layout)
{
	const __u8 *frame = read_frame(walk, reader, layout);
	enum python_end end = PYTHON_COMPLETE;
	__u8 owner = 0;

	if (!frame) {
		walk->header.python_end = PYTHON_TORN;
		return false;
	}
	if (layout->frame_owner != NO_FIELD)
		owner = FRAME_FIELD(__u8, frame, layout->frame_owner);
	if (owner >= FRAME_OWNED_BY_INTERPRETER)
		mark_entry(walk, walk->next);
	else
		end = add_frame(walk, reader, layout, frame, owner);

	if (walk->cframe && layout->frame_is_entry != NO_FIELD &&
	    FRAME_FIELD(__u8, frame, layout->frame_is_entry)) {
		mark_entry(walk, walk->cframe);
		walk->cframe = walk_word(reader, walk->cframe + layout->cframe_frame + 8);
	}
	walk->callee = walk->next;
	walk->next = FRAME_FIELD(__u64, frame, layout->frame_previous);
	if (end == PYTHON_COMPLETE && walk->next)
		return true;
	walk->header.python_end = end;
	return false;
}
