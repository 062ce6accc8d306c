#include "triage/reproduce/concretize.hpp"

#include <map>

#include "bpf/case/context.hpp"
#include "bpf/case/environment.hpp"
#include "bpf/isa/builtins.hpp"
#include "bpf/reference/interpreter.hpp"
#include "bpf/reference/verifier/form_rules.hpp"

namespace jitcheck::reproducers {
namespace {

using bpf::form_named;

bool calls_own_helper(const bpf::Instruction& instruction) {
  return instruction.kind() == bpf::Kind::helper_call && instruction.imm != bpf::kLoopId;
}

// An imported program finds pointers in its memory, such as the ends of its packet, and a kernel
// has that memory elsewhere. Such a load becomes the address that it gives in this run. Code that
// the run skips may have more of them, and becomes an exit.
void name_loaded_pointers(bpf::Case& test_case, const bpf::TreeFeatures& features) {
  const bpf::Trace trace =
      interpret(test_case, features, {bpf::kMaxSteps, bpf::kMaxRecordedSteps}).traces[0];
  if (trace.steps.size() != trace.step_count || !forecast_verifier(test_case).leak) return;
  std::map<bpf::Location, std::set<Word>> results;
  for (std::size_t step = 0; step < trace.steps.size(); ++step) {
    const bpf::Instruction& each = instruction_at(test_case, trace.steps[step].at);
    std::set<Word>& seen = results[trace.steps[step].at];
    if (each.form->name == "ldxdw" && each.src != bpf::kFramePointer)
      seen.insert(trace.steps[step + 1].registers[each.dst].bits);
  }
  bpf::Case named = test_case;
  bool has_named = false;
  for_each_function(named, [&](bpf::Function& function, bpf::Location at) {
    rewrite(function, {}, [&](std::uint32_t index, bpf::Code& code) {
      const bpf::Instruction& each = function.code[at.index = index];
      const auto seen = results.find(at);
      if (seen == results.end())
        return void(
            code.insert(code.end(), {bpf::constant(0, 0xbad), {.form = &form_named("exit")}}));
      const auto pointer = seen->second.size() == 1
                               ? pointer_to(*seen->second.begin(), each.dst, test_case)
                               : std::nullopt;
      has_named = has_named || pointer;
      code.push_back(pointer.value_or(each));
    });
    erase_unreachable(function);
  });
  if (!has_named) return;
  // A verifier allows no pointer to the very end of a map's value.
  for (bpf::Region& region : named.regions)
    region.bytes.resize(region.bytes.size() + (region.map ? 0 : sizeof(Word)));
  remove_unreferenced(named);
  test_case = std::move(named);
}

void add_to_result(bpf::Code& code, Word result) {
  code.insert(code.end(), {bpf::constant(1, result), with_src(form_named("add64_reg"), 0, 1)});
}

void call_stand_in(bpf::Code& code, std::uint32_t stand_in, std::uint32_t id, Word result) {
  const auto call = [&](std::uint32_t helper) {
    code.push_back(with_imm(form_named("call_helper"), 0, helper));
  };
  if (stand_in == bpf::kConformanceHelper) {
    code.push_back(bpf::constant(1, result));
    call(stand_in);
  } else if (id == bpf::kGetSmpProcessorId) {
    call(id);  // a JIT may inline it
    code.push_back(bpf::constant(0, result));
  } else {
    call(stand_in);
    add_to_result(code, result);
  }
}

// The fields that a program may write get their first values from the program itself.
void fill_context(bpf::Case& test_case) {
  const bpf::ProgramType type = test_case.machine.program_type;
  std::set<const bpf::ContextField*> loaded;
  for_each_instruction(test_case, [&](const bpf::Instruction& each, bpf::Location) {
    if (each.kind() == bpf::Kind::load_context) loaded.insert(field_accessed_by(each, type));
  });
  bpf::Code prefix;
  for (const bpf::ContextField* field : loaded) {
    if (field->use != bpf::ContextField::Use::write) continue;
    prefix.push_back(bpf::constant(0, initial_field(*field, test_case.inputs[0])));
    prefix.push_back({&form_named("ctx_stxw"), 1, 0, static_cast<std::int16_t>(field->offset)});
  }
  prepend(test_case.programs[0].functions[0], prefix);
}

void require_only_jit(const bpf::Case& test_case) {
  require_each(
      test_case,
      [](const bpf::Form& form) { return !form.moves_argument() && !form.needs_verifier(); },
      "this instruction needs a verifier");
  if (std::ranges::any_of(test_case.kfuncs, [](const auto& each) {
        return each.second.uses_arena() || each.second.stack_arguments() != 0;
      }))
    throw Inexpressible("no helper can stand in for a kfunc with arena or stack arguments");
}

// What replaces the calls of a case's own helpers, and follows the values that a kernel chooses.
class Pinner {
 public:
  Pinner(const bpf::Case& test_case, std::uint32_t stand_in, const bpf::TreeFeatures& features)
      : case_(test_case), stand_in_(stand_in), steps_(first_steps_of(test_case, features)) {}

