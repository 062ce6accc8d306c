#include "kernel/hosted/ir/host_library.hpp"

#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>

#include "kernel/hosted/ir/instrument.hpp"
#include "kernel/hosted/ir/link.hpp"
#include "support/error.hpp"
#include "support/format.hpp"
#include "support/process.hpp"
#include "support/text.hpp"
#include "support/toolchain.hpp"

namespace jitcheck::host {

void add_source_text(std::vector<Site>& sites, const tree::Sources& sources) {
  std::map<std::string, std::vector<Site*>> by_file;
  for (Site& site : sites) by_file[site.file].push_back(&site);
  for (const auto& [file, in_file] : by_file) {
    const std::string content = sources.read(file).value_or("");
    const auto lines = split_lines(content);
    for (Site* site : in_file) {
      if (site->line - 1 < lines.size()) site->text = lines[site->line - 1];
    }
  }
}

void make_host_library(const std::vector<fs::path>& units, const tree::Sources& sources,
                       Hosted hosted, const MachineCode& assembly, const fs::path& directory) {
  llvm::LLVMContext context;
  LinkedJit linked = link_jit(units, hosted, assembly, context);
  write_file(directory / kFunctionListFile, std::format("{}\n", join(linked.functions, "\n")));
  write_file(directory / kHookListFile, std::format("{}\n", join(linked.hooks, "\n")));
  write_file(directory / kCoveragePointsFile, print_points(linked.points));
  if (linked.unmarked) write_module(*linked.unmarked, directory / kLinkedIrFile);

  SiteTable table{instrument(*linked.module), std::move(linked.missing_symbols)};
  add_source_text(table.sites, sources);
  if (hosted != Hosted::probed_jit) llvm::StripDebugInfo(*linked.module);
  write_file(directory / kSiteTableFile, table.print());

  const TemporaryDirectory work;
  write_module(*linked.module, work.path() / "host.bc");
  // The counters go to the host, which gives libFuzzer those of the JIT under test alone.
  const auto result = run_sandboxed(
      {{llvm_tool("clang"), hosted == Hosted::jit ? "-O1" : "-O0", "-fPIC", "-shared", "-nostdlib",
        "-fuse-ld=lld", "-Wno-override-module", "-fsanitize-coverage=inline-8bit-counters",
        "-fno-sanitize-link-runtime", "-Wl,-Bsymbolic",
        "-Wl,--defsym=__sanitizer_cov_8bit_counters_init=jitcheck_keep_counters", "host.bc", "-o",
        directory / kLibraryFile},
       work.path()},
      {.writable = {directory}});
  if (!result.ok) {
    throw InputError("{}: the JIT does not compile for this host:\n{}", sources.root().string(),
                     last_lines(result.errors, 20));
  }
}

}  // namespace jitcheck::host
