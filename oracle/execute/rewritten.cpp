#include "oracle/execute/rewritten.hpp"

#include <algorithm>

#include "bpf/case/environment.hpp"

namespace jitcheck::oracle {
namespace {

using bpf::Fate;

bool calls_kernel(const bpf::Slot& slot) {
  static const std::uint8_t call = bpf::form_named("call_helper").opcode;
  return slot.opcode == call && slot.src != bpf::kPseudoCall;
}

// An unprivileged loader's dead code is not removed, but becomes a jump to itself.
bool is_trap(std::span<const bpf::Slot> slots) {
  return slots.size() == 1 && bpf::jump_distance(slots[0]) == -1;
}

// Each instruction starts at the first slot that has come from it or from a later one.
std::vector<std::uint32_t> starts_in(std::span<const std::uint32_t> origins,
                                     const loader::Loadable::Program& loaded, std::size_t count) {
  std::vector<std::uint32_t> starts;
  for (std::uint32_t slot = 0; slot < origins.size(); ++slot) {
    const std::uint32_t line = loaded.sources[origins[slot]].second;
    if (line > starts.size()) starts.resize(line, slot);
  }
  starts.resize(count + 1, origins.size());
  return starts;
}

bool is_whole_stack_slot(const bpf::Instruction& each) {
  return each.form->accesses_memory() && !each.form->stands_alone() &&
         each.base() == bpf::kFramePointer && each.form->size == sizeof(Word);
}

// Around a call that keeps more registers than it need, the verifier drops their spills and fills.
// One that an indirect jump can reach stays as a jump to the next instruction.
void find_elided(const bpf::Function& function, const bpf::LoweredFunction& lowered,
                 std::vector<Fate>& fates) {
  const auto is_gone = [&](std::size_t index) {
    return fates[index] == Fate::removed ||
           bpf::jump_distance(lowered.slots[lowered.starts[index + 1] - 1]) == 0;
  };
  for (std::size_t call = 0; call < function.code.size(); ++call) {
    if (!function.code[call].form->calls() || fates[call] == Fate::removed) continue;
    const auto is_dropped = [&](std::size_t index, bpf::Kind kind) {
      return index < fates.size() && is_gone(index) && function.code[index].kind() == kind &&
             is_whole_stack_slot(function.code[index]);
    };
    for (std::size_t away = 1;
         is_dropped(call - away, bpf::Kind::store) && is_dropped(call + away, bpf::Kind::load);
         ++away)
      fates[call - away] = fates[call + away] = Fate::elided;
  }
}

}  // namespace

std::optional<std::string> Rewritten::relate(const bpf::Case& test_case) {
  for (const bpf::Program& program : test_case.programs) {
    const std::size_t number = lowered.size();
    host::VerifiedProgram& verified = verification.programs[number];
    const loader::Loadable::Program& loaded = loadable.programs[number];
    auto& functions = lowered.emplace_back(program.functions.size());
    images.emplace_back(functions.size(), host::Image{.slot_offsets = {0}});
    first_slots.emplace_back(functions.size());
    for (std::size_t index = 0; index < functions.size(); ++index)
      functions[index].starts.resize(program.functions[index].code.size() + 1);
    for (const host::VerifiedProgram::Function& function : verified.functions) {
      const auto origins =
          std::span(verified.log.origins()).subspan(function.first_slot, function.slots.size());
      std::size_t index = loaded.sources[origins[0]].first;
      const auto size = static_cast<std::uint32_t>(origins.size());
      if (functions[index].slots.empty()) {
        functions[index].starts = starts_in(origins, loaded, program.functions[index].code.size());
        // As on the direct way, what sets the count of may_goto belongs to no instruction.
        std::uint32_t first = 0;
        while (first < size && verified.log.sets_count(function.first_slot + first)) ++first;
        for (std::uint32_t& start : functions[index].starts) start = std::max(start, first);
        functions[index].hidden_stack = first != 0 ? sizeof(Word) : 0;
      } else {
        // The verifier has appended it to the last function.
        index = program.exception_callback().value_or(0);
        if (!functions[index].slots.empty())
          return "the verifier adds a function that jitcheck does not know";
        functions[index].starts = {0, size - 1, size};
      }
      functions[index].slots = function.slots;
      images[number][index] = function.image;
      first_slots[number][index] = function.first_slot;
    }
  }
  std::optional<std::string> trouble;
  fates.resize(lowered.size());
  for_each_function(test_case, [&](const bpf::Function& function, bpf::Location at) {
    std::vector<Fate>& of_function = fates[at.program].emplace_back();
    for (const bpf::Instruction& each : function.code) {
      const auto slots = slots_of(at);
      ++at.index;
      const auto id = loader::callee_id(each);
      // A call that does nothing may become a jump to the next instruction, and then go too.
      const bool is_inlined = id && std::ranges::none_of(slots, calls_kernel) && !is_trap(slots);
      of_function.push_back(is_inlined && (!slots.empty() || each.kind() == bpf::Kind::builtin_call)
                                ? Fate::inlined
                                : (slots.empty() ? Fate::removed : Fate::kept));
      if (is_inlined && !slots.empty() && each.kind() != bpf::Kind::builtin_call &&
          *id != bpf::kLoopId && !bpf::is_fixed_helper(*id))
        trouble = std::format(
            "the verifier inlines helper {}, whose meaning jitcheck does not know", *id);
      if (each.kind() == bpf::Kind::may_goto && !slots.empty() &&
          !verification.programs[at.program].log.has_set_count)
        trouble = "jitcheck cannot set the count of this verifier's may_goto";
    }
    find_elided(function, lowered[at.program][at.function], of_function);
  });
  return trouble;
}

std::span<const bpf::Slot> Rewritten::slots_of(bpf::Location at) const {
  return oracle::slots_of(lowered, at);
}

bool Rewritten::is_dead(bpf::Location at) const {
  return fates[at.program][at.function][at.index] == Fate::removed || is_trap(slots_of(at));
}

std::vector<host::RewriteLog::Edit> Rewritten::edits_of(bpf::Location at) const {
  std::vector<host::RewriteLog::Edit> edits;
  for (const auto& [slot, of_slot] : verification.programs[at.program].log.edits()) {
    if (loadable.programs[at.program].sources[slot] == std::pair(at.function, at.index + 1))
      edits.append_range(of_slot);
  }
  return edits;
}

std::span<const bpf::Slot> slots_of(const std::vector<bpf::LoweredProgram>& lowered,
                                    bpf::Location at) {
  const bpf::LoweredFunction& function = lowered[at.program][at.function];
  return std::span(function.slots)
      .subspan(function.starts[at.index],
               function.starts[at.index + 1] - function.starts[at.index]);
}

}  // namespace jitcheck::oracle
