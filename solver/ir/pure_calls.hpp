// The results of calls that use only their own variables, such as most of those to an encoder.
// Every path would run them again, and get the same.
#pragma once

#include <span>
#include <unordered_map>

#include "solver/ir/value.hpp"
#include "solver/path.hpp"

namespace jitcheck::solver::ir {

struct PureCall {
  std::size_t function = 0;
  std::vector<Term> arguments;
  std::vector<Path::Decision> decisions;  // it gives that result wherever they fall so
  std::vector<Word> choices;              // as Looks::note_choice() takes them
  Term result;
  std::size_t objects = 0;  // that it has made and freed
};

class PureCalls {
 public:
  // It asks the path just what the call would ask, in the same order, so it may fork.
  const PureCall* recall(std::size_t function, std::span<const Value> arguments, Path& path);
  void keep(PureCall call, const Path& path);

 private:
  using Calls = std::unordered_map<Word, std::vector<PureCall>>;  // by a digest of the call

  Calls& calls_for(bool are_constant, const Path& path);

  std::vector<bool> has_been_pure_;  // by function
  Calls constant_, symbolic_;
  std::size_t graph_ = 0;  // the serial of the one that has the terms of `symbolic_`
};

}  // namespace jitcheck::solver::ir
