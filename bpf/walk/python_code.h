/*
 * Names a code object with a hash of its content. CPython reuses a freed object's address at once,
 * so an address alone never identifies code. Compiled both for BPF and for user space.
 */
#pragma once

#include "abi/events.h"
#include "abi/python.h"
#include "abi/stack.h"

#ifdef __bpf__
#include "common.h"
/* A global function is verified once, however many paths lead to it. */
#define WALK_FUNCTION __noinline
#define WALK_BOUND(value) asm volatile("" : "+r"(value))
#else
#define WALK_FUNCTION static
#define WALK_BOUND(value) (void)(value)
#endif

#include "walk/hash.h"

#define WALK_PAGE 4096
#define CODE_HEAD_BYTES 256
#define OBJECT_HEAD_BYTES 128 /* more than the header of any str or bytes object */
#define CODE_HASHED_BYTES 256 /* of each part */
#define CODE_CACHE_SETS 192
#define CODE_CACHE_WAYS 4

/*
 * Code that has been confirmed in this many different ticks, at an address never seen to be reused,
 * is believed for CODE_TRUST_NS after each confirmation.
 */
#define CODE_TRUST_TICKS 64
#define CODE_TICK_SHIFT 20 /* about a millisecond */
#define CODE_TRUST_NS (200 * NS_PER_US)

struct known_code {
	__u64 key; /* from the image and the address */
	__u64 id;
	__u64 confirmed_at;
	__u32 version;
	__s16 first_offset; /* a frame before this is a shim, or is still being set up */
	__u8 ticks;
	__u8 reused : 1;
	__u8 partial : 1;
};

struct code_reader {
	void *host; /* for the user-space side's own use */
	__u64 image;
	__u64 now;
	__u64 address; /* of the code object to identify */
	__u64 globals;
	__u64 id;
	__u32 size;	/* of the parts copied so far */
	__u32 partial;	/* a part is paged out, so the id will change when it comes in */
	__u64 file_key; /* the file name that was hashed last, and when */
	__u64 file_hash;
	volatile __u64 way; /* in a register, each way would be verified to the end of the frame */
	struct known_code cache[CODE_CACHE_SETS][CODE_CACHE_WAYS];
	__u8 code[CODE_HEAD_BYTES + 8];
	__u8 object[OBJECT_HEAD_BYTES + CODE_HASHED_BYTES + 8];
	struct {
		struct code_header header;
		__u8 parts[2 * CODE_NAME_BYTES + CODE_TABLE_BYTES + 8];
	} record;
};

/* The including file defines these four. */
static bool walk_is_enabled(void);
static bool walk_read(struct code_reader *reader, void *buffer, __u32 size, __u64 address);
static bool walk_was_sent(struct code_reader *reader, __u64 id);
static bool walk_send(struct code_reader *reader, __u64 id, void *record, __u64 size);

/* Layout offsets are masked so that the verifier sees a bound. They are naturally aligned. */
#define WALK_FIELD(type, bytes, offset, limit)                                                     \
	(*(const type                                                                              \
	   __attribute__((may_alias)) *)((bytes) + ((offset) & ((limit) - sizeof(type)))))
#define CODE_FIELD(type, reader, offset) WALK_FIELD(type, (reader)->code, offset, CODE_HEAD_BYTES)
#define OBJECT_FIELD(type, reader, offset)                                                         \
	WALK_FIELD(type, (reader)->object, offset, OBJECT_HEAD_BYTES)

static __always_inline __u64 address_key(const struct code_reader *reader, __u64 address)
{
	return (reader->image * 0xd6e8feb86659fd93 + address) * HASH_MIXER;
}

static __always_inline __u64 walk_word(struct code_reader *reader, __u64 address)
{
	__u64 word;

	return walk_read(reader, &word, sizeof(word), address) ? word : 0;
}

/* An object may be shorter than `size`, and be the last thing in its mapping. Returns how much. */
static __always_inline __u64 read_start(struct code_reader *reader, void *buffer, __u32 size,
					__u64 address)
{
	__u64 rest_of_page = WALK_PAGE - address % WALK_PAGE;

	if (walk_read(reader, buffer, size, address))
		return size;
	WALK_BOUND(rest_of_page);
	if (rest_of_page < size && walk_read(reader, buffer, rest_of_page, address))
		return rest_of_page;
	return 0;
}

