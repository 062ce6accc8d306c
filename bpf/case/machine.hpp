// The CPU, kernel and loader that a case needs.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "support/word.hpp"

namespace jitcheck::bpf {

// The options that harden a kernel, one bit each.
constexpr unsigned kBti = 1, kPointerAuthentication = 2, kKcfi = 4, kShadowCallStack = 8;
constexpr unsigned kDefaultOptions = kBti | kPointerAuthentication;

// The options of the kernel's configuration that the JIT is compiled with.
struct KernelOptions {
  KernelOptions(unsigned bits = kDefaultOptions) : hardening(bits) {}

  unsigned hardening;
  // Those that differ from a minimal kernel's, by their names without CONFIG_.
  std::map<std::string, bool> others;

  auto operator<=>(const KernelOptions&) const = default;
  [[nodiscard]] bool has(unsigned bit) const { return (hardening & bit) != 0; }
};

// Such as "bti pac", "none" or "pac CONFIG_VMAP_STACK=y".
std::string print_options(const KernelOptions& options);
// As print_options() writes them, in any letter case.
std::optional<KernelOptions> parse_options(std::string_view text);

// FEAT_LRCPC adds LDAPR, and FEAT_LRCPC2 adds LDAPUR and STLUR.
enum class Rcpc : std::uint8_t { none, lrcpc, lrcpc2 };

// Of speculation by branch history.
enum class Mitigation : std::uint8_t { none, clearbhb, loop, hvc, smc };
constexpr unsigned kMitigationTurns = 24;  // that a CPU with `loop` needs

// How a case's programs get to the JIT: by jitcheck's own lowering, or through the tree's verifier.
enum class Way : std::uint8_t { both, direct, verifier };

// With a type, r1 starts as that type's context. With none it points to the case's memory.
enum class ProgramType : std::uint8_t { none, socket_filter, sched_cls, xdp, fentry, fexit };

// What kmalloc's addresses have in their top 16 bits: all ones, a part of a 52-bit address, or a
// tag.
enum class Heap : std::uint8_t { plain, wide, tagged };
constexpr std::array<Word, 3> kHeapTops{0xffff, 0xfff2, 0xf3ff};

constexpr Word as_allocated(Word address, Heap heap) {
  return zero_extend(address, 48) | (kHeapTops[static_cast<std::size_t>(heap)] << 48);
}

struct Machine {
  bool lse = true;
  bool flaky_exclusives = false;  // a store-exclusive sometimes fails
  bool sb = true;                 // the SB instruction
  bool vhe = false;               // the kernel runs at EL2
  bool far_images = false;  // out of direct-call range of the helpers, and over 4 GiB from them
  bool least_alignment = false;  // an image is no better aligned than the JIT asks for
  bool blinding = false;
  bool unprivileged = false;
  Mitigation mitigation = Mitigation::none;
  std::optional<KernelOptions> options;       // nothing: those of the run
  std::uint32_t failing_allocation = 0;       // counted from 1
  std::uint32_t may_goto_turns = 1 << 23;     // before a function's may_goto jumps
  Word kernel_arena = 0xffff'8003'5678'9000;  // where the kernel has put the arena
  Word user_arena = 0x7f12'0000'0000;         // and where user space sees it

  Rcpc rcpc = Rcpc::none;
  bool other_capabilities = false;  // the CPU has every capability that no other setting is for

  Way way = Way::both;
  ProgramType program_type = ProgramType::none;
  bool has_cap_bpf = false;          // an unprivileged loader has CAP_BPF and CAP_NET_ADMIN
  bool random_upper_halves = false;  // BPF_F_TEST_RND_HI32
  bool per_cpu_regions = false;      // its regions are loaded as per-CPU arrays
  bool sparse_line_info = false;     // as a compiler gives it, and not for each instruction

  Heap heap = Heap::plain;  // only a case with attachments has another
  bool operator==(const Machine&) const = default;
};

// A line of a case's `-- machine` section.
struct Setting {
  const char* name;
  const char* values;  // for an error message
  std::string (*get)(const Machine&);
  bool (*set)(Machine&, std::string_view);  // false if that is none of its values
};

std::span<const Setting> machine_settings();

}  // namespace jitcheck::bpf
