// Accounts for a change from the base: each difference that bears on the JIT is either code that
// a test or a proof must reach, or a gap.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "check/change/symbols.hpp"
#include "oracle/compare/oracle.hpp"
#include "reports/model/message.hpp"
#include "reports/model/report.hpp"

namespace jitcheck::change {

struct ChangedLine {
  Site site;
  // The line is exercised if some place of each of these sets is reached.
  std::set<Names> needs;

  [[nodiscard]] bool is_exercised(const Names& reached) const;
};

// By file and line.
using ChangedLines = std::map<std::pair<std::string, unsigned>, ChangedLine>;

// A name that belongs to no file stands under the empty one.
using NamesByFile = std::map<std::string, Names>;

struct Change {
  ChangedLines lines;    // of the tree
  ChangedLines deleted;  // of the base
  // The names of what is not checked, by the reason.
  std::map<Gap, NamesByFile> gaps;
  Names unrelated;              // the changed functions and files that cannot bear on the JIT
  bool is_of_verifier = false;  // some file of the hosted bpf(2) has changed, other than the JIT's
  // Further builds in which the changed code is another.
  std::vector<bpf::KernelOptions> tested_options;

  void add_gap(Gap reason, const std::string& name, const std::string& file = "") {
    gaps[reason][file].insert(name);
  }
};

// The options of a .config that are on or off, by their names without CONFIG_.
using Switches = std::map<std::string, bool>;

// Compares the builds with each of `options`, and with the options that the change tests turned on
// and off. With a `config`, it turns them only as that has them.
Change account_for(oracle::Oracle& base, oracle::Oracle& tree,
                   const std::vector<bpf::KernelOptions>& options,
                   const std::optional<Switches>& config);

}  // namespace jitcheck::change