/* Fills in the size and width of the object in reader->object. Returns the offset of its data. */
static __always_inline __u64 measure_object(const struct code_reader *reader,
					    const struct python_layout *layout, bool is_string,
					    struct object_copy *copy)
{
	__u64 length = OBJECT_FIELD(__u64, reader, layout->bytes_size);
	__u64 width = 1, data = layout->bytes_data;

	if (is_string) {
		__u32 state = OBJECT_FIELD(__u32, reader, layout->string_state);

		state >>= layout->string_kind_shift % 32;
		length = OBJECT_FIELD(__u64, reader, layout->string_length);
		width = state & 8 ? state & 7 : 0; /* only a compact string holds its own data */
		data = state & 16 ? layout->string_ascii_data : layout->string_compact_data;
	}
	copy->width = length < 1 << 28 ? width : 0;
	copy->size = length * copy->width;
	return data;
}

/* Appends the start of a part, whose data is at `address`, to the record. */
static __always_inline void copy_part(struct code_reader *reader, struct object_copy *copy,
				      __u64 address, __u64 limit)
{
	__u64 size = copy->size < limit ? copy->size : limit, at = reader->size;

	WALK_BOUND(size);
	WALK_BOUND(at);
	if (at > 2 * CODE_NAME_BYTES || size > CODE_TABLE_BYTES ||
	    !walk_read(reader, reader->record.parts + at, size, address))
		return;
	copy->copied = size;
	reader->size = at + CODE_PADDED(size);
}

/* Hashes one part with a single read. With `copies`, also adds it to the record. */
WALK_FUNCTION __u64 python_hash_part(struct code_reader *reader, const struct python_layout *layout,
				     __u64 part, int copies)
{
	if (!walk_is_enabled() || !reader || !layout || part >= CODE_PART_COUNT)
		return 0;

	struct object_copy *copy = &reader->record.header.parts[part];
	bool is_string = part != CODE_LINE_TABLE;
	__u64 readable =
		read_start(reader, reader->object, sizeof(reader->object) - 8, copy->object);
	__u64 data = measure_object(reader, layout, is_string, copy) & (OBJECT_HEAD_BYTES - 8);
	__u64 size = copy->size < CODE_HASHED_BYTES ? copy->size : CODE_HASHED_BYTES;

	copy->copied = 0;
	WALK_BOUND(size);
	if (!copy->width || size > CODE_HASHED_BYTES || data + size > readable) {
		*copy = (struct object_copy){.object = copy->object};
		reader->partial = true;
		return copy->object;
	}

	__u8 *bytes = reader->object + data;
	__u64 hash = hash_word(0, copy->size);

	/* What follows the data is no part of it. */
	__builtin_memset(bytes + size, 0, sizeof(__u64));
	for (__u64 i = 0; i < CODE_HASHED_BYTES && i < size; i += 8) {
		/* clang 19 would merge the two limits into one, which 6.1 cannot bound. */
		WALK_BOUND(size);
		hash = hash_word(hash, WALK_FIELD(__u64, bytes, i, CODE_HASHED_BYTES));
	}
	if (copies)
		copy_part(reader, copy, copy->object + data,
			  is_string ? CODE_NAME_BYTES : CODE_TABLE_BYTES);
	return hash;
}

/* Sets reader->id for the object in reader->code. With `copies`, also builds its record. */
static __always_inline void hash_code(struct code_reader *reader,
				      const struct python_layout *layout, bool copies)
{
	struct code_header *header = &reader->record.header;

	header->first_line = CODE_FIELD(__s32, reader, layout->code_first_line);
	header->flags = CODE_FIELD(__u32, reader, layout->code_flags);
	header->parts[CODE_NAME].object = CODE_FIELD(__u64, reader, layout->code_name);
	header->parts[CODE_FILE].object = CODE_FIELD(__u64, reader, layout->code_filename);
	header->parts[CODE_LINE_TABLE].object = CODE_FIELD(__u64, reader, layout->code_line_table);
	reader->size = 0;
	reader->partial = false;

	__u64 id = hash_word(address_key(reader, EVENT_CODE), header->first_line);

	id = hash_word(id, header->flags);
	id = hash_word(id, python_hash_part(reader, layout, CODE_NAME, copies));

	/* A frame is usually in the same file as the one before it. */
	__u64 file_key = address_key(reader, header->parts[CODE_FILE].object) ^ reader->now;

	if (copies || file_key != reader->file_key) {
		reader->file_hash = python_hash_part(reader, layout, CODE_FILE, copies);
		reader->file_key = reader->partial ? 0 : file_key;
	}
	id = hash_word(id, reader->file_hash);
	reader->id = hash_word(id, python_hash_part(reader, layout, CODE_LINE_TABLE, copies));
}

