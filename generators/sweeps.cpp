#include "generators/sweeps.hpp"

#include "bpf/case/parser.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::generators {
namespace {

// A '|' ends a line.
bpf::Case case_with(std::string_view target, std::string_view links, std::string_view steps,
                    const bpf::Machine& machine = {}) {
  bpf::Case made = bpf::parse_case(replace_all(
      std::format("-- target {}|-- links|{}|-- steps|{}", target, links, steps), "|", "\n"));
  made.machine = machine;
  return made;
}

void add_patches(const bpf::Machine& machine, std::vector<bpf::Case>& cases) {
  for (const char* target : {"program s32 (pointer)", "subprogram tail-calls s64 (pointer, u32)",
                             "function u64 (u64)"}) {
    cases.push_back(case_with(target, "a: fentry|b: fexit address",
                              "attach a far|call|attach b far|call|detach a|call|attach a "
                              "far|call|detach b far|detach a|call|attach b|call|detach b|call",
                              machine));
  }
  cases.push_back(
      case_with("subprogram u64 (u64)", "a: freplace", "attach a|call|detach a|call", machine));
  cases.push_back(case_with("subprogram u64 (u64)", "a: freplace far", "attach a|call", machine));
  cases.push_back(case_with("struct_ops u64 (u64)", "a: struct_ops",
                            "attach a|call|detach a|attach a far|call", machine));
  bpf::Case& timed = cases.emplace_back(
      bpf::parse_case("-- program main\nr0 = 0\nmay_goto pc+2\nr0 += 1\ngoto pc-3\nexit\n"));
  timed.machine = {.options = machine.options, .may_goto_turns = 4};
}

void add_crowds(std::vector<bpf::Case>& cases) {
  for (const char* kind :
       {"fentry", "fexit", "fmod_ret cookie=0x123456789abcdef", "fsession session-cookie"}) {
    std::string links, steps;
    for (unsigned link = 0; link < 40; ++link) {
      links += std::format("p{}: {}|", link, kind);
      steps += std::format("attach p{}|{}", link, link % 8 == 7 ? "call|" : "");
    }
    cases.push_back(case_with("function u64 (u64)", links, steps + "call",
                              {.far_images = true, .heap = bpf::Heap::tagged}));
  }
}

void add_pauses(std::vector<bpf::Case>& cases) {
  for (const char* later : {"fentry", "fmod_ret", "fexit"}) {
    for (const char* place : {"a", "original"}) {
      cases.push_back(case_with(
          "function u64 (u64)", std::format("a: fentry sleepable|b: {}|c: fexit", later),
          std::format("attach c|attach b|attach a|call pause={}|detach b|resume|call", place)));
    }
  }
}

// Until more have been tried than any tree makes.
void add_failures(std::vector<bpf::Case>& cases) {
  for (const auto& [most, plain] :
       {std::pair{80U, case_with("subprogram u64 (u64)", "a: fexit stack", "attach a far|call")},
        {40U, case_with("function u64 (u64)", "a: fmod_ret|b: fentry", "attach a|attach b|call")},
        {24U, case_with("struct_ops u64 (u64)", "a: struct_ops", "attach a|call")}}) {
    for (unsigned failing = 1; failing <= most; ++failing)
      cases.emplace_back(plain).machine.failing_allocation = failing;
  }
  // This jump is rightly refused, but only after its image has been allocated.
  cases.push_back(bpf::parse_case(
      "-- program main\nr0 = 0\nif r0 == 0 goto end\n.repeat 15000\ntail_call\nend:\nexit\n"));
}

}  // namespace

std::vector<bpf::Case> signature_sweep() {
  std::vector<bpf::Case> cases;
  for (const bpf::Signature& signature : bpf::function_signatures()) {
    cases.push_back(
        case_with("function " + print_signature(signature), "a: fentry|b: fexit helpers",
                  "attach a|call|attach b|call seed=1",
                  {.heap = static_cast<bpf::Heap>(cases.size() % bpf::kHeapTops.size())}));
  }
  for (const bpf::Signature& signature : bpf::operation_signatures())
    cases.push_back(case_with("struct_ops " + print_signature(signature), "a: struct_ops",
                              "attach a|call|call seed=1|call seed=2"));
  cases.push_back(case_with(
      "function s32 (u64)", "a: fmod_ret helpers|b: fmod_ret cookie=7|c: fexit address",
      "attach a|attach b|call|call override=a|attach c|call override=b|call skip=b,c override=b"));
  for (const char* target :
       {"function u64 (u64)", "program s32 (pointer)", "subprogram u64 (u64)"}) {
    cases.push_back(case_with(target,
                              "a: fsession session-cookie helpers|b: fsession|c: fsession "
                              "session-cookie|d: fentry helpers",
                              "attach a|attach b|attach c|attach d|call"));
    cases.push_back(case_with(target, "a: fentry|b: fexit", "attach a|attach b|call skip=a,b"));
  }
  cases.push_back(case_with("subprogram u64 (u64, u8, u64, u64, u64, s16, u64, u64, u32, u64)",
                            "a: fentry|b: fexit", "attach a|call|attach b|call"));
  cases.push_back(case_with("program s32 (pointer)", "a: freplace", "attach a|call"));
  return cases;
}

std::vector<bpf::Case> lifetime_sweep(const Machines& machines) {
  std::vector<bpf::Case> cases;
  for (const bpf::KernelOptions& options : machines.verified_options()) {
    for (const bool is_far : {false, true})
      add_patches({.far_images = is_far, .options = options}, cases);
  }
  add_crowds(cases);
  add_pauses(cases);
  for (unsigned word = 0; word < 4; ++word)
    cases.push_back(case_with("function u64 (u64)", "a: fentry stack",
                              std::format("attach a|call|overflow a seed={}", word)));
  add_failures(cases);
  return cases;
}

}  // namespace jitcheck::generators
