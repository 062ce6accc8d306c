#include "bpf/loader/attachments/programs.hpp"

#include "bpf/loader/attachments/record.hpp"
#include "bpf/loader/loadable.hpp"

namespace jitcheck::loader {
namespace {

using bpf::Link;

// The kernel's numbers for these helpers.
constexpr std::int32_t kTailCall = 12, kGetFuncIp = 173, kGetAttachCookie = 174, kGetFuncArg = 183,
                       kGetFuncRet = 184, kGetFuncArgCnt = 185;

// It keeps the record's address in r6 and the context in r7.
class ProgramWriter {
 public:
  explicit ProgramWriter(const ProgramMaps& maps) : maps_(maps) {}

  ProgramCode write_link(const bpf::Attachments& attachments, std::uint32_t index) && {
    const Link& link = attachments.links[index];
    const bpf::Signature& signature = attachments.signature;
    if (signature.uses_arena()) put_wide(0, kPseudoMap, maps_.arena);
    start();
    if (link.has_stack) use_stack();
    if (link.kind == Link::Kind::freplace) {
      note_parameters(signature);
    } else {
      note_context(link, signature);
    }
    if (link.uses_helpers) use_helpers(link, signature);
    if (link.asks_address) note_call(kGetFuncIp, offsetof(Record, seen.address));
    if (link.kind == Link::Kind::fsession) use_session(link, index);
    if (reporting_kfunc_ != 0 && !link.replaces())
      note_call(kGetAttachCookie, offsetof(Record, seen.cookie));
    report(index);
    if (!link.replaces() && link.kind != Link::Kind::fmod_ret) put(bpf::constant(0, 0));
    return finish();
  }

  ProgramCode write_target(const bpf::Attachments& attachments) && {
    if (attachments.target == bpf::Attachments::Target::subprogram) write_caller(attachments);
    start();
    note_parameters(attachments.signature);
    report(bpf::kOriginal);
    if (attachments.has_tail_calls) tail_call(kChainSlot);
    load(0, offsetof(Record, result));
    return finish();
  }

  ProgramCode write_chain() && {
    start();
    count_tail_call();
    tail_call(kChainSlot);
    load(0, offsetof(Record, tail_calls));
    note(0, offsetof(Record, seen.count));
    report(kLastTailCalled);
    load(0, offsetof(Record, result));
    return finish();
  }

 private:
  static constexpr bpf::Register kRecord = 6, kContext = 7;

  static std::int16_t offset_of(std::size_t field, unsigned word = 0) {
    return static_cast<std::int16_t>(field + (word * sizeof(Word)));
  }

  void put(const bpf::Instruction& instruction) { encode({instruction}, code_.slots); }
  void put(const char* form, bpf::Register dst, bpf::Register src, std::int16_t off,
           std::int64_t imm = 0) {
    put({&bpf::form_named(form), dst, src, off, imm});
  }
  void put_wide(bpf::Register dst, bpf::Register src, std::int32_t map) {
    code_.slots.insert(code_.slots.end(), {{bpf::form_named("lddw").opcode, dst, src, 0, map}, {}});
  }
  void load(bpf::Register dst, std::size_t field, unsigned word = 0) {
    put("ldxdw", dst, kRecord, offset_of(field, word));
  }
  void note(bpf::Register src, std::size_t field, unsigned word = 0) {
    put("stxdw", kRecord, src, offset_of(field, word));
  }

  // Through r0. An incoming one lies above r11, and an outgoing one below.
  void move_stack_argument(unsigned index, bool is_incoming) {
    const std::int16_t distance = offset_of(0, index - bpf::kRegisterArguments + 1);
    put(is_incoming ? "ldx_arg" : "stx_arg", 0, 0,
        static_cast<std::int16_t>(is_incoming ? distance : -distance));
  }

  void start() { put_wide(kRecord, kPseudoMapValue, maps_.record); }

  ProgramCode finish() {
    put("exit", 0, 0, 0);
    return std::move(code_);
  }

  void report(std::uint32_t reporter) {
    put("stdw", kRecord, 0, offsetof(Record, seen.reporter), reporter);
    if (reporting_kfunc_ == 0) return put("call_helper", 0, 0, 0, kReportingHelper);
    point_at(1, offsetof(Record, seen));
    put(bpf::constant(2, sizeof(Record::Seen)));
    put("call_kfunc", 0, 0, 0, reporting_kfunc_);
  }

  void point_at(bpf::Register dst, std::size_t field, unsigned word = 0) {
    put(bpf::copy_of(dst, kRecord));
    put("add64_imm", dst, 0, 0, offset_of(field, word));
  }

  void call_with_context(std::int32_t id, const char* form = "call_helper") {
    put(bpf::copy_of(1, kContext));
    put(form, 0, 0, 0, id);
  }

  void note_call(std::int32_t helper, std::size_t field) {
    call_with_context(helper);
    note(0, field);
  }

  // A tree gives a private stack to a frame of this size, if it has them. Both ends are written.
  void use_stack() {
    for (const std::int16_t offset : {std::int16_t{-8}, std::int16_t{-80}})
      put("stdw", bpf::kFramePointer, 0, offset, -1);
  }

  void note_parameters(const bpf::Signature& signature) {
    for (unsigned index = 0; index < signature.arguments.size(); ++index) {
      if (index == 0) put(bpf::copy_of(kContext, 1));
      const bool is_on_stack = index >= bpf::kRegisterArguments;
      if (is_on_stack) move_stack_argument(index, true);
      note(is_on_stack ? 0 : index + 1, offsetof(Record, seen.arguments), index);
    }
  }

