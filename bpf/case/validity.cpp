#include "bpf/case/validity.hpp"

#include <algorithm>

#include "bpf/case/context.hpp"
#include "bpf/case/environment.hpp"
#include "bpf/case/stack_arguments.hpp"
#include "bpf/isa/encoding.hpp"

namespace jitcheck::bpf {
namespace {

static_assert(kMaxStackArguments * 8 == 216, "a message below has this number");

const char* fault_in(const Instruction& instruction, const Case& test_case, bool lowered) {
  const Register highest = std::max(instruction.dst, instruction.src);
  if (highest >= kRegisterCount) return "there is no such register";
  if (highest == kAuxiliary && !lowered)
    return "r11 holds a value only in a lowered program; elsewhere it is the base of 64-bit stack "
           "arguments";
  if (instruction.form->moves_argument() &&
      (instruction.off % 8 != 0 || instruction.argument() >= kMaxStackArguments ||
       (instruction.off > 0) != (instruction.kind() == Kind::load_argument)))
    return "stack arguments are loaded from +8 to +216 and stored from -8 to -216, in steps of 8";
  if (instruction.kind() == Kind::helper_call && !instruction.form->calls_kfunc() &&
      test_case.kfuncs.contains(static_cast<std::uint32_t>(instruction.imm)))
    return "this id has a prototype, so it is a kfunc's and cannot be a helper's";
  if (test_case.prototype_of(instruction) != nullptr &&
      helper_with_id(test_case, instruction.imm).returns == Helper::Returns::argument)
    return "a kfunc with a prototype cannot return its argument; give it another result in '-- "
           "helpers'";
  if (instruction.form->accesses_context() &&
      field_accessed_by(instruction, test_case.machine.program_type) == nullptr)
    return "the context of the case's program-type has no field that allows this access";
  if (instruction.output() == kFramePointer) return "r10 is read-only";
  if (instruction.kind() == Kind::helper_call && as_word(instruction.imm) > kMaxHelperId) {
    return "helper ids go from 0 to 4095";
  }
  if (instruction.form->space != Space::plain && instruction.base() == kFramePointer)
    return "r10 points to the stack, where nothing faults";
  if (instruction.form->calls_kfunc() &&
      (is_fixed_helper(instruction.imm) || instruction.imm == kLoopId))
    return "this id is a helper's, and cannot be a kfunc's";
  if (instruction.kind() == Kind::load_region &&
      as_word(instruction.imm) > test_case.regions[instruction.target].bytes.size()) {
    return "the offset is outside the region";
  }
  return nullptr;
}

void check_function(const Function& function, const Case& test_case, bool lowered) {
  if (function.code.empty()) throw InvalidCase(0, "a function has no instructions");
  const auto positions = slot_positions(function.code);
  for (std::size_t index = 0; index < function.code.size(); ++index) {
    const Instruction& instruction = function.code[index];
    if (const char* fault = fault_in(instruction, test_case, lowered)) {
      throw InvalidCase(instruction.line, fault);
    }
    if (!instruction.form->names_instruction()) continue;
    if (instruction.target >= function.code.size()) {
      throw InvalidCase(instruction.line, "the jump leaves its function");
    }
    if (instruction.kind() != Kind::load_label &&
        !reaches(*instruction.form,
                 std::int64_t{positions[instruction.target]} - positions[index + 1])) {
      throw InvalidCase(instruction.line, "the target is too far for a 16-bit offset");
    }
  }
  const Instruction& last = function.code.back();
  if (last.kind() != Kind::exit && last.kind() != Kind::jump &&
      last.kind() != Kind::indirect_jump && last.kind() != Kind::throw_call) {
    throw InvalidCase(last.line, "a function must end with exit or goto");
  }
}

// What the verifier asks of callbacks, private stacks and stack arguments, and what the classic
// converter can make.
void check_roles(const Case& test_case, const Program& program) {
  const std::vector<StackArguments> arguments = count_stack_arguments(test_case, program);
  const std::vector<bool> tail_calls = program.reaching(Kind::tail_call);
  const std::vector<bool> throws = program.reaching(Kind::throw_call);
  const auto callback = program.exception_callback();
  for (std::size_t index = 0; index < program.functions.size(); ++index) {
    const Function& function = program.functions[index];
    const auto require = [](bool holds, const Instruction& at, const char* reason) {
      if (!holds) throw InvalidCase(at.line, reason);
    };
    require(!function.is_exception_callback || (index != 0 && callback == index), function.code[0],
            "only one subprogram can be the exception callback");
    require(!function.private_stack || !program.has(Kind::tail_call), function.code[0],
            "a program that tail-calls has no private stack");
    constexpr const char* kStays = "a callback can neither tail-call nor throw";
    require(!function.is_exception_callback || (!tail_calls[index] && !throws[index]),
            function.code[0], kStays);
    constexpr const char* kTakesFive = "a program's entry and a callback take no stack arguments";
    require(arguments[index].incoming == 0 || (index != 0 && !function.is_exception_callback),
            function.code[0], kTakesFive);
    require(arguments[index].most() == 0 || !tail_calls[index], function.code[0],
            "a function with stack arguments can neither tail-call nor call one that does");
    for (const Instruction& each : function.code) {
      require(each.kind() != Kind::load_function || arguments[each.target].incoming == 0, each,
              kTakesFive);
      require(!each.form->names_function() || callback != each.target, each,
              "only bpf_throw calls the exception callback");
      require(
          each.kind() != Kind::load_function || (!tail_calls[each.target] && !throws[each.target]),
          each, kStays);
      require(each.kind() != Kind::throw_call || callback, each,
              "the program has no exception callback");
      require(!program.classic || (index == 0 && !function.private_stack && each.form->needs == 0 &&
                                   each.kind() != Kind::tail_call),
              each, "a classic program has one function, no tail call and no later instruction");
    }
  }
}

void check_tables(const Case& test_case) {
  for (const ProgramArray& array : test_case.arrays) {
    for (const auto& [slot, program] : array.programs) {
      if (test_case.programs[program].classic)
        throw InvalidCase(0, std::format("the array {} holds a classic program", array.name));
    }
  }
  std::size_t labels = 0;
  for_each_instruction(test_case, [&](const Instruction& each, Location) {
    if (each.kind() == Kind::load_label && ++labels > kJumpTable.size / sizeof(Word))
      throw InvalidCase(each.line,
                        std::format("over the limit of {} labels for indirect jumps", labels - 1));
  });
}

// The most frames and stack that a call of a function can pile up.
class CallChains {
 public:
  CallChains(const Program& program, const std::vector<unsigned>& depths)
      : program_(program), depths_(depths), chains_(depths.size()) {}

