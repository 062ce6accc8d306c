// Detects cached files that a power cut, a full disk or a cleanup job has damaged.
#pragma once

#include "support/files.hpp"

namespace jitcheck {

// Writes `content` followed by its checksum.
void write_checksummed_file(const fs::path& path, std::string_view content);
// Returns nullopt if the file is missing or damaged.
std::optional<std::string> read_checksummed_file(const fs::path& path);

// Records the name and checksum of every file below `directory`, in a file there.
void seal_directory(const fs::path& directory);
// Whether `directory` has exactly the files that seal_directory() recorded, with the same content.
bool is_directory_intact(const fs::path& directory);
// Removes each file that is not as seal_directory() recorded it.
void remove_damaged_files(const fs::path& directory);

}  // namespace jitcheck
