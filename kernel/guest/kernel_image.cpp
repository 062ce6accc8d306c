#include "kernel/guest/kernel_image.hpp"

#include <algorithm>
#include <map>

#include "bpf/loader/attachments/functions.hpp"
#include "bpf/loader/test_functions.hpp"
#include "kernel/source/kbuild.hpp"
#include "support/base_builder.hpp"
#include "support/error.hpp"
#include "support/format.hpp"
#include "support/process.hpp"
#include "support/progress.hpp"
#include "support/text.hpp"
#include "support/toolchain.hpp"

namespace jitcheck::guest {
namespace {

using tree::SourceCache;

constexpr const char* kSourceRecordFile = "made-from";

std::vector<std::string> kernel_options(const KernelSettings& settings) {
  const bpf::KernelOptions& options = settings.options;
  // With no interpreter to fall back on, a refusal of the JIT fails the load. Some trees do not
  // link with NET and without INET.
  std::vector<std::string> names{"BPF_JIT_ALWAYS_ON",
                                 "INET",
                                 "BLK_DEV_INITRD",
                                 "BINFMT_ELF",
                                 "TTY",
                                 "SERIAL_AMBA_PL011",
                                 "SERIAL_AMBA_PL011_CONSOLE",
                                 "PROC_FS",
                                 "PROC_SYSCTL",
                                 "SYSCTL",
                                 "KALLSYMS",
                                 "DEBUG_KERNEL",
                                 "SOFTLOCKUP_DETECTOR",
                                 "MULTIUSER",
                                 "TEST_BPF=m",
                                 "RUNTIME_TESTING_MENU"};
  if (!options.has(bpf::kBti)) names.emplace_back("ARM64_BTI_KERNEL=n");
  if (!options.has(bpf::kPointerAuthentication)) names.emplace_back("ARM64_PTR_AUTH_KERNEL=n");
  if (options.has(bpf::kKcfi)) names.insert(names.end(), {"CFI", "CFI_CLANG"});
  if (options.has(bpf::kShadowCallStack)) names.emplace_back("SHADOW_CALL_STACK");
  for (const auto& [name, is_on] : options.others) names.push_back(name + (is_on ? "" : "=n"));
  if (settings.has_btf) {
    names.insert(
        names.end(),
        {"DEBUG_INFO_DWARF4", "DEBUG_INFO_BTF", "KPROBES", "FTRACE", "KPROBE_EVENTS", "PERF_EVENTS",
         "BPF_EVENTS", "FUNCTION_TRACER", "DYNAMIC_FTRACE", "FUNCTION_ERROR_INJECTION", "SYSFS",
         "DEBUG_FS", "FAULT_INJECTION", "FAILSLAB", "FAULT_INJECTION_DEBUG_FS", "SLUB_DEBUG",
         "DEBUG_KMEMLEAK", "DEBUG_KMEMLEAK_DEFAULT_OFF", "POSIX_TIMERS"});
  }
  if (settings.has_tracing) {
    names.insert(names.end(),
                 {"KPROBES", "FTRACE", "KPROBE_EVENTS", "UPROBE_EVENTS", "PERF_EVENTS",
                  "BPF_EVENTS", "DEBUG_INFO_DWARF5", "KALLSYMS_ALL", "SYSFS", "DEBUG_FS",
                  "DEVTMPFS", "EPOLL", "FUTEX", "POSIX_TIMERS", "EVENTFD", "SIGNALFD", "TIMERFD"});
  }
  return names;
}

// Objects are kept from one build to the next, and make judges them by date. So each file whose
// content is not what they were made from enters the view as a new file.
class KeptObjects {
 public:
  explicit KeptObjects(const fs::path& work)
      : objects_(work / tree::kObjectDirectory), record_(work / kSourceRecordFile) {}

