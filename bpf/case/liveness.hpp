// Finds the registers whose values may still be used, at each instruction.
#pragma once

#include <optional>
#include <vector>

#include "bpf/case/case.hpp"

namespace jitcheck::bpf {

// Which registers hold a value that may yet decide a program's result. A helper's arguments do not.
class Liveness {
 public:
  Liveness(const Case& test_case, const Program& program);

  [[nodiscard]] Registers before(std::uint32_t function, std::uint32_t index) const {
    return before_[function][index];
  }
  [[nodiscard]] Registers after(std::uint32_t function, std::uint32_t index) const {
    return after_[function][index];
  }

 private:
  [[nodiscard]] Registers read_by(const Instruction& instruction, const Case& test_case) const;

  std::vector<std::vector<Registers>> before_, after_;
};

constexpr Registers kCalleeSaved = 0b11'1100'0000;

// Those that its instructions name.
Registers named_in(const Function& function);

// The highest of a set.
std::optional<Register> last_of(Registers set);

}  // namespace jitcheck::bpf
