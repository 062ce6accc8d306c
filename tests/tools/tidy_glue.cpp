// tidy_glue TREE CONFIG: runs clang-tidy on the C glue, with the flags that kbuild gives it.

#include <exception>
#include <string>

#include "kernel/hosted/compiler.hpp"
#include "kernel/source/locate.hpp"
#include "support/format.hpp"
#include "support/progress.hpp"
#include "support/text.hpp"

namespace jitcheck::host {
namespace {

// They object to plain C: assigning a void pointer, a macro that defines a function, a parameter
// that only one side of an #ifdef uses, the kernel's names, and files that are compiled as one.
constexpr const char* kNotForC =
    "-bugprone-multi-level-implicit-pointer-conversion,-bugprone-macro-parentheses,"
    "-misc-unused-parameters,-misc-definitions-in-headers,-readability-duplicate-include";

bool tidy_glue(const std::string& tree, const std::string& config) {
  const tree::Sources sources(tree::locate_tree(tree));
  Compiler compiler(sources, jit_units(sources), bpf::kDefaultOptions);
  // Warnings in the kernel's own headers are not the glue's.
  const std::string script =
      std::format(R"(source=$1; shift 2; clang-tidy-22 --quiet --config={} --checks={} )"
                  R"(--header-filter={} "$source" -- "$@" -w)",
                  shell_word(read_file(config)), kNotForC, kGlueDirectory);
  Compiler for_kernel(sources, jit_units(sources), bpf::kDefaultOptions, Entry::system_call);
  bool is_clean = true;
  for (const auto& [by, unit] : std::initializer_list<std::pair<Compiler*, std::string>>{
           {&compiler, compiler.all_units()[0]},
           {&compiler, kSuiteUnit},
           {&compiler, kProverGlueUnit},
           {&for_kernel, kTargetsUnit},
           {&for_kernel, kKernelGlueUnit},
           {&for_kernel, kJitSideGlueUnit}}) {
    const CommandResult result = by->run_with_flags(unit, script);
    const std::string text =
        replace_all(result.output + result.errors, std::string(kGlueDirectory) + "kernel/",
                    "kernel/hosted/kernel_glue/");
    if (!result.ok) say(replace_all(text, kGlueDirectory, "kernel/hosted/glue/"));
    is_clean = is_clean && result.ok;
  }
  return is_clean;
}

}  // namespace
}  // namespace jitcheck::host

int main(int argc, char** argv) {
  try {
    if (argc == 3) return jitcheck::host::tidy_glue(argv[1], argv[2]) ? 0 : 1;
    jitcheck::say("usage: tidy_glue TREE CONFIG");
  } catch (const std::exception& error) {
    jitcheck::say(error.what());
  }
  return 2;
}
