#include "bpf/reference/builtin_calls.hpp"

#include <cerrno>

#include "bpf/case/context.hpp"

namespace jitcheck::bpf {
namespace {

class BuiltinCall {
 public:
  BuiltinCall(const RegisterFile& registers, const Case& test_case, const Input& input,
              Helpers& helpers, HelperMemory& memory)
      : registers_(registers),
        case_(test_case),
        input_(input),
        helpers_(helpers),
        memory_(memory) {}

  BuiltinResult run(Builtin builtin) && {
    const Value result = result_of(builtin);
    effect_.result = result.bits;
    effect_.returns_r1 = result.is_in_frame();
    return {result, std::move(effect_)};
  }

 private:
  Value result_of(Builtin builtin) {
    switch (builtin) {
      case Builtin::jiffies64: return Value::number(current_jiffies(input_));
      case Builtin::map_lookup_elem: return use_map(Helper::Returns::lookup);
      case Builtin::map_update_elem: return use_map(Helper::Returns::update);
      case Builtin::map_delete_elem: return use_map(Helper::Returns::remove);
      case Builtin::get_func_arg: return get_argument();
      case Builtin::get_func_ret: return get_result();
      case Builtin::get_func_arg_cnt: require_traced_call(); return Value::number(kTracedArguments);
      case Builtin::get_func_ip: require_traced_call(); return Value::number(kTracedFunction);
      case Builtin::rdonly_cast: return Value::number(number_in(1));
      case Builtin::iter_num_new: return start_iterator();
      case Builtin::iter_num_next: return step_iterator();
      case Builtin::iter_num_destroy: put(1, 0); return {};
    }
    return {};
  }

  static Value error(int number) { return Value::number(as_word(-number)); }

  [[nodiscard]] Word number_in(Register reg) const {
    if (!registers_[reg].is_number()) memory_.fail(std::format("r{} is no number", reg));
    return registers_[reg].bits;
  }

  void put(Register pointer, Word word) {
    const auto [store, offset] = memory_.locate(pointer, registers_[pointer], sizeof word);
    store->write(offset, sizeof word, Value::number(word));
    const auto bytes = std::bit_cast<std::array<std::uint8_t, sizeof word>>(word);
    effect_.writes.push_back({.through = pointer, .bytes = {bytes.begin(), bytes.end()}});
  }

  Value use_map(Helper::Returns operation) {
    const Word index = (number_in(1) - kRegionArea.start) / kObjectSpacing;
    if (index >= case_.regions.size() || number_in(1) != region_address(index) ||
        !case_.regions[index].map)
      memory_.fail("r1 is not the start of a map's region");
    effect_ = helpers_.call({operation}, registers_);
    return Value::number(effect_.result);
  }

  void require_traced_call() const {
    if (!traces_function(case_.machine.program_type) || number_in(1) != kContextAddress)
      memory_.fail("r1 is not the context of an fentry or fexit program");
  }

  [[nodiscard]] Word traced_word(Word index) const {
    return initial_field(context_fields(ProgramType::fexit)[index], input_);
  }

  Value get_argument() {
    require_traced_call();
    const Word index = zero_extend(number_in(2), 32);
    if (index >= kTracedArguments) return error(EINVAL);
    put(3, traced_word(index));
    return Value::number(0);
  }

  Value get_result() {
    require_traced_call();
    if (case_.machine.program_type != ProgramType::fexit) return error(EOPNOTSUPP);
    put(2, traced_word(kTracedArguments));
    return Value::number(0);
  }

  // An iterator holds its last number in its lower half, and its end in the upper.
  void put_iterator(std::int64_t last, std::int64_t end) {
    put(1, zero_extend(as_word(last), 32) | (as_word(end) << 32));
  }

  Value start_iterator() {
    const std::int64_t start = as_signed(sign_extend(number_in(2), 32)),
                       end = as_signed(sign_extend(number_in(3), 32));
    const bool is_valid = as_word(end - start) <= kMaxLoopTurns;
    is_valid ? put_iterator(start - 1, end) : put_iterator(0, 0);
    return is_valid ? Value::number(0) : error(start > end ? EINVAL : E2BIG);
  }

  Value step_iterator() {
    const auto [store, offset] = memory_.locate(1, registers_[1], sizeof(Word));
    const Value state = store->read(offset, sizeof(Word));
    if (!state.is_number()) memory_.fail("r1 points to no iterator");
    const std::int64_t next = as_signed(sign_extend(state.bits + 1, 32)),
                       end = as_signed(state.bits) >> 32;
    next < end ? put_iterator(next, end) : put_iterator(0, 0);
    return next < end ? registers_[1] : Value::number(0);
  }

  const RegisterFile& registers_;
  const Case& case_;
  const Input& input_;
  Helpers& helpers_;
  HelperMemory& memory_;
  HelperEffect effect_;
};

}  // namespace

BuiltinResult call_builtin(Builtin builtin, const RegisterFile& registers, const Case& test_case,
                           const Input& input, Helpers& helpers, HelperMemory& memory) {
  return BuiltinCall(registers, test_case, input, helpers, memory).run(builtin);
}

}  // namespace jitcheck::bpf
