#include "native/eh_frame.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <errno.h>
#include <unistd.h>

#include "base/memory.h"

#define MAX_BYTES (32 << 20)
/* libdw reads a few fields of a damaged entry before it checks their bounds. */
#define SLACK_BYTES 64
#define MAX_FUNCTIONS (1 << 20)
/* The fewest bytes of .eh_frame that a function takes, and the most while a table is built. */
#define MIN_FDE_BYTES 20
#define BYTES_PER_FUNCTION 64
/* The limits of the other parts leave this much of the memory cap free. */
#define SPARE_BYTES (16 << 20)
#define MAX_COMMONS (1 << 16)
/* A CIE's instructions run again for each of its functions. Compilers emit under ten bytes. */
#define MAX_COMMON_INSTRUCTION_BYTES 128

/* `here` is the address of the field itself. */
static uint64_t read_pointer(struct cursor *cursor, uint8_t encoding, uint64_t here)
{
	uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? here : 0;

	if ((encoding & 0x70) > DW_EH_PE_pcrel)
		cursor->failed = true;
	switch (encoding & 0x0f) {
	case DW_EH_PE_udata4:
		return base + cursor_fixed(cursor, 4);
	case DW_EH_PE_sdata4:
		return base + (uint64_t)(int32_t)cursor_fixed(cursor, 4);
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return base + cursor_fixed(cursor, 8);
	default:
		cursor->failed = true;
		return 0;
	}
}

/* For a file without section headers. Only a terminator tells where the entries end. */
static int locate_by_segment(const struct elf_file *file, struct elf_range *range)
{
	const Elf64_Phdr *segment = elf_file_segment(file, PT_GNU_EH_FRAME);
	uint8_t header[12];
	struct cursor cursor = {header + 4, header + sizeof(header), false};

	if (!segment || elf_file_read(file, segment->p_vaddr, header, sizeof(header)))
		return -ENOENT;
	range->address = read_pointer(&cursor, header[1], segment->p_vaddr + 4);
	range->size = MIN(elf_file_bytes_from(file, range->address), MAX_BYTES);
	return cursor.failed ? -ENOENT : 0;
}

static bool parse_augmentation(const Dwarf_CIE *cie, struct eh_common *common)
{
	struct cursor data = {cie->augmentation_data, cie->initial_instructions_end, false};

	if (cie->augmentation[0] != 'z')
		return !cie->augmentation[0];
	common->has_augmentation_data = true;
	if (!data.at)
		return false;
	for (const char *letter = cie->augmentation + 1; *letter; letter++) {
		if (*letter == 'R')
			common->address_encoding = cursor_fixed(&data, 1);
		else if (*letter == 'L')
			cursor_fixed(&data, 1);
		else if (*letter == 'P')
			read_pointer(&data, cursor_fixed(&data, 1), 0);
		else if (*letter == 'S')
			common->is_signal_frame = true;
		else if (*letter != 'B' && *letter != 'G') /* arm64's signing key and tags */
			return false;
	}
	return !data.failed;
}

static void add_common(struct eh_frame *frame, const struct machine *machine, Dwarf_Off offset,
		       const Dwarf_CIE *cie)
{
	struct eh_common common = {
		.machine = machine,
		.instructions = {cie->initial_instructions, cie->initial_instructions_end, false},
		.code_alignment = cie->code_alignment_factor,
		.data_alignment = cie->data_alignment_factor,
		.return_register = cie->return_address_register,
	};

	if (common.instructions.end - common.instructions.at <= MAX_COMMON_INSTRUCTION_BYTES &&
	    parse_augmentation(cie, &common))
		g_hash_table_insert(frame->commons, GSIZE_TO_POINTER(offset),
				    g_memdup2(&common, sizeof(common)));
}

static void add_function(struct eh_frame *frame, const Dwarf_FDE *fde, uint64_t address)
{
	const struct eh_common *common =
		g_hash_table_lookup(frame->commons, GSIZE_TO_POINTER(fde->CIE_pointer));
	struct cursor cursor = {fde->start, fde->end, false};
	struct eh_function function;
	uint64_t start, size;

	if (!common)
		return;
	start = read_pointer(&cursor, common->address_encoding, address);
	size = read_pointer(&cursor, common->address_encoding, 0);
	if (common->has_augmentation_data)
		cursor_block(&cursor);
	if (cursor.failed || !size || start >= UNWIND_NO_ADDRESS ||
	    size >= UNWIND_NO_ADDRESS - start)
		return;
	function = (struct eh_function){start, start + size, common, cursor.at, cursor.end};
	g_array_append_val(frame->functions, function);
}

static int read_entries(struct eh_frame *frame, const struct machine *machine, uint64_t address,
			size_t size)
{
	const unsigned char ident[EI_NIDENT] = {[EI_CLASS] = ELFCLASS64, [EI_DATA] = ELFDATA2LSB};
	Elf_Data data = {.d_buf = frame->bytes, .d_size = size};

	for (Dwarf_Off offset = 0, next = 0; offset < size; offset = next) {
		Dwarf_CFI_Entry entry;
		int status = dwarf_next_cfi(ident, &data, true, offset, &next, &entry);

		if (status > 0 || next <= offset)
			break;
		if (status < 0)
			continue;
		if (dwarf_cfi_cie_p(&entry))
			add_common(frame, machine, offset, &entry.cie);
		else
			add_function(frame, &entry.fde, address + (entry.fde.start - frame->bytes));
		if (frame->functions->len > MAX_FUNCTIONS ||
		    g_hash_table_size(frame->commons) > MAX_COMMONS)
			return -E2BIG;
	}
	return 0;
}

static bool fits_in_memory(size_t size)
{
	size_t needed = size + MIN(size / MIN_FDE_BYTES, MAX_FUNCTIONS) * BYTES_PER_FUNCTION;

	return needed <= SPARE_BYTES || memory_has_room(needed);
}

int eh_frame_read(struct elf_file *file, struct eh_frame *frame)
{
	const struct machine *machine = machine_of(file);
	struct elf_range range;
	uint64_t offset;
	ssize_t size;

	frame->functions = g_array_new(false, false, sizeof(struct eh_function));
	frame->commons = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
	frame->bytes = nullptr;
	if (!machine ||
	    (elf_file_section(file, ".eh_frame", &range) && locate_by_segment(file, &range)) ||
	    elf_file_address_to_offset(file, range.address, &offset))
		return 0;
	if (range.size > MAX_BYTES || !fits_in_memory(range.size))
		return -E2BIG;
	frame->bytes = g_malloc0(range.size + SLACK_BYTES);
	size = pread(elf_file_descriptor(file), frame->bytes, range.size, (off_t)offset);
	return size > 0 ? read_entries(frame, machine, range.address, size) : 0;
}

void eh_frame_clear(struct eh_frame *frame)
{
	g_array_unref(frame->functions);
	g_hash_table_unref(frame->commons);
	g_free(frame->bytes);
}
