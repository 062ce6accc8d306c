#include "kernel/hosted/compiler.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "bpf/loader/attachments/functions.hpp"
#include "bpf/loader/test_functions.hpp"
#include "kernel/source/configure.hpp"
#include "kernel/source/locate.hpp"
#include "support/digest.hpp"
#include "support/error.hpp"
#include "support/format.hpp"
#include "support/progress.hpp"
#include "support/text.hpp"
#include "support/toolchain.hpp"

namespace jitcheck::host {
namespace {

const std::map<std::string, std::string_view>& glue_files() {
  static const std::map<std::string, std::string_view> files{
#include "glue_files.inc"
#include "suite_files.inc"
  };
  return files;
}

const std::map<std::string, std::string_view>& kernel_glue_files() {
  static const std::map<std::string, std::string_view> files{
#include "kernel_glue_files.inc"
  };
  return files;
}

constexpr const char* kKernelGlueDirectory = "jitcheck-glue/kernel/";
constexpr const char* kGlueUnit = "jitcheck-glue/all.c";

// kbuild's default is to zero locals, which would hide one that the JIT forgets to set. A kernel
// may have this in place of that.
constexpr const char* kPatternFlag = " -ftrivial-auto-var-init=pattern";

bool is_glue(const std::string& unit) { return unit.starts_with(kGlueDirectory); }

// Fields and hooks that C cannot test for. The glue gets HAVE_name for each that those files have.
struct Probe {
  std::vector<std::string> files;
  std::vector<const char*> names;
};

// The glue cannot include the verifier's own C files, so it gets their macros as flags.
std::string verifier_macro(const tree::Sources& sources, std::string_view name) {
  for (const std::string& path : sources.files_in("kernel/bpf")) {
    const std::string text = sources.read(path).value_or("");
    if (!text.contains(name)) continue;
    for (const std::string_view line : split_lines(text)) {
      const auto words = split_words(line);
      if (words.size() > 2 && words[0] == "#define" && words[1] == name)
        return " " +
               shell_word(std::format("-D{}={}", name, join(std::span(words).subspan(2), " ")));
    }
  }
  return "";
}

// A patch may bring a capability of its own for an RCpc extension, so they are found by their
// names.
std::string rcpc_macros(const tree::Sources& sources) {
  std::string first, second;
  const std::string names = sources.read("arch/arm64/tools/cpucaps").value_or("");
  for (const auto& [number, line] : filled_lines(names)) {
    const std::string name = replace_all(line, "_", "");
    const bool is_second =
        std::ranges::any_of(std::array{"RCPC2", "RCPC3", "ILRCPC", "LDAPUR"},
                            [&](const char* part) { return name.contains(part); });
    if (!line.starts_with('#') && (is_second || name.contains("RCPC") || name.contains("LDAPR")))
      (is_second ? second : first) += std::format("case ARM64_{}:", trim(line));
  }
  return std::format(" {} {}", shell_word("-DJITCHECK_LRCPC_CASES=" + first),
                     shell_word("-DJITCHECK_LRCPC2_CASES=" + second));
}

std::string glue_flags(const tree::Sources& sources, const std::string& jit) {
  const std::vector<Probe> probes{
      {{"include/linux/bpf.h", "include/linux/filter.h", "include/linux/bpf_verifier.h",
        "arch/arm64/include/asm/extable.h"},
       {"real_func_cnt",
        "tail_call_reachable",
        "blinding_requested",
        "exception_boundary",
        "jits_use_priv_stack",
        "ex_handler_bpf",
        "bpf_arena_get_kern_vm_start",
        "bpf_arch_text_copy",
        "bpf_insn_is_indirect_target",
        "bpf_jit_inlines_helper_call",
        "bpf_prog_report_arena_violation",
        "nospec_result",
        "jmp_point",
        "bpf_is_jump_target",
        "main_prog_aux",
        "BPF_MAX_TIMED_LOOPS",
        "BPF_MAX_LOOPS",
        "ARG_PTR_TO_LONG",
        "bpf_arch_uaddress_limit",
        "bpf_jit_supports_arena",
        "bpf_jit_supports_arena_args",
        "bpf_jit_supports_stack_args",
        "bpf_jit_supports_exceptions",
        "bpf_jit_supports_fsession",
        "ip_after_call",
        "__bpf_address_lookup",
        "bpf_trampoline_enter",
        "cfi_stubs",
        "register_bpf_struct_ops",
        "bpf_tramp_node",
        "bpf_tramp_link",
        "arch_bpf_trampoline_size",
        "BPF_MOD_NOP",
        "bpf_jit_supports_insn",
        "bpf_jit_supports_kfunc_call",
        "bpf_jit_supports_percpu_insn",
        "bpf_jit_supports_private_stack",
        "bpf_jit_supports_subprog_tailcalls",
        "bpf_jit_supports_timed_may_goto"}},
      {{"kernel/bpf/verifier.c", "kernel/bpf/fixups.c"}, {"MODULES_VADDR"}},
      {{"kernel/bpf/arraymap.c"}, {"percpu_array_map_direct_value_addr"}},
      {{"kernel/bpf/helpers.c"}, {"bpf_rdonly_cast", "bpf_iter_num_next"}},
      {{jit}, {"bpf_arch_text_poke", "bpf_arch_text_invalidate", "get_spectre_bhb_loop_value"}}};
  std::string flags = " -std=gnu11 -Wno-missing-prototypes -Wno-declaration-after-statement";
  for (const auto& [files, names] : probes) {
    std::string text;
    for (const std::string& file : files) text += sources.read(file).value_or("");
    for (const char* name : names) {
      if (text.contains(name)) flags += std::format(" -DHAVE_{}", name);
    }
  }
  return flags + verifier_macro(sources, "BPF_PRIV_STACK_MIN_SIZE") + rcpc_macros(sources);
}

std::string option_macros(const bpf::KernelOptions& options) {
  std::string text;
  for (const auto& [name, is_on] : options.others)
    text += std::format("#undef CONFIG_{}\n", name) +
            (is_on ? std::format("#define CONFIG_{} 1\n", name) : "");
  return text;
}

std::string option_flags(const bpf::KernelOptions& options) {
  const std::string macros = option_macros(options);
  // The name of that header stands for its content in the keys of the cache.
  return std::format(
      " -DJITCHECK_BTI={:d} -DJITCHECK_PAC={:d} -DJITCHECK_KCFI={:d} -DJITCHECK_SCS={:d} -include "
      "{}options.h{}",
      options.has(bpf::kBti), options.has(bpf::kPointerAuthentication), options.has(bpf::kKcfi),
      options.has(bpf::kShadowCallStack), kGlueDirectory,
      macros.empty() ? "" : " -include " + digest(macros) + ".h");
}

// Many other options follow from the size of a page, so only Kconfig can change it.
std::vector<std::string> page_choice(const bpf::KernelOptions& options) {
  for (const char* name : kLargerPages) {
    if (options.others.contains(name) && options.others.at(name)) return {name};
  }
  return {};
}

}  // namespace

Compiler::Compiler(const tree::Sources& sources, std::vector<std::string> units,
                   const bpf::KernelOptions& options, Entry entry)
    : sources_(sources),
      units_(std::move(units)),
      options_(options),
      entry_(entry),
      cache_(sources),
      configured_(configure(sources, cache_, units_, page_choice(options))) {}

std::vector<std::string> Compiler::all_units() const {
  std::vector<std::string> all{kGlueUnit};
  all.append_range(units_);
  return all;
}

std::string Compiler::command_for(const std::string& unit) const {
  if (unit == kSuiteUnit) return command_for(kGlueUnit) + " -I" + tree::kViewFromObjects;
  if (is_glue(unit)) {
    std::call_once(probed_, [this] { glue_flags_ = glue_flags(sources_, units_.front()); });
    return command_for(units_.front()) + glue_flags_;
  }
  const bool is_configured = std::ranges::contains(units_, unit);
  return tree::compile_command(configured_, is_configured ? unit : units_.back()) +
         (entry_ == Entry::system_call ? std::format(" -include {}options.h", kKernelGlueDirectory)
                                       : "") +
         option_flags(options_) + (unit.starts_with(tree::kJitDirectory) ? kPatternFlag : "");
}

fs::path Compiler::get_object_directory() {
  std::call_once(work_made_, [this] {
    work_ = std::make_unique<TemporaryDirectory>();
    sources_.make_view(work_->path() / tree::kViewDirectory, tree::ViewFor::compiler);
    const fs::path objects = work_->path() / tree::kObjectDirectory;
    make_directory(objects);
    for (const auto& headers : fs::directory_iterator(configured_ / tree::kObjectDirectory))
      fs::create_symlink(headers.path(), objects / headers.path().filename());
    std::string includes;
    for (const auto& [name, text] : glue_files()) {
      write_file(objects / kGlueDirectory / name, text);
      if (name.ends_with(".c") && kGlueDirectory + name != kSuiteUnit &&
          kGlueDirectory + name != kProverGlueUnit)
        includes += std::format("#include \"{}\"\n", name);
    }
    write_file(objects / kGlueUnit, includes);
    for (const auto& [name, text] : kernel_glue_files())
      write_file(objects / kKernelGlueDirectory / name, text);
    write_file(objects / kKernelGlueDirectory / "targets.h", loader::target_declarations());
    write_file(objects / kTestFunctionsUnit, loader::test_functions_source());
    const std::string macros = option_macros(options_);
    write_file(objects / (digest(macros) + ".h"), macros);
  });
  return work_->path() / tree::kObjectDirectory;
}

CommandResult Compiler::run_with_flags(const std::string& unit, const std::string& script) {
  std::string command = command_for(unit);
  // Each run names its own dependency file.
  const std::size_t depfile = command.find(" -Wp,-M");
  if (depfile != std::string::npos)
    command.erase(depfile, command.find(' ', depfile + 1) - depfile);
  const fs::path objects = get_object_directory();
  SandboxPolicy policy{{objects.parent_path(), configured_}};
  sources_.grant_read_access(policy);
  return run_sandboxed({{"sh", "-c", std::format("set -- \"$1\" {}; {}", command, script), "sh",
                         is_glue(unit) ? unit : tree::kViewFromObjects + unit},
                        objects},
                       policy);
}

fs::path Compiler::compile(const std::string& unit) {
  // The result is only read as IR, so a warning that a tree treats as an error need not stop it.
  // With lifetime markers, a new variable or return would change the IR of other lines too.
  constexpr const char* kScript =
      "source=$1; shift; \"$@\" -g -Xclang -disable-llvm-passes -Xclang -disable-lifetime-markers "
      "-fno-discard-value-names "
      "-fdebug-compilation-dir=. -fdebug-prefix-map=../src/= -Wno-error -Wno-array-bounds "
      "-emit-llvm -c "
      "-MMD -MF - -o \"$(echo \"$source\" | tr / _).bc\" \"$source\"";
  std::string key = configured_.filename().string() + unit + command_for(unit) + kScript;
  if (is_glue(unit)) {
    for (const auto& [name, text] : glue_files()) key += text;
  } else {
    key.append(cache_.digest_of(unit)).append(glue_files().at("options.h"));
  }
  for (const auto& [name, text] : kernel_glue_files()) {
    if (entry_ == Entry::system_call && (name == "options.h" || is_glue(unit))) key += text;
  }
  if (unit == kTargetsUnit) key += loader::target_declarations();
  if (unit == kTestFunctionsUnit) key += loader::test_functions_source();
  return cache_.get_directory("compile", key, [&](const fs::path& entry) {
    if (!is_glue(unit) && entry_ == Entry::jit)
      say(std::format("compiling {} (options: {})", unit, bpf::print_options(options_)));
    const auto result = run_with_flags(unit, kScript);
    if (!result.ok) {
      throw InputError("{}: {} does not compile:\n{}", sources_.root().string(),
                       unit == kSuiteUnit
                           ? kTestModule
                           : (is_glue(unit) ? "jitcheck's glue for this tree" : unit),
                       replace_all(last_lines(result.errors, 100), tree::kViewFromObjects, ""));
    }
    duplicate_file(
        get_object_directory() /
            (replace_all(is_glue(unit) ? unit : tree::kViewFromObjects + unit, "/", "_") + ".bc"),
        entry / "unit.bc");
    return tree::inputs_named_in(result.output, tree::kViewFromObjects);
  }) / "unit.bc";
}

fs::path Compiler::make_object(const std::string& name, const std::string& unit,
                               const std::string& key, const std::string& arguments,
                               const std::string& text) {
  const std::string whole_key =
      configured_.filename().string() + command_for(unit) + key + arguments + text;
  return cache_.get_directory("assemble", whole_key, [&](const fs::path& entry) {
    const std::string stem = digest(whole_key);
    write_file(get_object_directory() / stem, text);
    const auto result = run_with_flags(
        unit,
        std::format(
            R"(source=$1; shift; text={0}; "$@" -Qunused-arguments -Wno-error -c -o {0}.o {1})",
            stem, arguments));
    if (!result.ok) {
      throw InputError("{}: {} does not assemble:\n{}", sources_.root().string(), name,
                       replace_all(last_lines(result.errors, 100), tree::kViewFromObjects, ""));
    }
    duplicate_file(get_object_directory() / (stem + ".o"), entry / "unit.o");
    return tree::inputs_named_in(result.output, tree::kViewFromObjects);
  }) / "unit.o";
}

fs::path Compiler::assemble(const std::string& unit) {
  return make_object(unit, unit,
                     unit + cache_.digest_of(unit) + std::string(glue_files().at("options.h")),
                     R"(-D__ASSEMBLY__ -MMD -MF - "$source")", "");
}

fs::path Compiler::compile_text(const std::string& name, const std::string& text,
                                const std::string& flags) {
  return make_object(name, units_.front(), "", flags + R"( -MMD -MF - "$text")", text);
}

std::vector<std::string> built_beside_jit(const tree::Sources& sources,
                                          std::string_view extension) {
  const std::string makefile =
      sources.read(std::string(tree::kJitDirectory) + "/Makefile").value_or("");
  std::vector<std::string> units;
  for (const std::string& path : sources.files_in(tree::kJitDirectory)) {
    const std::string object = fs::path(path).filename().replace_extension(".o");
    if (path.ends_with(extension) && std::ranges::contains(split_words(makefile), object))
      units.push_back(path);
  }
  return units;
}

std::vector<std::string> jit_units(const tree::Sources& sources) {
  std::vector<std::string> units = built_beside_jit(sources, ".c");
  if (units.empty()) {
    throw InputError("{}: there is no arm64 BPF JIT in {}", sources.root().string(),
                     tree::kJitDirectory);
  }
  units.emplace_back(sources.read("arch/arm64/lib/insn.c") ? "arch/arm64/lib/insn.c"
                                                           : "arch/arm64/kernel/insn.c");
  units.emplace_back("kernel/bpf/core.c");
  return units;
}

bool is_jit_source(std::string_view file) {
  return file.starts_with(tree::kJitDirectory) || file.ends_with("asm/insn.h") ||
         (file.ends_with(".c") && !file.contains(kGlueDirectory));
}

std::set<std::string> jit_files(const tree::Sources& sources) {
  std::set<std::string> paths{"arch/arm64/include/asm/insn.h"};
  for (const auto& more : {jit_units(sources), sources.files_in(tree::kJitDirectory)})
    paths.insert(more.begin(), more.end());
  return paths;
}

}  // namespace jitcheck::host
