#include "oracle/attachments/listing.hpp"

#include "arm64/disassembly.hpp"
#include "bpf/case/attachments/text.hpp"

namespace jitcheck::oracle {

StepLister::StepLister(const bpf::Attachments& attachments, const host::HostedJit& jit)
    : jit_(jit) {
  const std::vector<ListingRecord::Part> parts{
      {.text = "(program)"}, {.text = "(trampoline)"}, {.text = "(patched)"}};
  records_.push_back({"the target, " + print_signature(attachments.signature), {parts[kProgram]}});
  for (const bpf::AttachmentStep& step : attachments.steps) {
    const bool changes_code = step.type <= bpf::AttachmentStep::Type::detach;
    records_.push_back({std::format("step {}, {}", records_.size(), print_step(attachments, step)),
                        changes_code ? parts : std::vector<ListingRecord::Part>{}});
  }
}

void StepLister::add(std::size_t record, Part part, Range code) {
  if (record >= records_.size() || part >= records_[record].parts.size()) return;
  std::vector<ListingRecord::Line>& lines = records_[record].parts[part].lines;
  const Word start =
      part == kPatches ? jit_.memory().allocation_holding(code.start).start : code.start;
  for (Word address = code.start; address < code.end(); address += 4) {
    places_.emplace(address, std::array<std::size_t, 3>{record, part, lines.size()});
    ListingRecord::Line& line =
        lines.emplace_back(ListingRecord::Line{address - start, jit_.memory().word_at(address)});
    line.assembly = arm64::disassemble(line.word);
    if (const Site* site = jit_.emitter_of(address))
      line.site = Site{site->file, site->line, site->function};
    if (part == kPatches && code.size > 4) line.remark = "data";
  }
}

void StepLister::add_changes(std::size_t record, const host::AttachmentLog& log) {
  for (const auto& [start, description] : log.trampolines) {
    Range code = jit_.memory().allocation_holding(start);
    if (!listed_trampolines_.insert(start).second) continue;
    // The rest of its room holds traps, or was never written.
    while (code.size != 0 && (jit_.emitter_of(code.end() - 4) == nullptr ||
                              jit_.memory().word_at(code.end() - 4) == jit_.facts().break_fault))
      code.size -= 4;
    add(record, kTrampoline, code);
  }
  for (const host::TextWrite& write : log.writes)
    add(record, kPatches, {write.address, write.other_bytes.size()});
}

std::vector<ListingRecord> StepLister::finish(const std::optional<Failure>& failure) && {
  for (const Blame& blame : failure ? failure->blames : std::vector<Blame>{}) {
    for (auto [place, end] = places_.equal_range(blame.address); place != end; ++place) {
      const auto [record, part, line] = place->second;
      records_[record].parts[part].lines[line].remark = blame.role;
    }
  }
  return std::move(records_);
}

}  // namespace jitcheck::oracle
