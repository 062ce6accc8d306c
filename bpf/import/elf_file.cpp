#include "bpf/import/elf_file.hpp"

#include <gelf.h>

#include <memory>

#include "bpf/case/case.hpp"

namespace jitcheck::importers {
namespace {

void require_of_object(bool holds, const char* complaint) {
  if (!holds) throw bpf::InvalidCase(0, complaint);
}

constexpr const char* kDamaged = "this ELF object is truncated or damaged";

std::string string_at(Elf* elf, std::size_t table, std::size_t offset) {
  const char* text = elf_strptr(elf, table, offset);
  return text != nullptr ? text : "";
}

}  // namespace

ElfFile::ElfFile(std::string_view bytes) {
  require_of_object(bytes.size() >= sizeof(Elf64_Ehdr), kDamaged);
  require_of_object(bytes[EI_DATA] != ELFDATA2MSB,
                    "this object is big-endian; compile it with -target bpfel");
  elf_version(EV_CURRENT);
  std::string image(bytes);
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_memory(image.data(), image.size()), elf_end);
  GElf_Ehdr header{};
  require_of_object(elf && gelf_getehdr(elf.get(), &header) != nullptr, kDamaged);
  require_of_object(header.e_machine == EM_BPF && bytes[EI_CLASS] == ELFCLASS64,
                    "this ELF file is not for BPF");
  require_of_object(header.e_shnum != 0 && Range{0, bytes.size()}.holds(
                                               header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)),
                    kDamaged);
  sections.resize(header.e_shnum);
  for (std::size_t index = 1; index < sections.size(); ++index) {
    Elf_Scn* part = elf_getscn(elf.get(), index);
    GElf_Shdr about{};
    Elf_Data* data = gelf_getshdr(part, &about) != nullptr ? elf_getdata(part, nullptr) : nullptr;
    require_of_object(data != nullptr, kDamaged);
    Section& section = sections[index];
    section.name = string_at(elf.get(), header.e_shstrndx, about.sh_name);
    section.size = about.sh_size;
    section.is_code = (about.sh_flags & SHF_EXECINSTR) != 0;
    if (data->d_buf != nullptr)
      section.bytes.assign(static_cast<const char*>(data->d_buf), data->d_size);
    GElf_Sym symbol{};
    for (int at = 0; about.sh_type == SHT_SYMTAB && gelf_getsym(data, at, &symbol) != nullptr;
         ++at) {
      symbols.push_back({string_at(elf.get(), about.sh_link, symbol.st_name),
                         symbol.st_shndx < sections.size() ? symbol.st_shndx : 0U, symbol.st_value,
                         symbol.st_size, GELF_ST_TYPE(symbol.st_info) == STT_FUNC,
                         GELF_ST_BIND(symbol.st_info) != STB_LOCAL});
    }
    GElf_Rel relocation{};
    for (int at = 0; about.sh_type == SHT_REL && about.sh_info < sections.size() &&
                     gelf_getrel(data, at, &relocation) != nullptr;
         ++at)
      sections[about.sh_info].relocations[relocation.r_offset] = GELF_R_SYM(relocation.r_info);
  }
  for (const Section& section : sections) {
    for (const auto& [offset, symbol] : section.relocations)
      require_of_object(symbol < symbols.size(), kDamaged);
  }
}

}  // namespace jitcheck::importers
