#include "solver/compilation.hpp"

#include <algorithm>
#include <cstddef>

#include "arm64/effects.hpp"
#include "kernel/hosted/glue/abi.h"
#include "kernel/hosted/requests.hpp"
#include "solver/ir/executor.hpp"

namespace jitcheck::solver {
namespace {

constexpr unsigned kLong = sizeof(unsigned long);

template <class Request>
auto words_of(const Request& request) {
  return std::bit_cast<std::array<Word, sizeof request / kLong>>(request);
}

template <class Request>
void store_request(ir::Memory& memory, Word at, const Request& request) {
  for (const Word word : words_of(request)) {
    memory.store(at, kLong, word);
    at += kLong;
  }
}

void describe_type(ir::Memory& memory, Word at, const CType& type) {
  memory.store(at + offsetof(jitcheck_type, size), 1, type.size);
  memory.store(at + offsetof(jitcheck_type, is_signed), 1, type.is_signed.bit());
  memory.store(at + offsetof(jitcheck_type, is_arena), 1, type.is_arena.bit());
  memory.store(at + offsetof(jitcheck_type, is_nullable), 1, type.is_nullable.bit());
}

Word describe_kfuncs(ir::Memory& memory, const std::vector<Kfunc>& kfuncs) {
  const Word table = memory.allocate(kfuncs.size() * sizeof(jitcheck_kfunc), true);
  Word at = table;
  for (const Kfunc& kfunc : kfuncs) {
    memory.store(at + offsetof(jitcheck_kfunc, imm), 4, kfunc.imm);
    memory.store(at + offsetof(jitcheck_kfunc, argument_count), 4, kfunc.argument_count);
    describe_type(memory, at + offsetof(jitcheck_kfunc, result), kfunc.result);
    for (std::size_t index = 0; index < kfunc.arguments.size(); ++index)
      describe_type(memory,
                    at + offsetof(jitcheck_kfunc, arguments) + (index * sizeof(jitcheck_type)),
                    kfunc.arguments[index]);
    at += sizeof(jitcheck_kfunc);
  }
  return table;
}

// The allocation was zeroed, so whatever the JIT has written at its ends is a guard.
Range private_stack_in(const ir::Memory& memory, Word allocation) {
  Range range{allocation, 0};
  while (memory.peek(range.start, 4).value_or(0) != 0) range.start += 4;
  while (memory.peek(range.end(), 4) == Term(0)) range.size += 4;
  return range;
}

Word table_of(ir::Memory& memory, const std::vector<std::uint32_t>& slots) {
  const Word table = memory.allocate(slots.size() * 4, false);
  for (std::size_t index = 0; index < slots.size(); ++index)
    memory.store(table + (index * 4), 4, slots[index]);
  return table;
}

// As they lie before the program is stretched.
void describe_jump_targets(ir::Memory& memory, Word at, const std::vector<Slot>& slots) {
  std::vector<bpf::Slot> jumps(slots.size());
  for (std::size_t index = 0; index < slots.size(); ++index) {
    bpf::Slot& jump = jumps[index];
    if (slots[index].opcode.is_constant())
      jump.opcode = static_cast<std::uint8_t>(memory.fix(slots[index].opcode));
    if (!jump_distance(jump)) continue;
    if (jump.opcode == bpf::form_named("ja32").opcode) {
      jump.imm = static_cast<std::int32_t>(memory.fix(slots[index].imm));
    } else {
      jump.off = static_cast<std::int16_t>(memory.fix(slots[index].off));
    }
  }
  const std::vector<std::uint32_t> targets = jump_targets_in(jumps);
  memory.store(at + offsetof(jitcheck_function, jump_targets), kLong, table_of(memory, targets));
  memory.store(at + offsetof(jitcheck_function, jump_target_count), kLong, targets.size());
}

void describe_function(ir::Executor& executor, Word at, const FunctionSource& source) {
  ir::Memory& memory = executor.memory();
  store_request(memory, at, host::request_for(source.traits));
  const Word slots = memory.allocate(source.slots.size() * sizeof(bpf::Slot), false);
  Word address = slots;
  for (const Slot& slot : source.slots) {
    memory.store(address, 2, slot.opcode | shift_left(slot.dst, 8) | shift_left(slot.src, 12));
    memory.store(address + 2, 2, slot.off);
    memory.store(address + 4, 4, slot.imm);
    address += sizeof(bpf::Slot);
  }
  const ir::View zeros = [](const ir::Look& /*look*/) { return Term(0); };
  if (source.view || source.hides_neighbours)
    executor.watch(
        ir::Looks({slots, address - slots}, source.subject, source.view ? source.view : zeros));
  if (source.traits.private_stack && !source.wants_private_stack) executor.leave_percpu_unread();
  describe_jump_targets(memory, at, source.slots);
  if (const std::size_t count = source.indirect_targets.size(); count != 0) {
    memory.store(at + offsetof(jitcheck_function, indirect_targets), kLong,
                 table_of(memory, source.indirect_targets));
    memory.store(at + offsetof(jitcheck_function, indirect_target_count), kLong, count);
    memory.store(at + offsetof(jitcheck_function, target_addresses), kLong,
                 memory.allocate(count * kLong, true));
  }
  memory.store(at + offsetof(jitcheck_function, slots), kLong, slots);
  memory.store(at + offsetof(jitcheck_function, slot_count), kLong, source.slots.size());
  memory.store(at + offsetof(jitcheck_function, stack_depth), kLong, source.stack_depth);
  memory.store(at + offsetof(jitcheck_function, tail_call_reachable), kLong,
               source.tail_call_reachable.bit());
  memory.store(at + offsetof(jitcheck_function, incoming_arguments), kLong,
               source.incoming_arguments);
  memory.store(at + offsetof(jitcheck_function, outgoing_arguments), kLong,
               source.outgoing_arguments);
  memory.store(at + offsetof(jitcheck_function, kfuncs), kLong,
               describe_kfuncs(memory, source.kfuncs));
  memory.store(at + offsetof(jitcheck_function, kfunc_count), kLong, source.kfuncs.size());
  memory.store(at + offsetof(jitcheck_function, slot_offsets), kLong,
               memory.allocate((source.slots.size() + 1) * 4, true));
}

Code read_code(ir::Memory& memory, Word at, const FunctionSource& source,
               const ir::Stretch& stretch) {
  const auto result = [&](std::size_t offset) { return memory.load(at + offset, kLong); };
  Code code{.image = result(offsetof(jitcheck_function, image)),
            .prog = result(offsetof(jitcheck_function, prog))};
  if (source.traits.private_stack && source.wants_private_stack)
    code.private_stack =
        private_stack_in(memory, memory.fix(result(offsetof(jitcheck_function, private_stack))));
  const Word image = memory.fix(code.image);
  const Word entry = memory.fix(result(offsetof(jitcheck_function, entry)));
  code.entry = (entry - image) / 4;
  const Word end = entry + memory.fix(result(offsetof(jitcheck_function, length)));
  for (Word address = image; address < end; address += 4)
    code.words.push_back(memory.load(address, 4));
  const Term offsets = result(offsetof(jitcheck_function, slot_offsets));
  for (std::size_t slot = 0; slot <= source.slots.size(); ++slot) {
    const std::size_t start = memory.fix(memory.load(offsets + (slot * 4), 4)) / 4;
    if (start > code.words.size() || (slot != 0 && start < code.starts.back())) {
      throw ClaimViolation(Claim::line_offsets_valid, true);
    }
    if (slot != 0 && start - code.starts.back() > kMostWordsForASlot)
      throw NotUnderstood("the code of one instruction has over {} words", kMostWordsForASlot);
    code.starts.push_back(start);
  }
  for (const auto& [slot, word] : source.markers) {
    if (code.words[code.starts[slot]] != word)
      throw NotUnderstood("a marker is not where the JIT's line offsets put it");
    code.gaps[code.starts[slot] + 1] = stretch.words_after_marker.at(word);
  }
  return code;
}

Compilation run_jit(const ir::Program& jit, Path& path,
                    const std::vector<FunctionSource>& functions, bool lse,
                    const ir::Stretch& stretch, const std::function<void(ir::Executor&)>& prepare) {
  const auto owned = std::make_shared<ir::Executor>(jit, path, stretch);
  ir::Executor& executor = *owned;
  ir::Memory& memory = executor.memory();
  set_machine(executor, path, functions[0].arena, lse);
  if (prepare) prepare(executor);
  const Word table = memory.allocate(functions.size() * sizeof(jitcheck_function), true);
  const auto entry_for = [&](std::size_t index) {
    return table + (index * sizeof(jitcheck_function));
  };
  for (std::size_t index = 0; index < functions.size(); ++index)
    describe_function(executor, entry_for(index), functions[index]);
  const Term is_compiled = executor.call("jitcheck_compile", {table, functions.size()});
  const std::optional<ir::Looks> looks = executor.watch(std::nullopt);
  Compilation compilation{.has_looked_from_subject = looks && looks->has_looked_from_subject()};
  if (path.decide(equal(is_compiled, 0))) {
    compilation.refused_at = executor.last_logged_at();
    return compilation;
  }
  compilation.executor = owned;
  if (looks) compilation.choices = looks->choices();
  if (executor.markers_met() < stretch.words_after_marker.size()) {
    throw NotUnderstood(
        "the JIT does not count its words one by one, so no program can be stretched");
  }
  for (std::size_t index = 0; index < functions.size(); ++index) {
    compilation.functions.push_back(read_code(memory, entry_for(index), functions[index], stretch));
  }
  return compilation;
}

// Two functions give the same terms only if they are the same. It names the fields one by one, so
// that a new one cannot be forgotten.
void spell_out(const FunctionSource& source, std::vector<Term>& terms) {
  const auto& [slots, stack_depth, tail_call_reachable, markers, traits, incoming, outgoing, kfuncs,
               arena, indirect_targets, view, hides_neighbours, subject, wants_private_stack] =
      source;
  const auto add = [&](const auto&... each) { (terms.emplace_back(each), ...); };
  const auto add_type = [&](const CType& type) {
    const auto& [size, is_signed, is_arena, is_nullable] = type;
    add(size, is_signed.bit(), is_arena.bit(), is_nullable.bit());
  };
  add(slots.size(), stack_depth, tail_call_reachable.bit(), markers.size(), incoming, outgoing,
      kfuncs.size(), arena.kernel, arena.user, indirect_targets.size(), hides_neighbours, subject,
      wants_private_stack);
  for (const auto& [opcode, dst, src, off, imm] : slots) add(opcode, dst, src, off, imm);
  for (const auto& [slot, word] : markers) add(slot, word);
  for (const Word word : words_of(host::request_for(traits))) add(word);
  for (const auto& [imm, result, arguments, argument_count] : kfuncs) {
    add(imm, arguments.size(), argument_count);
    add_type(result);
    std::ranges::for_each(arguments, add_type);
  }
  for (const Word target : indirect_targets) add(target);
}

}  // namespace

Slot slot_for(const bpf::Slot& slot) {
  return {slot.opcode, slot.dst, slot.src, as_word(slot.off), as_word(slot.imm)};
}

Slot slot_for(const bpf::Instruction& instruction) {
  std::vector<bpf::Slot> slots;
  encode({instruction}, slots);
  return slot_for(slots[0]);
}

FunctionSource caller_of(const FunctionSource& subprogram) {
  return {.slots = {{bpf::form_named("call_local").opcode, 0, bpf::kPseudoCall, 1, 1},
                    {bpf::form_named("exit").opcode}},
          .tail_call_reachable = subprogram.tail_call_reachable,
          .outgoing_arguments = subprogram.incoming_arguments,
          .arena = subprogram.arena};
}

Term Code::address_of(std::size_t word) const {
  Term address = image + (word * 4);
  for (const auto& [first_after, gap] : gaps) {
    if (word >= first_after) address = address + shift_left(gap, 2);
  }
  return address;
}

bool Code::is_constant() const {
  return image.is_constant() && prog.is_constant() && gaps.empty() &&
         std::ranges::all_of(words, &Term::is_constant);
}

bool Code::returns_in(std::size_t slot) const {
  return std::ranges::any_of(
      std::span(words).subspan(starts[slot], words_of(slot).size), [](Term word) {
        return word.is_constant() &&
               arm64::effects_of(word.constant()).branch == arm64::Branch::ret;
      });
}

void set_machine(ir::Executor& executor, Path& path, const Arena& arena, bool lse) {
  ir::Memory& memory = executor.memory();
  const Word machine = memory.allocate(sizeof(jitcheck_machine), true);
  store_request(memory, machine, host::request_for(bpf::Machine{.lse = lse}));
  memory.store(machine + offsetof(jitcheck_machine, vhe), kLong, has_vhe(path).bit());
  memory.store(machine + offsetof(jitcheck_machine, sb), kLong, has_sb(path).bit());
  memory.store(machine + offsetof(jitcheck_machine, lrcpc), kLong, has_lrcpc(path).bit());
  memory.store(machine + offsetof(jitcheck_machine, lrcpc2), kLong, has_lrcpc2(path).bit());
  memory.store(machine + offsetof(jitcheck_machine, other_capabilities), kLong,
               has_other_capabilities(path).bit());
  memory.store(machine + offsetof(jitcheck_machine, kernel_arena), kLong, arena.kernel);
  memory.store(machine + offsetof(jitcheck_machine, user_arena), kLong, arena.user);
  executor.call("jitcheck_set_machine", {machine});
}

Compilation compile(const ir::Program& jit, Path& path,
                    const std::vector<FunctionSource>& functions, bool lse,
                    const ir::Stretch& stretch, const std::function<void(ir::Executor&)>& prepare) {
  const auto work = [&] { return run_jit(jit, path, functions, lse, stretch, prepare); };
  // What a caller's function does cannot be compared, or left out.
  if (prepare || std::ranges::any_of(
                     functions, [](const FunctionSource& each) { return each.view != nullptr; }))
    return work();
  std::vector<Term> request{lse ? 1U : 0U};
  for (const FunctionSource& each : functions) spell_out(each, request);
  return path.shared_with_later_paths(std::tuple(&jit, std::move(request), stretch), work);
}

}  // namespace jitcheck::solver