  void expand(bpf::Location at, bool keeps_kfuncs, bpf::Code& code) const {
    const bpf::Instruction& each = instruction_at(case_, at);
    const auto step = steps_.find(at);
    const bpf::Register output = each.output().value_or(0);
    const Word value = step != steps_.end() ? step->second.after[output].bits : 0;
    const bpf::Prototype* prototype = keeps_kfuncs ? case_.prototype_of(each) : nullptr;
    const bool is_there = each.imm == bpf::kConformanceHelper &&
                          stand_in_ == bpf::kConformanceHelper &&
                          !case_.helpers.contains(stand_in_);
    if (calls_own_helper(each) && !is_there && prototype == nullptr)
      return call_stand_in(code, stand_in_, each.imm, value);
    code.push_back(each);
    if (prototype != nullptr && prototype->result != bpf::kVoid) add_to_result(code, value);
    if (gives_kernels_value(each, case_.machine.program_type))
      code.push_back(pinned(each, output, value));
  }

 private:
  // The packet becomes the case's first region.
  [[nodiscard]] bpf::Instruction pinned(const bpf::Instruction& each, bpf::Register output,
                                        Word value) const {
    using Use = bpf::ContextField::Use;
    const Use use = each.kind() == bpf::Kind::load_context
                        ? field_accessed_by(each, case_.machine.program_type)->use
                        : Use::read;
    if (use == Use::read) return bpf::constant(output, value);
    return bpf::region_pointer(output, 0,
                               use == Use::packet_end ? std::ssize(case_.regions[0].bytes) : 0);
  }

