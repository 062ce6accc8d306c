// Reads the files that the user names as cases or programs.
#pragma once

#include <optional>

#include "bpf/import/import.hpp"
#include "check/run.hpp"
#include "generators/recipe.hpp"

namespace jitcheck::check {

struct NamedCase {
  std::string name;  // the file, and the program if it is an object
  bpf::Case test_case;
  std::optional<std::string> reason_to_skip;
};

// A file that the user has named: a case, the fuzzer's recipe for one, or a program to import. It
// is read at once, so that bad input need not wait for a build.
class Input {
 public:
  Input(std::string name, const Options& options);

  // Whether it can only go through the tree's verifier, or may have to.
  [[nodiscard]] bool asks_for_verifier() const;
  // What a recipe makes depends on the tree. What was guessed for an import goes into the report.
  [[nodiscard]] std::vector<NamedCase> cases_for(Run& run) const;
  // Throws InputError unless there is just one.
  [[nodiscard]] bpf::Case case_for(Run& run) const;

 private:
  std::string name_;
  std::optional<generators::Recipe> recipe_;
  std::vector<importers::Imported> programs_;  // a case is one with no format
};

// The files of --seeds. One that is no program, and has no extension of a case, is passed over.
std::vector<Input> read_seeds(const Options& options);
std::vector<bpf::Case> cases_in(const std::vector<Input>& seeds, Run& run);

}  // namespace jitcheck::check
