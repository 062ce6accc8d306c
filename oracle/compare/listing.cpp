#include "oracle/compare/listing.hpp"

#include "arm64/disassembly.hpp"
#include "bpf/case/printer.hpp"
#include "support/format.hpp"

namespace jitcheck::oracle {
namespace {

class Lister {
 public:
  Lister(const bpf::Case& test_case, const std::optional<Failure>& failure, Oracle& oracle)
      : case_(test_case),
        failure_(failure),
        compiled_(oracle.prepare_traced(test_case, failure ? &failure->divergence : nullptr)),
        jit_(oracle.jit()) {}

  std::vector<ListingRecord> run() && {
    std::vector<ListingRecord> listing;
    for (bpf::Location at; at.program < case_.programs.size(); ++at.program) {
      at.function = 0;
      for (const auto& printed : print_instructions(case_, at.program)) {
        listing.push_back(list_function(at, printed));
        ++at.function;
      }
    }
    return listing;
  }

 private:
  [[nodiscard]] ListingRecord list_function(
      bpf::Location at, const std::vector<bpf::PrintedInstruction>& printed) const {
    ListingRecord record{case_.programs[at.program].name};
    if (at.function != 0) record.title += std::format(", subprogram {}", at.function);
    const Range image = compiled_.code ? compiled_.code->image_of(at).code : Range{};
    Word end = compiled_.code ? compiled_.code->code_of(at).start : 0;
    if (compiled_.code)
      record.parts.push_back({std::nullopt, "(prologue)", list_words(image, image.start, end)});
    for (const auto& [slot, text] : printed) {
      const Range words = compiled_.code ? compiled_.code->code_of(at) : Range{};
      end = words.end();
      record.parts.push_back({slot, text, list_words(image, words.start, end)});
      if (failure_ && failure_->culprit == at) record.parts.back().remark = "its code is wrong";
      if (failure_ && failure_->shown_at == at)
        record.parts.back().remark = "the two sides part here";
      ++at.index;
    }
    if (compiled_.code)
      record.parts.push_back({std::nullopt, "(epilogue)", list_words(image, end, image.end())});
    return record;
  }

  [[nodiscard]] std::vector<ListingRecord::Line> list_words(Range image, Word first,
                                                            Word end) const {
    std::vector<ListingRecord::Line> lines;
    for (Word address = first; address < end; address += 4) {
      ListingRecord::Line& line = lines.emplace_back(
          ListingRecord::Line{address - image.start, compiled_.code->word_at(address)});
      line.assembly = arm64::disassemble(line.word);
      if (const Site* site = jit_.emitter_of(address))
        line.site = Site{site->file, site->line, site->function};
      if (const emulator::Origin* origin = compiled_.code->origin_of(address);
          origin != nullptr && address < compiled_.code->image_of(origin->at).entry)
        line.remark = "data";
      if (!failure_) continue;
      const auto blame = std::ranges::find(failure_->blames, address, &Blame::address);
      if (blame != failure_->blames.end()) line.remark = blame->role;
      if (line.remark.empty() && address == failure_->divergence.pc) line.remark = "shows it";
    }
    return lines;
  }

  const bpf::Case& case_;
  const std::optional<Failure>& failure_;
  CompiledCase compiled_;
  const host::HostedJit& jit_;
};

}  // namespace

std::vector<ListingRecord> make_listing(const bpf::Case& test_case,
                                        const std::optional<Failure>& failure, Oracle& oracle) {
  if (!test_case.attachments) return Lister(test_case, failure, oracle).run();
  return oracle.prepare_traced(test_case).steps.value_or(StepsTaken{}).listing;
}

}  // namespace jitcheck::oracle
