#include "solver/rules/frame_cases.hpp"

#include "bpf/case/parser.hpp"

namespace jitcheck::solver {
namespace {

// Functions that use no register or stack that they can do without, and all of them.
constexpr const char* kPlain = "";
constexpr const char* kFull = "r6 = 6\nr7 = 7\nr8 = 8\nr9 = 9\n*(u64 *)(r10 -24) = 1\n";
// After a call, this shows whether kFull's registers and frame have lasted.
constexpr const char* kUseAll =
    "r0 += r6\nr0 ^= r7\nr0 += r8\nr0 ^= r9\nr1 = *(u64 *)(r10 -24)\nr0 += r1\n";
constexpr const char* kArguments = "r1 = 11\nr2 = 12\nr3 = 13\nr4 = 14\nr5 = 15\n";

std::string tail_call(const char* array, Word index) {
  return std::format("r1 = 11\nr2 = map[{}]\nr3 = {:#x} ll\ntail_call\n", array, index);
}

std::string function_under_test(const FrameScenario& scenario, const Model& model) {
  std::string text = "r0 = map[mem][0]\n";
  for (int reg = 1; reg <= (scenario.entry == Entry::subprogram ? 5 : 1); ++reg)
    text += std::format("*(u64 *)(r0 +{}) = r{}\n", reg * 8, reg);
  for (Word number = 1; number <= scenario.incoming_arguments; ++number)
    text += std::format("r1 = *(u64 *)(params +{0})\n*(u64 *)(r0 +{1}) = r1\n", number * 8,
                        (number + 5) * 8);
  const std::string shape = scenario.outline.shape.assembly(model);
  text += shape;
  if (scenario.outline.arena) text += "r1 = 0\nr0 = *(u8 *)(arena r1 +0)\n";
  if (scenario.outline.is_exception_boundary)
    text += "r1 = 1\nif r1 == 1 goto +1\ncall bpf_throw\n";
  // A kfunc may overwrite the arguments that it gets in memory.
  if (scenario.outline.calls)
    text += model(scenario.outline.shape.outgoing) != 0 ? "call kfunc#200\n" : "call 7\n";
  if (scenario.outline.tail_calls || scenario.runs_to_limit)
    text += tail_call("onwards", scenario.index);
  return text + shape + "r0 = 3\nexit\n";
}

// `caller` is the frame of a function that tail-calls the one under test; `next`, of its callee.
std::string case_text(const FrameScenario& scenario, const Model& model, const char* caller,
                      const char* next) {
  const std::string under_test = function_under_test(scenario, model);
  const std::string inner = is_by_tail_call(scenario.entry)
                                ? caller + tail_call("inwards", 0) + "r0 = 1\nexit\n"
                                : under_test;
  std::string text = "-- program main\n";
  if (is_below_subprogram(scenario.entry)) {
    const std::string call =
        kArguments + stores_of_arguments(scenario.incoming_arguments) + "call inner\n";
    text += (*caller == '\0' ? "" : kFull) + call + (scenario.is_called_twice ? call : "") +
            (*caller == '\0' ? "" : kUseAll) + "exit\ninner:\n";
  }
  if (scenario.entry == Entry::exception_callback)
    text += std::format("{}r1 = 11\ncall bpf_throw\nr0 = 1\nexit\n.exception_callback\n", caller);
  text += inner;
  if (is_by_tail_call(scenario.entry))
    text += "-- program subject\n" + under_test + "-- array inwards 1\n0: subject\n";
  text += std::format("-- program next\nr0 = map[mem][0]\n*(u64 *)(r0 +0) = r1\n{}r0 = 5\nexit\n",
                      next);
  if (const Word outgoing = model(scenario.outline.shape.outgoing); outgoing != 0)
    text += std::format(
        "-- kfuncs\n200: {}\n",
        bpf::print_prototype({{}, std::vector<bpf::CType>(bpf::kRegisterArguments + outgoing)}));
  text += std::format("-- mem {}\n-- array onwards {}\n", 48 + (scenario.incoming_arguments * 8),
                      scenario.array_size);
  const Word slot = jitcheck::zero_extend(scenario.index, 32);
  if (slot < scenario.array_size && !scenario.slot_is_empty)
    text += std::format("{}: {}\n", slot, scenario.runs_to_limit ? "main" : "next");
  return text;
}

}  // namespace

std::vector<bpf::Case> frame_cases(const FrameScenario& scenario, const Model& model) {
  std::vector<bpf::Case> cases;
  for (const char* caller : {kPlain, kFull}) {
    for (const char* next : {kFull, kPlain}) {
      try {
        cases.push_back(bpf::parse_case(case_text(scenario, model, caller, next)));
      } catch (const bpf::InvalidCase&) {
        continue;  // with this caller, the frames together are too large
      }
    }
  }
  return cases;
}

}  // namespace jitcheck::solver
