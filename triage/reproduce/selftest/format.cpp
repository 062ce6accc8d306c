// A test for tools/testing/selftests/bpf: one file for progs/, or a patch if it needs a module too.
#include "support/format.hpp"

#include "bpf/case/context.hpp"
#include "bpf/loader/test_functions.hpp"
#include "support/text.hpp"
#include "triage/reproduce/call_plan.hpp"
#include "triage/reproduce/selftest/attachments.hpp"
#include "triage/reproduce/selftest/programs.hpp"
#include "triage/reproduce/selftest/runner.hpp"

namespace jitcheck::reproducers {
namespace {

constexpr const char* kLicenseLine = "// SPDX-License-Identifier: GPL-2.0\n";

constexpr const char* kHowToApply =
    "Apply this with `git apply`. Then add bpf_test_jitcheck.ko to the lists of modules in\n"
    "tools/testing/selftests/bpf/Makefile and in test_kmods/Makefile beside it.\n\n";

std::string new_file(const char* name, std::string_view text) {
  const auto lines = split_lines(text.substr(0, text.size() - 1));
  return std::format(
      "diff --git a/{0} b/{0}\nnew file mode 100644\n--- /dev/null\n+++ b/{0}\n@@ -0,0 +1,{1} "
      "@@\n+{2}\n",
      std::format("tools/testing/selftests/bpf/{}", name), lines.size(), join(lines, "\n+"));
}

ModuleParts module_parts_for(const bpf::Case& test_case) {
  ModuleParts parts{kfuncs_called_by(test_case)};
  if (const auto& attachments = test_case.attachments) {
    if (attachments->target == bpf::Attachments::Target::function)
      parts.functions.emplace_back(kSelftestTarget, attachments->signature);
    if (attachments->target == bpf::Attachments::Target::struct_ops)
      parts.operations.push_back(attachments->signature);
  } else if (traces_function(test_case.machine.program_type)) {
    parts.functions.emplace_back(loader::kTracedFunctionName, traced_signature());
  }
  return parts;
}

std::string print_patch(const Reproducer& reproducer) {
  const bool attaches = reproducer.test_case.attachments.has_value();
  return kHowToApply +
         new_file("prog_tests/jitcheck.c",
                  kLicenseLine + c_comment(reproducer.remarks) +
                      print_runner(attaches ? print_run_of_steps(reproducer)
                                            : print_run_of_programs(reproducer))) +
         new_file("progs/jitcheck.c", kLicenseLine + (attaches ? print_attached_programs(reproducer)
                                                               : print_programs(reproducer))) +
         new_file("test_kmods/bpf_test_jitcheck.c",
                  module_source(module_parts_for(reproducer.test_case),
                                "#include \"bpf_test_jitcheck.h\"\n")) +
         new_file("test_kmods/bpf_test_jitcheck.h", module_interface());
}

std::string print_selftest(const Reproducer& reproducer) {
  if (needs_module(reproducer.test_case)) return print_patch(reproducer);
  auto remarks = reproducer.remarks;
  remarks.emplace_back(
      "Save it in tools/testing/selftests/bpf/progs, and list it in prog_tests/verifier.c.");
  return kLicenseLine + c_comment(remarks) + print_programs(reproducer);
}

}  // namespace

const Format kSelftestFormat{"selftest", true,           32,  kGetNumaNodeId,
                             fit_kernel, print_selftest, true};

}  // namespace jitcheck::reproducers
