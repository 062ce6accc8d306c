#include "support/cache.hpp"

#include <chrono>
#include <cstdlib>
#include <span>

#include "support/digest.hpp"
#include "support/error.hpp"
#include "support/progress.hpp"

namespace jitcheck {
namespace {

constexpr auto kMaxUnusedAge = std::chrono::days(30);
constexpr const char* kSharedPartition = "entries";
constexpr const char* kPrivatePartitions = "partitions";
constexpr const char* kPartialEntry = "partial";

std::vector<std::string>& get_private_partition_names() {
  static std::vector<std::string> names;
  return names;
}

// The modification time of a bucket or partition is that of its last use. The sandbox ignores
// utimensat(), so this adds and removes a child.
void open_and_touch(const fs::path& directory) {
  make_directory(directory);
  std::error_code read_only;
  fs::create_directory(directory / "touch", read_only);
  fs::remove(directory / "touch", read_only);
}

void remove_unused_children(const fs::path& directory) {
  std::error_code raced;
  for (const auto& child : fs::directory_iterator(directory, raced)) {
    const auto last_use = child.last_write_time(raced);
    if (!raced && fs::file_time_type::clock::now() - last_use >= kMaxUnusedAge)
      fs::remove_all(child.path(), raced);
  }
}

std::vector<fs::path> find_matching_entries(const fs::path& bucket, const EntryType& type) {
  std::vector<fs::path> entries;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(bucket, absent)) {
    const fs::path name = entry.path().filename();
    if (name != kPartialEntry && name != "touch" && entry.is_directory() && type.matches(entry))
      entries.push_back(entry);
  }
  return entries;
}

// The caller holds the lock of `bucket`.
fs::path create_entry(const fs::path& bucket, const EntryType& type) try {
  remove_unused_children(bucket.parent_path());
  const fs::path partial = bucket / kPartialEntry;
  fs::remove_all(partial);  // left by a process that was killed
  make_directory(partial);
  fs::path entry = bucket / type.create(partial);
  type.seal(partial);
  fs::remove_all(entry);
  fs::rename(partial, entry);
  return entry;
} catch (...) {
  std::error_code ignored;
  fs::remove_all(bucket / kPartialEntry, ignored);
  throw;
}

}  // namespace

fs::path cache_root() {
  for (const auto& [variable, below] :
       {std::pair{"JITCHECK_CACHE", ""}, std::pair{"XDG_CACHE_HOME", "jitcheck"},
        std::pair{"HOME", ".cache/jitcheck"}}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0') return fs::absolute(value) / below;
  }
  throw InputError("there is no place for the cache: set HOME or JITCHECK_CACHE");
}

void push_cache_partition(std::string_view key) {
  const fs::path parent = get_cache_partitions().back();
  get_private_partition_names().push_back(digest(parent.filename().string().append(key)));
  const fs::path partition = get_cache_partitions().back();
  // This process will not be able to expire anything outside its partition later.
  if (!fs::exists(partition)) {
    remove_unused_children(parent);
    remove_unused_children(partition.parent_path());
  }
  make_directory(parent);
  open_and_touch(partition);
}

std::vector<fs::path> get_cache_partitions() {
  const fs::path root = cache_root();
  std::vector<fs::path> partitions{root / kSharedPartition};
  for (const std::string& name : get_private_partition_names())
    partitions.push_back(root / kPrivatePartitions / name);
  return partitions;
}

std::vector<fs::path> open_buckets(std::string_view step, std::string_view key) {
  const std::string name = std::format("{}-{}", step, digest(key));
  std::vector<fs::path> buckets = get_cache_partitions();
  for (fs::path& bucket : buckets) bucket /= name;
  open_and_touch(buckets.back());
  return buckets;
}

fs::path find_or_create_entry(std::string_view step, std::string_view key, const EntryType& type) {
  const std::string name = std::format("{}-{}", step, digest(key));
  const std::vector<fs::path> partitions = get_cache_partitions();
  for (const fs::path& partition : std::span(partitions).first(partitions.size() - 1)) {
    for (const fs::path& entry : find_matching_entries(partition / name, type)) {
      if (type.is_intact(entry)) return entry;
    }
  }
  const fs::path bucket = partitions.back() / name;
  open_and_touch(bucket);
  const FileLock lock(bucket / "lock");
  for (const fs::path& entry : find_matching_entries(bucket, type)) {
    if (type.is_intact(entry)) return entry;
    say(std::format("{}: this cache entry is damaged; rebuilding it", entry.string()));
    fs::remove_all(entry);
  }
  return create_entry(bucket, type);
}

fs::path get_cached_directory(std::string_view step, std::string_view key,
                              const std::function<void(const fs::path&)>& make) {
  return find_or_create_entry(step, key, {[&](const fs::path& directory) {
                                make(directory);
                                return "entry";
                              }});
}

}  // namespace jitcheck
