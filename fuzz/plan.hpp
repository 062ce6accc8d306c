// The settings of one fuzzing campaign.
#pragma once

#include <functional>
#include <optional>
#include <set>

#include "generators/instruction_set.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace jitcheck::fuzz {

// Code to steer to. Each part is a set of places, as host::place_of() names them, of which any will
// do.
using Focus = std::set<std::set<std::string>>;

// What a campaign has done so far. The corpus that it has replayed counts once.
struct Effort {
  std::uint64_t tests = 0;
  std::uint64_t tests_of_focus = 0;  // of the part that is reached least, but at all
};

struct Plan {
  fs::path out;
  std::uint64_t seed = 0;
  unsigned shard = 0;
  unsigned jobs = 1;
  std::optional<Seconds> time;
  std::optional<std::uint64_t> runs;
  generators::Machines machines;
  std::vector<bpf::Case> seeds;
  Focus focus;
  std::function<bool(const Effort&)> is_enough;  // if set, it may end the campaign early

  // If set, the campaign's process does this while the workers fuzz, and `time` counts from its
  // end. It must ask often whether to go on, as only then are the workers looked after.
  using GoesOn = std::function<bool()>;
  std::function<void(const GoesOn&)> other_work;
};

}  // namespace jitcheck::fuzz
