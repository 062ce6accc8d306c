// Takes test programs from the tree's own lib/test_bpf.c.
#pragma once

#include "bpf/isa/numbering.hpp"
#include "kernel/hosted/build.hpp"
#include "kernel/hosted/library.hpp"

namespace jitcheck::host {

// The tree's own lib/test_bpf.c, hosted as its JIT is. It makes the programs and their data.
class TestModule {
 public:
  // Throws InputError.
  TestModule(const Build& build, const bpf::Numbering& numbering);

  struct Subtest {
    bpf::Case test_case;
    std::uint32_t result = 0;
    // If not 0, the result is at the start of the first region after that many runs.
    std::size_t runs_into_memory = 0;
  };

  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }

  struct Test {
    std::vector<Subtest> runs;           // none for a classic program that must be refused
    std::optional<std::string> failure;  // of the converter or the checker
  };

  // Throws InputError with the reason why jitcheck cannot run it.
  Test make(unsigned index);

 private:
  template <class Function, class... Arguments>
  auto call(const char* name, Arguments... arguments);
  [[nodiscard]] std::uint8_t* bytes_at(Word address) const;
  [[nodiscard]] Range object_holding(Word address) const;
  bpf::Program program_of(unsigned index, Word array);
  std::vector<Range> copy_context(Word context, bpf::Case& test_case) const;
  void answer_calls(bpf::Case& test_case, const std::vector<Range>& objects);

  Host host_;
  const Library& library_;
  bpf::Numbering numbering_;
  std::vector<std::string> names_;
  unsigned first_tail_call_test_ = 0;
  std::vector<std::int32_t> called_;  // the immediate for each helper id
};

}  // namespace jitcheck::host
