/*
 * Identifies a code object by a hash of everything that is shown of it. CPython reuses a freed
 * object's address at once, so an address alone never identifies code. Compiled both for BPF and
 * for user space.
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
#define OBJECT_FIRST_READ 192 /* enough for most names, which then take one read */
#define HASH_LANES 4
#define HASH_BLOCK_BYTES (HASH_LANES * sizeof(__u64))
#define CODE_CACHE_SETS 96
#define CODE_CACHE_WAYS 4

struct known_code {
	__u64 key; /* see address_key() */
	__u64 id;
	__u64 confirmed_ns;
	__u32 version;
	__s32 first_offset; /* a frame before this is a shim, or is still being set up */
};

/* What a walk may leave to user space if it cannot read it. Each includes the one before. */
enum deferral {
	DEFER_NOTHING,
	DEFER_CALLERS, /* and code objects, but not the innermost frame, which is about to change */
	DEFER_ALL,
};

/* Set before each walk. */
struct walk_scope {
	__u64 image;
	__u64 generation; /* changes when user space wants every id defined again */
	__u64 now;
	/*
	 * The thread's frames have been the same since then. They keep their code objects alive, so
	 * what was read of those at any later time still holds.
	 */
	__u64 unchanged_ns;
	__u32 may_defer; /* enum deferral */
	__u32 deferred;	 /* set by the walk if it left anything to user space */
};

struct code_reader {
	void *host; /* for the user-space side's own use */
	struct walk_scope scope;
	__u64 address; /* of the code object to identify */
	__u64 globals;
	__u64 id;
	__u64 size;	/* of the parts copied so far */
	__u64 file_key; /* the file name that was hashed last, and in which walk */
	__u64 file_hash;
	__u64 part_offset; /* in `object` */
	__u64 part_size;
	__u64 part_seed;
	__u64 cost;	    /* of the walk so far, for the BPF side's own use */
	volatile __u64 way; /* in a register, each way would be verified to the end of the frame */
	struct known_code cache[CODE_CACHE_SETS][CODE_CACHE_WAYS];
	__u8 code[CODE_HEAD_BYTES + 8];
	__u8 object[OBJECT_HEAD_BYTES + CODE_PART_BYTES + HASH_BLOCK_BYTES];
	struct {
		struct code_header header;
		__u8 parts[CODE_PART_COUNT * CODE_PART_BYTES + 8];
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
	const struct walk_scope *scope = &reader->scope;

