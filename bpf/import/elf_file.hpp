// The parts of a BPF ELF object that libbpf does not show.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/word.hpp"

namespace jitcheck::importers {

struct ElfFile {
  struct Symbol {
    std::string name;
    std::size_t section = 0;  // 0 for an extern
    Word offset = 0, size = 0;
    bool is_function = false, is_global = false;
  };
  struct Section {
    std::string name, bytes;
    Word size = 0;  // more than its bytes for .bss
    bool is_code = false;
    std::map<Word, std::size_t> relocations;  // the symbol for each offset
  };

  // Throws bpf::InvalidCase.
  explicit ElfFile(std::string_view bytes);

  std::vector<Section> sections;
  std::vector<Symbol> symbols;
};

}  // namespace jitcheck::importers