  tree::Sources with_changes_dated(tree::Sources sources, SourceCache& cache) const {
    const auto before = read_checksummed_file(record_);
    if (!before) fs::remove_all(objects_);
    if (fs::exists(objects_)) remove_damaged_files(objects_);
    const std::string lines = before.value_or("");
    std::string unchanged;
    for (const std::string_view line : split_lines(lines)) {
      const std::string path(line.substr(line.find(' ') + 1));
      const bool is_same = line.starts_with(cache.digest_of(path));
      if (!is_same) sources.change(path, sources.read(path));
      unchanged += std::format("{} {}\n", is_same ? cache.digest_of(path) : "unknown", path);
    }
    if (before) write_checksummed_file(record_, unchanged);  // in case this build is cut short
    return sources;
  }

  void record(const SourceCache::Inputs& inputs, SourceCache& cache) const {
    std::string lines;
    for (const std::string& path : inputs)
      lines += std::format("{} {}\n", cache.digest_of(path), path);
    seal_directory(objects_);
    write_checksummed_file(record_, lines);
  }

 private:
  fs::path objects_;
  fs::path record_;
};

// It has all that cases commonly need, so that one kernel serves them all.
std::string built_in_module(const KernelSettings& settings) {
  reproducers::ModuleParts parts{.kfuncs = bpf::loadable_prototypes(),
                                 .operations = bpf::operation_signatures(),
                                 .has_races = true};
  for (const bpf::Prototype& prototype : settings.kfuncs) {
    if (!std::ranges::contains(parts.kfuncs, prototype)) parts.kfuncs.push_back(prototype);
  }
  for (const bpf::Signature& signature : bpf::function_signatures())
    parts.functions.emplace_back(loader::traced_function_name(parts.functions.size()), signature);
  parts.functions.emplace_back(loader::kTracedFunctionName, reproducers::traced_signature());
  return module_source(parts, reproducers::module_interface()) + loader::byte_array_definition();
}

tree::Sources with_module(tree::Sources sources, const KernelSettings& settings) {
  constexpr const char* kMakefile = "kernel/bpf/Makefile";
  sources.change("kernel/bpf/jitcheck_functions.c", built_in_module(settings));
  sources.change(kMakefile,
                 sources.read(kMakefile).value_or("") + "\nobj-y += jitcheck_functions.o\n");
  return sources;
}

// A tree's Kconfig may refuse BTI with some versions of clang. The guest then uses another one,
// since without BTI it could not show a missing landing pad.
fs::path choose_llvm_directory(const tree::Sources& sources, const KernelSettings& settings) {
  if (!settings.options.has(bpf::kBti)) return get_default_llvm_directory();
  const auto kconfig = sources.read("arch/arm64/Kconfig").value_or("");
  if (!kconfig.contains("config ARM64_BTI_KERNEL")) return get_default_llvm_directory();
  for (const fs::path& directory : find_llvm_directories()) {
    const fs::path entry = get_cached_directory(
        "guest-has-bti", tree::Kbuild::key(directory) + kconfig, [&](const fs::path& result) {
          const TemporaryDirectory work;
          tree::Kbuild kbuild(sources, work.path(), directory);
          kbuild.write_config();
          if (kbuild.is_on("ARM64_BTI_KERNEL")) write_file(result / "yes", "");
        });
    if (fs::exists(entry / "yes")) return directory;
  }
  throw InputError(
      "{}: Kconfig allows CONFIG_ARM64_BTI_KERNEL with no installed clang; install the packages "
      "clang-19, lld-19 and llvm-19",
      sources.root().string());
}

// Copies the objects that another cache partition has kept in `source` to `target`.
void copy_kept_objects(const fs::path& source, const fs::path& target) {
  const FileLock lock(source / "lock", FileLock::Mode::shared);
  if (!is_directory_intact(source / tree::kObjectDirectory)) return;
  // make compares modification times, which the sandbox cannot set, so copy the oldest file first.
  std::multimap<fs::file_time_type, fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator(source / tree::kObjectDirectory)) {
    if (entry.is_symlink()) continue;
    if (entry.is_regular_file()) files.emplace(entry.last_write_time(), entry.path());
    // kbuild finds some recorded commands by a path with `..` that leads through an empty
    // directory.
    if (entry.is_directory()) make_directory(target / entry.path().lexically_relative(source));
  }
  for (const auto& [time, file] : files) {
    const fs::path copy = target / file.lexically_relative(source);
    // kbuild rebuilds an object whose recorded command, with its absolute paths, has changed.
    if (file.extension() == ".cmd") {
      write_file(copy, replace_all(read_file(file), source.string(), target.string()));
    } else {
      duplicate_file(file, copy);
    }
  }
  seal_directory(target / tree::kObjectDirectory);
  duplicate_file(source / kSourceRecordFile, target / kSourceRecordFile);
}

// The directory of kept objects in each cache partition; the last is writable.
std::vector<fs::path> open_work_directories(const std::string& key) {
  std::vector<fs::path> directories = open_buckets("guest-objects", key);
  if (directories.back().string().find_first_of(" \t\n:#$%'\"") != std::string::npos) {
    throw InputError(
        "kbuild cannot work in {}: set JITCHECK_CACHE to a path with no space or punctuation",
        directories.back().string());
  }
  return directories;
}

}  // namespace