/* A timer can interrupt the interpreter while a frame is half linked and points at anything. */
static __always_inline bool is_code_object(struct code_reader *reader,
					   const struct python_layout *layout)
{
	/* ob_type comes just before ob_size, and a type's tp_name just after. */
	__u64 type = CODE_FIELD(__u64, reader, layout->bytes_size - 8);
	__u64 type_name = walk_word(reader, type + layout->bytes_size + 8);
	const __u8 *name = reader->object;

	if (!type_name)
		return false;
	/* The name is in a page of the file, which this process may not have touched. */
	return !walk_read(reader, reader->object, sizeof("code"), type_name) ||
	       (name[0] == 'c' && name[1] == 'o' && name[2] == 'd' && name[3] == 'e' && !name[4]);
}

/* Sets reader->id for the object in reader->code, and defines it if it is new. */
static __always_inline enum python_end define_code(struct code_reader *reader,
						   const struct python_layout *layout)
{
	struct code_header *header = &reader->record.header;

	hash_code(reader, layout, false);
	if (walk_was_sent(reader, reader->id))
		return PYTHON_COMPLETE;
	if (!is_code_object(reader, layout))
		return PYTHON_TORN;
	hash_code(reader, layout, true);
	header->kind = EVENT_CODE;
	header->minor = layout->minor;
	header->id = reader->id;
	header->image = reader->image;
	header->globals = reader->globals;

	__u64 size = reader->size;

	WALK_BOUND(size);
	if (size > sizeof(reader->record.parts) ||
	    !walk_send(reader, reader->id, &reader->record, sizeof(*header) + size))
		return PYTHON_LOST;
	return PYTHON_COMPLETE;
}

/* The way that has `key`, or else the one that should make way for it. */
static __always_inline __u64 choose_way(const struct known_code *set, __u64 key)
{
	__u64 oldest = 0;

	for (int way = 0; way < CODE_CACHE_WAYS; way++)
		if (set[way].key == key)
			return way;
	for (int way = 1; way < CODE_CACHE_WAYS; way++)
		if (set[way].confirmed_at < set[oldest].confirmed_at)
			oldest = way;
	return oldest;
}

static __always_inline struct known_code *cached_code(struct code_reader *reader, __u64 key)
{
	struct known_code *set = reader->cache[(key >> 48) * CODE_CACHE_SETS >> 16];

	reader->way = choose_way(set, key);
	return &set[reader->way % CODE_CACHE_WAYS];
}

static __always_inline void confirm_code(struct known_code *known, __u64 now)
{
	if (known->ticks < CODE_TRUST_TICKS && !known->reused &&
	    (now ^ known->confirmed_at) >> CODE_TICK_SHIFT)
		known->ticks++;
	known->confirmed_at = now;
}

static __always_inline bool is_believed(const struct known_code *known, __u64 now)
{
	return now - known->confirmed_at <= (known->ticks == CODE_TRUST_TICKS ? CODE_TRUST_NS : 0);
}

/* Brings the cache's entry for reader->address up to date. Returns an enum python_end. */
WALK_FUNCTION int python_identify_code(struct code_reader *reader,
				       const struct python_layout *layout)
{
	if (!walk_is_enabled() || !reader || !layout ||
	    !read_start(reader, reader->code, CODE_HEAD_BYTES, reader->address))
		return PYTHON_TORN;

	__u64 key = address_key(reader, reader->address);
	struct known_code *known = cached_code(reader, key);
	__u32 version = 0;

	if (layout->code_version != NO_FIELD)
		version = CODE_FIELD(__u32, reader, layout->code_version);
	if (known->key == key && version && version == known->version) {
		confirm_code(known, reader->now);
		return PYTHON_COMPLETE;
	}

	enum python_end end = define_code(reader, layout);

	if (end != PYTHON_COMPLETE)
		return end;
	if (known->key != key || known->id != reader->id || version != known->version) {
		known->reused = known->key == key && (known->reused || !known->partial);
		known->partial = reader->partial;
		known->key = key;
		known->id = reader->id;
		known->version = version;
		known->ticks = 0;
		known->first_offset = -1;
		if (layout->code_first_traceable != NO_FIELD)
			known->first_offset = (__s16)(2 * CODE_FIELD(__u16, reader,
								     layout->code_first_traceable));
	}
	confirm_code(known, reader->now);
	return PYTHON_COMPLETE;
}
