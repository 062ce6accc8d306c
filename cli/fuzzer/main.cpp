// The fuzz target as a plain libFuzzer binary. libFuzzer passes over flags that start with two
// dashes, so it takes jitcheck's as --NAME=VALUE.
#include <cstdlib>

#include "bpf/case/printer.hpp"
#include "check/directories.hpp"
#include "check/trees.hpp"
#include "check/verdict.hpp"
#include "cli/arguments.hpp"
#include "fuzz/target.hpp"
#include "reports/render/finding_text.hpp"
#include "support/process.hpp"
#include "support/progress.hpp"
#include "triage/blame/diagnose.hpp"
#include "triage/recording.hpp"

namespace jitcheck::cli {
namespace {

constexpr std::string_view kPackOption = "--pack=";
constexpr const char* kPackedDirectory = "jitcheck-jit";

check::Trees trees_for(const check::Options& options) {
  const fs::path packed = program_path().parent_path() / kPackedDirectory;
  const bool names_tree = !options.kernel.empty() || !options.patches.empty() ||
                          !options.plants.empty() || !options.base.empty() ||
                          !options.config.empty();
  // libFuzzer writes crash files and logs to the current directory, which a sandbox cannot allow.
  if (!options.patches.empty()) return prepare_trees(options);
  if (names_tree || !fs::exists(packed)) {
    const check::Series series = read_series(options);
    return build_trees(options, series, series.steps.back());
  }
  const auto build = host::Build::unpack(packed);
  return {"Linux " + build.version(), build};
}

class Fuzzer {
 public:
  explicit Fuzzer(const check::Options& options)
      : trees_(trees_for(options)),
        base_(trees_.base ? std::make_unique<oracle::Oracle>(*trees_.base) : nullptr),
        triage_(oracle_, base_.get(), read_baseline(options, get_output_directory(options)).cases) {
  }

  void pack(const fs::path& directory) { oracle_.jit().build().pack(directory / kPackedDirectory); }

  // Only a new finding is a crash.
  bool test(fuzz::RecipeBytes bytes) {
    const auto result = target_.test(bytes);
    if (!result.divergence) return result.may_breed;
    const triage::Finding& finding =
        triage_.add(result.test_case, diagnose(oracle_, result.test_case, *result.divergence))
            .finding;
    if (!finding.is_new()) return false;
    say(std::format("{}\non {}, minimized:\n{}",
                    reports::headline(triage::record_of(finding, "", 0)), trees_.title,
                    print_case(finding.test_case)));
    std::abort();
  }

 private:
  check::Trees trees_;
  oracle::Oracle oracle_{trees_.tree};
  std::unique_ptr<oracle::Oracle> base_;
  triage::Triage triage_;
  fuzz::Target target_{oracle_, trees_.machines};
};

Fuzzer* fuzzer = nullptr;  // never freed, as libFuzzer's threads outlive main()

// Exits without a crash file, since the input is not at fault.
[[noreturn]] void give_up(const std::exception& error) {
  say(std::string("jitcheck-fuzzer: ") + error.what());
  std::_Exit(static_cast<int>(check::decide({.error = error.what()}).exit_status));
}

// Grants the corpus directories and input files in `arguments` to the sandbox. Returns a flag that
// moves crash files from the current directory to the output directory, unless one names theirs.
std::string grant_libfuzzer_paths(std::span<char*> arguments, check::Options& options) {
  std::string default_flag = "-artifact_prefix=" + (get_output_directory(options) / "").string();
  for (const std::string_view argument : arguments) {
    if (!argument.starts_with('-'))
      (fs::is_directory(argument) ? options.fuzzer_directories : options.files)
          .emplace_back(argument);
    if (argument.starts_with("-dict="))
      options.files.emplace_back(argument.substr(argument.find('=') + 1));
    if (!argument.starts_with("-artifact_prefix=") &&
        !argument.starts_with("-exact_artifact_path="))
      continue;
    options.fuzzer_directories.push_back(
        (fs::current_path() / argument.substr(argument.find('=') + 1)).parent_path());
    default_flag.clear();
  }
  return default_flag;
}

// Returns a flag to append to libFuzzer's, or nothing.
std::string start(std::span<char*> arguments) try {
  std::vector<std::string> own{"fuzz"};
  std::optional<fs::path> pack;
  for (const std::string_view argument : arguments) {
    if (argument == "-help=1" || argument == "--help") return "";
    if (argument.starts_with(kPackOption)) {
      pack = argument.substr(kPackOption.size());
    } else if (argument.starts_with("--")) {
      if (!argument.contains("="))
        throw InputError("write {} as {}=VALUE", excerpt(argument), argument);
      own.emplace_back(argument);
    }
  }
  check::Options options = parse_arguments(own).value().options;
  std::string flag = options.patches.empty() ? "" : grant_libfuzzer_paths(arguments, options);
  if (pack) make_directory(options.fuzzer_directories.emplace_back(*pack / kPackedDirectory));
  fuzzer = new Fuzzer(options);
  if (!pack) return flag;
  fuzzer->pack(*pack);
  std::_Exit(0);
} catch (const std::exception& error) {
  give_up(error);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  static std::string flag = start(std::span(*argv, *argc).subspan(1));
  static std::vector<char*> arguments(*argv, *argv + *argc);
  if (!flag.empty()) arguments.push_back(flag.data());
  *argc = static_cast<int>(arguments.size());
  *argv = arguments.data();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  return fuzzer->test({data, size}) ? 0 : -1;
} catch (const std::exception& error) {
  give_up(error);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace jitcheck::cli
