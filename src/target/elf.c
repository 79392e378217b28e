#include "target/elf.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <stdckdint.h>
#include <string.h>
#include <unistd.h>

#define MAX_SEGMENTS 256
#define MAX_DYNAMIC_ENTRIES 1024
#define MAX_HASH_CHAIN 4096
#define MAX_NOTE_BYTES (4 << 20)
#define MAX_BUILD_ID_BYTES 64
#define MAX_TABLE_BYTES (256 << 20)
#define MAX_NAME 256
#define VERSION_HIDDEN 0x8000

struct elf_file {
	int fd;
	Elf *handle;
	Elf64_Ehdr header;
	Elf64_Phdr *segments;
	/* From the dynamic segment; 0 if absent. */
	uint64_t symbols, strings, versions, gnu_hash, sysv_hash;
};

static int read_at(const struct elf_file *file, uint64_t offset, void *buffer, size_t size)
{
	return pread(file->fd, buffer, size, (off_t)offset) == (ssize_t)size ? 0 : -ENOEXEC;
}

static void read_dynamic_segment(struct elf_file *file)
{
	const Elf64_Phdr *segment = elf_file_segment(file, PT_DYNAMIC);
	Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES];
	size_t count = segment ? MIN(segment->p_filesz / sizeof(*entries), MAX_DYNAMIC_ENTRIES) : 0;

	if (!count || read_at(file, segment->p_offset, entries, count * sizeof(*entries)))
		return;
	for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++) {
		uint64_t address = entries[i].d_un.d_ptr;

		if (entries[i].d_tag == DT_SYMTAB)
			file->symbols = address;
		else if (entries[i].d_tag == DT_STRTAB)
			file->strings = address;
		else if (entries[i].d_tag == DT_VERSYM)
			file->versions = address;
		else if (entries[i].d_tag == DT_GNU_HASH)
			file->gnu_hash = address;
		else if (entries[i].d_tag == DT_HASH)
			file->sysv_hash = address;
	}
}

static int read_headers(struct elf_file *file)
{
	Elf64_Ehdr *header = &file->header;

	if (read_at(file, 0, header, sizeof(*header)) ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
	    header->e_phnum > MAX_SEGMENTS)
		return -ENOEXEC;
	file->segments = g_new(Elf64_Phdr, header->e_phnum + 1);
	return read_at(file, header->e_phoff, file->segments, header->e_phnum * sizeof(Elf64_Phdr));
}

int elf_file_open(int fd, struct elf_file **file)
{
	struct elf_file *opened = g_new0(struct elf_file, 1);

	opened->fd = fd;
	if (read_headers(opened)) {
		elf_file_close(opened);
		return -ENOEXEC;
	}
	read_dynamic_segment(opened);
	*file = opened;
	return 0;
}

int elf_file_open_mapping(const struct process *process, const struct mapping *mapping,
			  struct elf_file **file)
{
	int fd = process_open_mapping(process, mapping);

	return fd < 0 ? fd : elf_file_open(fd, file);
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->handle);
	close(file->fd);
	g_free(file->segments);
	g_free(file);
}

int elf_file_descriptor(const struct elf_file *file)
{
	return file->fd;
}

Elf *elf_file_handle(struct elf_file *file)
{
	/* libelf allocates by the section count, and an extended count has no bound. */
	bool extended_count = file->header.e_shoff && !file->header.e_shnum;

	if (!file->handle && !extended_count) {
		elf_version(EV_CURRENT);
		file->handle = elf_begin(file->fd, ELF_C_READ, nullptr);
	}
	return file->handle;
}

const Elf64_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type)
{
	for (int i = 0; i < file->header.e_phnum; i++)
		if (file->segments[i].p_type == type)
			return &file->segments[i];
	return nullptr;
}

struct elf_range elf_file_zeroed_range(const struct elf_file *file)
{
	struct elf_range largest = {};

	for (int i = 0; i < file->header.e_phnum; i++) {
		const Elf64_Phdr *segment = &file->segments[i];

		if (segment->p_type == PT_LOAD &&
		    segment->p_memsz > segment->p_filesz + largest.size)
			largest = (struct elf_range){segment->p_vaddr + segment->p_filesz,
						     segment->p_memsz - segment->p_filesz};
	}
	return largest;
}

