#include "kernel/source/source_cache.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>

#include "support/digest.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace jitcheck::tree {
namespace {

constexpr const char* kManifest = "inputs";

fs::file_time_type now() { return fs::file_time_type::clock::now(); }

}  // namespace

SourceCache::SourceCache(const Sources& sources) : sources_(sources), started_(now()) {}

std::string SourceCache::digest_of(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  const auto [known, is_new] = digests_.try_emplace(path, "absent");
  if (is_new) {
    if (const auto content = sources_.read(path)) known->second = digest(*content);
  }
  return known->second;
}

SourceCache::Inputs SourceCache::inputs_of(const fs::path& entry) {
  Inputs inputs;
  const std::string manifest = read_checksummed_file(entry / kManifest).value();
  for (const std::string_view line : split_lines(manifest))
    inputs.emplace(line.substr(line.find(' ') + 1));
  return inputs;
}

bool SourceCache::matches(const fs::path& entry) {
  // A damaged manifest matches, so that the entry is then verified and removed.
  const std::string manifest = read_checksummed_file(entry / kManifest).value_or("");
  return std::ranges::all_of(split_lines(manifest), [&](std::string_view line) {
    const std::size_t space = line.find(' ');
    return line.substr(0, space) == digest_of(std::string(line.substr(space + 1)));
  });
}

std::string SourceCache::manifest_of(const Inputs& inputs) {
  // File dates come from a coarser clock than now().
  const auto start = started_ - std::chrono::milliseconds(20);
  std::string manifest;
  for (const std::string& path : inputs) {
    manifest += std::format("{} {}\n", digest_of(path), path);
    std::error_code absent;
    const auto saved = fs::last_write_time(sources_.root() / path, absent);
    if (!absent && !sources_.is_changed(path) && saved >= start && saved <= now()) {
      throw SourcesChanged();
    }
  }
  return manifest;
}

fs::path SourceCache::get_directory(std::string_view step, std::string_view key,
                                    const Maker& make) {
  const auto create = [&](const fs::path& directory) {
    const std::string manifest = manifest_of(make(directory));
    write_checksummed_file(directory / kManifest, manifest);
    return digest(std::string(key) + manifest);
  };
  return find_or_create_entry(step, key,
                              {create, [&](const fs::path& entry) { return matches(entry); }});
}

}  // namespace jitcheck::tree
