#include "oracle/compare/self_test.hpp"

#include <array>

#include "bpf/case/parser.hpp"

namespace jitcheck::oracle {
namespace {

constexpr const char* kCase = R"(
-- machine
way: direct
-- program main
r6 = *(u64 *)(r1 +0)
r6 *= r6
*(u64 *)(r1 +8) = r6
r1 = r6
r1 ^= 0x55
r7 = 1
call 7
r0 ^= r6
exit
-- mem
03 01 00 00 00 00 00 00 00 00 00 00 00 00 00 00
)";

using arm64::kNop;

struct Corruption {
  const char* name;
  std::uint32_t instruction;  // all of its code is replaced
  std::uint32_t word;
  FindingKind expected;
};

constexpr std::array<Corruption, 9> kCorruptions{{
    {"a wrong stored value", 1, kNop, FindingKind::mismatch},
    {"a dropped store", 2, kNop, FindingKind::mismatch},
    {"a wrong argument", 4, kNop, FindingKind::mismatch},
    {"a dropped call", 6, kNop, FindingKind::mismatch},
    {"a wrong result", 7, kNop, FindingKind::mismatch},
    {"a store below SP", 7, 0xf81f83ff /* stur xzr, [sp, #-8] */, FindingKind::abi},
    {"a broken frame chain", 5, 0xaa1f03fd /* mov x29, xzr */, FindingKind::abi},
    {"an undefined instruction", 1, 0x00000000 /* udf #0 */, FindingKind::illegal_code},
    {"an endless loop", 1, 0x14000000 /* b . */, FindingKind::hang},
}};

}  // namespace

const bpf::Case& self_test_case() {
  static const bpf::Case test_case = bpf::parse_case(kCase);
  return test_case;
}

std::size_t run_self_test(Oracle& oracle) {
  if (oracle.check(oracle.prepare(self_test_case()))) return 0;
  std::size_t tried = 0;
  for (const Corruption& corruption : kCorruptions) {
    // The concrete engine must see it first, and then Unicorn too.
    const CompiledCase compiled = oracle.prepare_quickly(self_test_case());
    const Range code =
        compiled.code ? compiled.code->code_of({0, 0, corruption.instruction}) : Range{};
    if (code.size == 0) continue;  // the JIT merged it into a neighbour
    for (Word address = code.start; address < code.end(); address += 4) {
      oracle.jit().memory().set_word(address, corruption.word);
    }
    const auto divergence = oracle.check(compiled);
    if (!divergence || divergence->kind != corruption.expected) {
      throw ToolError("the self-test did not see {}{}", corruption.name,
                      divergence ? ", but: " + divergence->message : "");
    }
    ++tried;
  }
  return tried;
}

}  // namespace jitcheck::oracle
