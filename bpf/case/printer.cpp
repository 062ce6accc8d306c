#include "bpf/case/printer.hpp"

#include "bpf/case/attachments/text.hpp"
#include "bpf/case/environment.hpp"
#include "bpf/case/helper_behaviour.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::bpf {
namespace {

// Where each instruction lies when a program's functions follow one another.
class Positions {
 public:
  explicit Positions(const Program& program) {
    std::int64_t start = 0;
    for (const Function& function : program.functions) {
      starts_.push_back(start);
      start += within_.emplace_back(slot_positions(function.code)).back();
    }
  }

  [[nodiscard]] std::int64_t of(std::size_t function, std::size_t index) const {
    return starts_[function] + within_[function][index];
  }

 private:
  std::vector<std::int64_t> starts_;
  std::vector<std::vector<std::uint32_t>> within_;
};

std::string print_at(const Case& test_case, Location at, const Positions& positions) {
  const Instruction& instruction = instruction_at(test_case, at);
  const Form& form = *instruction.form;
  std::int64_t target = 0;
  std::string_view name;
  if (form.names_instruction()) target = positions.of(at.function, instruction.target);
  if (form.names_function()) target = positions.of(instruction.target, 0);
  if (form.kind == Kind::load_array) name = test_case.arrays[instruction.target].name;
  if (form.kind == Kind::load_region) name = test_case.regions[instruction.target].name;
  const bool avoids_r11 = form.moves_argument() && test_case.programs[at.program].lowered;
  return spell(instruction, avoids_r11 ? form.spellings.back() : form.spellings.front(),
               std::format("pc{:+}", target - positions.of(at.function, at.index + 1)), name);
}

// How many instructions from here on are the same, if that is enough to be worth a .repeat.
std::uint32_t repeats_at(const Function& function, std::uint32_t index) {
  constexpr std::uint32_t kFewest = 8;
  const Instruction& first = function.code[index];
  if (first.form->names_instruction() || first.form->names_function()) return 1;
  std::uint32_t count = 1;
  while (index + count < function.code.size() && function.code[index + count] == first) ++count;
  return count < kFewest ? 1 : count;
}

std::string print_program(const Case& test_case, std::uint16_t index) {
  const Program& program = test_case.programs[index];
  const Positions positions(program);
  std::string text =
      std::format("-- program {}{}{}\n", program.name, program.lowered ? " lowered" : "",
                  program.classic ? " classic" : "");
  Location at{index};
  for (const Function& function : program.functions) {
    if (at.function != 0)
      text += function.is_exception_callback ? ".exception_callback\n" : ".function\n";
    if (function.private_stack) text += ".private_stack\n";
    if (function.min_stack_depth != 0) text += std::format(".stack {}\n", function.min_stack_depth);
    if (function.min_stack_arguments != 0)
      text += std::format(".stack_arguments {}\n", function.min_stack_arguments);
    for (at.index = 0; at.index < function.code.size();) {
      const std::uint32_t repeats = repeats_at(function, at.index);
      if (repeats != 1) text += std::format(".repeat {}\n", repeats);
      text += print_at(test_case, at, positions) + "\n";
      at.index += repeats;
    }
    ++at.function;
  }
  return text;
}

std::string print_bytes(std::string text, const Bytes& bytes) {
  constexpr std::size_t kBytesPerLine = 16;
  for (std::span rest(bytes); !rest.empty();) {
    const auto row = rest.first(std::min(kBytesPerLine, rest.size()));
    text += join<"{:02x}">(row, " ") + '\n';
    rest = rest.subspan(row.size());
  }
  return text;
}

std::string print_helpers(const Case& test_case) {
  std::string text = test_case.helpers.empty() ? "" : "-- helpers\n";
  for (const auto& [id, helper] : test_case.helpers) {
    std::string returns = helper.returns == Helper::Returns::constant
                              ? std::format("{:#x}", helper.constant)
                              : print_behaviour(helper);
    if (helper.address) returns += std::format(" at {:#x}", *helper.address);
    text += std::format("{}: {}\n", id, returns);
  }
  if (!test_case.kfuncs.empty()) text += "-- kfuncs\n";
  for (const auto& [id, prototype] : test_case.kfuncs)
    text += std::format("{}: {}\n", id, print_prototype(prototype));
  return text;
}

// The oldest that can hold the case, so that whoever has an older jitcheck can run it if possible.
unsigned format_version_for(const Case& test_case) {
  if (test_case.attachments) return 4;
  const Machine plain;
  const Machine& machine = test_case.machine;
  if (machine.way != plain.way || machine.program_type != plain.program_type ||
      machine.has_cap_bpf || machine.random_upper_halves || machine.per_cpu_regions ||
      machine.sparse_line_info || test_case.needs_verifier())
    return 3;
  bool needs_second = !test_case.kfuncs.empty() || !test_case.refutes.empty() ||
                      test_case.machine.kernel_arena != plain.kernel_arena ||
                      test_case.machine.user_arena != plain.user_arena ||
                      test_case.machine.rcpc != plain.rcpc ||
                      test_case.machine.other_capabilities ||
                      !test_case.machine.options.value_or(KernelOptions()).others.empty();
  for_each_function(test_case, [&](const Function& function, Location) {
    needs_second = needs_second || function.min_stack_arguments != 0 ||
                   std::ranges::any_of(function.code, &Form::moves_argument, &Instruction::form);
  });
  return needs_second ? 2 : 1;
}

std::string print_inputs(const Case& test_case) {
  const Input& first = test_case.inputs.front();
  if (test_case.inputs.size() == 1 && first.seed == 0 && first.regions.empty()) {
    return first.expected_result ? std::format("-- result\n{:#x}\n", *first.expected_result) : "";
  }
  std::string text;
  for (const Input& input : test_case.inputs) {
    text += std::format("-- input\nseed: {:#x}\n", input.seed);
    for (const auto& [index, bytes] : input.regions) {
      text += std::format("{}: {}\n", test_case.regions[index].name, join<"{:02x}">(bytes, " "));
    }
    if (input.expected_result) text += std::format("result: {:#x}\n", *input.expected_result);
  }
  return text;
}

}  // namespace