static const Elf64_Phdr *segment_holding(const struct elf_file *file, uint64_t address)
{
	for (int i = 0; i < file->header.e_phnum; i++) {
		const Elf64_Phdr *segment = &file->segments[i];

		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			return segment;
	}
	return nullptr;
}

int elf_file_address_to_offset(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
	const Elf64_Phdr *segment = segment_holding(file, address);

	if (!segment)
		return -ENOENT;
	*offset = address - segment->p_vaddr + segment->p_offset;
	return 0;
}

uint64_t elf_file_bytes_from(const struct elf_file *file, uint64_t address)
{
	const Elf64_Phdr *segment = segment_holding(file, address);

	return segment ? segment->p_filesz - (address - segment->p_vaddr) : 0;
}

int elf_file_load_bias(const struct elf_file *file, const struct mapping *mapping, uint64_t *bias)
{
	uint64_t page_mask = (uint64_t)getpagesize() - 1;

	/* Neighbouring segments can share a page of the file; permissions tell them apart. */
	for (int i = file->header.e_phnum - 1; i >= 0; i--) {
		const Elf64_Phdr *segment = &file->segments[i];

		if (segment->p_type != PT_LOAD ||
		    !!(segment->p_flags & PF_X) != mapping->executable ||
		    mapping->offset < (segment->p_offset & ~page_mask) ||
		    mapping->offset >= segment->p_offset + segment->p_filesz)
			continue;
		*bias = mapping->start - mapping->offset + segment->p_offset - segment->p_vaddr;
		return 0;
	}
	return -ENOENT;
}

int elf_file_read(const struct elf_file *file, uint64_t address, void *buffer, size_t size)
{
	uint64_t offset;
	int error = elf_file_address_to_offset(file, address, &offset);

	return error ? error : read_at(file, offset, buffer, size);
}

static int read_element(const struct elf_file *file, uint64_t table, uint64_t index, void *element,
			size_t size)
{
	return elf_file_read(file, table + index * size, element, size);
}

static bool match_export(const struct elf_file *file, uint64_t index, const char *name,
			 struct elf_range *found)
{
	size_t size = strlen(name) + 1;
	char text[MAX_NAME];
	uint16_t version = 0;
	Elf64_Sym symbol;

	if (size > sizeof(text) ||
	    read_element(file, file->symbols, index, &symbol, sizeof(symbol)) ||
	    symbol.st_shndx == SHN_UNDEF ||
	    elf_file_read(file, file->strings + symbol.st_name, text, size) ||
	    memcmp(text, name, size) != 0)
		return false;
	if (file->versions && read_element(file, file->versions, index, &version, sizeof(version)))
		return false;
	if (version & VERSION_HIDDEN)
		return false;
	*found = (struct elf_range){symbol.st_value, symbol.st_size};
	return true;
}

static int find_by_gnu_hash(const struct elf_file *file, const char *name, struct elf_range *symbol)
{
	struct {
		uint32_t buckets, first_symbol, bloom_words, bloom_shift;
	} table;
	uint32_t hash = (uint32_t)elf_gnu_hash(name);
	uint32_t index, link = 0;
	uint64_t buckets;

	if (elf_file_read(file, file->gnu_hash, &table, sizeof(table)) || !table.buckets)
		return -ENOENT;
	buckets = file->gnu_hash + sizeof(table) + table.bloom_words * sizeof(uint64_t);
	if (read_element(file, buckets, hash % table.buckets, &index, sizeof(index)) || !index)
		return -ENOENT;
	for (int step = 0; step < MAX_HASH_CHAIN && !(link & 1); step++, index++) {
		if (read_element(file, buckets,
				 (uint64_t)table.buckets + index - table.first_symbol, &link,
				 sizeof(link)))
			break;
		if ((link | 1) == (hash | 1) && match_export(file, index, name, symbol))
			return 0;
	}
	return -ENOENT;
}

static int find_by_sysv_hash(const struct elf_file *file, const char *name,
			     struct elf_range *symbol)
{
	uint64_t links = file->sysv_hash + 2 * sizeof(uint32_t);
	uint32_t buckets, index;
	uint64_t link;

