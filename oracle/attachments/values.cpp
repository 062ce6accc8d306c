#include "oracle/attachments/values.hpp"

#include "bpf/loader/attachments/programs.hpp"
#include "oracle/attachments/order.hpp"

namespace jitcheck::oracle {
namespace {

// Sometimes one half is zero, so that a test of the other alone goes wrong.
Word nonzero_value(Word seed, Word purpose) {
  Random random(scramble(seed, purpose));
  const Word value = random.next() | 0x1'0000'0001;
  return random.pick(std::array{value, value, value << 32, value >> 32});
}

}  // namespace

CallValues::CallValues(const bpf::Attachments& attachments, const bpf::Machine& machine,
                       const bpf::AttachmentStep& call, loader::Record& record, Word target,
                       unsigned tail_call_limit)
    : all_(attachments),
      call_(call),
      record_(record),
      target_(target),
      tail_call_limit_(tail_call_limit),
      junk_(scramble(call.seed, 0)),
      words_(attachments.signature.word_types()) {
  using Kind = bpf::ValueType::Kind;
  for (const std::span<Word> values :
       {std::span<Word>(record.passed), {record.kept}, {record.result}}) {
    for (Word& value : values) value = junk_.next();
  }
  for (std::size_t word = 0; word < words_.size(); ++word) {
    const bpf::ValueType& type = *words_[word].first;
    Word& passed = record.passed[word];
    if (type.kind == Kind::boolean) passed &= ~Word{0xfe};
    expected_[word] = passed;
    if (!type.is_arena()) continue;
    // The second makes the lower half of the address zero, though the pointer is not null.
    expected_[word] =
        zero_extend(junk_.pick(std::array{passed, 0 - machine.kernel_arena, Word{0}}), 32);
    passed = type.kind == Kind::arena_or_null && expected_[word] == 0
                 ? 0
                 : machine.kernel_arena + expected_[word];
  }
  record.tail_calls = 0;
  spoil_seen();
}

void CallValues::spoil_seen() {
  std::array<Word, sizeof record_.seen / sizeof(Word)> noise{};
  noise.fill(junk_.next());
  record_.seen = std::bit_cast<loader::Record::Seen>(noise);
}

Word CallValues::start_time(std::uint32_t link) const {
  return call_.skipped.contains(link) ? 0 : nonzero_value(call_.seed, (2 * link) + 1);
}

Word CallValues::answer_for(std::uint32_t link) const {
  const bool decides = all_.links[link].replaces() || call_.overriding.contains(link);
  return decides ? nonzero_value(call_.seed, (2 * link) + 2) : 0;
}

void CallValues::require(const Word& seen, Word expected, Word mask, Violation rule,
                         const std::string& what) const {
  if (list_ != nullptr)
    return list_->push_back({std::bit_cast<Word>(&seen) - std::bit_cast<Word>(&record_.seen),
                             expected & mask, mask, what});
  if (((seen ^ expected) & mask) == 0) return;
  Flaw flaw(FindingKind::mismatch, rule);
  flaw.expected = std::format("{:#x}", expected & mask);
  flaw.actual = std::format("{:#x}", seen & mask);
  flaw.detail = std::format("{} finds {}, not {}, as {}", name_of_reporter(all_, reporter_),
                            flaw.actual, flaw.expected, what);
  flaw.in_memory =
      loader::kRecordAddress + (std::bit_cast<Word>(&seen) - std::bit_cast<Word>(&record_));
  // No instruction of a trampoline is meant to move that half, so any may be the last to write it.
  flaw.is_anywhere = &seen == &record_.seen.result[1];
  throw std::move(flaw);
}

void CallValues::check_arguments(const loader::Record::Arguments& seen, bool is_from_context,
                                 Violation rule, const char* how) const {
  for (std::size_t word = 0; word < words_.size(); ++word) {
    const auto& [type, mask] = words_[word];
    if ((list_ != nullptr || ((seen[word] ^ expected_[word]) & mask) != 0) &&
        (!is_from_context || loader::can_read(*type, word)))
      require(seen[word], expected_[word], mask, rule,
              std::format("word {} of the arguments ({}){}", word, type->name, how));
  }
}

void CallValues::check_link(std::uint32_t link) {
  constexpr Word kAll = ~Word{0};
  const bpf::Link& of = all_.links[link];
  const loader::Record::Seen& seen = record_.seen;
  const bpf::ValueType& result = *all_.signature.result;
  check_arguments(seen.arguments, true, Violation::wrong_program_argument, "");
  if (loader::can_read_result(of, all_.signature))
    require(seen.result[0], result_, result.mask(0), Violation::wrong_program_result, "the result");
  if (of.uses_helpers) {
    require(seen.count, words_.size(), kAll, Violation::wrong_argument_count, "the count");
    check_arguments(seen.helper_arguments, false, Violation::wrong_program_argument,
                    " from bpf_get_func_arg()");
    if (of.kind != bpf::Link::Kind::fentry)
      require(seen.helper_result, result_, result.mask(0), Violation::wrong_program_result,
              "the result from bpf_get_func_ret()");
  }
  if (of.asks_address)
    require(seen.address, target_, kAll, Violation::wrong_target_address, "that address");
  if (of.kind != bpf::Link::Kind::fsession) return;
  const bool has_begun = !sessions_begun_.insert(link).second;
  require(seen.is_return, has_begun || has_result_ ? 1 : 0, 0xff, Violation::wrong_session_phase,
          "bpf_session_is_return()");

  if (of.has_session_cookie)
    require(seen.session_cookie, has_begun ? loader::session_cookie_of(link) : 0, kAll,
            Violation::wrong_session_cookie, "that cookie");
}

Word CallValues::on_report(std::uint32_t reporter) {
  reporter_ = reporter;
  Word answer = 0;
  if (reporter == bpf::kOriginal) {
    check_arguments(record_.seen.arguments, false, Violation::wrong_original_argument, "");
    has_result_ = is_original_result_ = true;
    result_ = record_.result[0];
  } else if (reporter == loader::kLastTailCalled) {
    require(record_.seen.count, tail_call_limit_, ~Word{0}, Violation::wrong_tail_call_count,
            "the length of the chain");
  } else if (reporter == loader::kCallingProgram) {
    for (std::size_t index = 0; index < record_.kept.size(); ++index) {
      require(record_.seen.kept[index], record_.kept[index], ~Word{0},
              Violation::caller_state_clobbered,
              index < 3 ? std::format("r{}", index + 7) : "a word of its stack");
    }
    check_result();
  } else {
    check_link(reporter);
    answer = answer_for(reporter);
    if (answer != 0) {
      has_result_ = true;
      result_ = answer;
    }
  }
  spoil_seen();
  return answer;
}

// If nothing has given a result, the order of the programs shows that better.
void CallValues::check_result() {
  const bpf::ValueType& type = *all_.signature.result;
  reporter_ = loader::kCallingProgram;
  if (!has_result_) return;
  require(record_.seen.result[0], result_, type.mask(0), Violation::wrong_caller_result,
          "the result");
  if (type.words() > 1 && is_original_result_)
    require(record_.seen.result[1], record_.result[1], type.mask(1),
            Violation::result_upper_half_lost, "that half");
}

}  // namespace jitcheck::oracle