	return ((scope->image + scope->generation * HASH_MIXER) * 0xd6e8feb86659fd93 + address) *
	       HASH_MIXER;
}

/* Leaves the memory at `address` to user space, and returns what stands for it in a hash. */
static __always_inline __u64 walk_defer(struct code_reader *reader, __u64 address)
{
	reader->scope.deferred = true;
	return hash_word(address_key(reader, address), reader->scope.now / DEFERRED_PERIOD_NS);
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

/* Fills in the size and width of the object in reader->object. Returns the address of its data. */
static __always_inline __u64 measure_object(const struct code_reader *reader,
					    const struct python_layout *layout, bool is_string,
					    struct object_copy *copy)
{
	__u64 length = OBJECT_FIELD(__u64, reader, layout->bytes_size);
	__u64 width = 1, data = copy->object + layout->bytes_data;

	if (is_string) {
		__u32 state = OBJECT_FIELD(__u32, reader, layout->string_state);

		state >>= layout->string_kind_shift % 32;
		length = OBJECT_FIELD(__u64, reader, layout->string_length);
		width = state & 7;
		data = copy->object +
		       (state & 16 ? layout->string_ascii_data : layout->string_compact_data);
		if (!(state & 8)) /* not compact, as an instance of a subclass is */
			data = OBJECT_FIELD(__u64, reader, layout->string_compact_data);
	}
	copy->width = length < 1 << 28 ? width : 0;
	copy->size = length * copy->width;
	return data;
}

/* Hashes the part that was read last, in lanes that the CPU works on at once. */
WALK_FUNCTION __u64 python_hash_part(struct code_reader *reader)
{
	if (!walk_is_enabled() || !reader)
		return 0;

	__u8 *bytes = reader->object + (reader->part_offset & (OBJECT_HEAD_BYTES - 8));
	__u64 size = reader->part_size;
	__u64 lanes[HASH_LANES] = {reader->part_seed, 1, 2, 3};

	WALK_BOUND(size);
	if (size > CODE_PART_BYTES)
		return 0;
	__builtin_memset(bytes + size, 0, HASH_BLOCK_BYTES);
	for (__u64 i = 0; i < CODE_PART_BYTES && i < size; i += HASH_BLOCK_BYTES) {
		/* clang would merge the two limits into one, which 6.1 cannot bound. */
		WALK_BOUND(size);
		for (int lane = 0; lane < HASH_LANES; lane++)
			lanes[lane] = hash_word(lanes[lane], WALK_FIELD(__u64, bytes + 8UL * lane,
									i, CODE_PART_BYTES));
	}
	for (int lane = 1; lane < HASH_LANES; lane++)
		lanes[0] = hash_word(hash_word(lanes[0], 0), lanes[lane]);
	return lanes[0];
}

/* Appends to the record the bytes at `address`, which were just read. */
static __always_inline void copy_part(struct code_reader *reader, struct object_copy *copy,
				      __u64 address, __u64 size)
{
	__u64 at = reader->size;

	WALK_BOUND(size);
	WALK_BOUND(at);
	if (at > 2 * CODE_PART_BYTES || size > CODE_PART_BYTES ||
	    !walk_read(reader, reader->record.parts + at, size, address))
		return;
	copy->copied = size;
	reader->size = at + CODE_PADDED(size);
}

/* Reads one part for python_hash_part(). With `copies`, also adds it to the record. */
WALK_FUNCTION int python_read_part(struct code_reader *reader, const struct python_layout *layout,
				   __u64 part, int copies)
{
	if (!walk_is_enabled() || !reader || !layout || part >= CODE_PART_COUNT)
		return 0;

	struct object_copy *copy = &reader->record.header.parts[part];
	__u64 readable = read_start(reader, reader->object, OBJECT_FIRST_READ, copy->object);
	__u64 data = measure_object(reader, layout, part != CODE_LINE_TABLE, copy);
	__u64 size = copy->size < CODE_PART_BYTES ? copy->size : CODE_PART_BYTES;
	bool has_header = readable >= layout->bytes_data && copy->width;
	__u64 offset;

	if (part == CODE_FILE)
		data += copy->size - size;
	offset = data - copy->object;
	copy->copied = 0;
	WALK_BOUND(size);
	if (offset >= OBJECT_HEAD_BYTES || offset + size > readable || !has_header) {
		offset = 0;
		if (!has_header || size > CODE_PART_BYTES ||
		    !walk_read(reader, reader->object, size, data)) {
			*copy = (struct object_copy){.object = copy->object};
			reader->part_size = 0;
			reader->part_seed = walk_defer(reader, copy->object);
			return 0;
		}
	}
	reader->part_offset = offset;
	reader->part_size = size;
	reader->part_seed = hash_word(0, copy->size * 8ULL + copy->width);
	if (copies)
		copy_part(reader, copy, data, size);
	return 0;
}

/* Two calls in a row, because Linux 6.1 allows a whole chain of calls only 512 bytes of stack. */
static __always_inline __u64 hash_part(struct code_reader *reader,
				       const struct python_layout *layout, enum code_part part,
				       bool copies)
{
	python_read_part(reader, layout, part, copies);
	return python_hash_part(reader);
}

/*
 * Sets reader->id for the object in reader->code. With `copies`, also builds its record. The id
 * does not depend on the process, so a server's workers share their records.
 */
static __always_inline void hash_code(struct code_reader *reader,
				      const struct python_layout *layout, bool copies)
{
	struct code_header *header = &reader->record.header;
	__u64 part;

	header->first_line = CODE_FIELD(__s32, reader, layout->code_first_line);
	header->flags = CODE_FIELD(__u32, reader, layout->code_flags);
	header->parts[CODE_NAME].object = CODE_FIELD(__u64, reader, layout->code_name);
	header->parts[CODE_FILE].object = CODE_FIELD(__u64, reader, layout->code_filename);
	header->parts[CODE_LINE_TABLE].object = CODE_FIELD(__u64, reader, layout->code_line_table);
	reader->size = 0;
	reader->id = hash_word(hash_word(layout->minor, 0),
			       (__u64)header->flags << 32 | (__u32)header->first_line);
	part = hash_part(reader, layout, CODE_NAME, copies);
	reader->id = hash_word(reader->id, part);

	/* A frame is usually in the same file as the one before it. */
	__u64 file_key = address_key(reader, header->parts[CODE_FILE].object) ^ reader->scope.now;

	if (copies || file_key != reader->file_key) {
		reader->file_key = file_key;
		reader->file_hash = hash_part(reader, layout, CODE_FILE, copies);
	}
	part = hash_part(reader, layout, CODE_LINE_TABLE, copies);
	reader->id = hash_word(hash_word(reader->id, reader->file_hash), part);
}

/* A timer can interrupt the interpreter while a frame is half linked and points at anything. */
static __always_inline enum python_end check_type(struct code_reader *reader,
						  const struct python_layout *layout)
{
	/* ob_type comes just before ob_size, and a type's tp_name just after. */
	__u64 type = CODE_FIELD(__u64, reader, layout->bytes_size - 8);
	const __u8 *name = reader->object;

	if (type && type == layout->code_type)
		return PYTHON_COMPLETE;
	if (!walk_read(reader, reader->object, sizeof("code"),
		       walk_word(reader, type + layout->bytes_size + 8)))
		return PYTHON_UNREAD_FRAME;
	return name[0] == 'c' && name[1] == 'o' && name[2] == 'd' && name[3] == 'e' && !name[4]
		       ? PYTHON_COMPLETE
		       : PYTHON_TORN;
}

/* Sets reader->id for the object in reader->code, and defines it if it is new. */
static __always_inline enum python_end define_code(struct code_reader *reader,
						   const struct python_layout *layout)
{
	struct code_header *header = &reader->record.header;
	enum python_end end;

	hash_code(reader, layout, false);
	if (walk_was_sent(reader, reader->id))
		return PYTHON_COMPLETE;
	end = check_type(reader, layout);
	if (end != PYTHON_COMPLETE)
		return end;
	hash_code(reader, layout, true);
	header->kind = EVENT_CODE;
	header->minor = layout->minor;
	header->id = reader->id;
	header->image = reader->scope.image;
	header->globals = reader->globals;

	__u64 size = reader->size;

	WALK_BOUND(size);
	if (size > sizeof(reader->record.parts) ||
	    !walk_send(reader, reader->id, &reader->record, sizeof(*header) + size))
		return PYTHON_LOST;
	return PYTHON_COMPLETE;
}

/* The way that has `key`, or else the one that was confirmed longest ago. */
static __always_inline __u64 choose_way(const struct known_code *set, __u64 key)
{
	__u64 oldest = 0;

	for (int way = 0; way < CODE_CACHE_WAYS; way++)
		if (set[way].key == key)
			return way;
	for (int way = 1; way < CODE_CACHE_WAYS; way++)
		if (set[way].confirmed_ns < set[oldest].confirmed_ns)
			oldest = way;
	return oldest;
}

static __always_inline struct known_code *cached_code(struct code_reader *reader, __u64 key)
{
	struct known_code *set = reader->cache[(key >> 48) * CODE_CACHE_SETS >> 16];

	reader->way = choose_way(set, key);
	return &set[reader->way % CODE_CACHE_WAYS];
}

/*
 * Brings the cache's entry for reader->address up to date. Returns an enum python_end, which is
 * PYTHON_UNREAD_FRAME if the object or its type could not be read.
 */
WALK_FUNCTION int python_identify_code(struct code_reader *reader,
				       const struct python_layout *layout)
{
	if (!walk_is_enabled() || !reader || !layout)
		return PYTHON_TORN;

	__u64 last_field = layout->code_first_traceable != NO_FIELD ? layout->code_first_traceable
								    : layout->code_line_table;

	if (read_start(reader, reader->code, CODE_HEAD_BYTES, reader->address) <= last_field)
		return PYTHON_UNREAD_FRAME;

	__u64 key = address_key(reader, reader->address);
	struct known_code *known = cached_code(reader, key);
	__u32 version = 0;

	/* From 3.12 no two code objects have the same version, unless it is 0. */
	if (layout->code_version != NO_FIELD)
		version = CODE_FIELD(__u32, reader, layout->code_version);
	if (known->key != key || !version || version != known->version) {
		enum python_end end = define_code(reader, layout);

		if (end != PYTHON_COMPLETE)
			return end;
		*known = (struct known_code){key, reader->id, 0, version, -1};
		if (layout->code_first_traceable != NO_FIELD)
			known->first_offset =
				2 * CODE_FIELD(__u16, reader, layout->code_first_traceable);
	}
	known->confirmed_ns = reader->scope.now;
	return PYTHON_COMPLETE;
}

/* Sets `known` for the code object at `address`, which a frame of the walked thread runs. */
static __always_inline enum python_end find_code(struct code_reader *reader,
						 const struct python_layout *layout, __u64 address,
						 __u64 globals, const struct known_code **known)
{
	__u64 key = address_key(reader, address);

	*known = cached_code(reader, key);
	if ((*known)->key == key && (*known)->confirmed_ns >= reader->scope.unchanged_ns)
		return PYTHON_COMPLETE;
	reader->address = address;
	reader->globals = globals;
	return python_identify_code(reader, layout);
}
