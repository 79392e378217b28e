#include "native/prologue.h"

#include <glib.h>

#include "native/cursor.h"

#define RBP 5
#define MAX_FRAME_BYTES 65536
#define ROWS_AFTER_PROLOGUE 3

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define MOV_RSP_TO_RBX "\x48\x89\xe3"
#define MOV_RBX_TO_RSP "\x48\x89\xdc"
#define SUB_RSP_IMM8 "\x48\x83\xec"
#define SUB_RSP_IMM32 "\x48\x81\xec"
#define AND_RSP_IMM8 "\x48\x83\xe4"
#define AND_RSP_IMM32 "\x48\x81\xe4"
#define RET 0xc3

struct inference {
	const uint8_t *code;
	uint32_t address;
	struct unwind_rule rule;
	struct unwind_row *rows;
	unsigned count;
};

static void add_row(struct inference *inference, const uint8_t *at, struct unwind_rule rule)
{
	inference->rows[inference->count++] =
		(struct unwind_row){inference->address + (at - inference->code), rule};
}

static bool take(struct cursor *cursor, const char *instruction)
{
	size_t size = strlen(instruction);
	bool matches = (size_t)(cursor->end - cursor->at) >= size &&
		       !memcmp(cursor->at, instruction, size);

	cursor->at += matches ? size : 0;
	return matches;
}

static const uint8_t *find(const uint8_t *start, const uint8_t *end, const char *instruction)
{
	return memmem(start, end - start, instruction, strlen(instruction));
}

/* Where code first makes room on the stack or aligns it, or `end`. */
static const uint8_t *find_stack_move(const uint8_t *start, const uint8_t *end)
{
	for (const uint8_t *at = start; (at = memchr(at, *SUB_RSP_IMM8, end - at)); at++) {
		struct cursor cursor = {at, end, false};

		if (take(&cursor, SUB_RSP_IMM8) || take(&cursor, SUB_RSP_IMM32) ||
		    take(&cursor, AND_RSP_IMM8) || take(&cursor, AND_RSP_IMM32))
			return at;
	}
	return end;
}

/* Follows a push, or a store of a register at a small offset from rsp. */
static bool take_save(struct cursor *cursor, struct unwind_rule *rule)
{
	uint8_t opcode = cursor_fixed(cursor, 1);
	bool has_rex = (opcode & 0xf0) == 0x40;
	uint8_t rex = has_rex ? opcode : 0, modrm;
	unsigned reg, offset = 0;

	if (has_rex)
		opcode = cursor_fixed(cursor, 1);
	if ((opcode & 0xf8) == 0x50) {
		reg = (opcode & 7) | (rex & 1) << 3;
		rule->offset += 8;
	} else if (opcode == 0x89 && (rex & 0xfb) == 0x48) {
		modrm = cursor_fixed(cursor, 1);
		if ((modrm & 0x87) != 0x04 || cursor_fixed(cursor, 1) != 0x24)
			return false;
		reg = (modrm >> 3 & 7) | (rex & 4) << 1;
		offset = modrm & 0x40 ? cursor_fixed(cursor, 1) : 0;
	} else {
		return false;
	}
	if (reg == RBP && offset % 8 == 0 && (int)offset < rule->offset)
		rule->fp_slot = (int16_t)(((int)offset - rule->offset) / 8);
	return true;
}

static bool take_prologue_instruction(struct cursor *code, struct unwind_rule *rule)
{
	struct unwind_rule after = *rule;
	struct cursor cursor = *code;
	uint64_t room = 0;

	if (take(&cursor, SUB_RSP_IMM8))
		room = (uint64_t)(int8_t)cursor_fixed(&cursor, 1);
	else if (take(&cursor, SUB_RSP_IMM32))
		room = cursor_fixed(&cursor, 4);
	else if (!take(&cursor, ENDBR64) && !take_save(&cursor, &after))
		return false;
	if (cursor.failed || room % 8 || room > MAX_FRAME_BYTES || after.offset > MAX_FRAME_BYTES)
		return false;
	after.offset += (int)room;
	*rule = after;
	*code = cursor;
	return true;
}

/* Recognises code that saves rsp in rbx after the prologue, to align a buffer on the stack. */
static bool follow_body(struct inference *inference, const uint8_t *start, const uint8_t *end)
{
	const uint8_t *move = find_stack_move(start, end);
	struct unwind_rule from_rbx = inference->rule;
	const size_t size = strlen(MOV_RSP_TO_RBX);
	const uint8_t *restore;

	if (move == end)
		return true;
	restore = find(move, end, MOV_RBX_TO_RSP);
	if ((size_t)(move - start) < size || !find(move - size, move, MOV_RSP_TO_RBX) || !restore ||
	    find_stack_move(restore, end) != end)
		return false;
	from_rbx.kind = UNWIND_INNERMOST_BX;
	add_row(inference, move, from_rbx);
	add_row(inference, restore + size, inference->rule);
	return true;
}

unsigned prologue_infer(const uint8_t *code, size_t size, uint32_t address,
			struct unwind_row rows[PROLOGUE_MAX_ROWS])
{
	const struct unwind_rule empty = {
		.kind = UNWIND_INNERMOST_SP, .offset = 8, .return_slot = -1};
	struct inference inference = {code, address, empty, rows, 0};
	struct cursor cursor = {code, code + size, false};

	do {
		if (inference.count == PROLOGUE_MAX_ROWS - ROWS_AFTER_PROLOGUE ||
		    !cursor_has_more(&cursor))
			return 0;
		add_row(&inference, cursor.at, inference.rule);
	} while (take_prologue_instruction(&cursor, &inference.rule));

	if (!follow_body(&inference, cursor.at, cursor.end))
		return 0;
	if (code[size - 1] == RET && rows[inference.count - 1].address < address + size - 1)
		add_row(&inference, &code[size - 1], empty);
	return inference.count;
}
