// Entries for a table of lib/test_bpf.c. No verifier runs there, so they are lowered.

#include <cstring>

#include "bpf/case/editing.hpp"
#include "bpf/case/environment.hpp"
#include "bpf/case/liveness.hpp"
#include "bpf/case/printer.hpp"
#include "support/format.hpp"
#include "support/text.hpp"
#include "triage/reproduce/macros.hpp"
#include "triage/reproduce/reproducer.hpp"

namespace jitcheck::reproducers {
namespace {

constexpr std::size_t kMostTestSlots = 511;

// Only the table of tail-call tests has calls.
bool has_calls(const bpf::Case& test_case) {
  return has_instruction(test_case, [](const bpf::Instruction& each) {
    return each.kind() == bpf::Kind::tail_call || each.kind() == bpf::Kind::helper_call;
  });
}

// The slot in an array of all programs, followed by an empty one.
std::uint32_t slot_reached(const bpf::Case& test_case, const bpf::Step& step) {
  const bpf::ProgramArray& array =
      test_case.arrays[(step.registers[2].bits - bpf::kArrayArea.start) / bpf::kObjectSpacing];
  const auto index = static_cast<std::uint32_t>(step.registers[3].bits);
  if (array.programs.contains(index)) return array.programs.at(index);
  return test_case.programs.size() + (index < array.size ? 0 : 1);
}

// Its TAIL_CALL() sets r2 and r3 itself.
void fix_tail_calls(bpf::Case& test_case, const bpf::Trace& trace) {
  std::map<bpf::Location, std::uint32_t> slots;
  for (const bpf::Step& step : trace.steps) {
    if (step.tail_call == bpf::TailCallOutcome::none) continue;
    if (slots.try_emplace(step.at, slot_reached(test_case, step)).first->second !=
        slot_reached(test_case, step))
      throw Inexpressible("each of its tail calls has one fixed target ({})",
                          describe(test_case, step.at));
  }
  const auto count = static_cast<std::uint32_t>(test_case.programs.size());
  for_each_function(test_case, [&](bpf::Function& function, bpf::Location at) {
    rewrite(function, {}, [&](std::uint32_t index, bpf::Code& code) {
      const bpf::Instruction& each = function.code[at.index = index];
      if (each.kind() == bpf::Kind::tail_call) {
        code.push_back({.form = &bpf::form_named("lddw_array"), .dst = 2});
        code.push_back(with_imm(bpf::form_named("mov32_imm"), 3,
                                slots.contains(at) ? slots.at(at) : count + 1));
      }
      if (each.kind() != bpf::Kind::load_array)
        code.push_back(each.kind() == bpf::Kind::load_region ? bpf::constant(each.dst, 0) : each);
    });
  });
  test_case.arrays = {{"tests", count + 1}};
  for (std::uint32_t program = 0; program < count; ++program)
    test_case.arrays[0].programs[program] = program;
}

// Its memory comes with no content.
bpf::Code filling_of(bpf::Bytes& memory) {
  bpf::Code code;
  memory.resize(round_up(memory.size(), 4));
  if (memory.size() > 4 * kMostTestSlots) throw Inexpressible("a test cannot fill so much memory");
  for (std::size_t at = 0; at < memory.size(); at += 4) {
    std::int32_t word = 0;
    std::memcpy(&word, &memory[at], sizeof word);
    code.push_back({&bpf::form_named("stw"), 1, 0, static_cast<std::int16_t>(at), word});
  }
  return code;
}

bpf::Case fit_test_bpf(bpf::Case test_case, const bpf::TreeFeatures& features) {
  require_each(
      test_case,
      [](const bpf::Form& form) {
        return (form.needs & ~(bpf::kCpuV4 | bpf::kFetchingAtomics | bpf::kOrderedAccesses)) == 0 &&
               form.kind != bpf::Kind::local_call && form.kind != bpf::Kind::register_call;
      },
      "lib/test_bpf.c has no subprograms, and nothing else that needs the verifier");
  if (test_case.programs[0].classic)
    throw Inexpressible("a converted program cannot be turned back into classic BPF");
  const bpf::Trace trace =
      interpret(test_case, features, {bpf::kMaxSteps, bpf::kMaxRecordedSteps}).traces[0];
  const bool uses_memory = std::ranges::any_of(trace.events, [](const bpf::Event& each) {
    return each.size != 0 && each.address.is_number();
  });
  if (uses_memory && has_calls(test_case))
    throw Inexpressible("a test that calls or tail-calls has no memory but its stack");
  bpf::Code prefix;
  if (bpf::includes(bpf::Liveness(test_case, test_case.programs[0]).before(0, 0), 2))
    prefix.push_back(bpf::constant(2, test_case.regions[0].bytes.size()));
  if (uses_memory) {
    test_case.programs.resize(1);
    merge_regions(test_case);
    prefix.append_range(filling_of(test_case.regions[0].bytes));
  } else {
    test_case.regions = {{"mem"}};
  }
  fix_tail_calls(test_case, trace);
  if (!has_calls(test_case)) test_case.arrays.clear();
  prepend(test_case.programs[0].functions[0], prefix);
  return test_case;
}

std::string print_test_code(const Reproducer& reproducer, std::size_t program,
                            const bpf::LoweredFunction& lowered) {
  const bpf::Code& code = reproducer.test_case.programs[program].functions[0].code;
  const std::int64_t count = std::ssize(reproducer.test_case.programs);
  if (lowered.slots.size() > kMostTestSlots)
    throw Inexpressible("a test has at most {} instructions", kMostTestSlots);
  std::vector<std::string> macros;
  for (std::size_t index = 0; index < code.size(); ++index) {
    if (code[index].kind() == bpf::Kind::load_array) {
      const std::int64_t slot = code[index + 1].imm;
      const char* miss = slot == count ? "TAIL_CALL_NULL" : "TAIL_CALL_INVALID";
      macros.push_back(std::format(
          "TAIL_CALL({})", slot < count ? std::to_string(slot - as_signed(program)) : miss));
      index += 2;
    } else if (code[index].kind() == bpf::Kind::helper_call) {
      macros.emplace_back("BPF_CALL_REL(BPF_FUNC_get_numa_node_id)");
    } else {
      for (std::size_t slot = lowered.starts[index]; slot < lowered.starts[index + 1];
           slot += code[index].slots())
        macros.push_back(replace_all(print_macro(std::span(lowered.slots).subspan(slot)),
                                     std::format("R{}", reproducer.features.numbering.auxiliary),
                                     "BPF_REG_AX"));
    }
  }
  return std::format("{{\n\t\t\t{},\n\t\t}}", join(macros, ",\n\t\t\t"));
}

// Each entry of the table is run as a test too.
std::int32_t result_from(const Reproducer& reproducer, std::uint32_t program) {
  bpf::Case test_case = reproducer.test_case;
  start_in_program(test_case, program);
  const auto result = portable_result(test_case, reproducer.features);
  if (!result)
    throw Inexpressible("each program is run as a test, and {} has no result alone",
                        reproducer.test_case.programs[program].name);
  return static_cast<std::int32_t>(*result);
}

std::string print_test_bpf(const Reproducer& reproducer) {
  const bpf::Case& test_case = reproducer.test_case;
  const auto lowered =
      lower(test_case, interpret(test_case, reproducer.features).stack_depths, reproducer.features);
  if (!lowered) throw Inexpressible("a test has at most {} instructions", kMostTestSlots);
  auto remarks = reproducer.remarks;
  remarks.push_back(std::format("Add this to {}[] in lib/test_bpf.c.",
                                has_calls(test_case) ? "tail_call_tests" : "tests"));
  std::string text = c_comment(remarks, "\t");
  const bool marks_tail_calls =
      reproducer.sources.read("lib/test_bpf.c").value_or("").contains("has_tail_call");
  for (std::uint32_t program = 0; program < test_case.programs.size(); ++program) {
    const bpf::LoweredFunction& function = (*lowered)[program][0];
    const std::string code = print_test_code(reproducer, program, function);
    text += std::format("\t{{\n\t\t\"jitcheck: {}\",\n", test_case.programs[program].name);
    if (has_calls(test_case)) {
      text += std::format("\t\t.insns = {},\n\t\t.result = {},\n", code,
                          result_from(reproducer, program));
      if (marks_tail_calls && function.tail_call_reachable) text += "\t\t.has_tail_call = true,\n";
    } else {
      const std::size_t size = test_case.regions[0].bytes.size();
      text += std::format(
          "\t\t.u.insns_int = {},\n\t\tINTERNAL | {},\n\t\t{{ }},\n\t\t{{ {{ {}, {:#x} }} }},\n",
          code, size != 0 ? "FLAG_LARGE_MEM" : "FLAG_NO_DATA", size, reproducer.result);
    }
    if (function.stack_depth != 0)
      text += std::format("\t\t.stack_depth = {},\n", function.stack_depth);
    text += "\t},\n";
    if (!has_calls(test_case)) break;
  }
  return text;
}

}  // namespace

const Format kTestBpfFormat{"test_bpf", false, 32, kGetNumaNodeId, fit_test_bpf, print_test_bpf};

}  // namespace jitcheck::reproducers
