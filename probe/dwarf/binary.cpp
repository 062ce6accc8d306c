#include "probe/dwarf/binary.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "support/error.hpp"
#include "support/text.hpp"

namespace jitcheck::probe {
namespace {

constexpr const char* kWhereDebugInfoIs =
    "For a Debian kernel, install its linux-image-*-dbg package and name "
    "/usr/lib/debug/boot/vmlinux-VERSION, or the module under /usr/lib/debug/lib/modules. Build "
    "your own kernel with CONFIG_DEBUG_INFO_DWARF5 and a program with -g. Separate debug info is "
    "found by build ID under /usr/lib/debug, or by .gnu_debuglink beside the file";

struct ElfSection {
  GElf_Shdr header{};
  Elf_Data* data = nullptr;

  [[nodiscard]] std::string_view bytes() const {
    if (data == nullptr || data->d_buf == nullptr) return {};
    return {static_cast<const char*>(data->d_buf), data->d_size};
  }
};

ElfSection section_named(Elf* elf, std::string_view name) {
  std::size_t names = 0;
  elf_getshdrstrndx(elf, &names);
  for (Elf_Scn* each = nullptr; (each = elf_nextscn(elf, each)) != nullptr;) {
    GElf_Shdr header{};
    gelf_getshdr(each, &header);
    const char* found = elf_strptr(elf, names, header.sh_name);
    if (found != nullptr && found == name) return {header, elf_getdata(each, nullptr)};
  }
  return {};
}

}  // namespace

Binary::Binary(const fs::path& path, std::string title) : path_(path), title_(std::move(title)) {
  open();
  Dwarf_CU* unit = nullptr;
  std::uint8_t type = 0;
  Dwarf_Die top, split;
  while (dwarf_ != nullptr &&
         dwarf_get_units(dwarf_, unit, &unit, nullptr, &type, &top, &split) == 0) {
    if (type == DW_UT_skeleton && split.addr == nullptr) {
      throw InputError("{}: its debug info is split, and a .dwo file is not where it was built",
                       title_);
    }
    if (type != DW_UT_type) units_.emplace_back(type == DW_UT_skeleton ? split : top);
  }
  if (units_.empty()) throw InputError("{}: it has no debug info. {}", title_, kWhereDebugInfoIs);
  read_symbols();
  if (kind_ == Kind::module) relocate_unwind_table();
}

void Binary::open() {
  static constexpr Dwfl_Callbacks kCallbacks{dwfl_build_id_find_elf, dwfl_standard_find_debuginfo,
                                             dwfl_offline_section_address, nullptr};
  if (access(path_.c_str(), R_OK) != 0) throw InputError("{}: {}", title_, std::strerror(errno));
  if (!fs::is_regular_file(path_)) throw InputError("{}: it is not a file", title_);
  session_.reset(dwfl_begin(&kCallbacks));
  module_ = dwfl_report_offline(session_.get(), "", fs::absolute(path_).c_str(), -1);
  dwfl_report_end(session_.get(), nullptr, nullptr);
  elf_ = module_ != nullptr ? dwfl_module_getelf(module_, &elf_bias_) : nullptr;
  GElf_Ehdr header;
  if (elf_ == nullptr || gelf_getehdr(elf_, &header) == nullptr) {
    throw InputError("{}: it cannot be read as an ELF file ({}). {}", title_, dwfl_errmsg(-1),
                     kWhereDebugInfoIs);
  }
  if ((header.e_machine != EM_AARCH64 && header.e_machine != EM_X86_64) ||
      header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB)
    throw InputError("{}: it is neither for little-endian arm64 nor for x86-64", title_);
  if (std::size_t sections = 0;
      header.e_shoff != 0 && (elf_getshdrnum(elf_, &sections) != 0 || sections == 0))
    throw InputError("{}: it is cut short", title_);
  if (header.e_machine == EM_X86_64) architecture_ = Architecture::x86_64;
  if (as_signed(section_named(elf_, ".text").header.sh_addr) < 0) kind_ = Kind::kernel;
  if (header.e_type == ET_REL) kind_ = Kind::module;
  dwarf_ = dwfl_module_getdwarf(module_, &dwarf_bias_);
}

void Binary::read_symbols() {
  const int count = dwfl_module_getsymtab(module_);
  for (int index = 1; index < count; ++index) {
    GElf_Sym symbol;
    GElf_Addr address = 0;
    GElf_Word section = SHN_UNDEF;
    const char* name =
        dwfl_module_getsym_info(module_, index, &symbol, &address, &section, nullptr, nullptr);
    if (name == nullptr || section == SHN_UNDEF || symbol.st_size == 0) continue;
    const int type = GELF_ST_TYPE(symbol.st_info);
    if (type == STT_FUNC || type == STT_OBJECT)
      symbols_.push_back({{address - dwarf_bias_, symbol.st_size},
                          name,
                          type == STT_FUNC,
                          GELF_ST_BIND(symbol.st_info) != STB_LOCAL,
                          section});
  }
  std::ranges::sort(symbols_, {}, [](const Symbol& each) {
    return std::tuple(each.range.start, each.is_global, each.name.data());
  });
}

// libdwfl applies no PC-relative relocation, so each entry would describe some other code.
void Binary::relocate_unwind_table() const {
  const ElfSection table = section_named(elf_, ".eh_frame");
  const ElfSection relocations = section_named(elf_, ".rela.eh_frame");
  const Word relative = architecture_ == Architecture::arm64 ? R_AARCH64_PREL32 : R_X86_64_PC32;
  GElf_Rela each;
  for (int index = 0; gelf_getrela(relocations.data, index, &each) != nullptr; ++index) {
    GElf_Sym symbol;
    GElf_Addr address = 0;
    if (GELF_R_TYPE(each.r_info) != relative ||
        !Range{0, table.bytes().size()}.holds(each.r_offset, 4) ||
        dwfl_module_getsym_info(module_, GELF_R_SYM(each.r_info), &symbol, &address, nullptr,
                                nullptr, nullptr) == nullptr)
      continue;
    const std::uint32_t distance =
        address - elf_bias_ + each.r_addend - table.header.sh_addr - each.r_offset;
    std::memcpy(static_cast<char*>(table.data->d_buf) + each.r_offset, &distance, sizeof distance);
  }
}

std::string Binary::module_name() const {
  if (kind_ != Kind::module) return "";
  for (const std::string_view entry : split(section_named(elf_, ".modinfo").bytes(), '\0')) {
    if (entry.starts_with("name=")) return std::string(entry.substr(entry.find('=') + 1));
  }
  const std::string file = path_.filename();
  return file.contains(".ko") ? replace_all(file.substr(0, file.find(".ko")), "-", "_") : "";
}

std::string_view Binary::debug_section(std::string_view name) const {
  return section_named(dwarf_getelf(dwarf_), name).bytes();
}

const Symbol* Binary::symbol_at(Word address) const {
  const auto after = std::ranges::upper_bound(symbols_, address, {},
                                              [](const Symbol& each) { return each.range.start; });
  return after != symbols_.begin() && after[-1].range.holds(address) ? &after[-1] : nullptr;
}

std::size_t Binary::symbols_named(std::string_view name) const {
  if (name_counts_.empty()) {
    for (const Symbol& symbol : symbols_) ++name_counts_[symbol.name];
  }
  return name_counts_[name];
}

std::optional<Word> Binary::file_offset_of(Word address) const {
  const Word linked = address + dwarf_bias_ - elf_bias_;
  GElf_Phdr segment;
  for (int index = 0; gelf_getphdr(elf_, index, &segment) != nullptr; ++index) {
    if (segment.p_type == PT_LOAD && Range{segment.p_vaddr, segment.p_filesz}.holds(linked) &&
        section_named(elf_, ".text").header.sh_type != SHT_NOBITS)
      return linked - segment.p_vaddr + segment.p_offset;
  }
  return std::nullopt;
}

std::string_view Binary::code_at(Word address) const {
  const Word linked = address + dwarf_bias_ - elf_bias_;
  for (Elf_Scn* each = nullptr; (each = elf_nextscn(elf_, each)) != nullptr;) {
    GElf_Shdr header{};
    gelf_getshdr(each, &header);
    if ((header.sh_flags & SHF_EXECINSTR) == 0 ||
        !Range{header.sh_addr, header.sh_size}.holds(linked))
      continue;
    const std::string_view bytes = ElfSection{header, elf_getdata(each, nullptr)}.bytes();
    return bytes.substr(std::min(linked - header.sh_addr, bytes.size()));
  }
  return {};
}

std::vector<Dwarf_Op> Binary::frame_address_at(Word address) const {
  for (const auto table_of : {dwfl_module_dwarf_cfi, dwfl_module_eh_cfi}) {
    Dwarf_Addr bias = 0;
    Dwarf_CFI* table = table_of(module_, &bias);
    Dwarf_Frame* frame = nullptr;
    if (table == nullptr || dwarf_cfi_addrframe(table, address + dwarf_bias_ - bias, &frame) != 0)
      continue;
    const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> owner(frame, std::free);
    Dwarf_Op* operations = nullptr;
    std::size_t count = 0;
    if (dwarf_frame_cfa(frame, &operations, &count) == 0) return {operations, operations + count};
  }
  return {};
}

}  // namespace jitcheck::probe
