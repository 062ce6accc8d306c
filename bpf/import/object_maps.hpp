// Reads the map definitions of a BPF ELF object.
#pragma once

#include "bpf/import/draft.hpp"
#include "bpf/import/elf_file.hpp"

namespace jitcheck::importers {

struct ObjectMap {
  Draft::Map map;
  std::map<std::uint32_t, std::size_t> programs;  // the symbol in each slot of a program array
};

// Those of the sections `.maps` and `maps`, by the index of their symbol. Throws bpf::InvalidCase.
std::map<std::size_t, ObjectMap> maps_in(std::string_view bytes, const ElfFile& elf);

}  // namespace jitcheck::importers