  struct Chain {
    unsigned frames = 0;
    Word bytes = 0;
    bool open = false;
  };

  Chain from(std::size_t function) {
    Chain& chain = chains_[function];
    if (chain.frames != 0) return chain;
    const Word own_bytes = round_up(depths_[function], 16);
    chain = {1, own_bytes, true};
    for (const Instruction& call : program_.functions[function].code) {
      if (!call.form->names_function()) continue;
      const Chain callee = from(call.target);
      if (callee.open) throw InvalidCase(call.line, "this call is recursive");
      chain.frames = std::max(chain.frames, callee.frames + 1);
      chain.bytes = std::max(chain.bytes, callee.bytes + own_bytes);
      if (chain.frames > kMaxCallFrames || chain.bytes > kMaxStackDepth) {
        throw InvalidCase(call.line,
                          std::format("calls from here pile up {} frames with {} bytes of stack; "
                                      "the limits are {} and {}",
                                      chain.frames, chain.bytes, kMaxCallFrames, kMaxStackDepth));
      }
    }
    chain.open = false;
    return chain;
  }

 private:
  const Program& program_;
  const std::vector<unsigned>& depths_;
  std::vector<Chain> chains_;
};

}  // namespace

void check_form(const Case& test_case) {
  const Machine& machine = test_case.machine;
  if (test_case.attachments) {
    if (machine.unprivileged || machine.way == Way::direct ||
        machine.program_type != ProgramType::none || machine.per_cpu_regions ||
        machine.random_upper_halves)
      throw InvalidCase(0,
                        "a case with a target cannot set loader, way, program-type, "
                        "per-cpu-regions or random-upper-halves");
    return check_form(*test_case.attachments);
  }
  if (machine.heap != Heap::plain) throw InvalidCase(0, "only a case with a target can set heap");
  for (const Program& program : test_case.programs) {
    for (const Function& function : program.functions) {
      check_function(function, test_case, program.lowered);
    }
    check_roles(test_case, program);
  }
  check_tables(test_case);
  check_frames(test_case, direct_stack_depths(test_case));
}

StackDepths direct_stack_depths(const Case& test_case) {
  StackDepths depths;
  for (const Program& program : test_case.programs) {
    auto& of_program = depths.emplace_back();
    for (const Function& function : program.functions)
      of_program.push_back(function.min_stack_depth);
  }
  for_each_instruction(test_case, [&](const Instruction& instruction, Location at) {
    if (!instruction.form->accesses_memory() || instruction.base() != kFramePointer) return;
    const auto depth = static_cast<unsigned>(-instruction.off);
    unsigned& deepest = depths[at.program][at.function];
    if (depth <= kMaxStackDepth) deepest = std::max(deepest, depth);
  });
  return depths;
}

CallLoad check_frames(const Case& test_case, const StackDepths& depths) {
  CallLoad most;
  for (std::size_t index = 0; index < test_case.programs.size(); ++index) {
    CallChains chains(test_case.programs[index], depths[index]);
    for (std::size_t function = 0; function < depths[index].size(); ++function) {
      const CallChains::Chain chain = chains.from(function);
      most = {std::max(most.frames, chain.frames), std::max(most.bytes, chain.bytes)};
    }
  }
  return most;
}

}  // namespace jitcheck::bpf
