#include "kernel/hosted/syscall/library.hpp"

#include <atomic>
#include <future>

#include "kernel/hosted/assembly.hpp"
#include "kernel/hosted/ir/host_library.hpp"
#include "kernel/hosted/syscall/btf_ids.hpp"
#include "kernel/hosted/syscall/runtime.hpp"
#include "kernel/hosted/syscall/units.hpp"
#include "kernel/source/locate.hpp"
#include "support/cache.hpp"
#include "support/format.hpp"
#include "support/progress.hpp"
#include "support/text.hpp"
#include "support/toolchain.hpp"

namespace jitcheck::host {
namespace {

// One thread a core calls `work` for the indexes below `count`, in order.
void share_among_cores(std::size_t count, const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  std::vector<std::future<void>> threads(core_count());
  for (auto& thread : threads) {
    thread = std::async(std::launch::async, [&] {
      for (std::size_t index = next++; index < count; index = next++) work(index);
    });
  }
  for (auto& thread : threads) thread.get();
}

std::string names_of(const std::vector<fs::path>& entries) {
  std::string names;
  for (const fs::path& entry : entries)
    names += entry.parent_path().filename().string() + entry.filename().string();
  return names;
}

void run_tool(std::vector<std::string> arguments, const std::vector<fs::path>& objects,
              const fs::path& directory, const tree::Sources& sources) {
  for (const fs::path& object : objects) arguments.push_back(object / kObjectFile);
  const auto result = run_sandboxed({arguments, directory}, {objects});
  if (!result.ok)
    throw InputError("{}: its bpf(2) cannot be built for this host, as {} fails:\n{}",
                     sources.root().string(), fs::path(arguments[0]).filename().string(),
                     last_lines(result.errors, 20));
}

fs::path encode_btf(const std::vector<fs::path>& objects, const tree::Sources& sources) {
  return get_cached_directory("host-btf", names_of(objects), [&](const fs::path& directory) {
    require_program("pahole", "pahole");
    const TemporaryDirectory work;
    run_tool({llvm_tool("ld.lld"), "--relocatable", "-o", "all.o"}, objects, work.path(), sources);
    run_tool({"pahole", "--btf_encode_detached", kBtfFile, "all.o"}, {}, work.path(), sources);
    duplicate_file(work.path() / kBtfFile, directory / kBtfFile);
  });
}

}  // namespace

HostedVerifier build_verifier(const tree::Sources& sources, bpf::KernelOptions options) {
  options.hardening = bpf::kDefaultOptions;
  Compiler compiler(sources, jit_units(sources), options, Entry::system_call);
  HostedVerifier verifier{verifier_units(sources, compiler.configured())};
  verifier.units.push_back({kTestFunctionsUnit});
  verifier.units.push_back({kTargetsUnit});
  verifier.units.push_back({.path = kKernelGlueUnit, .is_optimized = true});
  std::atomic<bool> has_said = false;
  const Stopwatch clock;
  verifier.glue.resize(2);
  share_among_cores(2, [&](std::size_t index) {
    verifier.glue[index] = compiler.compile(index == 0 ? kKernelGlueUnit : kJitSideGlueUnit);
  });
  verifier.objects.resize(verifier.units.size());
  share_among_cores(verifier.units.size(), [&](std::size_t index) {
    Unit& unit = verifier.units[index];
    unit.bitcode = compiler.compile(unit.path);
    if (clock.elapsed() > Seconds(2) && !has_said.exchange(true))
      say("building the tree's verifier for this host");
    verifier.objects[index] = unit_object(unit, verifier.glue, sources);
  });
  verifier.targets = build_targets(compiler);
  verifier.btf = encode_btf(verifier.objects, sources);
  return verifier;
}

fs::path link_system_call(const HostedVerifier& verifier, const tree::Sources& sources,
                          const bpf::KernelOptions& options, const fs::path& assembly) {
  // The JIT's IR is that of the direct way.
  Compiler for_jit(sources, jit_units(sources), options),
      for_kernel(sources, jit_units(sources), options, Entry::system_call);
  std::vector<Unit> units = verifier.units;
  std::vector<fs::path> objects = verifier.objects;
  const auto add = [&](const std::string& path, Unit::Role role, Compiler& compiler) {
    // The JIT is edited most often, and so is left unoptimized. Its encoders run most often.
    units.push_back({path, role, !path.starts_with(tree::kJitDirectory), compiler.compile(path)});
    objects.push_back(unit_object(units.back(), verifier.glue, sources));
  };
  for (const std::string& path : jit_units(sources)) {
    path.starts_with("kernel/") ? add(path, Unit::Role::core, for_kernel)
                                : add(path, Unit::Role::jit, for_jit);
  }
  // With kCFI these find a trampoline's entry after its hash. The verifier's objects are built
  // without it.
  for (std::size_t index = 0; options.has(bpf::kKcfi) && index < verifier.units.size(); ++index) {
    if (units[index].role != Unit::Role::attacher) continue;
    units[index].bitcode = for_kernel.compile(units[index].path);
    objects[index] = unit_object(units[index], verifier.glue, sources);
  }
  add(kJitSideGlueUnit, Unit::Role::service, for_kernel);
  const Runtime runtime = runtime_for(units, objects, read_machine_code(assembly));
  return get_cached_directory(
      "host-syscall",
      names_of(objects) + runtime.source + read_file(assembly) + names_of({verifier.targets}),
      [&](const fs::path& directory) {
        duplicate_file(verifier.btf / kBtfFile, directory / kBtfFile);
        write_file(directory / "runtime.c", runtime.source);
        // The counters go to the host, which gives libFuzzer those of the tree under test alone.
        run_tool({llvm_tool("clang"), "-std=c23", "-fPIC", "-shared", "-nostdlib", "-fuse-ld=lld",
                  "-Wl,-Bsymbolic,--strip-debug",
                  "-Wl,--defsym=__sanitizer_cov_8bit_counters_init=jitcheck_keep_counters", "-o",
                  kLibraryFile, "runtime.c"},
                 objects, directory, sources);
        resolve_btf_ids(directory / kLibraryFile, loader::KernelBtf(directory / kBtfFile));
        write_file(directory / kSiteTableFile, runtime.site_table);
        write_file(directory / kCoveragePointsFile, runtime.coverage_points);
        duplicate_file(assembly, directory / kAssemblyFile);
        duplicate_file(verifier.targets, directory / kTargetsFile);
        write_file(directory / kUnusedListFile, std::format("{}\n", join(runtime.unused, "\n")));
        std::string rewrites;
        for (const fs::path& object : objects) rewrites += read_file(object / kRewritesListFile);
        write_file(directory / kRewritesListFile, rewrites);
      });
}

}  // namespace jitcheck::host
