#include "kernel/hosted/build.hpp"

#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <future>

#include "kernel/hosted/assembly.hpp"
#include "kernel/hosted/compiler.hpp"
#include "kernel/hosted/ir/host_library.hpp"
#include "kernel/source/locate.hpp"
#include "support/base_builder.hpp"
#include "support/error.hpp"
#include "support/progress.hpp"
#include "support/text.hpp"

namespace jitcheck::host {
namespace {

// The only source files that a finished build reads. pack() must copy them.
constexpr const char* kMakefile = "Makefile";
constexpr const char* kCore = "kernel/bpf/core.c";
constexpr const char* kKconfig = "arch/Kconfig";
constexpr const char* kCfiHeader = "include/linux/cfi.h";
constexpr const char* kArchCfiHeader = "arch/arm64/include/asm/cfi.h";

// Without it, the rules that need it end in an error and the rest of jitcheck works.
std::optional<fs::path> prover_glue(Compiler& compiler) try {
  return compiler.compile(kProverGlueUnit);
} catch (const InputError&) {
  return std::nullopt;
}

fs::path build_library(const tree::Sources& sources, const bpf::KernelOptions& options,
                       Hosted hosted) {
  Compiler compiler(sources, jit_units(sources), options);
  std::vector<std::future<fs::path>> compiling;
  const std::vector<std::string> suite{kSuiteUnit, "net/core/filter.c", "lib/random32.c", kCore};
  for (const std::string& unit : hosted == Hosted::test_module ? suite : compiler.all_units()) {
    compiling.push_back(std::async(std::launch::async, &Compiler::compile, &compiler, unit));
  }
  std::string key =
#include "ir_code_digest.inc"
      ;
  // The kernel's files come last, but their errors explain the glue's.
  std::vector<fs::path> units(compiling.size());
  for (std::size_t index = units.size(); index-- > 0;) {
    units[index] = compiling[index].get();
    key += units[index].parent_path().filename();
  }
  if (const auto glue = hosted == Hosted::jit ? prover_glue(compiler) : std::nullopt) {
    units.push_back(*glue);
    key += glue->parent_path().filename();
  }
  const std::string assembly =
      hosted != Hosted::test_module ? build_assembly(compiler, sources) : "";
  key += assembly;
  return get_cached_directory(
      hosted == Hosted::probed_jit ? "probed" : "host", key, [&](const fs::path& directory) {
        constexpr std::array kWhat{"the JIT", "the JIT, unoptimized,", "the tree's tests"};
        say(std::format("building {} for this host", kWhat[static_cast<std::size_t>(hosted)]));
        write_file(directory / kAssemblyFile, assembly);
        make_host_library(units, sources, hosted, read_machine_code(directory / kAssemblyFile),
                          directory);
      });
}

auto until_stable(const tree::Sources& sources, const auto& build) {
  for (int attempt = 0; attempt < 5; ++attempt) {
    try {
      return build();
    } catch (const tree::SourcesChanged&) {
      say("a source file was saved during the build; building again");
    }
  }
  throw InputError("{}: its files keep changing during the build", sources.root().string());
}

fs::path build_until_stable(const tree::Sources& sources, const bpf::KernelOptions& options,
                            Hosted hosted) {
  return until_stable(sources, [&] { return build_library(sources, options, hosted); });
}

// Asks the base builder for the options that `built` lacks, one set on each line.
void request_base_builds(BaseArtifact artifact, const Build& build,
                         std::span<const bpf::KernelOptions> all_options,
                         const std::map<bpf::KernelOptions, fs::path>& built) {
  std::string lines;
  for (const bpf::KernelOptions& requested : all_options) {
    const bpf::KernelOptions options = build.options_for(requested);
    if (!built.contains(options)) lines += print_options(options) + '\n';
  }
  if (!lines.empty()) request_base_artifact(artifact, lines);
}

void pack_directories(const std::map<bpf::KernelOptions, fs::path>& directories,
                      const fs::path& into) {
  for (const auto& [options, built] : directories) {
    for (const fs::path& file : files_below(built))
      write_file(into / replace_all(print_options(options), " ", ",") / file.filename(),
                 read_file(file));
  }
}

std::map<bpf::KernelOptions, fs::path> list_packed_directories(const fs::path& directory) {
  std::map<bpf::KernelOptions, fs::path> directories;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(directory, absent)) {
    if (const auto options = bpf::parse_options(entry.path().filename().string()))
      directories[*options] = entry.path();
  }
  return directories;
}

unsigned options_in(const tree::Sources& sources) {
  const auto has = [&](const char* file, const char* text) {
    return sources.read(file).value_or("").contains(text);
  };
  const bool has_kcfi = has(kCfiHeader, "cfi_bpf_hash") || has(kArchCfiHeader, "cfi_bpf_hash");
  return bpf::kDefaultOptions | (has_kcfi ? bpf::kKcfi : 0) |
         (has(kKconfig, "config SHADOW_CALL_STACK") ? bpf::kShadowCallStack : 0);
}

}  // namespace

