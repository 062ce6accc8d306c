// The reference for attachments: which programs one call runs, and in which order.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "bpf/case/attachments/attachments.hpp"

namespace jitcheck::oracle {

// Indexes of links, bpf::kOriginal, and the loader's other reporters.
using RunOrder = std::vector<std::uint32_t>;

// What a call may leave out from a position on, as links were changed while it was paused there.
struct Leeway {
  std::size_t from = 0;
  std::set<std::uint32_t> detached;
  bool drops_exits = false;
};

// `attached` has the oldest link first. Where there is leeway, it follows `actual`.
RunOrder expected_order(const bpf::Attachments& attachments,
                        const std::vector<std::uint32_t>& attached, const bpf::AttachmentStep& call,
                        const Leeway& leeway, const RunOrder& actual);

// Such as "the fentry program a", or "the original".
std::string name_of_reporter(const bpf::Attachments& attachments, std::uint32_t reporter);
std::string print_order(const bpf::Attachments& attachments, const RunOrder& order);

}  // namespace jitcheck::oracle
