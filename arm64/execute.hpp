// Decodes an A64 word and runs it on any machine that machine.hpp describes.
#pragma once

#include <array>

#include "arm64/semantics/arithmetic.hpp"
#include "arm64/semantics/control.hpp"
#include "arm64/semantics/memory.hpp"

namespace jitcheck::arm64 {

template <class Machine>
struct Encoding {
  std::uint32_t mask;
  std::uint32_t value;
  Outcome (*run)(Operands<Machine>&);
  bool needs_lse = false;
};

// No word matches two rows.
template <class M>
constexpr auto kEncodings = std::to_array<Encoding<M>>({
    {0x1f800000, 0x11000000, add_sub_immediate<M>},
    {0x1f800000, 0x12000000, logical_immediate<M>},
    {0x1f800000, 0x12800000, move_wide<M>},
    {0x1f800000, 0x13000000, bitfield<M>},
    {0x7fa00000, 0x13800000, extract<M>},
    {0x1f000000, 0x10000000, pc_relative_address<M>},
    {0x1f000000, 0x0a000000, logical_shifted<M>},
    {0x1f200000, 0x0b000000, add_sub_shifted<M>},
    {0x1fe00000, 0x0b200000, add_sub_extended<M>},
    {0x1fe0fc00, 0x1a000000, add_sub_with_carry<M>},
    {0x3fe00410, 0x3a400000, conditional_compare<M>},
    {0x3fe00800, 0x1a800000, conditional_select<M>},
    {0x7fe0f800, 0x1ac00800, divide<M>},
    {0x7fe0f000, 0x1ac02000, shift_by_register<M>},
    {0x7ffff000, 0x5ac00000, reverse<M>},
    {0x7ffff800, 0x5ac01000, count_leading<M>},
    {0x7fe00000, 0x1b000000, multiply_add<M>},
    {0xff600000, 0x9b200000, multiply_add_long<M>},
    {0xff608000, 0x9b400000, multiply_high<M>},

    {0x3f000000, 0x39000000, load_store_scaled<M>},
    {0x3f200c00, 0x38000000, load_store_unscaled<M>},
    {0x3f200400, 0x38000400, load_store_indexed<M>},
    {0x3f200c00, 0x38200800, load_store_register_offset<M>},
    {0x3f200c00, 0x19000000, load_store_unscaled_ordered<M>},
    {0x3f000000, 0x18000000, load_literal<M>},
    {0x3e000000, 0x28000000, load_store_pair<M>},
    {0x3fe00000, 0x08400000, load_exclusive<M>},
    {0x3fe00000, 0x08000000, store_exclusive<M>},
    {0x3fa08000, 0x08808000, load_store_ordered<M>},
    {0x3fa07c00, 0x08a07c00, compare_and_swap<M>, true},
    {0x3f200c00, 0x38200000, atomic_memory<M>, true},

    {0x7c000000, 0x14000000, branch_immediate<M>},
    {0xff000010, 0x54000000, branch_conditional<M>},
    {0x7e000000, 0x34000000, compare_and_branch<M>},
    {0x7e000000, 0x36000000, test_and_branch<M>},
    {0xff9ffc1f, 0xd61f0000, branch_register<M>},
    {0xfffff01f, 0xd503201f, hint<M>},
    {0xfffff0df, 0xd503309f, data_barrier<M>},
    {0xfffff0ff, 0xd50330df, instruction_barrier<M>},
    {0xffffffff, 0xd50330ff, instruction_barrier<M>},
    {0xfff00000, 0xd5300000, read_system_register<M>},
    {0xff000000, 0xd4000000, trap<M>},
    {0xffff0000, 0x00000000, trap<M>},
});

template <class Machine>
Outcome execute(Machine& machine, const typename Machine::Value& word, bool has_lse = true) {
  for (const Encoding<Machine>& encoding : kEncodings<Machine>) {
    if (!machine.decide(equal(word & encoding.mask, encoding.value))) continue;
    if (encoding.needs_lse && !has_lse) return Outcome::undefined;
    Operands<Machine> operands{machine, word};
    return encoding.run(operands);
  }
  return Outcome::unknown;
}

}  // namespace jitcheck::arm64
