// The values of one call of a target, and what each party to it must see of them.
#pragma once

#include "bpf/case/machine.hpp"
#include "bpf/loader/attachments/record.hpp"
#include "oracle/attachments/flaw.hpp"
#include "support/random.hpp"

namespace jitcheck::oracle {

// What a word of the record must hold, in the bits of `mask`.
struct Expectation {
  std::size_t field = 0;  // its offset in loader::Record::Seen
  Word value = 0, mask = 0;
  std::string what;
};

// It follows a call from one report to the next. Its checks throw Flaw.
class CallValues {
 public:
  // Fills the record. `target` is the address that programs are to be told.
  CallValues(const bpf::Attachments& attachments, const bpf::Machine& machine,
             const bpf::AttachmentStep& call, loader::Record& record, Word target,
             unsigned tail_call_limit);

  // From now on it adds what it would check to that list, and checks nothing.
  void only_list(std::vector<Expectation>& list) { list_ = &list; }

  // Checks what that reporter has seen, and returns what its report is to give it.
  Word on_report(std::uint32_t reporter);
  [[nodiscard]] Word answer_for(std::uint32_t link) const;
  // What the kernel's enter function gives the trampoline: 0 if the program is to be skipped.
  [[nodiscard]] Word start_time(std::uint32_t link) const;
  // The original has run, or a program has decided the result in its place.
  [[nodiscard]] bool has_result() const { return has_result_; }
  // Once the C caller has stored it.
  void check_result();

 private:
  void require(const Word& seen, Word expected, Word mask, Violation rule,
               const std::string& what) const;
  void check_arguments(const loader::Record::Arguments& seen, bool is_from_context, Violation rule,
                       const char* how) const;
  void check_link(std::uint32_t link);
  void spoil_seen();

  const bpf::Attachments& all_;
  const bpf::AttachmentStep& call_;
  loader::Record& record_;
  Word target_;
  unsigned tail_call_limit_;
  Random junk_;
  std::vector<std::pair<const bpf::ValueType*, Word>> words_;
  loader::Record::Arguments expected_{};
  std::uint32_t reporter_ = 0;
  bool has_result_ = false, is_original_result_ = false;
  Word result_ = 0;
  std::set<std::uint32_t> sessions_begun_;
  std::vector<Expectation>* list_ = nullptr;
};

}  // namespace jitcheck::oracle
