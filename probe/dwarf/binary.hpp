// Opens an ELF file with its DWARF, symbols and unwind tables.
#pragma once

#include <elfutils/libdwfl.h>

#include <memory>
#include <unordered_map>

#include "probe/dwarf/die.hpp"
#include "support/files.hpp"

namespace jitcheck::probe {

struct Symbol {
  Range range;
  std::string_view name;
  bool is_function = false;
  bool is_global = false;
  unsigned section = 0;

  // The bytes before an x86 function have a symbol too.
  [[nodiscard]] bool is_padding() const {
    return name.starts_with("__pfx_") || name.starts_with("__cfi_");
  }
};

// An ELF file with its debug info. All addresses are those of the debug info.
class Binary {
 public:
  enum class Kind : std::uint8_t { kernel, module, program };
  enum class Architecture : std::uint8_t { arm64, x86_64 };

  // Throws InputError. `title` stands for the file in messages.
  Binary(const fs::path& path, std::string title);

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] const std::string& title() const { return title_; }
  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] Architecture architecture() const { return architecture_; }
  // Empty for an object that is no module.
  [[nodiscard]] std::string module_name() const;

  [[nodiscard]] Dwarf* dwarf() const { return dwarf_; }
  [[nodiscard]] const std::vector<Die>& units() const { return units_; }
  // Empty if there is none of that name.
  [[nodiscard]] std::string_view debug_section(std::string_view name) const;

  // By address.
  [[nodiscard]] const std::vector<Symbol>& symbols() const { return symbols_; }
  [[nodiscard]] const Symbol* symbol_at(Word address) const;
  [[nodiscard]] std::size_t symbols_named(std::string_view name) const;
  // Nothing for a file that holds only debug info.
  [[nodiscard]] std::optional<Word> file_offset_of(Word address) const;
  // To the end of its section. Empty if the file has no code there.
  [[nodiscard]] std::string_view code_at(Word address) const;

  // The DWARF expression for the canonical frame address there. Empty if it is not described.
  [[nodiscard]] std::vector<Dwarf_Op> frame_address_at(Word address) const;

 private:
  void open();
  void read_symbols();
  void relocate_unwind_table() const;

  fs::path path_;
  std::string title_;
  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_{nullptr, dwfl_end};
  Dwfl_Module* module_ = nullptr;
  Elf* elf_ = nullptr;
  Dwarf* dwarf_ = nullptr;
  Dwarf_Addr elf_bias_ = 0, dwarf_bias_ = 0;
  Kind kind_ = Kind::program;
  Architecture architecture_ = Architecture::arm64;
  std::vector<Die> units_;
  std::vector<Symbol> symbols_;
  mutable std::unordered_map<std::string_view, std::size_t> name_counts_;
};

}  // namespace jitcheck::probe
