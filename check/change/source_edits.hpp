// Looks at the text of a change, for what the compiler's output cannot show: the options that it
// tests, and its lines that the preprocessor or a constant condition has dropped.
#pragma once

#include <span>
#include <string_view>

#include "check/change/change.hpp"
#include "check/change/jit_code.hpp"
#include "kernel/source/hunks.hpp"

namespace jitcheck::change {

using Lines = std::span<const std::string_view>;

// The hunks of one file that may bear on the JIT.
struct SourceEdit {
  std::string path;
  std::string text;  // of the tree's file, without its comments
  std::vector<tree::Hunk> hunks;
};

// Those of the JIT's own files come first. `files` are those in which the trees differ.
std::vector<SourceEdit> source_edits(const tree::Sources& base, const tree::Sources& tree,
                                     const JitCode& jit, const Names& files);

// Adds each changed statement that is not among `compiled`, which has "file:line", as a line that
// nothing can reach.
void add_uncompiled_lines(const std::vector<SourceEdit>& edits, const Names& compiled,
                          Change& change);

// Its lines before and after. `lines` are those of the tree's file.
std::string text_of(const tree::Hunk& hunk, Lines lines);
// Without the prefix CONFIG_.
Names options_named_in(std::string_view text);
// The functions and macros that a hunk lies in or brings, going by the kernel's coding style.
Names names_defined_by(const tree::Hunk& hunk, Lines lines);

struct Condition {
  std::string_view text;
  bool is_negated = false;  // the line is for when the options that it names are off
};
// The #if lines that a line depends on, as far as they name options.
std::vector<Condition> conditions_around(Lines lines, std::size_t index);

}  // namespace jitcheck::change
