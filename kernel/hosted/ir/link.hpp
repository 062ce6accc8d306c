// Links the kernel's IR with the glue, and puts traps in place of what is missing.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "kernel/hosted/coverage.hpp"
#include "kernel/hosted/machine_code.hpp"

namespace llvm {
class LLVMContext;
class Module;
}  // namespace llvm

namespace jitcheck::host {

constexpr const char* kHookPrefix = "bpf_jit_supports_";

// Only a JIT is marked for coverage.
enum class Hosted : std::uint8_t { jit, probed_jit, test_module };

struct LinkedJit {
  std::unique_ptr<llvm::Module> module;
  std::unique_ptr<llvm::Module> unmarked;    // for the prover, to which each mark would add paths
  std::vector<std::string> missing_symbols;  // in the order of their addresses
  std::vector<std::string> functions;  // that the glue can reach, by their names in the source
  std::vector<std::string> hooks;      // as Build::hooks() describes them
  std::vector<CoveragePoint> points;
};

std::unique_ptr<llvm::Module> read_module(const std::filesystem::path& path,
                                          llvm::LLVMContext& context);
void write_module(const llvm::Module& module, const std::filesystem::path& path);

// Joins the glue and the kernel's files into one module that names no target, has no assembly,
// and refers to nothing outside but the jitcheck_host_* functions.
LinkedJit link_jit(const std::vector<std::filesystem::path>& units, Hosted hosted,
                   const MachineCode& assembly, llvm::LLVMContext& context);

}  // namespace jitcheck::host
