#include "kernel/hosted/ir/unit_object.hpp"

#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/ReplaceConstant.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Support/SourceMgr.h>

#include "kernel/hosted/address_map.hpp"
#include "kernel/hosted/ir/emitter_calls.hpp"
#include "kernel/hosted/ir/host_library.hpp"
#include "kernel/hosted/ir/instrument.hpp"
#include "kernel/hosted/ir/marks.hpp"
#include "kernel/hosted/ir/passes.hpp"
#include "kernel/hosted/ir/rewrites.hpp"
#include "kernel/hosted/ir/stubs.hpp"
#include "kernel/hosted/ir/target.hpp"
#include "kernel/source/locate.hpp"
#include "support/cache.hpp"
#include "support/digest.hpp"
#include "support/format.hpp"
#include "support/process.hpp"
#include "support/text.hpp"
#include "support/toolchain.hpp"

namespace jitcheck::host {
namespace {

// With the names and types of its functions, and none of their code.
std::unique_ptr<llvm::Module> read_outline(const fs::path& path, llvm::LLVMContext& context) {
  llvm::SMDiagnostic error;
  auto module = llvm::getLazyIRFileModule(path.string(), error, context, true);
  if (!module)
    throw InputError("{}: {}; delete this cache entry", path.string(), error.getMessage().str());
  return module;
}

// A new stub, or a new type for one, then rebuilds only the files that call it.
std::string stubs_called_by(const llvm::Module& module, const StubTypes& stubs) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  for (const auto& [name, type] : stubs) {
    const std::size_t prefix =
        (name.starts_with(kStubPrefix) ? kStubPrefix : kObserverPrefix).size();
    if (module.getFunction(name.substr(prefix)) != nullptr) stream << name << *type;
  }
  return text;
}

// The kernel lays out its lists of BTF ids in assembly that any assembler takes.
std::string btf_id_lists_in(std::string_view assembly) {
  std::string kept;
  bool is_inside = false;
  for (const std::string_view line : split_lines(assembly)) {
    is_inside = is_inside || line.contains(".pushsection .BTF_ids");
    if (is_inside) kept.append(line).append("\n");
    is_inside = is_inside && !line.contains(".popsection");
  }
  return kept;
}

// A call's immediate is the distance of its function from __bpf_call_base. The functions here lie
// on the host, so each must first be given an address in the emulated kernel.
void translate_call_distances(llvm::Module& module) {
  llvm::Function* base = module.getFunction("__bpf_call_base");
  if (base == nullptr) return;
  llvm::convertUsersOfConstantsToInstructions({base});
  llvm::Type* word = llvm::Type::getInt64Ty(module.getContext());
  const auto translate = module.getOrInsertFunction("jitcheck_host_function_address", word, word);
  for (llvm::User* number : base->users()) {
    for (llvm::User* user : number->users()) {
      auto* difference = llvm::dyn_cast<llvm::BinaryOperator>(user);
      if (difference == nullptr || difference->getOpcode() != llvm::Instruction::Sub ||
          difference->getOperand(1) != number)
        continue;
      difference->setOperand(
          0, llvm::IRBuilder<>(difference).CreateCall(translate, {difference->getOperand(0)}));
    }
  }
}

// Emitted code calls the functions whose addresses the JIT takes, and needs kernel addresses for
// them.
void translate_function_addresses(llvm::Module& module) {
  llvm::SmallVector<llvm::Constant*> functions;
  for (llvm::Function& function : module) functions.push_back(&function);
  llvm::convertUsersOfConstantsToInstructions(functions);
  llvm::Type* word = llvm::Type::getInt64Ty(module.getContext());
  const auto translate = module.getOrInsertFunction("jitcheck_host_text_address", word, word);
  for (llvm::Function& function : module) {
    for (llvm::Instruction& number : llvm::instructions(function)) {
      if (!llvm::isa<llvm::PtrToIntInst>(number) || number.getType() != word) continue;
      llvm::CallInst* call =
          llvm::IRBuilder<>(number.getNextNode()).CreateCall(translate, {&number});
      number.replaceUsesWithIf(call, [&](const llvm::Use& use) { return use.getUser() != call; });
    }
  }
}

class UnitCompiler {
 public:
  UnitCompiler(const Unit& unit, llvm::LLVMContext& context)
      : unit_(unit), module_(read_module(unit.bitcode, context)) {}