Word traced_function_number() { return bpf::function_signatures().size(); }

Word target_number(const bpf::Attachments& attachments) {
  const bool is_operation = attachments.target == bpf::Attachments::Target::struct_ops;
  return loader::signature_index(attachments) + (is_operation ? traced_function_number() + 1 : 0);
}

fs::path build_kernel(const tree::Sources& given, const KernelSettings& settings) {
  if (settings.has_btf) require_program("pahole", "pahole");
  const tree::Sources sources = settings.has_btf ? with_module(given, settings) : given;
  const auto options = kernel_options(settings);
  const fs::path llvm_directory = choose_llvm_directory(given, settings);
  const std::string key =
      std::format("{} {}", tree::Kbuild::key(llvm_directory), join(options, ","));
  const std::string work_recipe =
      std::format("{} {}{}{}", print_options(settings.options), sources.root().string(),
                  settings.has_tracing ? " tracing" : "", settings.has_btf ? " btf" : "");
  SourceCache cache(sources);
  const auto build = [&](const fs::path& entry) {
    const std::vector<fs::path> directories = open_work_directories(work_recipe);
    const fs::path& work = directories.back();
    const FileLock lock(work / "lock");
    if (directories.size() > 1 && !fs::exists(work / kSourceRecordFile)) {
      request_base_artifact(
          BaseArtifact::guest_kernel,
          std::format("{}\n{}", print_options(settings.options), settings.has_btf ? "btf" : ""));
      const fs::path& parent = directories[directories.size() - 2];
      if (fs::exists(parent / kSourceRecordFile)) copy_kept_objects(parent, work);
    }
    say(fs::exists(work / tree::kObjectDirectory)
            ? "building what has changed in the guest's kernel"
            : "building a kernel for the guest (once; some minutes)");
    const KeptObjects kept(work);
    const tree::Sources dated = kept.with_changes_dated(sources, cache);
    tree::Kbuild kbuild(dated, work, llvm_directory);
    kbuild.configure(options);
    try {
      kbuild.make({"KCFLAGS=-Wno-error", kImageFile}, "building the guest's kernel");
      if (settings.has_test_module) kbuild.make({"KCFLAGS=-Wno-error", "modules"});
    } catch (const InputError&) {
      kept.record(kbuild.inputs(), cache);  // the next try need not start again
      throw;
    }
    duplicate_file(kbuild.objects() / "arch/arm64/boot" / kImageFile, entry / kImageFile);
    if (settings.has_test_module)
      duplicate_file(kbuild.objects() / "lib" / kTestModuleFile, entry / kTestModuleFile);
    if (settings.has_tracing || settings.has_btf)
      duplicate_file(kbuild.objects() / kDebugInfoFile, entry / kDebugInfoFile);
    SourceCache::Inputs inputs = kbuild.inputs();
    kept.record(inputs, cache);
    return inputs;
  };
  try {
    return cache.get_directory(settings.has_test_module ? "guest-with-tests" : "guest",
                               key + cache.digest_of("Makefile"), build);
  } catch (const tree::SourcesChanged&) {
    fs::remove(open_work_directories(work_recipe).back() / kSourceRecordFile);
    throw InputError("{}: a file was saved while the guest's kernel was built",
                     sources.root().string());
  }
}

}  // namespace jitcheck::guest
