#include "emulator/address_space.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace jitcheck::emulator {
namespace {

constexpr std::uint32_t kRet = 0xd65f03c0;
constexpr std::uint32_t kBrk = 0xd4200000;
constexpr int kStaleStack = 0xa5;

template <class Number>
void put(const Mapping& mapping, Word offset, Number number) {
  std::memcpy(mapping.data() + offset, &number, sizeof number);
}

template <class Number>
void put(const host::Memory& memory, Word address, Number number) {
  std::memcpy(memory.on_host(address), &number, sizeof number);
}

}  // namespace

AddressSpace::AddressSpace(host::HostedJit& jit) : jit_(jit) {
  // Each helper is only a `ret`. The emulator applies the helper's effect when it gets there.
  for (Word offset = 0; offset < bpf::kHelperArea.size; offset += 4) put(helpers_, offset, kRet);
  put(helpers_, kKernelReturn - bpf::kHelperArea.start, kBrk);
}

void AddressSpace::map_into(Engine& engine) const {
  using Permission = Engine::Permission;
  const host::Memory& memory = jit_.memory();
  engine.map(kStack, stack_.data(), Permission::write);
  engine.map(bpf::kRegionArea, memory.on_host(bpf::kRegionArea.start), Permission::write);
  engine.map(bpf::kArrayArea, memory.on_host(bpf::kArrayArea.start), Permission::read);
  engine.map(bpf::kTask, memory.on_host(bpf::kTask.start), Permission::read);
  engine.map(bpf::kContextArea, memory.on_host(bpf::kContextArea.start), Permission::write);
  engine.map(host::kHeap, memory.on_host(host::kHeap.start), Permission::read);
  engine.map(bpf::kHelperArea, helpers_.data(), Permission::execute);
  for (const Range& text : {host::kNearText, host::kFarText}) {
    engine.map(text, memory.on_host(text.start), Permission::execute);
  }
  engine.map(bpf::kJumpTable, jump_table_.data(), Permission::read);
  engine.map(host::kPerCpu, on_host(host::kPerCpu.start), Permission::write);
  map_arena(engine);
  engine.set_system_register(arm64::kSpEl0, bpf::kTask.start);
}

void AddressSpace::map_arena(Engine& engine) const {
  for (const Range& page : arena_pages_)
    engine.map(page, on_host(page.start), Engine::Permission::write);
}

void AddressSpace::move_arena(Word address, Engine& engine) {
  if (arena_pages_[0].start == address) return;
  for (const Range& page : arena_pages_) engine.unmap(page);
  arena_pages_ = bpf::arena_pages(address);
  map_arena(engine);
}

// It depends on the options that the case was compiled with.
void AddressSpace::load_assembly(Engine& engine) {
  if (assembly_ == &jit_.assembly()) return;
  assembly_ = &jit_.assembly();
  std::ranges::copy(assembly_->bytes,
                    helpers_.data() + (bpf::kAssemblyText.start - bpf::kHelperArea.start));
  engine.forget_code(bpf::kAssemblyText);
}

std::uint32_t AddressSpace::assembly_word(Word address) const {
  std::uint32_t word = 0;
  std::memcpy(&word, helpers_.data() + (address - bpf::kHelperArea.start), sizeof word);
  return word;
}

std::uint8_t* AddressSpace::on_host(Word address) const {
  for (const auto& [range, start] :
       {std::pair{kStack, stack_.data()},
        {bpf::kRegionArea, jit_.memory().on_host(bpf::kRegionArea.start)},
        {arena_pages_[0], arena_.data()},
        {arena_pages_[1], arena_.data() + bpf::kPageSize},
        {host::kPerCpu, jit_.memory().on_host(host::kPerCpu.start)}}) {
    if (range.holds(address)) return start + (address - range.start);
  }
  return nullptr;
}

void AddressSpace::load_arrays(const bpf::Case& test_case, const CodeMap& code) {
  const jitcheck_facts& facts = jit_.facts();
  for (std::size_t index = 0; index < test_case.arrays.size(); ++index) {
    const bpf::ProgramArray& array = test_case.arrays[index];
    const Word address = bpf::array_address(index);
    jit_.place({address, facts.array_slots_offset + (array.size * sizeof(Word))});
    put(jit_.memory(), address + facts.array_size_offset, array.size);
    for (const auto& [slot, program] : array.programs)
      put(jit_.memory(), address + facts.array_slots_offset + (slot * sizeof(Word)),
          code.image_of({static_cast<std::uint16_t>(program)}).prog);
  }
}

void AddressSpace::load_case(const bpf::Case& test_case, const CodeMap& code, Engine& engine) {
  has_context_ = code.is_verified() && test_case.machine.program_type != bpf::ProgramType::none;
  has_arena_ = test_case.uses_arena();
  if (has_arena_) move_arena(test_case.machine.kernel_arena, engine);
  load_assembly(engine);
  // A hosted kernel has made its own arrays and jump tables.
  if (code.is_verified()) return;
  load_arrays(test_case, code);
  Word label_offset = 0;
  for_each_instruction(test_case, [&](const bpf::Instruction&, bpf::Location at) {
    if (at.index != 0) return;
    for (const Word target : code.image_of(at).indirect_targets)
      put(jump_table_, std::exchange(label_offset, label_offset + sizeof target), target);
  });
}

void AddressSpace::load_input(const bpf::Case& test_case, const bpf::Input& input) {
  std::memset(stack_.data() + (stack_low_ - kStack.start), kStaleStack, kStack.end() - stack_low_);
  stack_low_ = kEntryStackPointer;
  for (std::uint32_t index = 0; index < test_case.regions.size(); ++index) {
    fill_region(test_case, input, index, on_host(bpf::region_address(index)));
  }
  for (const Range& page : arena_pages_) {
    if (has_arena_) fill_arena_page(test_case, on_host(page.start));
  }
  // The bytes around the CPU number are all ones, so that a load of the wrong width shows.
  put(jit_.memory(), bpf::kTask.start + jit_.facts().task_cpu_offset,
      bpf::current_cpu(input) | ~mask_of(32));
  put(jit_.memory(), bpf::kJiffiesAddress, bpf::current_jiffies(input));
  if (has_context_)
    jit_.fill_context(initial_context(test_case.machine.program_type, input),
                      {bpf::region_address(0), test_case.regions[0].bytes.size()});
}

Word AddressSpace::stack_word(Word address) const {
  Word word = 0;
  if (kStack.holds(address, sizeof word))
    std::memcpy(&word, stack_.data() + (address - kStack.start), sizeof word);
  return word;
}

bool AddressSpace::is_kernel_data(Word address, Word size) const {
  return bpf::kTask.holds(address, size) || bpf::kAssemblyText.holds(address, size) ||
         bpf::kJumpTable.holds(address, size) ||
         (has_context_ && bpf::kContextArea.holds(address, size)) ||
         (!bpf::kRegionArea.holds(address) &&
          jit_.memory().allows(host::Memory::Access::read, address, size));
}

}  // namespace jitcheck::emulator
