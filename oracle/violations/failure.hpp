// How a case fails: the first divergence, and its cause in the JIT.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "bpf/case/case.hpp"
#include "reports/model/finding.hpp"
#include "reports/model/message.hpp"
#include "support/word.hpp"

namespace jitcheck::oracle {

// The first thing seen to go wrong in a case.
struct Divergence {
  enum class Symptom : std::uint8_t {
    address,  // an access goes to the wrong place, or is of the wrong size or kind
    value,    // a store, an argument or the result is wrong
    control,  // something happens out of turn, or not at all
    word,     // one instruction breaks a rule of the machine
    state,    // what the kernel relies on is not kept
    compile,  // there is no code
  };

  // Where a booted kernel shows it.
  enum class Evidence : std::uint8_t {
    run,
    fault_report,
    race,  // a run on one CPU, while another patches its code
    line_slots,
    line_addresses,
    image_address,
  };

  FindingKind kind = FindingKind::mismatch;
  Symptom symptom = Symptom::control;
  Message rule;  // the Violation; empty if the two runs merely differ
  std::string message;
  std::size_t input = 0;
  std::uint32_t reference_step = 0;
  std::uint32_t machine_step = 0;  // in a traced run
  Word pc = 0;
  bool is_word_illegal = false;      // whatever the state in which it is run
  bool is_anywhere = false;          // the line whose code shows it is not the one at fault
  bool is_through_verifier = false;  // the case has gone that way
  bool is_of_attachments = false;
  bool needs_no_run = false;     // it is seen in the code itself
  bool depends_on_size = false;  // any change in the length of code moves it to other cases
  bool is_leak = false;
  std::string expected, actual;           // of a wrong value or address
  std::optional<unsigned> argument;       // of a call into the kernel that is wrong, from 0
  std::optional<unsigned> kept_register;  // the arm64 register that a function has not restored
  Evidence evidence = Evidence::run;

  // The content of a `-- fails` line. It consists of frozen keys, and is valid for any tree.
  [[nodiscard]] std::string signature() const;

  // Compares failures of one case on two trees, and so uses neither code nor lines.
  [[nodiscard]] bool is_like(const Divergence& other) const {
    return kind == other.kind && input == other.input && reference_step == other.reference_step &&
           ((symptom != Symptom::compile && symptom != Symptom::word) || rule == other.rule);
  }
};

// These parse a result of Divergence::signature(). One with a `rule` has no symptom.
bool signature_has_kind(std::string_view signature, FindingKind kind);
bool signature_has_symptom(std::string_view signature, Divergence::Symptom symptom);

// The effect of a failure and the lines behind it. Failures with one cause are one finding.
struct Cause {
  Message effect;  // an Effect or a Violation
  std::set<Site> sites;
  Message variety;  // what else tells it from others with those lines
  Message detail;   // extends `effect`, for a cause that has no lines

  [[nodiscard]] bool has_same_effect(const Cause& other) const {
    return effect == other.effect && detail == other.detail;
  }

  // True if `other` has the same effect and all of these lines. It may have more, as a larger case
  // runs more of the JIT on its way to the same bug.
  [[nodiscard]] bool explains(const Cause& other) const;
};

struct Failure {
  Divergence divergence;
  std::string origin;  // where it began, if that is before the divergence
  Cause cause;
  std::vector<Blame> blames;
  std::optional<bpf::Location> culprit;   // the instruction whose code is wrong
  std::optional<bpf::Location> shown_at;  // the one that the reference ran at the divergence

  // Where a rewrite is taken for the cause: the cause if the JIT were at fault after all.
  std::optional<Cause> cause_in_jit;

  // Appends a blame for `site`, unless it is null or blamed already.
  void add_blame(const Site* site, const char* role);

  // The finding's id, which stays the same when lines move or messages are reworded.
  [[nodiscard]] std::string id() const;
};

}  // namespace jitcheck::oracle
