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
	__u64 head_size;
	__u64 window_start;
	__u64 window_starts; /* the window holds each frame that starts at a lower offset */
	/* A copy of part of a page of the data stack, then room for one frame from elsewhere. */
	__u8 window[WINDOW_BYTES + FRAME_HEAD_BYTES];
	struct bytecode_copy copies[BYTECODE_COPIES];
	struct stack_header header;
	struct python_frame frames[PYTHON_MAX_FRAMES];
};

/* Ends the walk at memory that cannot be read. `end` says what is at `address`. */
static __always_inline void python_walk_give_up(struct python_walk *walk,
						struct code_reader *reader, enum python_end end,
						__u64 address)
{
	walk->next = 0;
	walk->header.python_end = PYTHON_TORN;
	if (reader->scope.may_defer < (walk->header.python_count ? DEFER_CALLERS : DEFER_ALL))
		return;
	walk->header.python_end = end;
	walk->header.unread = address;
	walk->hash = hash_word(walk->hash, walk_defer(reader, address));
}

/* Makes `frame` the next to be read, after the frames that the walk has already. */
static __always_inline void python_walk_seek(struct python_walk *walk,
					     const struct python_layout *layout, __u64 frame)
{
	walk->next = walk->callee = frame;
	walk->window_starts = 0;
	walk->head_size = layout->frame_owner != NO_FIELD ? layout->frame_owner + 1
							  : layout->frame_position + 4;
	walk->header.python_end = frame ? PYTHON_TOO_DEEP : PYTHON_COMPLETE;
}

static __always_inline void python_walk_begin(struct python_walk *walk, struct code_reader *reader,
					      const struct python_layout *layout, __u64 tstate,
					      bool wants_entries)
{
	__u64 top = 0, link = tstate + layout->tstate_frame;
	bool readable = walk_read(reader, &top, sizeof(top), link);

	if (readable && layout->cframe_frame != NO_FIELD)
		readable = walk_read(reader, &top, sizeof(top), top + layout->cframe_frame);
	walk->header.cframe_link = wants_entries && layout->frame_is_entry != NO_FIELD ? link : 0;
	walk->header.python_count = 0;
	python_walk_seek(walk, layout, top);
	if (!readable)
		python_walk_give_up(walk, reader, PYTHON_UNREAD_TSTATE, tstate);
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

/* Caches the address of this thread's bytecode until the code object is next confirmed. */
static __always_inline __u64 find_bytecode_copy(struct python_walk *walk,
						struct code_reader *reader,
						const struct known_code *known, __u64 list_field,
						__u64 index)
{
	__u64 place = hash_word(known->key, index), key = place ^ known->confirmed_ns;
	struct bytecode_copy *copy = &walk->copies[(place >> 56) % BYTECODE_COPIES];

	if (copy->key != key) {
		copy->key = key;
		copy->address = walk_word(reader, walk_word(reader, list_field) + 8 * (1 + index));
	}
	return copy->address;
}

/* `known` is nullptr for a code object that could not be read. */
static __always_inline __s64 frame_offset(struct python_walk *walk, struct code_reader *reader,
					  const struct python_layout *layout, const __u8 *frame,
					  const struct known_code *known, __u64 code)
{
	if (layout->code_bytecode == NO_FIELD)
		return FRAME_FIELD(__s32, frame, layout->frame_position);

	__u64 bytecode = code + layout->code_bytecode;

	if (layout->frame_tlbc_index != NO_FIELD) {
		__u64 index = FRAME_FIELD(__u32, frame, layout->frame_tlbc_index);

		if (index && !known)
			return UNKNOWN_OFFSET;
		if (index)
			bytecode = find_bytecode_copy(walk, reader, known, code + layout->code_tlbc,
						      index);
	}
	return (__s64)(FRAME_FIELD(__u64, frame, layout->frame_position) - bytecode);
}

/* Whether a frame at `offset` is a shim, or has not been set up yet. */
static __always_inline bool is_before_start(const struct known_code *known, __s64 offset)
{
	return offset < known->first_offset && offset != UNKNOWN_OFFSET;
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
	__u64 globals = FRAME_FIELD(__u64, frame, layout->frame_globals);
	const struct known_code *known;
	enum python_end end = find_code(reader, layout, code, globals, &known);
	__u64 count = walk->header.python_count;
	struct python_frame *added;
	__s64 offset;

	if (end == PYTHON_UNREAD_FRAME && reader->scope.may_defer)
		known = 0;
	else if (end != PYTHON_COMPLETE)
		return end == PYTHON_UNREAD_FRAME ? PYTHON_TORN : end;
	offset = frame_offset(walk, reader, layout, frame, known, code);
	if (offset != (__s32)offset)
		offset = UNKNOWN_OFFSET;
	if (known && is_before_start(known, offset) && owner != FRAME_OWNED_BY_GENERATOR)
		return PYTHON_COMPLETE;
	if (count >= PYTHON_MAX_FRAMES)
		return PYTHON_TOO_DEEP;
	/* Linux 6.1 forgets the test above if the compiler keeps `count` on the stack. */
	WALK_BOUND(count);
	added = &walk->frames[count % PYTHON_MAX_FRAMES];
	*added = (struct python_frame){
		.code = known ? known->id : code, .offset = (__s32)offset, .unread = !known};
	if (!known && layout->frame_owner == NO_FIELD)
		added->globals = globals;
	walk->header.python_count = count + 1;
	walk->hash = hash_word(walk->hash, (known ? known->id : walk_defer(reader, code)) + offset);
	return PYTHON_COMPLETE;
}

/* Takes in one frame. Returns whether there is another. */
static __always_inline bool python_walk_step(struct python_walk *walk, struct code_reader *reader,
					     const struct python_layout *layout)
{
	enum python_end end = PYTHON_COMPLETE;
	const __u8 *frame;
	__u64 entry = 0;
	__u8 owner = 0;

	if (walk->next % 8) {
		walk->header.python_end = PYTHON_TORN;
		return false;
	}
	frame = read_frame(walk, reader, layout);
	if (frame && walk->header.cframe_link && FRAME_FIELD(__u8, frame, layout->frame_is_entry)) {
		if (walk_read(reader, &entry, sizeof(entry), walk->header.cframe_link))
			walk->header.cframe_link = entry + layout->cframe_frame + 8;
		else if (reader->scope.may_defer)
			frame = 0;
	}
	if (!frame) {
		python_walk_give_up(walk, reader, PYTHON_UNREAD_FRAME, walk->next);
		return false;
	}
	if (layout->frame_owner != NO_FIELD)
		owner = FRAME_FIELD(__u8, frame, layout->frame_owner);
	if (owner >= FRAME_OWNED_BY_INTERPRETER)
		entry = walk->next;
	else
		end = add_frame(walk, reader, layout, frame, owner);
	if (entry)
		mark_entry(walk, entry);

	walk->callee = walk->next;
	walk->next = FRAME_FIELD(__u64, frame, layout->frame_previous);
	if (end == PYTHON_COMPLETE && walk->next)
		return true;
	walk->header.python_end = end;
	return false;
}
