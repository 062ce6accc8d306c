// What a case with attachments has in place of programs: a target, links to it, and the steps that
// attach them, call the target and detach them. docs/attachments.md describes its text.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "bpf/case/attachments/signature.hpp"

namespace jitcheck::bpf {

constexpr unsigned kMaxLinks = 64, kMaxAttachmentSteps = 256;

struct Link {
  enum class Kind : std::uint8_t { fentry, fexit, fmod_ret, fsession, struct_ops, freplace };
  static constexpr std::array kKindNames{"fentry",   "fexit",      "fmod_ret",
                                         "fsession", "struct_ops", "freplace"};
  std::string name;
  Kind kind = Kind::fentry;
  Word cookie = 0;
  bool uses_helpers = false;  // for the arguments, their count and the result
  bool asks_address = false;  // of the target
  bool has_session_cookie = false;
  bool has_stack = false;  // enough for a private one
  bool is_sleepable = false;
  bool is_far = false;  // its program lies out of a branch's reach from the target
  unsigned line = 0;

  bool operator==(const Link& other) const {
    return name == other.name && kind == other.kind && cookie == other.cookie &&
           std::ranges::all_of(kOptions, [&](const auto& option) {
             return this->*option.second == other.*option.second;
           });
  }
  // It runs in place of the target.
  [[nodiscard]] bool replaces() const { return kind >= Kind::struct_ops; }
  // How much of a trampoline's limit it takes.
  [[nodiscard]] unsigned weight() const { return kind == Kind::fsession ? 2 : 1; }

  static constexpr std::array<std::pair<const char*, bool Link::*>, 6> kOptions{
      {{"helpers", &Link::uses_helpers},
       {"address", &Link::asks_address},
       {"session-cookie", &Link::has_session_cookie},
       {"stack", &Link::has_stack},
       {"sleepable", &Link::is_sleepable},
       {"far", &Link::is_far}}};
};

// In place of the index of a link: the target's own code.
constexpr std::uint32_t kOriginal = kMaxLinks;

struct AttachmentStep {
  enum class Type : std::uint8_t { attach, detach, overflow, call, resume };
  static constexpr std::array kTypeNames{"attach", "detach", "overflow", "call", "resume"};
  Type type = Type::call;
  std::uint32_t link = 0;
  bool is_far = false;  // a trampoline that it makes lies out of a branch's reach from the target
  Word seed = 0;        // decides a call's values, or the word of a guard that is overwritten
  std::set<std::uint32_t> skipped;     // for recursion
  std::set<std::uint32_t> overriding;  // the fmod_ret programs that do not return zero
  // The call waits in this program, or in the original, for the steps up to the next `resume`.
  std::optional<std::uint32_t> pause;
  unsigned line = 0;

  bool operator==(const AttachmentStep& other) const {
    return type == other.type && link == other.link && is_far == other.is_far &&
           seed == other.seed && skipped == other.skipped && overriding == other.overriding &&
           pause == other.pause;
  }
  [[nodiscard]] bool names_link() const { return type <= Type::overflow; }
};

struct Attachments {
  enum class Target : std::uint8_t { function, struct_ops, program, subprogram };
  static constexpr std::array kTargetNames{"function", "struct_ops", "program", "subprogram"};
  Target target = Target::function;
  bool has_tail_calls = false;  // the target ends in a chain of them
  Signature signature;
  std::vector<Link> links;
  std::vector<AttachmentStep> steps;
  bool operator==(const Attachments&) const = default;

  [[nodiscard]] bool targets_bpf() const { return target >= Target::program; }
  [[nodiscard]] bool has(Link::Kind kind) const {
    return std::ranges::contains(links, kind, &Link::kind);
  }
  [[nodiscard]] bool allows(Link::Kind kind) const;
  // Why no kernel would take the link with its options. Null if one would.
  [[nodiscard]] const char* flaw_in(const Link& link) const;
  // Removes the link and its steps, and renumbers the others.
  void erase_link(std::uint32_t index);
};

// Throws InvalidCase, for `line` if the target is at fault.
void check_form(const Attachments& attachments, unsigned line = 0);

}  // namespace jitcheck::bpf
