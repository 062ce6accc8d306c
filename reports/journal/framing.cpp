#include "reports/journal/framing.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>

#include "support/digest.hpp"
#include "support/error.hpp"

namespace jitcheck::journal {
namespace {

constexpr std::string_view kJournalMagic = "jitcheck journal";
constexpr std::uint32_t kFrameMarker = 0x52'43'4a'f7;

struct FrameHeader {
  std::uint32_t marker = kFrameMarker;
  std::uint32_t type = 0;
  std::uint32_t size = 0;
  std::uint32_t sum = 0;

  [[nodiscard]] std::string_view bytes() const {
    return {reinterpret_cast<const char*>(this), sizeof *this};
  }
  [[nodiscard]] std::uint32_t sum_with(std::string_view payload) const {
    return checksum(payload, checksum(bytes().substr(0, offsetof(FrameHeader, sum))));
  }
};

bool read_frame(std::istream& stream, FrameHeader& header, std::string& payload) {
  if (!stream.read(reinterpret_cast<char*>(&header), sizeof header) ||
      header.marker != kFrameMarker || header.size > kMaxRecordBytes)
    return false;
  payload.resize(header.size);
  return stream.read(payload.data(), header.size) && header.sum == header.sum_with(payload);
}

// Moves to the next byte after `position` that may start a record.
bool find_marker(std::istream& stream, std::uint64_t& position) {
  stream.clear();
  stream.seekg(static_cast<std::streamoff>(position + 1));
  stream.ignore(std::numeric_limits<std::streamsize>::max(), kFrameMarker & 0xff);
  if (!stream.good()) return false;
  position = stream.unget().tellg();
  return true;
}

[[noreturn]] void cannot_append(const fs::path& file, int error) {
  throw SystemError("{}: cannot write: {}", file.string(), std::strerror(error));
}

}  // namespace

Scan scan_frames(const fs::path& file, const FrameVisitor& visit) {
  std::ifstream stream(file, std::ios::binary);
  if (!stream || fs::is_directory(file))
    throw InputError("{}: cannot read: {}", file.string(), std::strerror(stream ? EISDIR : errno));
  std::string payload(kJournalMagic.size(), '\0');
  payload.resize(stream.read(payload.data(), kJournalMagic.size()).gcount());
  if (!kJournalMagic.starts_with(payload))
    throw InputError("{}: this is no journal: it does not start with '{}'", file.string(),
                     kJournalMagic);
  if (payload != kJournalMagic) return {};
  Scan scan{kJournalMagic.size()};
  FrameHeader header;
  for (std::uint64_t position = scan.end;;) {
    if (read_frame(stream, header, payload)) {
      scan.damaged_bytes += position - scan.end;
      scan.end = position += sizeof header + header.size;
      visit(header.type, payload);
    } else if (stream.bad()) {
      throw InputError("{}: cannot read at byte {}", file.string(), position);
    } else if (!find_marker(stream, position)) {
      return scan;
    }
  }
}

FrameWriter::FrameWriter(fs::path file, std::uint64_t end)
    : file_(std::move(file)),
      descriptor_(open(file_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644)),
      end_(end) {
  if (descriptor_ < 0 || ftruncate(descriptor_, static_cast<off_t>(end_)) != 0)
    cannot_append(file_, errno);
}

FrameWriter::~FrameWriter() { close(descriptor_); }

void FrameWriter::append(std::uint32_t type, std::string_view payload) {
  if (payload.size() > kMaxRecordBytes) throw ToolError("a record has {} bytes", payload.size());
  FrameHeader header{.type = type, .size = static_cast<std::uint32_t>(payload.size())};
  header.sum = header.sum_with(payload);
  const std::string bytes =
      std::format("{}{}{}", end_ == 0 ? kJournalMagic : "", header.bytes(), payload);
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t written = write(descriptor_, rest.data(), rest.size());
    if (written < 0) {
      const int error = errno;
      // If this fails too, readers drop the torn record.
      std::ignore = ftruncate(descriptor_, static_cast<off_t>(end_));
      cannot_append(file_, error);
    }
    rest.remove_prefix(written);
  }
  end_ += bytes.size();
}

void FrameWriter::flush_to_disk() const {
  if (fdatasync(descriptor_) != 0) cannot_append(file_, errno);
}

}  // namespace jitcheck::journal
