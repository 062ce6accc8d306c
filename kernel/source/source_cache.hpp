// Caches a build step that learns only by running which source files it reads, as a compiler does.
#pragma once

#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <unordered_map>

#include "kernel/source/sources.hpp"
#include "support/cache.hpp"

namespace jitcheck::tree {

// Each entry lists those files with their digests, and is used while they all match. Thread-safe.
class SourceCache {
 public:
  using Inputs = std::set<std::string>;
  using Maker = std::function<Inputs(const fs::path&)>;

  explicit SourceCache(const Sources& sources);

  // The name of the directory that it returns is a digest of the key and all inputs.
  fs::path get_directory(std::string_view step, std::string_view key, const Maker& make);

  // "absent" for a file that is not there: its arrival would be a change too.
  std::string digest_of(const std::string& path);
  // The source files that a directory from get_directory() was made from.
  static Inputs inputs_of(const fs::path& entry);

 private:
  bool matches(const fs::path& entry);
  std::string manifest_of(const Inputs& inputs);

  const Sources& sources_;
  fs::file_time_type started_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::string> digests_;
};

// Thrown when a file was saved during a build, whose result is then of neither version.
struct SourcesChanged : std::exception {};

}  // namespace jitcheck::tree
