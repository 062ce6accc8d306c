#include "check/gaps.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "kernel/source/locate.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::check {
namespace {

constexpr std::size_t kMostGapNames = 6, kMostGapFiles = 2;

std::vector<std::string> take_waived(change::NamesByFile& by_file,
                                     const std::vector<std::string>& waivers) {
  const auto is_waived = [&](const std::string& text) {
    return !text.empty() && std::ranges::any_of(waivers, [&](const std::string& glob) {
      return fnmatch(glob.c_str(), text.c_str(), 0) == 0;
    });
  };
  std::vector<std::string> waived;
  for (auto& [file, names] : by_file) {
    for (const std::string& name : std::exchange(names, {})) {
      if (is_waived(name) || is_waived(file)) {
        waived.push_back(name);
      } else {
        names.insert(name);
      }
    }
  }
  std::erase_if(by_file, [](const auto& each) { return each.second.empty(); });
  return waived;
}

journal::GapRecord gap_for_file(const std::string& reason, const std::string& file,
                                const change::Names& names) {
  const std::vector<std::string> list(names.begin(), names.end());
  return {std::format("{} {}{}", reason, listed(list, kMostGapNames),
                      file.empty() ? "" : " (" + file + ")"),
          list};
}

// Between two releases these are hundreds of functions, so it names the files with the most.
journal::GapRecord gap_for_files(const std::string& reason, const change::NamesByFile& by_file) {
  journal::GapRecord gap;
  std::vector<std::string> files;
  for (const auto& [file, names] : by_file) {
    files.push_back(file);
    gap.names.append_range(names);
  }
  std::ranges::sort(files, std::greater(), [&](const std::string& file) {
    return std::pair(by_file.at(file).size(), file);
  });
  gap.text = std::format("{} {} of {}", reason, counted(gap.names.size(), "function"),
                         listed(files, kMostGapFiles + 1));
  return gap;
}

}  // namespace

std::vector<journal::Record> records_for_gaps(const std::string& reason, change::NamesByFile names,
                                              const std::vector<std::string>& waivers) {
  std::vector<journal::Record> records;
  if (const auto waived = take_waived(names, waivers); !waived.empty())
    records.emplace_back(journal::CaveatRecord{"waived: " + listed(waived, kMostGapNames), waived});
  // The JIT's own files come first and one by one, then the rest of BPF, then the rest of the
  // kernel.
  std::array<change::NamesByFile, 3> groups;
  for (auto& [file, in_file] : names) {
    const bool is_own = file.empty() || file.starts_with(tree::kJitDirectory);
    groups[is_own ? 0 : (file.starts_with("kernel/bpf/") ? 1 : 2)][file] = std::move(in_file);
  }
  for (const change::NamesByFile& group : groups) {
    if (&group != groups.data() && group.size() > kMostGapFiles) {
      records.emplace_back(gap_for_files(reason, group));
      continue;
    }
    for (const auto& [file, in_file] : group)
      records.emplace_back(gap_for_file(reason, file, in_file));
  }
  return records;
}

}  // namespace jitcheck::check
