#include "kernel/hosted/assembly.hpp"

#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>

#include "bpf/case/environment.hpp"
#include "bpf/loader/attachments/functions.hpp"
#include "kernel/hosted/address_map.hpp"
#include "kernel/hosted/ir/link.hpp"
#include "kernel/hosted/ir/target.hpp"
#include "kernel/hosted/machine_code.hpp"
#include "support/cache.hpp"

namespace jitcheck::host {
namespace {

// Reading the IR would take longer than the rest of a cached build.
std::string top_level_assembly(const fs::path& bitcode) {
  return read_file(get_cached_directory("top-level-assembly",
                                        bitcode.parent_path().filename().string(),
                                        [&](const fs::path& directory) {
                                          llvm::LLVMContext context;
                                          write_file(directory / "text",
                                                     assembly_in(*read_module(bitcode, context)));
                                        }) /
                   "text");
}

}  // namespace

std::vector<std::string> assembly_units(const tree::Sources& sources) {
  return built_beside_jit(sources, ".S");
}

// The code has pads and signs its return addresses, which does no harm in a kernel without those
// options.
fs::path build_targets(Compiler& compiler) {
  constexpr const char* kFlags =
      "-x c -ffixed-x18 -mbranch-protection=bti+pac-ret -fno-omit-frame-pointer "
      "-fno-optimize-sibling-calls "
      "-fno-stack-protector -ftrivial-auto-var-init=uninitialized -w";
  return link_machine_code(
      {compiler.compile_text("jitcheck's C for attachments", loader::target_definitions(), kFlags)},
      kTargetText);
}

std::string build_assembly(Compiler& compiler, const tree::Sources& sources) {
  std::vector<fs::path> objects;
  for (const std::string& unit : assembly_units(sources))
    objects.push_back(compiler.assemble(unit));
  for (const std::string& unit : built_beside_jit(sources, ".c")) {
    const std::string text = top_level_assembly(compiler.compile(unit));
    if (!text.empty())
      objects.push_back(compiler.compile_text(std::format("the top-level assembly of {}", unit),
                                              text, "-x assembler"));
  }
  if (objects.empty()) return "";
  return read_file(
      link_machine_code(objects, bpf::kAssemblyText,
                        {{"bpf_check_timed_may_goto", bpf::helper_address(bpf::kCheckTimeId)}}));
}

}  // namespace jitcheck::host