  void note_context(const Link& link, const bpf::Signature& signature) {
    put(bpf::copy_of(kContext, 1));
    unsigned word = 0;
    for (const auto& [type, mask] : signature.word_types()) {
      if (can_read(*type, word)) {
        put("ldxdw", 0, kContext, offset_of(0, word));
        note(0, offsetof(Record, seen.arguments), word);
      }
      ++word;
    }
    if (!can_read_result(link, signature)) return;
    put("ldxdw", 0, kContext, offset_of(0, word));
    note(0, offsetof(Record, seen.result));
  }

  void use_helpers(const Link& link, const bpf::Signature& signature) {
    note_call(kGetFuncArgCnt, offsetof(Record, seen.count));
    for (unsigned word = 0; word < signature.words(); ++word) {
      put(bpf::constant(2, word));
      point_at(3, offsetof(Record, seen.helper_arguments), word);
      call_with_context(kGetFuncArg);
    }
    if (link.kind == Link::Kind::fentry) return;
    point_at(2, offsetof(Record, seen.helper_result));
    call_with_context(kGetFuncRet);
  }

  void use_session(const Link& link, std::uint32_t index) {
    const auto call_kfunc = [&](const char* name) {
      call_with_context(static_cast<std::int32_t>(maps_.btf->find(KernelBtf::Kind::function, name)),
                        "call_kfunc");
    };
    call_kfunc("bpf_session_is_return");
    note(0, offsetof(Record, seen.is_return));
    if (!link.has_session_cookie) return;
    call_kfunc("bpf_session_cookie");
    put("ldxdw", 1, 0, 0);
    note(1, offsetof(Record, seen.session_cookie));
    put("stdw", 0, 0, 0, session_cookie_of(index));
  }

  void count_tail_call() {
    put(bpf::copy_of(kContext, 1));
    load(0, offsetof(Record, tail_calls));
    put("add64_imm", 0, 0, 0, 1);
    note(0, offsetof(Record, tail_calls));
  }

  void tail_call(std::uint32_t slot) {
    put_wide(2, kPseudoMap, maps_.programs);
    put(bpf::constant(3, slot));
    call_with_context(kTailCall);
  }

  // The count that the subprogram goes on with must get through its trampoline.
  void use_up_tail_calls(unsigned count) {
    load(0, offsetof(Record, tail_calls));
    const std::size_t branch = code_.slots.size();
    put("jge64_imm", 0, 0, 0, count);
    count_tail_call();
    tail_call(kTargetSlot);
    put(bpf::copy_of(1, kContext));
    code_.slots[branch].off = static_cast<std::int16_t>(code_.slots.size() - branch - 1);
  }

  void write_caller(const bpf::Attachments& attachments) {
    constexpr std::int16_t kKeptSlot = -8;
    const auto& arguments = attachments.signature.arguments;
    start();
    if (const unsigned count = first_tail_calls(attachments)) use_up_tail_calls(count);
    for (unsigned index = 0; index < 3; ++index)
      load(kContext + index, offsetof(Record, kept), index);
    load(0, offsetof(Record, kept), 3);
    put("stxdw", bpf::kFramePointer, 0, kKeptSlot);
    for (unsigned index = 0; index < arguments.size(); ++index) {
      if (arguments[index]->kind == bpf::ValueType::Kind::pointer) continue;  // the context
      const bool is_on_stack = index >= bpf::kRegisterArguments;
      load(is_on_stack ? 0 : index + 1, offsetof(Record, passed), index);
      if (is_on_stack) move_stack_argument(index, false);
    }
    const std::size_t call = code_.slots.size();
    put("call_local", 0, 0, 0);
    note(0, offsetof(Record, seen.result));
    for (unsigned index = 0; index < 3; ++index)
      note(kContext + index, offsetof(Record, seen.kept), index);
    put("ldxdw", 0, bpf::kFramePointer, kKeptSlot);
    note(0, offsetof(Record, seen.kept), 3);
    report(kCallingProgram);
    put("exit", 0, 0, 0);
    code_.subprogram = code_.slots.size();
    code_.slots[call].imm = static_cast<std::int32_t>(code_.subprogram - call - 1);
  }

  const ProgramMaps& maps_;
  std::uint32_t reporting_kfunc_ = maps_.btf->find(KernelBtf::Kind::function, kReportingKfunc);
  ProgramCode code_;
};

}  // namespace

bool can_read(const bpf::ValueType& argument, std::size_t word) {
  return !argument.is_wide_integer() && word < bpf::kMaxTracedArguments;
}

bool can_read_result(const Link& link, const bpf::Signature& signature) {
  const bpf::ValueType& result = *signature.result;
  if (!can_read(result, signature.words())) return false;
  if (link.kind == Link::Kind::fmod_ret) return result.is_small_integer();
  return (link.kind == Link::Kind::fexit || link.kind == Link::Kind::fsession) &&
         result.words() == 1;
}

// No function of a program that is in a program array can be replaced.
unsigned first_tail_calls(const bpf::Attachments& attachments) {
  const bool is_subprogram = attachments.target == bpf::Attachments::Target::subprogram;
  return attachments.has_tail_calls && is_subprogram && !attachments.has(Link::Kind::freplace) ? 3
                                                                                               : 0;
}

ProgramCode link_program(const bpf::Attachments& attachments, std::uint32_t link,
                         const ProgramMaps& maps) {
  return ProgramWriter(maps).write_link(attachments, link);
}

ProgramCode target_program(const bpf::Attachments& attachments, const ProgramMaps& maps) {
  return ProgramWriter(maps).write_target(attachments);
}

ProgramCode chain_program(const ProgramMaps& maps) { return ProgramWriter(maps).write_chain(); }

}  // namespace jitcheck::loader
