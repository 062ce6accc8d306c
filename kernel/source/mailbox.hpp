// Finds the patches in a file that --patch names. git splits and decodes it.
#pragma once

#include <string>
#include <vector>

#include "support/files.hpp"

namespace jitcheck::tree {

struct Mail {
  std::string subject;  // decoded; empty for a plain diff
  std::string diff;     // empty if it has none
};

constexpr std::size_t kMostMails = 10'000;

// A plain diff comes out as one mail. The file may be compressed with gzip. Throws InputError.
std::vector<Mail> read_mailbox(const fs::path& file);

}  // namespace jitcheck::tree
