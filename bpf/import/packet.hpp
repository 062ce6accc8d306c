// Reads the files of --packet and --context.
#pragma once

#include "bpf/case/case.hpp"
#include "support/files.hpp"

namespace jitcheck::importers {

// Returns the bytes that `file` stands for: the first packet of a pcap or pcapng capture, the bytes
// of a hex dump or of plain hex, or the content of a binary file. Throws InputError for other text.
bpf::Bytes read_packet_file(const fs::path& file);

}  // namespace jitcheck::importers
