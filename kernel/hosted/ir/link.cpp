#include "kernel/hosted/ir/link.hpp"

#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <map>

#include "kernel/hosted/address_map.hpp"
#include "kernel/hosted/ir/emitter_calls.hpp"
#include "kernel/hosted/ir/marks.hpp"
#include "kernel/hosted/ir/passes.hpp"
#include "kernel/hosted/ir/pauses.hpp"
#include "kernel/hosted/ir/stubs.hpp"
#include "kernel/hosted/ir/target.hpp"
#include "kernel/source/locate.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace jitcheck::host {
namespace {

void keep_only_what_the_glue_reaches(llvm::Module& module, bool is_for_prover) {
  for (llvm::GlobalValue& value : module.global_values()) {
    const llvm::StringRef name = value.getName();
    const bool is_entry = name.starts_with("jitcheck_") && !name.starts_with(kStubPrefix) &&
                          (is_for_prover || !name.starts_with("jitcheck_prove_"));
    if (value.isDeclaration() || is_entry) continue;
    value.setLinkage(llvm::GlobalValue::InternalLinkage);
  }
  run_passes(module, "globaldce");
}

std::vector<std::string> function_names(const llvm::Module& module) {
  std::vector<std::string> names;
  for (const llvm::Function& function : module) {
    const llvm::DISubprogram* source = function.getSubprogram();
    if (source != nullptr) names.push_back(source->getName().str());
  }
  return names;
}

bool is_default_refusal(const llvm::Function& hook) {
  return hook.hasWeakLinkage() && std::ranges::all_of(hook, [](const llvm::BasicBlock& block) {
           const auto* end = llvm::dyn_cast<llvm::ReturnInst>(block.getTerminator());
           const auto* answer = end != nullptr
                                    ? llvm::dyn_cast_or_null<llvm::Constant>(end->getReturnValue())
                                    : nullptr;
           return answer != nullptr && answer->isNullValue();
         });
}

std::vector<std::string> hook_names(const llvm::Module& module) {
  std::vector<std::string> names;
  for (const llvm::Function& function : module) {
    if (function.getName().starts_with(kHookPrefix) && !function.isDeclaration() &&
        !is_default_refusal(function))
      names.push_back(function.getName().str());
  }
  return names;
}

bool is_missing(const llvm::GlobalValue& value) {
  return value.isDeclaration() && !value.getName().starts_with("llvm.") &&
         !value.getName().starts_with("jitcheck_host_");
}

// A new tree then fails only if it really uses what is missing, and says what that is.
std::vector<std::string> bind_missing(llvm::Module& module) {
  for (llvm::CallBase* call : calls_in(module)) {
    llvm::Value* callee = call->getCalledOperand();
    if (auto* assembly = llvm::dyn_cast<llvm::InlineAsm>(callee)) {
      replace_assembly(*call, *assembly);
    } else if (auto* function = llvm::dyn_cast<llvm::Function>(callee);
               function != nullptr && is_missing(*function)) {
      call_unsupported(*call, std::format("the function {}()", function->getName().str()));
    }
  }
  std::vector<std::string> names;
  for (llvm::GlobalValue& value : module.global_values()) {
    if (!is_missing(value) || value.use_empty()) continue;
    place_at(value, kMissingSymbols.start + (names.size() * kMissingSymbolSpacing));
    names.push_back(value.getName().str());
  }
  return names;
}

// Returns the symbols that are missing.
std::vector<std::string> simplify(llvm::Module& module) {
  fold_constants(module);
  auto missing = bind_missing(module);
  run_passes(module, "globaldce");
  return missing;
}

}  // namespace

std::unique_ptr<llvm::Module> read_module(const fs::path& path, llvm::LLVMContext& context) {
  llvm::SMDiagnostic error;
  auto module = llvm::parseIRFile(path.string(), error, context);
  if (!module) {
    throw InputError("{}: not valid LLVM bitcode: {}", path.string(), error.getMessage().str());
  }
  return module;
}

void write_module(const llvm::Module& module, const fs::path& path) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  if (llvm::verifyModule(module, &stream)) throw ToolError("the JIT's IR is malformed: {}", text);
  llvm::WriteBitcodeToFile(module, stream);
  write_file(path, text);
}

LinkedJit link_jit(const std::vector<fs::path>& units, Hosted hosted, const MachineCode& assembly,
                   llvm::LLVMContext& context) {
  std::vector<std::unique_ptr<llvm::Module>> modules;
  StubTypes stubs;
  for (const fs::path& unit : units) {
    add_stubs(*modules.emplace_back(read_module(unit, context)), stubs);
  }
  auto linked = std::make_unique<llvm::Module>("jit", context);
  const DiagnosticLog log(context);
  LinkedJit jit;
  for (auto& module : modules) {
    observe_emitter_calls(*module);
    redirect_to_stubs(*module, stubs);
    remove_target(*module);
    set_assembly(*module, "");
    if (llvm::Linker::linkModules(*linked, std::move(module))) {
      throw InputError("the JIT does not link: {}", log.text());
    }
  }
  place_kernel_symbols(*linked);
  for (const auto& [name, code] : assembly.symbols) {
    if (auto* value = linked->getNamedValue(name)) place_at(*value, code.start);
  }
  jit.hooks = hook_names(*linked);
  if (hosted == Hosted::jit) {
    jit.unmarked = llvm::CloneModule(*linked);
    keep_only_what_the_glue_reaches(*jit.unmarked, true);
    jit.functions = function_names(*jit.unmarked);
    simplify(*jit.unmarked);
    jit.points = mark_coverage(*linked, [](const llvm::Function&) { return true; });
  }
  keep_only_what_the_glue_reaches(*linked, false);
  if (hosted == Hosted::probed_jit) add_pauses(*linked);
  jit.missing_symbols = simplify(*linked);
  flag_points_in_dead_code(jit.points, *linked);
  jit.module = std::move(linked);
  return jit;
}

}  // namespace jitcheck::host