  void run(const StubTypes& stubs, const tree::Sources& sources, const fs::path& directory) {
    const Rewrites rewrites = unit_.role == Unit::Role::jit ? Rewrites{} : find_rewrites(*module_);
    for (const llvm::Function* function : rewrites.all) rewrites_.insert(function->getName().str());
    observe_emitter_calls(*module_);
    retarget(stubs);
    auto points = mark_coverage(
        *module_, [this](const llvm::Function& function) { return has_marks(function); });
    const llvm::Function* reach = module_->getFunction(kReachFunction);
    write_file(directory / kMarkCountFile,
               std::to_string(reach != nullptr ? reach->getNumUses() : 0));
    report_progress(*module_, rewrites);
    simplify();
    if (is_beside_jit()) translate_function_addresses(*module_);
    flag_points_in_dead_code(points, *module_);
    prepare_for_linker();
    write_file(directory / kSymbolsFile, list_symbols());
    SiteTable table{instrument_unit(*module_, unit_.tag(), [this](const llvm::Function& function) {
      return watch_for(function);
    })};
    add_source_text(table.sites, sources);
    write_file(directory / kSiteTableFile, table.print());
    write_file(directory / kCoveragePointsFile, print_points(points));
    write_file(directory / kRewritesListFile, std::format("{}\n", join(rewrites_, "\n")));
    compile(sources, directory);
  }

 private:
  [[nodiscard]] bool is_beside_jit() const { return unit_.path.starts_with(tree::kJitDirectory); }

  [[nodiscard]] bool has_marks(const llvm::Function& function) const {
    return unit_.role == Unit::Role::jit || rewrites_.contains(function.getName().str());
  }

  [[nodiscard]] Watch watch_for(const llvm::Function& function) const {
    if (is_beside_jit()) return Watch::calls_and_accesses;
    if (has_marks(function) || unit_.role >= Unit::Role::attacher) return Watch::calls_and_stores;
    return unit_.role == Unit::Role::verifier ? Watch::calls : Watch::nothing;
  }

  void retarget(const StubTypes& stubs) {
    std::vector<llvm::GlobalVariable*> initcalls;
    for (llvm::GlobalVariable& variable : module_->globals()) {
      if (variable.getSection().starts_with(".initcall")) initcalls.push_back(&variable);
    }
    // A static kfunc has no caller, but must be in the BTF.
    llvm::SmallVector<llvm::GlobalValue*> used;
    for (const bool only_by_compiler : {false, true})
      llvm::collectUsedGlobalVariables(*module_, used, only_by_compiler);
    redirect_to_stubs(*module_, stubs);
    remove_target(*module_);
    for (llvm::GlobalValue* value : used) {
      if (llvm::isa<llvm::Function>(value) && value->hasLocalLinkage())
        value->setLinkage(llvm::GlobalValue::WeakAnyLinkage);
    }
    for (llvm::GlobalVariable* initcall : initcalls) {
      initcall->setSection(kInitcallSection);
      initcall->setName(initcall->getName() + unit_.tag());
      initcall->setLinkage(llvm::GlobalValue::ExternalLinkage);
    }
    lists_ = btf_id_lists_in(assembly_in(*module_));
    set_assembly(*module_, lists_);
    translate_call_distances(*module_);
    place_kernel_symbols(*module_);
  }

