#include "emulator/emulator.hpp"

#include <bit>
#include <utility>

namespace jitcheck::emulator {
namespace {

using Type = Event::Type;

}  // namespace

Emulator::Emulator(host::HostedJit& jit, Engine::Kind kind)
    : jit_(jit), address_space_(jit), kind_(kind) {}

void Emulator::load(const bpf::Case& test_case, const CodeMap& code) {
  case_ = &test_case;
  code_ = &code;
  if (!engine_ || translated_bytes_ > kCodeBytesPerEngine) {
    engine_.reset();
    engine_ = Engine::open(kind_, *this);
    address_space_.map_into(*engine_);
    translated_bytes_ = 0;
  }
  translated_bytes_ += code.span().size;
  engine_->forget_code(code.span());
  address_space_.load_case(test_case, code, *engine_);
  // With VHE the kernel keeps its per-CPU offset in TPIDR_EL2, and TPIDR_EL1 belongs to guests.
  engine_->set_system_register(arm64::kTpidrEl1,
                               test_case.machine.vhe ? ~bpf::kThisCpuOffset : bpf::kThisCpuOffset);
}

const Execution& Emulator::run(const bpf::Input& input, const bpf::Trace& reference,
                               std::uint64_t max_blocks, const RegisterMap& register_map) {
  input_ = &input;
  reference_ = &reference;
  registers_ = register_map;
  loops_.clear();
  assembly_call_.reset();
  blocks_left_ = max_blocks;
  junk_ = Random(input.seed);
  lap_ = helper_ordinal_ = builtin_ordinal_ = 0;
  last_pc_ = 0;
  ended_ = false;
  execution_.events.clear();
  execution_.snapshots.clear();
  execution_.faults.clear();
  execution_.steps.clear();
  execution_.last_blocks.clear();
  address_space_.load_input(*case_, input);

  Registers registers;
  for (Word& value : registers) value = junk_.next();
  // For a verifier, a case without a type has code of the loader's that points r1 at its memory.
  const bool has_type = case_->machine.program_type != bpf::ProgramType::none;
  registers[0] = has_type || code_->is_verified() ? bpf::kContextAddress : bpf::region_address(0);
  if (!has_type) registers[1] = case_->regions[0].bytes.size();
  registers[arm64::kFrameRegister] = kEntryStackPointer + 0x40;

  registers[arm64::kStackPointer] = kEntryStackPointer;
  call_from_kernel(Type::call, registers, code_->image_of({}).entry, kKernelReturn);
  while (resume_at_ && !ended_) {
    engine_->run(*std::exchange(resume_at_, std::nullopt));
    mend_spoiled_byte();
    if (at_fault_) skip_faulting_access();
    // No block hook is called where there is no code.
    if (!ended_ && !resume_at_) follow_branch(last_pc_, engine_->pc());
  }
  if (std::exchange(has_left_assembly_, false))
    throw InputError("this JIT's assembly calls a function that jitcheck does not supply");
  if (!ended_) end(Type::illegal_instruction, last_pc_, 0);
  return execution_;
}

Event& Emulator::record(Type type, Word pc, Word address) {
  const auto step = static_cast<std::uint32_t>(execution_.steps.size());
  return execution_.events.emplace_back(Event{
      .type = type,
      .lap = lap_,
      .step = step == 0 ? 0 : step - 1,
      .pc = answerable_for(pc),
      .address = address,
      .stack_pointer = engine_->read(arm64::kStackPointer),
      .frame_pointer =
          registers_[bpf::kFramePointer] ? engine_->read(*registers_[bpf::kFramePointer]) : 0});
}

void Emulator::record_transfer(Type type, Word pc, Word address) {
  record(type, pc, address).snapshot = execution_.snapshots.size();
  const Registers registers = engine_->read_all();
  const Word frame = registers[arm64::kFrameRegister];
  execution_.snapshots.push_back(
      {registers,
       {address_space_.stack_word(frame), strip_signature(address_space_.stack_word(frame + 8))}});
}

void Emulator::resume_at(Word address) {
  resume_at_ = address;
  last_pc_ = 0;
  engine_->stop();
}

void Emulator::end(Type type, Word pc, Word address, std::optional<Violation> violation) {
  record_transfer(type, pc, address);
  execution_.events.back().violation = violation;
  ended_ = true;
  engine_->stop();
}

void Emulator::on_block(Word address, Word size) {
  mend_spoiled_byte();
  if (ended_ || resume_at_) return;
  const Word from = std::exchange(last_pc_, address + size - 4);
  split_access_ = {};
  if (bpf::kAssemblyText.holds(address)) jit_.note_assembly_run({address, size});
  if (from != 0) follow_branch(from, address);
  if (!ended_ && --blocks_left_ == 0) end(Type::out_of_time, from, address);
  if (!case_->programs[0].classic) return;
  const Origin* origin = code_->origin_of(address + size - 4);
  if (origin == nullptr) return;
  // A JIT may give each exit an epilogue of its own.
  if (origin->part == Origin::Part::epilogue ||
      (origin->part == Origin::Part::body &&
       instruction_at(*case_, origin->at).kind() == bpf::Kind::exit))
    execution_.last_blocks.push_back({address, size});
}

// Unicorn checks this only with the MMU on.
bool Emulator::lands_on_pad(Word blamed, Word to, arm64::Branch branch, Word through) {
  if (!code_->has(bpf::kBti) || is_landing_pad(code_->word_at(to), branch, through)) return true;
  end(Type::illegal_instruction, blamed, to, Violation::branch_without_bti);
  return false;
}

void Emulator::follow_branch(Word from, Word to) {
  if (assembly_call_) return follow_assembly(from, to);
  const Origin* source = code_->origin_of(from);
  const Origin* target = code_->origin_of(to);
  const arm64::Branch branch = code_->effects_at(from).branch;
  const bool calls = branch == arm64::Branch::direct_call || branch == arm64::Branch::indirect_call;
  if (to == kKernelReturn && source != nullptr && !calls) {
    end(Type::ret, from, to);
  } else if (to == kCallbackReturn && source != nullptr && !calls && !loops_.empty()) {
    record_transfer(Type::ret, from, to);
    ++loops_.back().done;
    go_on_with_loop(engine_->read(0) != 0);
  } else if (const auto id = calls ? code_->callee_at(*case_, from, to) : std::nullopt) {
    run_kernel_function(from, to, *id);
  } else if (calls && source != nullptr && bpf::kAssemblyText.holds(to)) {
    enter_assembly(from, to);
  } else if (target == nullptr) {
    end(Type::wild_jump, from, to);
  } else if (source == nullptr ||
             !lands_on_pad(from, to, branch, field(code_->word_at(from), 5, 5))) {
    return;  // from a helper, or at the end of the run
  } else if (calls || branch == arm64::Branch::ret) {
    record_transfer(calls ? Type::call : Type::ret, from, to);
  } else if (!source->at.in_same_function(target->at) ||
             (branch == arm64::Branch::indirect && source->part == Origin::Part::body &&
              instruction_at(*case_, source->at).kind() == bpf::Kind::tail_call)) {
    record_transfer(Type::tail_call, from, to);
  } else if (to <= from && (source->at != target->at || target->part != Origin::Part::body)) {
    ++lap_;
  }
}

void Emulator::on_instruction(Word address) {
  if (!ended_ && !resume_at_ && execution_.steps.size() < kMaxTracedSteps) {
    execution_.steps.push_back({address, engine_->read_all()});
  }
}

void Emulator::on_access(Word address, unsigned size, bool writes, Word value) {
  if (writes && kStack.holds(address)) address_space_.note_stack_write(address);
  if (ended_) return;
  const Word pc = engine_->pc();
  // Unicorn runs these, though the case's CPU lacks them or may do anything with them.
  const arm64::Effects& effects = code_->effects_at(pc);
  if (effects.outcome == arm64::Outcome::undefined ||
      effects.outcome == arm64::Outcome::unpredictable)
    return end(Type::illegal_instruction, pc, 0);

  if (is_part_of_failing_store(pc, address, writes)) return;
  // Unicorn does some unaligned accesses again in pieces, and reports those too.
  if (split_access_.overlaps(address, size) && execution_.events.back().pc == answerable_for(pc))
    return;
  split_access_ = address % size != 0 ? Range{address, size} : Range{};
  Event& event = record(writes ? Type::write : Type::read, pc, address);
  event.size = static_cast<std::uint8_t>(size);
  event.value = writes ? value : 0;
  // A push moves SP as it stores, and the code map cannot say that of a word of assembly.
  if (bpf::kAssemblyText.holds(pc))
    event.stack_pointer += as_word(
        std::min(arm64::effects_of(address_space_.assembly_word(pc)).stack_pointer_move, 0));
}

}  // namespace jitcheck::emulator
