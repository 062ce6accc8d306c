// Whether a tree has a bug, and the reports that are made of such answers.
#pragma once

#include "reports/model/report.hpp"

namespace jitcheck {

struct Presence {
  enum class Status : std::uint8_t { present, absent, does_not_apply, undecided };
  Status status = Status::undecided;
  std::string reason;  // how the case fails, or why it cannot be run
};

// What `fixes` says.
struct KnownBugs {
  struct Bug {
    std::string name;  // of its case
    std::string note;
    std::string fixed_by, subject;
    Presence presence;
  };
  std::string kernel;
  std::vector<Bug> bugs;
};

// What `draft` puts into a mail.
struct Draft {
  struct Tree {
    std::string title;
    Presence presence;
  };
  std::string kernel, commit;
  FindingRecord finding;
  std::string fix_subject;  // of the commit in the finding's `fixed_by`
  std::string program;      // as a case
  std::vector<Tree> other_trees;
  std::optional<ConfirmRecord> confirmation;
  std::string why_not_confirmed;
  std::string introduced_by;  // as a Fixes tag has it
  std::string history;        // why there is no such commit

  // Nearly any wrong value could defeat a bounds check that the verifier relies on.
  [[nodiscard]] bool may_be_security_bug() const {
    return finding.is_accepted != false && finding.consequence <= Consequence::wrong_value;
  }
};

}  // namespace jitcheck