  void simplify() {
    fold_constants(*module_);
    for (llvm::CallBase* call : calls_in(*module_)) {
      if (const auto* assembly = llvm::dyn_cast<llvm::InlineAsm>(call->getCalledOperand()))
        replace_assembly(*call, *assembly);
    }
    run_passes(*module_, "globaldce");
  }

  void prepare_for_linker() {
    for (llvm::GlobalVariable& variable : module_->globals()) {
      if (!variable.isDeclaration() && !variable.isConstant() && !variable.hasSection())
        variable.setSection(kStateSection);
    }
    for (llvm::GlobalValue& value : module_->global_values()) {
      if (!value.isDeclaration()) continue;
      value.setVisibility(llvm::GlobalValue::DefaultVisibility);
      value.setDSOLocal(false);
    }
    for (llvm::Function& function : *module_) {
      if (function.isDeclaration()) continue;
      // The host's own string functions would not translate kernel addresses.
      function.addFnAttr("no-builtins");
      function.setSection(kTextSection);
      if (!has_marks(function)) function.addFnAttr(llvm::Attribute::NoSanitizeCoverage);
    }
  }

  [[nodiscard]] std::string list_symbols() const {
    std::string list;
    for (const llvm::GlobalValue& value : module_->global_values()) {
      const std::string name = value.getName().str();
      if (value.hasLocalLinkage() || name.starts_with("llvm.") ||
          name.starts_with("jitcheck_host_"))
        continue;
      const char* use = llvm::isa<llvm::Function>(value) ? "calls" : "uses";
      list += std::format(
          "{} {}\n",
          value.isDeclaration() ? use : (value.hasWeakLinkage() ? "defaults" : "defines"), name);
    }
    const auto words = identifiers_in(lists_);
    for (std::size_t index = 1; index < words.size(); ++index) {
      if (words[index - 1] == "globl" || words[index - 1] == "local")
        list += std::format("defines {}\n", words[index]);
    }
    return list;
  }

  void compile(const tree::Sources& sources, const fs::path& directory) {
    // pahole needs the types and the prototypes, but tracking variables would slow the compiler
    // down.
    for (llvm::Function& function : *module_) {
      for (llvm::Instruction& instruction : llvm::instructions(function))
        instruction.dropDbgRecords();
    }
    if (unit_.role >= Unit::Role::core) llvm::StripDebugInfo(*module_);
    const TemporaryDirectory work;
    write_module(*module_, work.path() / "unit.bc");
    const auto result =
        run_sandboxed({{llvm_tool("clang"), unit_.is_optimized ? "-O1" : "-O0", "-fPIC", "-c",
                        "-Wno-override-module", "-fsanitize-coverage=inline-8bit-counters",
                        "unit.bc", "-o", directory / kObjectFile},
                       work.path()},
                      {.writable = {directory}});
    if (!result.ok)
      throw InputError("{}: {} does not compile for this host:\n{}", sources.root().string(),
                       unit_.path, last_lines(result.errors, 20));
  }

  const Unit& unit_;
  std::unique_ptr<llvm::Module> module_;
  std::set<std::string> rewrites_;
  std::string lists_;  // of BTF ids, in assembly
};

}  // namespace

std::string Unit::tag() const { return digest(path).substr(0, 8); }

fs::path unit_object(const Unit& unit, const std::vector<fs::path>& glue,
                     const tree::Sources& sources) {
  llvm::LLVMContext context;
  const DiagnosticLog log(context);
  StubTypes stubs;
  for (const fs::path& file : glue) add_stubs(*read_outline(file, context), stubs);
  const std::string key =
      std::format("{} {} {} {} {}",
#include "ir_code_digest.inc"
                  , unit.bitcode.parent_path().filename().string(), static_cast<int>(unit.role),
                  unit.is_optimized, stubs_called_by(*read_outline(unit.bitcode, context), stubs));
  return get_cached_directory("host-object", key, [&](const fs::path& directory) {
    UnitCompiler(unit, context).run(stubs, sources, directory);
  });
}

}  // namespace jitcheck::host
