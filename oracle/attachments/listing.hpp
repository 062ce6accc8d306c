// Lists the code that each step of a case with attachments makes or changes.
#pragma once

#include "oracle/attachments/call.hpp"
#include "reports/model/listing.hpp"

namespace jitcheck::oracle {

// It has the same records and parts on every tree, so that two listings can be compared.
class StepLister {
 public:
  StepLister(const bpf::Attachments& attachments, const host::HostedJit& jit);

  // The first record is the target's, and each step has one.
  void add_program(std::size_t record, Range code) { add(record, kProgram, code); }
  void add_changes(std::size_t record, const host::AttachmentLog& log);
  std::vector<ListingRecord> finish(const std::optional<Failure>& failure) &&;

 private:
  enum Part : std::uint8_t { kProgram, kTrampoline, kPatches };
  void add(std::size_t record, Part part, Range code);

  const host::HostedJit& jit_;
  std::vector<ListingRecord> records_;
  std::set<Word> listed_trampolines_;
  std::multimap<Word, std::array<std::size_t, 3>>
      places_;  // of each word: its record, part and line
};

}  // namespace jitcheck::oracle
