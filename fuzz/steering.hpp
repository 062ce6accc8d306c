// Leads the fuzzer back to the changed code that it reaches least often.
#pragma once

#include "fuzz/plan.hpp"
#include "generators/recipe.hpp"
#include "kernel/hosted/library.hpp"
#include "support/random.hpp"

namespace jitcheck::fuzz {

class Steering {
 public:
  Steering(const Focus& focus, std::span<const host::Library* const> libraries);

  // Before and after each test. Only one that may breed counts.
  void begin();
  void end(std::span<const std::uint8_t> recipe, bool may_breed);

  // A recipe that has reached that code. Nothing if the fuzzer reaches all often enough unaided.
  [[nodiscard]] std::optional<generators::Recipe> pick(Random& random) const;
  // How many tests have reached the part of the focus that is reached least, but at all.
  [[nodiscard]] std::uint64_t fewest_tests() const;

 private:
  struct Mark {
    std::uint8_t* place = nullptr;
    std::uint8_t before = 0;
    bool is_reached = false;  // by the last test
  };
  struct Part {
    std::vector<std::size_t> marks;
    std::uint64_t tests = 0;
    std::vector<std::vector<std::uint8_t>> recipes;
  };

  [[nodiscard]] const Part* rarest() const;

  std::vector<Mark> marks_;
  std::vector<Part> parts_;
  std::uint64_t tests_ = 0;
};

}  // namespace jitcheck::fuzz
