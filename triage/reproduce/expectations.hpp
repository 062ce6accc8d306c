// What a real kernel must show when it runs a concretized case.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bpf/case/tree_features.hpp"
#include "oracle/attachments/values.hpp"

namespace jitcheck::reproducers {

// An entry of the kernel module's log.
struct ExpectedEntry {
  std::uint32_t reporter = 0;
  std::string who;
  std::vector<oracle::Expectation> words;
};

struct Expectations {
  std::optional<Word> result;  // nothing if it is undefined
  // By region and byte. Those past a region's end stay zero.
  std::vector<std::vector<std::optional<std::uint8_t>>> regions;
  std::vector<ExpectedEntry> kfunc_calls;  // the first of them
  // For the first fault in an arena, in a tree that reports these: the program and its message.
  std::optional<std::pair<std::uint16_t, std::string>> fault_report;
  // The pages of user space that probed loads must keep out of.
  std::set<Word> user_pages;
};

// Nothing if what the case does depends on an address, or on how long may_goto lets it run.
std::optional<Expectations> expectations_of(const bpf::Case& test_case,
                                            const bpf::TreeFeatures& features);

// Nothing as well if it is undefined.
std::optional<Word> portable_result(const bpf::Case& test_case, const bpf::TreeFeatures& features);

}  // namespace jitcheck::reproducers