	if (elf_file_read(file, file->sysv_hash, &buckets, sizeof(buckets)) || !buckets)
		return -ENOENT;
	link = elf_hash(name) % buckets;
	for (int step = 0; step < MAX_HASH_CHAIN; step++) {
		if (read_element(file, links, link, &index, sizeof(index)) || !index)
			break;
		if (match_export(file, index, name, symbol))
			return 0;
		link = (uint64_t)buckets + index;
	}
	return -ENOENT;
}

int elf_file_dynamic_symbol(const struct elf_file *file, const char *name, struct elf_range *symbol)
{
	if (file->gnu_hash)
		return find_by_gnu_hash(file, name, symbol);
	return file->sysv_hash ? find_by_sysv_hash(file, name, symbol) : -ENOENT;
}

/* libelf reads a section whole, and a sparse file can claim any size. */
static Elf_Data *table_data(Elf_Scn *section)
{
	const Elf64_Shdr *header = elf64_getshdr(section);
	Elf_Data *data;

	if (!header || header->sh_size > MAX_TABLE_BYTES || (header->sh_flags & SHF_COMPRESSED))
		return nullptr;
	data = elf_getdata(section, nullptr);
	return data && data->d_buf ? data : nullptr;
}

static bool is_named(const Elf_Data *strings, size_t offset, const char *name)
{
	size_t size = strlen(name) + 1;

	return offset + size <= strings->d_size &&
	       memcmp((const char *)strings->d_buf + offset, name, size) == 0;
}

/* The first section of a type, or else the first with a name. */
static Elf_Scn *find_section(struct elf_file *file, uint32_t type, const char *name)
{
	Elf *elf = elf_file_handle(file);
	Elf_Data *names = name ? table_data(elf_getscn(elf, file->header.e_shstrndx)) : nullptr;
	Elf_Scn *section = nullptr;

	while ((section = elf_nextscn(elf, section))) {
		const Elf64_Shdr *header = elf64_getshdr(section);

		if (!header)
			return nullptr;
		if (name ? names && is_named(names, header->sh_name, name)
			 : header->sh_type == type)
			break;
	}
	return section;
}

int elf_file_static_symbol(struct elf_file *file, const char *name, struct elf_range *symbol)
{
	Elf_Scn *section = find_section(file, SHT_SYMTAB, nullptr);
	Elf_Data *table = table_data(section);
	Elf_Data *names =
		table ? table_data(elf_getscn(file->handle, elf64_getshdr(section)->sh_link))
		      : nullptr;

	for (size_t i = 0; names && i < table->d_size / sizeof(Elf64_Sym); i++) {
		const Elf64_Sym *entry = (const Elf64_Sym *)table->d_buf + i;

		if (entry->st_shndx != SHN_UNDEF && is_named(names, entry->st_name, name)) {
			*symbol = (struct elf_range){entry->st_value, entry->st_size};
			return 0;
		}
	}
	return -ENOENT;
}

int elf_file_section(struct elf_file *file, const char *name, struct elf_range *section)
{
	const Elf64_Shdr *header = elf64_getshdr(find_section(file, SHT_NULL, name));

	if (!header)
		return -ENOENT;
	*section = (struct elf_range){header->sh_addr, header->sh_size};
	return 0;
}

/* libdw reads whole every note section or, in a file without sections, every note segment. */
static bool has_modest_notes(Elf *elf)
{
	Elf_Scn *section = elf_nextscn(elf, nullptr);
	uint64_t room = MAX_NOTE_BYTES;

	if (!section)
		return false;
	for (; section; section = elf_nextscn(elf, section)) {
		const Elf64_Shdr *header = elf64_getshdr(section);

		if (!header ||
		    (header->sh_type == SHT_NOTE && ckd_sub(&room, room, header->sh_size)))
			return false;
	}
	return true;
}

char *elf_file_build_id(struct elf_file *file)
{
	Elf *elf = elf_file_handle(file);
	const void *id;
	ssize_t size = has_modest_notes(elf) ? dwelf_elf_gnu_build_id(elf, &id) : 0;
	GString *text;

	if (size < 2 || size > MAX_BUILD_ID_BYTES)
		return nullptr;
	text = g_string_new(nullptr);
	for (ssize_t i = 0; i < size; i++)
		g_string_append_printf(text, "%02x", ((const uint8_t *)id)[i]);
	return g_string_free(text, false);
}
