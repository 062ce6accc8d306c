#include "kernel/hosted/syscall/btf_ids.hpp"

#include <llvm/Object/ELFObjectFile.h>

#include <cstring>

#include "support/text.hpp"

namespace jitcheck::host {
namespace {

// Such a symbol is __BTF_ID__KIND__NAME__NUMBER, or __BTF_ID__set__NAME.
constexpr std::string_view kIdPrefix = "__BTF_ID__";

struct IdSymbol {
  std::string kind, name;
  std::size_t offset = 0, size = 0;  // in the file
};

std::vector<IdSymbol> id_symbols_in(const std::string& file) {
  const auto object = llvm::cantFail(llvm::object::ELF64LEObjectFile::create({file, "library"}));
  std::vector<IdSymbol> symbols;
  for (const llvm::object::ELFSymbolRef symbol : object.symbols()) {
    std::string_view name = llvm::cantFail(symbol.getName());
    if (!name.starts_with(kIdPrefix)) continue;
    name.remove_prefix(kIdPrefix.size());
    const llvm::object::ELFSectionRef section(*llvm::cantFail(symbol.getSection()));
    const std::size_t start = name.find("__") + 2;
    symbols.push_back(
        {std::string(name.substr(0, start - 2)),
         std::string(name.substr(start, name.rfind("__") - start)),
         section.getOffset() + llvm::cantFail(symbol.getAddress()) - section.getAddress(),
         symbol.getSize()});
  }
  return symbols;
}

// A set starts with its count and is searched by bisection. Its header is as long as an entry.
template <std::size_t Words>
void finish_set(char* set, std::size_t size) {
  std::vector<std::array<std::uint32_t, Words>> entries((size / sizeof(std::uint32_t) / Words) - 1);
  const std::size_t header = Words * sizeof(std::uint32_t);
  if (!entries.empty()) std::memcpy(entries.data(), set + header, size - header);
  std::erase_if(entries, [](const auto& entry) { return entry[0] == 0; });
  std::ranges::sort(entries);
  const auto count = static_cast<std::uint32_t>(entries.size());
  std::memcpy(set, &count, sizeof count);
  if (count != 0) std::memcpy(set + header, entries.data(), count * header);
}

}  // namespace

void resolve_btf_ids(const fs::path& library, const loader::KernelBtf& btf) {
  constexpr std::array<std::string_view, 4> kKindNames{"func", "struct", "union", "typedef"};
  std::string file = read_file(library);
  const std::vector<IdSymbol> symbols = id_symbols_in(file);
  for (const IdSymbol& symbol : symbols) {
    const auto* kind = std::ranges::find(kKindNames, symbol.kind);
    if (kind == kKindNames.end()) continue;
    const std::uint32_t id =
        btf.find(static_cast<loader::KernelBtf::Kind>(kind - kKindNames.begin()), symbol.name);
    std::memcpy(&file[symbol.offset], &id, sizeof id);
  }
  for (const IdSymbol& symbol : symbols) {
    if (symbol.kind == "set") finish_set<1>(&file[symbol.offset], symbol.size);
    if (symbol.kind == "set8") finish_set<2>(&file[symbol.offset], symbol.size);
  }
  write_file(library, file);
}

}  // namespace jitcheck::host
