// The journal as a file: records, each with a type, a size and a checksum.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "support/files.hpp"

namespace jitcheck::journal {

constexpr std::size_t kMaxRecordBytes = std::size_t{16} << 20;

using FrameVisitor = std::function<void(std::uint32_t type, std::string_view payload)>;

struct Scan {
  std::uint64_t end = 0;            // of the last whole record; what follows is torn
  std::uint64_t damaged_bytes = 0;  // between whole records
};

// Throws InputError if the file is no journal.
Scan scan_frames(const fs::path& file, const FrameVisitor& visit);

class FrameWriter {
 public:
  // Cuts the file at `end`, which a scan has given; creates it if that is 0.
  FrameWriter(fs::path file, std::uint64_t end);
  FrameWriter(const FrameWriter&) = delete;
  FrameWriter& operator=(const FrameWriter&) = delete;
  ~FrameWriter();

  // Throws InputError, and leaves no part of the record, if it cannot write all of it.
  void append(std::uint32_t type, std::string_view payload);
  void flush_to_disk() const;

 private:
  fs::path file_;
  int descriptor_;
  std::uint64_t end_;
};

}  // namespace jitcheck::journal
