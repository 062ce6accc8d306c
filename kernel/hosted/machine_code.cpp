#include "kernel/hosted/machine_code.hpp"

#include <llvm/Object/ELFObjectFile.h>

#include "kernel/hosted/address_map.hpp"
#include "support/cache.hpp"
#include "support/error.hpp"
#include "support/process.hpp"
#include "support/text.hpp"
#include "support/toolchain.hpp"

namespace jitcheck::host {
namespace {

using ElfFile = llvm::object::ELF64LEObjectFile;

ElfFile open_elf(const std::string& content, const fs::path& path) {
  auto file = ElfFile::create({content, "code"});
  if (!file)
    throw InputError("{}: not a valid ELF file: {}", path.string(),
                     llvm::toString(file.takeError()));
  return std::move(*file);
}

bool has_flag(const llvm::object::SymbolRef& symbol, unsigned flag) {
  return (llvm::cantFail(symbol.getFlags()) & flag) != 0;
}

}  // namespace

fs::path link_machine_code(const std::vector<fs::path>& objects, Range area,
                           const std::map<std::string, Word>& known) {
  constexpr const char* kLinked = "code.elf";
  std::string script, contents;
  for (const fs::path& path : objects) {
    const std::string content = read_file(path);
    contents += content;
    const ElfFile object = open_elf(content, path);
    for (const llvm::object::SymbolRef& symbol : object.symbols()) {
      if (!has_flag(symbol, llvm::object::SymbolRef::SF_Undefined)) continue;
      const std::string name = llvm::cantFail(symbol.getName()).str();
      script += std::format("PROVIDE(\"{}\" = {:#x});\n", name,
                            known.contains(name) ? known.at(name) : kMissingSymbols.start);
    }
  }
  script += std::format(
      "SECTIONS {{ .text {:#x} : {{ *(.text .text.* .*.text .rodata .rodata.*) }} "
      "/DISCARD/ : {{ *(.note* .eh_frame* .discard* .export_symbol __patchable*) }} }} "
      "ASSERT(SIZEOF(.text) <= {}, \"the code is too long for jitcheck\")",
      area.start, area.size);
  return get_cached_directory(
             "machine-code", script + contents,
             [&](const fs::path& directory) {
               write_file(directory / "script", script);
               std::vector<std::string> arguments{
                   llvm_tool("ld.lld"), "--entry=0", "--nmagic", "-T", "script", "-o", kLinked};
               arguments.append_range(objects);
               const auto result = run_sandboxed({arguments, directory}, {objects});
               if (!result.ok)
                 throw InputError("the JIT's assembly does not link:\n{}",
                                  last_lines(result.errors, 20));
             }) /
         kLinked;
}

MachineCode read_machine_code(const fs::path& file) {
  const std::string content = read_file(file);
  if (content.empty()) return {};
  const ElfFile object = open_elf(content, file);
  MachineCode code;
  for (const llvm::object::ELFSymbolRef symbol : object.symbols()) {
    const auto section = llvm::cantFail(symbol.getSection());
    if (!has_flag(symbol, llvm::object::SymbolRef::SF_Global) || section == object.section_end() ||
        !section->isText())
      continue;
    if (code.bytes.empty()) code.bytes = llvm::cantFail(section->getContents());
    code.symbols.emplace(llvm::cantFail(symbol.getName()),
                         Range{llvm::cantFail(symbol.getAddress()), symbol.getSize()});
  }
  return code;
}

}  // namespace jitcheck::host
