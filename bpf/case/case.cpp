#include "bpf/case/case.hpp"

#include <utility>

namespace jitcheck::bpf {

bool Program::has(Kind kind) const {
  return has([kind](const Instruction& each) { return each.kind() == kind; });
}

std::vector<bool> Program::reaching(Kind kind) const {
  std::vector<bool> reaches(functions.size());
  for (bool changed = true; std::exchange(changed, false);) {
    for (std::size_t index = 0; index < functions.size(); ++index) {
      const auto leads_there = [&](const Instruction& each) {
        return each.kind() == kind || (each.form->names_function() && reaches[each.target]);
      };
      if (!reaches[index] && std::ranges::any_of(functions[index].code, leads_there))
        reaches[index] = changed = true;
    }
  }
  return reaches;
}

std::optional<std::uint32_t> Program::exception_callback() const {
  const auto found = std::ranges::find_if(functions, &Function::is_exception_callback);
  return found == functions.end() ? std::nullopt
                                  : std::optional<std::uint32_t>(found - functions.begin());
}

std::size_t Case::slot_count() const {
  std::size_t count = 0;
  for_each_instruction(*this, [&](const Instruction& each, Location) { count += each.slots(); });
  return count;
}

const Prototype* Case::prototype_of(const Instruction& instruction) const {
  if (!instruction.form->calls_kfunc()) return nullptr;
  const auto found = kfuncs.find(static_cast<std::uint32_t>(instruction.imm));
  return found != kfuncs.end() ? &found->second : nullptr;
}

bool Case::uses_arena(const Program& program) const {
  return program.has([this](const Instruction& each) {
    const Prototype* prototype = prototype_of(each);
    return (each.form->needs & kArenas) != 0 || (prototype != nullptr && prototype->uses_arena());
  });
}

bool Case::uses_arena() const {
  return std::ranges::any_of(programs, [this](const Program& each) { return uses_arena(each); });
}

bool Case::needs_verifier() const {
  return attachments || std::ranges::any_of(programs, [](const Program& program) {
           return program.has([](const Instruction& each) { return each.form->needs_verifier(); });
         });
}

std::string InvalidCase::in_file(std::string_view file) const {
  if (line == 0) return std::format("{}: {}", file, what());
  return std::format("{}:{}: {}", file, line, what());
}

}  // namespace jitcheck::bpf