std::string spell(const Instruction& instruction, std::string_view spelling,
                  std::string_view target, std::string_view name) {
  const auto print_operand = [&](char placeholder) -> std::string {
    switch (placeholder) {
      case 'd': return std::to_string(instruction.dst);
      case 's': return std::to_string(instruction.src);
      case 'i': return std::to_string(instruction.imm);
      case 'n': return std::string(name);
      case 'o': return std::format("{:+}", instruction.off);
      case 't': return std::string(target);
      default:
        return std::format("{:#x}",
                           zero_extend(instruction.imm, instruction.form->is_wide() ? 64 : 32));
    }
  };
  std::string text;
  // Each placeholder is one letter in braces.
  for (std::size_t start = spelling.find('{'); start != std::string_view::npos;
       start = spelling.find('{')) {
    text.append(spelling.substr(0, start)).append(print_operand(spelling[start + 1]));
    spelling.remove_prefix(start + 3);
  }
  return text.append(spelling);
}

std::vector<std::vector<PrintedInstruction>> print_instructions(const Case& test_case,
                                                                std::uint16_t program) {
  const Positions positions(test_case.programs[program]);
  std::vector<std::vector<PrintedInstruction>> printed;
  Location at{program};
  for (const Function& function : test_case.programs[program].functions) {
    printed.emplace_back();
    for (at.index = 0; at.index < function.code.size(); ++at.index)
      printed.back().push_back(
          {positions.of(at.function, at.index), print_at(test_case, at, positions)});
    ++at.function;
  }
  return printed;
}

std::vector<std::string> print_machine(const Machine& machine) {
  std::vector<std::string> lines;
  for (const Setting& setting : machine_settings()) {
    const std::string value = setting.get(machine);
    if (value != setting.get({})) lines.push_back(std::format("{}: {}", setting.name, value));
  }
  return lines;
}

std::string print_instruction(const Case& test_case, Location at) {
  return print_at(test_case, at, Positions(test_case.programs[at.program]));
}

std::string describe(const Case& test_case, Location at) {
  const Program& program = test_case.programs[at.program];
  const Positions positions(program);
  return std::format("{}+{}: {}", program.name, positions.of(at.function, at.index),
                     print_at(test_case, at, positions));
}

std::string print_case(const Case& test_case) {
  std::string text = std::format("-- jitcheck {}\n", format_version_for(test_case));
  if (!test_case.note.empty()) text += "-- note\n";
  for (const std::string_view line : split_lines(test_case.note)) {
    // The mark keeps a line that looks like a header inside the note.
    const bool needs_mark = trim(line).starts_with("--") || line.starts_with('|');
    text += std::format("{}{}\n", needs_mark ? "|" : "", line);
  }
  if (!test_case.fixed_by.empty()) text += std::format("-- fixed-by {}\n", test_case.fixed_by);
  if (!test_case.refutes.empty()) text += std::format("-- refutes {}\n", test_case.refutes);
  if (!test_case.fails.empty()) text += std::format("-- fails {}\n", test_case.fails);
  if (test_case.machine != Machine{}) text += "-- machine\n";
  for (const std::string& line : print_machine(test_case.machine)) text += line + "\n";
  if (test_case.attachments) return text + print_attachments(*test_case.attachments);
  for (std::size_t index = 0; index < test_case.programs.size(); ++index) {
    text += print_program(test_case, static_cast<std::uint16_t>(index));
  }
  for (const ProgramArray& array : test_case.arrays) {
    text += std::format("-- array {} {}\n", array.name, array.size);
    for (const auto& [slot, program] : array.programs) {
      text += std::format("{}: {}\n", slot, test_case.programs[program].name);
    }
  }
  if (!test_case.regions[0].bytes.empty())
    text += print_bytes("-- mem\n", test_case.regions[0].bytes);
  for (const Region& region : std::span(test_case.regions).subspan(1))
    text += print_bytes(std::format("-- region {}\n", region.name), region.bytes);
  for (const Region& region : test_case.regions) {
    if (!region.map) continue;
    text +=
        std::format("-- map {} {} {} {} {}\n", region.name, region.map->is_hash ? "hash" : "array",
                    region.map->key_size, region.map->value_size, region.map->entries);
  }
  if (!test_case.arena.empty()) text += print_bytes("-- arena\n", test_case.arena);
  return text + print_helpers(test_case) + print_inputs(test_case);
}

}  // namespace jitcheck::bpf
