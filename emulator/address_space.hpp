// The kernel memory that emitted code can reach.
#pragma once

#include "emulator/code_map.hpp"
#include "emulator/engine.hpp"
#include "support/mapping.hpp"

namespace jitcheck::emulator {

// Room for 34 programs that each tail-call from their deepest subprogram.
constexpr Range kStack{0xffff'8000'4567'0000, 256 << 10};
constexpr Word kEntryStackPointer = kStack.end() - 0x110;
constexpr Word kKernelReturn = bpf::kCallBase + 0x100;   // where a program returns to
constexpr Word kCallbackReturn = kKernelReturn + 0x100;  // in bpf_loop

// The kernel's memory around a program: stack, helpers, regions, program arrays, arena and task.
class AddressSpace {
 public:
  explicit AddressSpace(host::HostedJit& jit);

  void map_into(Engine& engine) const;
  void load_case(const bpf::Case& test_case, const CodeMap& code, Engine& engine);
  void load_input(const bpf::Case& test_case, const bpf::Input& input);

  // The stack is used down to here, so the next input must find it cleared.
  void note_stack_write(Word address) { stack_low_ = std::min(stack_low_, address); }

  // The address must be in bpf::kAssemblyText.
  [[nodiscard]] std::uint32_t assembly_word(Word address) const;

  // Null where no program may write.
  [[nodiscard]] std::uint8_t* on_host(Word address) const;

  // Zero outside the stack.
  [[nodiscard]] Word stack_word(Word address) const;

  // Whether the JIT's own code has any business reading here, outside the stack.
  [[nodiscard]] bool is_kernel_data(Word address, Word size) const;

 private:
  void map_arena(Engine& engine) const;
  void move_arena(Word address, Engine& engine);
  void load_assembly(Engine& engine);
  void load_arrays(const bpf::Case& test_case, const CodeMap& code);

  host::HostedJit& jit_;
  Mapping stack_{kStack.size};
  Mapping helpers_{bpf::kHelperArea.size};

  std::array<Range, 2> arena_pages_ = bpf::arena_pages(bpf::Machine().kernel_arena);
  Mapping arena_{arena_pages_.size() * bpf::kPageSize};
  Mapping jump_table_{bpf::kJumpTable.size};
  bool has_arena_ = false, has_context_ = false;
  const host::MachineCode* assembly_ = nullptr;  // as it lies in `helpers_`
  Word stack_low_ = kStack.start;
};

}  // namespace jitcheck::emulator