Build::Build(tree::Sources sources, std::span<const bpf::KernelOptions> all_options,
             std::map<bpf::KernelOptions, fs::path> directories, Hosted hosted)
    : sources_(std::move(sources)),
      options_(all_options.front()),
      available_(options_in(sources_)),
      hosted_(hosted),
      directories_(std::move(directories)) {
  prepare(all_options);
}

Build::Build(tree::Sources sources, std::span<const bpf::KernelOptions> all_options)
    : Build(std::move(sources), all_options, {}) {}

Build::Build(tree::Sources sources, const bpf::KernelOptions& options)
    : Build(std::move(sources), std::array{options}) {}

Build Build::for_probing(const std::optional<bpf::KernelOptions>& requested) const {
  return {sources_, std::array{options_for(requested)}, {}, Hosted::probed_jit};
}

void Build::pack(const fs::path& directory) const {
  for (const char* path : {kMakefile, kCore, kKconfig, kCfiHeader, kArchCfiHeader})
    write_file(directory / "sources" / path, sources_.read(path).value_or(""));
  pack_directories(directories_, directory);
  pack_directories(system_call_directories_, directory / "system-call");
}

Build Build::unpack(const fs::path& directory) {
  Build build(tree::Sources(directory / "sources"),
              std::array{bpf::KernelOptions(bpf::kDefaultOptions)},
              list_packed_directories(directory));
  build.system_call_directories_ = list_packed_directories(directory / "system-call");
  return build;
}

void Build::prepare_system_call(std::span<const bpf::KernelOptions> all_requested) const {
  prepare(all_requested);
  request_base_builds(BaseArtifact::verifier, *this, all_requested, system_call_directories_);
  std::map<bpf::KernelOptions, std::future<fs::path>> building;
  for (const bpf::KernelOptions& requested : all_requested) {
    const bpf::KernelOptions options = options_for(requested);
    if (system_call_directories_.contains(options) || building.contains(options)) continue;
    if (!verifiers_.contains(options.others))
      verifiers_.emplace(options.others,
                         until_stable(sources_, [&] { return build_verifier(sources_, options); }));
    building[options] =
        std::async(std::launch::async, [this, options, &verifier = verifiers_.at(options.others)] {
          return until_stable(sources_, [&] {
            return link_system_call(verifier, sources_, options,
                                    directories_.at(options) / kAssemblyFile);
          });
        });
  }
  for (auto& [options, directory] : building)
    system_call_directories_.emplace(options, directory.get());
}

fs::path Build::get_system_call_directory(
    const std::optional<bpf::KernelOptions>& requested) const {
  prepare_system_call(std::array{options_for(requested)});
  return system_call_directories_.at(options_for(requested));
}

