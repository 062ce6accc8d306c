// Results on disk, found by the content that they were made from and never by a file's date.
//
// The cache has partitions, which have buckets (one for each key), which have entries. A process
// reads several partitions and writes one, so code from one tree or patch cannot alter the entries
// that another uses. Entries are created under a lock and appear by rename, so concurrent runs are
// safe. A damaged entry is rebuilt.
#pragma once

#include <functional>

#include "support/files.hpp"
#include "support/integrity.hpp"

namespace jitcheck {

// JITCHECK_CACHE, or jitcheck under XDG_CACHE_HOME or ~/.cache.
fs::path cache_root();

// Makes the partition for `key` the one that this process writes, and creates it. The previous ones
// stay readable. Call it before any thread is started.
void push_cache_partition(std::string_view key);

// The directories of the readable partitions. The first is shared by all runs, and the last is the
// writable one.
std::vector<fs::path> get_cache_partitions();

// How the entries of one bucket are matched, verified and created.
struct EntryType {
  // Fills the given directory, and returns the name of the new entry.
  std::function<std::string(const fs::path&)> create;
  // Whether an entry is the requested one. It is called before `is_intact`.
  std::function<bool(const fs::path&)> matches = [](const fs::path&) { return true; };
  std::function<void(const fs::path&)> seal = seal_directory;
  std::function<bool(const fs::path&)> is_intact = is_directory_intact;
};

// Returns an intact, matching entry from any readable partition, or else creates one.
fs::path find_or_create_entry(std::string_view step, std::string_view key, const EntryType& type);

// The only entry for `key`, which `make` fills if it is not there.
fs::path get_cached_directory(std::string_view step, std::string_view key,
                              const std::function<void(const fs::path&)>& make);

// The bucket for `key` in each partition, in the order of get_cache_partitions(). Only the last is
// created. A caller that stores files there directly must verify them itself.
std::vector<fs::path> open_buckets(std::string_view step, std::string_view key);

}  // namespace jitcheck
