// Reads and prints the sections of a case with attachments.
#pragma once

#include <span>
#include <string>

#include "bpf/case/attachments/attachments.hpp"
#include "support/text.hpp"

namespace jitcheck::bpf {

// The lines are in lower case and have no comments. `target` is what follows "-- target". Throws
// InvalidCase.
Attachments parse_attachments(const Line& target, std::span<const Line> links,
                              std::span<const Line> steps);

std::string print_step(const Attachments& attachments, const AttachmentStep& step);
std::string print_attachments(const Attachments& attachments);

}  // namespace jitcheck::bpf
