#include "triage/reproduce/selftest/runner.hpp"

#include "bpf/case/context.hpp"
#include "support/format.hpp"
#include "support/text.hpp"
#include "triage/reproduce/call_plan.hpp"
#include "triage/reproduce/selftest/assembly.hpp"
#include "triage_reproduce_templates.hpp"

namespace jitcheck::reproducers {
namespace {

std::string print_words(const char* member, std::span<const Word> words) {
  while (!words.empty() && words.back() == 0) words = words.first(words.size() - 1);
  return words.empty()
             ? ""
             : std::format("\t.{} = {{\n\t\t{},\n\t}},\n", member, join<"{:#x}">(words, ",\n\t\t"));
}

}  // namespace

std::string print_request(const std::string& name, const ModuleRequest& request) {
  return std::format(
      "\nstatic struct jitcheck_request {} = {{\n\t.command = JITCHECK_CALL,\n{}{}{}{}}};\n", name,
      request.pauses != 0 ? std::format("\t.pauses = true,\n\t.pause_in = {},\n", request.pause_in)
                          : "",
      print_words("arguments", request.arguments), print_words("result", request.result),
      print_words("answers", request.answers));
}

std::string print_entries(const std::string& name, std::span<const ExpectedEntry> entries) {
  std::string rows;
  for (const ExpectedEntry& entry : entries) {
    rows += std::format("\tENTRY({}, {}, {:?}),\n", entry.reporter, entry.words.size() + 1,
                        "a report of " + entry.who);
    for (const oracle::Expectation& word : entry.words)
      rows += word.mask == 0 ? "\t{ 0, 0, \"anything\" },\n"
                             : std::format("\t{{ {:#x}, {:#x}, {:?} }},\n", word.value, word.mask,
                                           std::format("{}: {}", entry.who, word.what));
  }
  return std::format("\nstatic const struct expected {}[] = {{\n{}}};\n", name, rows);
}

std::string print_runner(const std::string& definitions) {
  return kRunnerStart + definitions + kRunnerEnd;
}

std::string print_run_of_programs(const Reproducer& reproducer) {
  const bpf::Case& test_case = reproducer.test_case;
  const Expectations expected =
      expectations_of(test_case, reproducer.features).value_or(Expectations{});
  const std::string program = function_name(test_case, {});
  std::vector<ExpectedEntry> entries = expected.kfunc_calls;
  if (!traces_function(test_case.machine.program_type))
    return print_entries("entries", entries) +
           fill_template(
               kRunOfPrograms,
               {{"DECLARATIONS", kTestRunOptions},
                {"STEPS",
                 fill_template(kTestRun, {{"PROGRAM", program},
                                          {"RESULT", std::format("{:#x}", reproducer.result)}})}});
  const ExpectedEntry original{bpf::kOriginal, "the original",
                               std::vector<oracle::Expectation>(bpf::kTracedArguments)};
  if (test_case.machine.program_type == bpf::ProgramType::fexit || entries.empty())
    entries.insert(entries.begin(), original);
  std::string steps = fill_template(kTracedRun, {{"PROGRAM", program}});
  const auto& bytes = expected.regions.back();
  if (std::ranges::all_of(bytes, [](const auto& byte) { return byte.has_value(); })) {
    Word result = 0;
    for (std::size_t at = 0; at < bytes.size(); ++at)
      result |= Word{bytes[at].value_or(0)} << (8 * at);
    steps += std::format("\tASSERT_EQ(*(__u32 *)skel->data->{}, {:#x}, \"result\");\n",
                         region_name(test_case.regions.back()), result);
  }
  return print_request("request", traced_call(test_case)) + print_entries("entries", entries) +
         fill_template(kRunOfPrograms, {{"DECLARATIONS", ""}, {"STEPS", steps}});
}

}  // namespace jitcheck::reproducers