  const bpf::Case& case_;
  std::uint32_t stand_in_;
  FirstSteps steps_;
};

// A loop that only may_goto ends would take the reference too long with a real count. It then keeps
// the case's own, and expectations_of() sees whether that matters. Many such loops, or one within
// another, would lock a real kernel up.
void choose_may_goto_turns(bpf::Case& test_case, std::uint32_t own_turns,
                           const bpf::TreeFeatures& features) {
  constexpr std::uint32_t kMoreTurns = 100, kMostStepsInATurn = 40;
  const auto steps_with = [&](std::uint32_t turns) -> std::optional<std::uint32_t> {
    bpf::Case timed = test_case;
    timed.machine.may_goto_turns = turns;
    try {
      return interpret(timed, features).traces[0].step_count;
    } catch (const bpf::InvalidCase&) {
      return std::nullopt;
    }
  };
  if (steps_with(test_case.machine.may_goto_turns)) return;
  const auto fewer = steps_with(own_turns), more = steps_with(own_turns + kMoreTurns);
  if (fewer && more && *more <= *fewer + (kMoreTurns * kMostStepsInATurn))
    test_case.machine.may_goto_turns = own_turns;
}

}  // namespace

// The kernel module's kfuncs return 0, and its traced function gets the case's own arguments.
bool gives_kernels_value(const bpf::Instruction& each, bpf::ProgramType type) {
  if (each.kind() == bpf::Kind::load_context)
    return !traces_function(type) &&
           field_accessed_by(each, type)->use != bpf::ContextField::Use::write;
  return each == call_of(bpf::Builtin::jiffies64) || each == call_of(bpf::Builtin::get_func_ip) ||
         (each.kind() == bpf::Kind::helper_call && each.imm == bpf::kGetSmpProcessorId);
}

FirstSteps first_steps_of(const bpf::Case& test_case, const bpf::TreeFeatures& features) {
  return first_steps_in(
      interpret(test_case, features, {bpf::kMaxSteps, bpf::kMaxRecordedSteps}).traces[0]);
}

FirstSteps first_steps_in(const bpf::Trace& trace) {
  const auto& steps = trace.steps;
  FirstSteps first;
  for (std::size_t step = 1; step < steps.size(); ++step)
    first.try_emplace(steps[step - 1].at,
                      FirstStep{steps[step - 1].registers, steps[step].registers});
  return first;
}

std::optional<bpf::Instruction> pointer_to(Word address, bpf::Register dst,
                                           const bpf::Case& test_case) {
  for (std::uint32_t region = 0; region < test_case.regions.size(); ++region) {
    const Word offset = address - bpf::region_address(region);
    if (offset <= test_case.regions[region].bytes.size())
      return bpf::region_pointer(dst, region, as_signed(offset));
  }
  return std::nullopt;
}

bpf::Machine real_part_of(const bpf::Machine& machine) {
  return {.lse = machine.lse,
          .vhe = machine.vhe,
          .blinding = machine.blinding,
          .unprivileged = machine.unprivileged,
          .options = machine.options,
          .way = machine.way,
          .program_type = machine.program_type,
          .has_cap_bpf = machine.has_cap_bpf,
          .random_upper_halves = machine.random_upper_halves,
          .per_cpu_regions = machine.per_cpu_regions,
          .sparse_line_info = machine.sparse_line_info};
}

bpf::Case concretize(bpf::Case test_case, std::size_t input, std::uint32_t stand_in,
                     const bpf::TreeFeatures& features, Route route) {
  // The verifier follows both ways of a test of the packet's length, as it does not know that.
  constexpr std::size_t kRoomAfterPacket = 512;
  const bool is_verified = route == Route::through_verifier;
  keep_only_input(test_case, input);
  name_loaded_pointers(test_case, features);
  if (std::ranges::any_of(test_case.helpers, [](const auto& each) { return each.second.acts(); }))
    throw Inexpressible("its helpers use maps or fill memory; minimize it first");
  if (!is_verified) require_only_jit(test_case);
  const bpf::Case given = test_case;
  const Pinner pinner(given, stand_in, features);
  const bool is_kernel_made = kernel_made_part(test_case).has_value();
  for_each_function(test_case, [&](bpf::Function& function, bpf::Location at) {
    test_case.programs[at.program].lowered &= is_kernel_made;
    if (!is_verified) function.min_stack_arguments = 0;
    rewrite(function, {}, [&](std::uint32_t index, bpf::Code& code) {
      pinner.expand({at.program, at.function, index}, is_verified, code);
    });
    // A verifier wants an exit even where none can be reached.
    if (function.code.back().kind() == bpf::Kind::throw_call)
      function.code.push_back({.form = &form_named("exit")});
  });
  if (!is_verified) test_case.kfuncs.clear();
  test_case.helpers = {{kGetNumaNodeId, {bpf::Helper::Returns::constant}}};
  for (const auto& [id, prototype] : test_case.kfuncs)
    test_case.helpers[id] = {bpf::Helper::Returns::constant};
  const bpf::Machine& machine = given.machine;
  test_case.machine = is_verified ? real_part_of(machine)
                                  : bpf::Machine{.lse = machine.lse,
                                                 .vhe = machine.vhe,
                                                 .blinding = machine.blinding,
                                                 .options = machine.options};
  if (test_case.machine.program_type != bpf::ProgramType::none) {
    fill_context(test_case);
    bpf::Region& packet = test_case.regions[0];
    if (!packet.map) packet.bytes.resize(packet.bytes.size() + kRoomAfterPacket);
  }
  if (is_verified) choose_may_goto_turns(test_case, machine.may_goto_turns, features);
  require_valid(test_case, features,
                "it is not valid with real helpers and a real count for may_goto");
  return test_case;
}

}  // namespace jitcheck::reproducers
