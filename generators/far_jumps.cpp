#include "generators/far_jumps.hpp"

#include <algorithm>

#include "bpf/case/parser.hpp"
#include "support/format.hpp"

namespace jitcheck::generators {

namespace {

struct FarJump {
  const char* jump;
  const char* machine = "";
  const char* passed = "";  // instructions of one slot each, which lie within the jump
  bpf::Features needs = 0;
  const char* before = "";
};

constexpr const char* kBlinded = "blinding: on";
// After these, a jump on r8 compares a pointer if a branch is mispredicted, and so gets a barrier.
constexpr const char* kHazard = "r8 = r6\nr7 = r6\nr7 &= 1\nif r7 <= 1 goto pc+1\nr8 = r10\n";

constexpr std::array<FarJump, 9> kFarJumps{{
    {"if r6 > 0x1234 goto", kBlinded},
    {"if w6 > 0x1234 goto", kBlinded},
    {"if r6 > r0 goto", kBlinded, "r0 ^= 0x12345678\n"},
    {"if r6 > r0 goto"},
    {"if r6 > r0 goto", "", "r0 /= r6\n"},
    {"may_goto", "", "", bpf::kMayGoto},
    {"may_goto", kBlinded, "", bpf::kMayGoto},
    {"if r6 > r0 goto", "", "may_goto pc+1\nr0 += r6\n", bpf::kMayGoto},
    {"if r8 > 0x1234 goto", "loader: unprivileged\ncap-bpf: on", "", bpf::kSpectreV1Barrier,
     kHazard},
}};

bpf::Case case_with(const FarJump& far, std::int64_t distance) {
  const std::int64_t passed = std::ranges::count(std::string_view(far.passed), '\n');
  // A backward jump passes its own slot, and the exit that it goes to.
  const std::string fill = std::format(
      ".repeat {}\nr0 ^= r6\n{}", std::abs(distance) - passed - (distance < 0 ? 2 : 0), far.passed);
  const std::string jump = std::format("{} pc{:+}\n", far.jump, distance);
  return bpf::parse_case(std::format(
      "-- machine\nway: verifier\nmay-goto-turns: 0\n{}\n"
      "-- program main\nr0 = *(u64 *)(r1 +0)\nr6 = *(u64 *)(r1 +8)\n{}{}r0 += r6\nexit\n"
      "-- mem\n03 00 00 00 00 00 00 00 00 00 01 00 00 00 00 00\n",
      far.machine, far.before, distance < 0 ? "goto pc+1\nexit\n" + fill + jump : jump + fill));
}

}  // namespace

std::vector<bpf::Case> far_jumps(const bpf::TreeFeatures& features) {
  std::vector<bpf::Case> cases;
  for (const FarJump& far : kFarJumps) {
    if (!features.has(far.needs)) continue;
    for (const std::int64_t distance :
         {INT16_MIN, INT16_MIN + 1, INT16_MIN + 6, INT16_MAX - 5, INT16_MAX})
      cases.push_back(case_with(far, distance));
  }
  return cases;
}

std::vector<bpf::Case> overestimated_branches() {
  // A JIT may measure a backward branch from the start of the image, or from the branch itself.
  // The second one passes code that never runs, and tail calls give it the most bytes for a slot.
  constexpr std::array<std::pair<const char*, int>, 2> kBranches{{
      {".repeat 54000\ncall unknown#7\nr1 = 2\nback:\nr1 -= 1\nif r1 != 0 goto back\n", 45'000},
      {"goto test\nback:\ngoto tail\n.repeat 24000\ncall unknown#7\n"
       ".repeat 8700\ncall bpf_tail_call#12\ntest:\nif r6 == 0 goto back\ntail:\n",
       24'000},
  }};
  std::vector<bpf::Case> cases;
  cases.reserve(kBranches.size());
  for (const auto& [branch, tail_length] : kBranches) {
    cases.push_back(
        bpf::parse_case(std::format("-- helpers\n7: 1\n-- program main\nr6 = *(u64 *)(r1 +0)\n{}"
                                    ".repeat {}\nr6 %= 0x12345678\nr0 = r6\nexit\n-- mem 8\n",
                                    branch, tail_length)));
  }
  return cases;
}

}  // namespace jitcheck::generators
