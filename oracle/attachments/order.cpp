#include "oracle/attachments/order.hpp"

#include <ranges>

#include "bpf/loader/attachments/record.hpp"
#include "support/format.hpp"

namespace jitcheck::oracle {

RunOrder expected_order(const bpf::Attachments& attachments,
                        const std::vector<std::uint32_t>& attached, const bpf::AttachmentStep& call,
                        const Leeway& leeway, const RunOrder& actual) {
  using Kind = bpf::Link::Kind;
  RunOrder order;
  bool skips_original = false;
  // The kernel puts each new link first.
  const auto run_links = [&](Kind kind, Kind other_kind, bool may_drop_all) {
    for (const std::uint32_t link : std::views::reverse(attached)) {
      if (attachments.links[link].kind != kind && attachments.links[link].kind != other_kind)
        continue;
      const bool is_optional =
          order.size() >= leeway.from && (may_drop_all || leeway.detached.contains(link));
      if (is_optional && (order.size() >= actual.size() || actual[order.size()] != link)) continue;
      order.push_back(link);
      if (attachments.links[link].replaces() ||
          (call.overriding.contains(link) && !call.skipped.contains(link))) {
        skips_original = true;
        return;
      }
    }
  };
  run_links(Kind::struct_ops, Kind::freplace, false);
  run_links(Kind::fentry, Kind::fsession, false);
  run_links(Kind::fmod_ret, Kind::fmod_ret, false);
  if (!skips_original) order.push_back(bpf::kOriginal);
  if (!skips_original && attachments.has_tail_calls) order.push_back(loader::kLastTailCalled);
  const std::size_t last_before_exits = order.size() - (attachments.has_tail_calls ? 1 : 0);
  run_links(Kind::fexit, Kind::fsession,
            leeway.drops_exits && !skips_original && leeway.from <= last_before_exits);
  if (attachments.target == bpf::Attachments::Target::subprogram)
    order.push_back(loader::kCallingProgram);
  return order;
}

std::string name_of_reporter(const bpf::Attachments& attachments, std::uint32_t reporter) {
  if (reporter == bpf::kOriginal) return "the original";
  if (reporter == loader::kCallingProgram) return "the caller";
  if (reporter == loader::kLastTailCalled) return "the last tail call";
  const bpf::Link& link = attachments.links[reporter];
  return std::format("the {} program {}",
                     bpf::Link::kKindNames[static_cast<std::size_t>(link.kind)], link.name);
}

std::string print_order(const bpf::Attachments& attachments, const RunOrder& order) {
  std::vector<std::string> names;
  names.reserve(order.size());
  for (const std::uint32_t reporter : order)
    names.push_back(reporter < bpf::kOriginal ? attachments.links[reporter].name
                                              : name_of_reporter(attachments, reporter));
  return names.empty() ? "nothing" : join(names, ", ");
}

}  // namespace jitcheck::oracle
