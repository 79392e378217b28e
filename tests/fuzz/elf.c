/* Every look-up, on a damaged ELF file. */
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "target/elf.h"

/* Sound headers for the input to be laid over, so that no seed file is needed to get past them. */
static const struct skeleton {
	Elf64_Ehdr header;
	Elf64_Phdr segments[2];
	Elf64_Dyn dynamic[5];
	uint32_t gnu_hash[6], sysv_hash[6];
	Elf64_Sym symbols[2];
	Elf64_Shdr sections[3];
	char strings[16];
} skeleton = {
#define AT(member) offsetof(struct skeleton, member)
	.header = {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
		   .e_phoff = AT(segments),
		   .e_phnum = 2,
		   .e_shoff = AT(sections),
		   .e_shentsize = sizeof(Elf64_Shdr),
		   .e_shnum = 3,
		   .e_shstrndx = 2},
	.segments = {{.p_type = PT_LOAD, .p_filesz = sizeof(skeleton)},
		     {.p_type = PT_DYNAMIC,
		      .p_offset = AT(dynamic),
		      .p_filesz = sizeof(skeleton.dynamic)}},
	.dynamic = {{DT_SYMTAB, {AT(symbols)}},
		    {DT_STRTAB, {AT(strings)}},
		    {DT_HASH, {AT(sysv_hash)}},
		    {DT_GNU_HASH, {AT(gnu_hash)}},
		    {DT_VERSYM, {AT(symbols)}}},
	.gnu_hash = {1, 1, 0, 0, 1, 5381 * 33 + 'a'},
	.sysv_hash = {1, 2, 1},
	.symbols = {[1] = {.st_name = 1, .st_shndx = 1}},
	.sections = {[1] = {.sh_type = SHT_SYMTAB,
			    .sh_offset = AT(symbols),
			    .sh_size = sizeof(skeleton.symbols),
			    .sh_link = 2},
		     [2] = {.sh_name = 1,
			    .sh_type = SHT_STRTAB,
			    .sh_offset = AT(strings),
			    .sh_size = sizeof(skeleton.strings)}},
	.strings = "\0a",
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct mapping mapping = {.start = 0x10000, .end = 0x20000};
	struct skeleton damaged = skeleton;
	uint8_t *bytes = (uint8_t *)&damaged;
	int fd = memfd_create("input", 0);
	struct elf_range found = {};
	struct elf_file *file;
	uint64_t word;

	/* Two bytes of position, and the byte to put there. */
	for (size_t i = 0; i + 3 <= size; i += 3)
		bytes[(data[i] | data[i + 1] << 8) % sizeof(damaged)] = data[i + 2];
	if (write(fd, bytes, sizeof(damaged)) < 0)
		abort();
	if (elf_file_open(fd, &file))
		return 0;
	elf_file_dynamic_symbol(file, "a", &found);
	(void)elf_file_read(file, found.address, &word, sizeof(word));
	elf_file_static_symbol(file, "a", &found);
	elf_file_section(file, "a", &found);
	elf_file_load_bias(file, &mapping, &word);
	elf_file_zeroed_range(file);
	elf_file_close(file);
	return 0;
}