const HostedVerifier& Build::verifier() const {
  prepare_system_call(std::array{options_});
  return verifiers_.at(options_.others);
}

std::set<std::string> Build::rewrites() const {
  const std::string list = read_file(get_system_call_directory() / kRewritesListFile);
  const auto names = split_words(list);
  return {names.begin(), names.end()};
}

void Build::prepare(std::span<const bpf::KernelOptions> all_requested) const {
  request_base_builds(BaseArtifact::jit, *this, all_requested, directories_);
  std::map<bpf::KernelOptions, std::future<fs::path>> building;
  for (const bpf::KernelOptions& requested : all_requested) {
    const bpf::KernelOptions options = options_for(requested);
    if (directories_.contains(options) || building.contains(options)) continue;
    building[options] =
        std::async(std::launch::async, build_until_stable, std::cref(sources_), options, hosted_);
  }
  for (auto& [options, directory] : building) directories_.emplace(options, directory.get());
}

fs::path Build::get_directory(const std::optional<bpf::KernelOptions>& requested) const {
  prepare(std::array{options_for(requested)});
  return directories_.at(options_for(requested));
}

fs::path Build::get_test_module_directory() const {
  if (!sources_.read(kTestModule))
    throw InputError("{}: there is no {}", sources_.root().string(), kTestModule);
  request_base_artifact(BaseArtifact::test_module, print_options(options_for({})));
  return build_until_stable(sources_, options_for({}), Hosted::test_module);
}

fs::path Build::linked_ir_of(const tree::Sources& edited) const {
  return until_stable(edited, [&] {
    Compiler compiler(edited, jit_units(edited), options_for({}));
    std::vector<fs::path> units;
    std::string key = get_directory();
    for (const std::string& unit : compiler.all_units())
      key += units.emplace_back(compiler.compile(unit)).parent_path().filename();
    return get_cached_directory(
               "linked", key,
               [&](const fs::path& entry) {
                 llvm::LLVMContext context;
                 const MachineCode assembly = read_machine_code(get_directory() / kAssemblyFile);
                 write_module(*link_jit(units, Hosted::jit, assembly, context).unmarked,
                              entry / kLinkedIrFile);
               }) /
           kLinkedIrFile;
  });
}

MachineCode Build::targets() const {
  return until_stable(sources_, [&] {
    Compiler compiler(sources_, jit_units(sources_), bpf::kDefaultOptions);
    return read_machine_code(build_targets(compiler));
  });
}

std::string Build::version() const {
  const std::string makefile = sources_.read(kMakefile).value_or("");
  std::string version;
  for (const std::string_view line : split_lines(makefile)) {
    const auto words = split_words(line);
    if (words.size() != 3 || words[1] != "=") continue;
    if (words[0] == "VERSION" || words[0] == "EXTRAVERSION") version += words[2];
    if (words[0] == "PATCHLEVEL" || words[0] == "SUBLEVEL") version.append(".").append(words[2]);
  }
  return version;
}

bool Build::tail_call_limit_is_inclusive() const {
  return sources_.read(kCore).value_or("").contains("tail_call_cnt > MAX_TAIL_CALL_CNT");
}

std::set<std::string> Build::names_listed_in(const char* file) const {
  std::set<std::string> names;
  for (const auto& [options, directory] : directories_) {
    const std::string list = read_file(directory / file);
    for (const Line& line : filled_lines(list)) names.emplace(line.text);
  }
  return names;
}

std::vector<std::string> Build::functions_not_run() const {
  const std::string list = read_file(get_system_call_directory() / kUnusedListFile);
  const auto unused = split_words(list);
  std::set<std::string> names(unused.begin(), unused.end());
  for (const std::string& name : names_listed_in(kFunctionListFile)) names.erase(name);
  return {names.begin(), names.end()};
}

std::set<std::string> Build::hooks() const { return names_listed_in(kHookListFile); }

}  // namespace jitcheck::host
