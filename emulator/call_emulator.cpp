#include "emulator/call_emulator.hpp"

#include <cstring>
#include <ranges>

namespace jitcheck::emulator {
namespace {

constexpr std::array kTextAreas{host::kNearText, host::kFarText};
// A far trampoline is reached as arm64's ftrace does it, through x17.
constexpr Word kVeneer = host::kTargetText.end() - 16;
constexpr std::uint32_t kBranchToItself = 0x14000000, kCall = 0x94000000;
constexpr std::uint32_t kCopyLinkToX9 = 0xaa1e03e9, kLoadX17 = 0x58000051, kJumpToX17 = 0xd61f0220;

bool is_service(Word address) {
  return bpf::kHelperArea.holds(address) && !bpf::kAssemblyText.holds(address);
}

}  // namespace

CallEmulator::CallEmulator(host::HostedJit& jit, Engine::Kind kind) : jit_(jit), kind_(kind) {
  std::ranges::fill(
      std::span(reinterpret_cast<std::uint32_t*>(helpers_.data()), bpf::kHelperArea.size / 4),
      kBranchToItself);
}

void CallEmulator::open_engine() {
  using Permission = Engine::Permission;
  const host::Memory& memory = jit_.memory();
  engine_.reset();
  engine_ = Engine::open(kind_, *this);
  translated_bytes_ = 0;
  engine_->map(kStack, stack_.data(), Permission::write);
  engine_->map(bpf::kHelperArea, helpers_.data(), Permission::execute);
  engine_->map(host::kTargetText, targets_.data(), Permission::execute);
  for (const Range& text : kTextAreas)
    engine_->map(text, memory.on_host(text.start), Permission::execute);
  for (const Range& data : {bpf::kRegionArea, host::kPerCpu})
    engine_->map(data, memory.on_host(data.start), Permission::write);
  for (const Range& data : {bpf::kArrayArea, host::kHeap})
    engine_->map(data, memory.on_host(data.start), Permission::read);
  for (const bpf::Heap heap : {bpf::Heap::wide, bpf::Heap::tagged})
    engine_->map({as_allocated(host::kHeap.start, heap), host::kHeap.size},
                 memory.on_host(host::kHeap.start), Permission::read);
  engine_->set_system_register(arm64::kTpidrEl1, bpf::kThisCpuOffset);
}

void CallEmulator::load(const host::MachineCode& targets, bool records) {
  records_ = records;
  if (!engine_ || translated_bytes_ > kCodeBytesPerEngine) open_engine();
  for (std::size_t area = 0; area < kTextAreas.size(); ++area) {
    translated_bytes_ += text_run_[area];
    engine_->forget_code({kTextAreas[area].start, std::exchange(text_run_[area], 0)});
  }
  // Each library has its own copy of both, though the targets are mostly the same.
  if (loaded_targets_ != &targets &&
      (loaded_targets_ == nullptr || loaded_targets_->bytes != targets.bytes)) {
    std::ranges::copy(targets.bytes, targets_.data());
    engine_->forget_code(host::kTargetText);
  }
  loaded_targets_ = &targets;
  if (std::exchange(loaded_assembly_, &jit_.assembly()) == &jit_.assembly()) return;
  std::ranges::copy(loaded_assembly_->bytes,
                    helpers_.data() + (bpf::kAssemblyText.start - bpf::kHelperArea.start));
  engine_->forget_code(bpf::kAssemblyText);
}

std::uint32_t CallEmulator::word_at(Word address) const {
  std::uint32_t word = 0;
  if (host::is_text(address)) return jit_.memory().word_at(address);
  if (host::kTargetText.holds(address))
    std::memcpy(&word, targets_.data() + (address - host::kTargetText.start), sizeof word);
  if (bpf::kHelperArea.holds(address))
    std::memcpy(&word, helpers_.data() + (address - bpf::kHelperArea.start), sizeof word);
  return word;
}

void CallEmulator::set_target_word(Word address, std::uint32_t word) {
  if (word_at(address) == word) return;
  std::memcpy(targets_.data() + (address - host::kTargetText.start), &word, sizeof word);
  engine_->forget_code({address, sizeof word});
  translated_bytes_ += 64;
}

// The compiler has left two NOPs after the function's pad.
void CallEmulator::trace(Range function, Word trampoline) {
  const Word site = function.start + 8;
  const bool is_near = sign_extend(trampoline - site, 28) == trampoline - site;
  set_target_word(site - 4, kCopyLinkToX9);
  set_target_word(site, trampoline == 0
                            ? arm64::kNop
                            : kCall | field((is_near ? trampoline : kVeneer) - site, 2, 26));
  set_target_word(kVeneer, kLoadX17);
  set_target_word(kVeneer + 4, kJumpToX17);
  std::memcpy(targets_.data() + (kVeneer + 8 - host::kTargetText.start), &trampoline,
              sizeof trampoline);
}

Word* CallEmulator::stack_word(Word address) const {
  return kStack.holds(address, sizeof(Word)) && address % sizeof(Word) == 0
             ? reinterpret_cast<Word*>(stack_.data() + (address - kStack.start))
             : nullptr;
}

void CallEmulator::start(Word caller, Word seed) {
  constexpr Word kStaleBytes = 2048, kMostBlocks = 20'000;
  junk_ = Random(seed);
  for (Word address = kStack.end() - kStaleBytes; address < kStack.end(); address += sizeof(Word))
    *stack_word(address) = junk_.next();
  for (Word& value : registers_) value = junk_.next();
  registers_[arm64::kFrameRegister] = kEntryStackPointer + 0x40;
  registers_[arm64::kLinkRegister] = kKernelReturn;
  registers_[arm64::kStackPointer] = kEntryStackPointer;
  at_start_ = registers_;
  at_call_ = {};
  next_pc_ = caller;
  awaited_return_ = 0;
  blocks_left_ = kMostBlocks;
  instructions.clear();
}

CallEmulator::Stop CallEmulator::run() {
  stop_.reset();
  stack_accesses.clear();
  last_pc_ = 0;
  engine_->write(0, registers_);
  engine_->run(next_pc_);
  // No block hook is called where there is no code.
  if (!stop_)
    stop(Stop::Type::trouble, last_pc_, engine_->pc(), Violation::branch_to_unmapped_code);
  const Stop stopped = stop_.value_or(Stop{});
  registers_ = stopped.registers;
  next_pc_ = stopped.address;
  return stopped;
}

void CallEmulator::finish_service(Word result) {
  constexpr Word kUsedBytes = 128;
  next_pc_ = registers_[arm64::kLinkRegister];
  for (Word& value : std::span(registers_).first(arm64::kFirstCalleeSaved)) value = junk_.next();
  registers_[0] = result;
  registers_[arm64::kLinkRegister] = junk_.next();
  engine_->set_flags(junk_.next() << 28 & 0xf000'0000);
  for (Word below = sizeof(Word); below <= kUsedBytes; below += sizeof(Word)) {
    if (Word* word = stack_word(registers_[arm64::kStackPointer] - below)) *word = junk_.next();
  }
  if (records_) instructions.emplace_back();
}

void CallEmulator::stop(Stop::Type type, Word pc, Word address, Violation violation) {
  if (!stop_) stop_ = {type, pc, address, engine_->read_all(), violation};
  engine_->stop();
}

void CallEmulator::check_block(Word from, Range block) {
  const host::Memory& memory = jit_.memory();
  const auto require = [&](bool holds, Violation violation) {
    if (!holds) stop(Stop::Type::trouble, from, block.start, violation);
  };
  require(--blocks_left_ != 0, Violation::call_timeout);
  if (bpf::kAssemblyText.holds(block.start)) jit_.note_assembly_run(block);
  if (host::is_text(block.start)) {
    require(!memory.is_freed(block.start), Violation::freed_code_executed);
    require(memory.allows(host::Memory::Access::read, block.start, 4),
            Violation::branch_to_unmapped_code);
    require(!memory.allows(host::Memory::Access::write, block.start, 4),
            Violation::writable_code_executed);
    for (Word pc = block.start; pc < block.end(); pc += 4)
      require(memory.is_flushed(pc), Violation::icache_not_flushed);
    const std::size_t area = host::kFarText.holds(block.start) ? 1 : 0;
    text_run_[area] = std::max(text_run_[area], block.end() - kTextAreas[area].start);
  }
  if (from == 0 || !jit_.options().has(bpf::kBti)) return;
  require(is_landing_pad(word_at(block.start), effects_at(from).branch, field(word_at(from), 5, 5)),
          Violation::branch_without_bti);
}

void CallEmulator::on_block(Word address, Word size) {
  if (stop_) return engine_->stop();
  const Word from = std::exchange(last_pc_, address + size - 4);
  if (address == kKernelReturn) return stop(Stop::Type::finished, from, address);
  if (is_service(address)) return stop(Stop::Type::service, from, address);
  if (address == awaited_return_) {
    awaited_return_ = 0;
    return stop(Stop::Type::returned, from, address);
  }
  if (at_call_[arm64::kStackPointer] == 0 && from != 0 &&
      effects_at(from).branch == arm64::Branch::indirect_call) {
    at_call_ = engine_->read_all();
    awaited_return_ = from + 4;
  }
  check_block(from, {address, size});
  for (Word pc = address; records_ && !stop_ && pc < address + size; pc += 4)
    instructions.push_back({pc});
}

void CallEmulator::on_access(Word address, unsigned size, bool writes, Word /*value*/) {
  if (stop_) return;
  const Word pc = engine_->pc();
  const auto ran = std::ranges::find(std::views::reverse(instructions), pc, &Instruction::pc);
  if (ran != instructions.rend())
    ran->accessed = {ran->accessed.size == 0 ? address : ran->accessed.start,
                     ran->accessed.size + size};
  if (kStack.holds(address)) {
    stack_accesses.push_back({.type = writes ? Event::Type::write : Event::Type::read,
                              .size = static_cast<std::uint8_t>(size),
                              .pc = pc,
                              .address = address,
                              .stack_pointer = engine_->read(arm64::kStackPointer)});
  } else if (!host::kTargetText.holds(address) && !bpf::kAssemblyText.holds(address) &&
             !jit_.memory().allows(
                 writes ? host::Memory::Access::write : host::Memory::Access::read,
                 host::canonical(address), size)) {
    on_forbidden_access(address, size, writes);
  }
}

void CallEmulator::on_forbidden_access(Word address, unsigned /*size*/, bool /*writes*/) {
  stop(Stop::Type::trouble, engine_->pc(), address,
       jit_.memory().is_freed(host::canonical(address)) ? Violation::use_after_free
                                                        : Violation::out_of_bounds_access);
}

void CallEmulator::on_exception(bool is_undefined_instruction) {
  if (is_undefined_instruction)
    return stop(Stop::Type::trouble, engine_->pc(), engine_->pc(),
                Violation::undefined_instruction);
  stop(Stop::Type::trouble, last_pc_, engine_->pc(), Violation::branch_to_unmapped_code);
}

}  // namespace jitcheck::emulator
