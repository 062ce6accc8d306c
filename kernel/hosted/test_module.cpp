#include "kernel/hosted/test_module.hpp"

#include <algorithm>
#include <numeric>

#include "bpf/case/assembler.hpp"
#include "bpf/case/editing.hpp"
#include "bpf/case/stack_arguments.hpp"
#include "bpf/reference/interpreter.hpp"
#include "bpf/reference/lowering.hpp"
#include "kernel/hosted/suite/suite.h"

namespace jitcheck::host {
namespace {

constexpr std::uint64_t kTurnsToMakeATest = 200'000'000;
constexpr std::uint32_t kFirstCalledId = 200;  // above those with a meaning of their own

}  // namespace

#define JITCHECK_CALL(function, ...) call<decltype(function)>(#function __VA_OPT__(, ) __VA_ARGS__)

template <class Function, class... Arguments>
auto TestModule::call(const char* name, Arguments... arguments) {
  Function* function = library_.find<Function>(name);
  using Result = decltype(function(arguments...));
  std::conditional_t<std::is_void_v<Result>, int, Result> result{};
  const auto incident = host_.run(
      [&] {
        if constexpr (std::is_void_v<Result>) {
          function(arguments...);
        } else {
          result = function(arguments...);
        }
      },
      kTurnsToMakeATest);
  if (!incident) return result;
  const auto missing = library_.missing_in(*incident);
  if (missing) throw InputError("it needs {}, which jitcheck does not supply", *missing);
  const Site& site = library_.table.sites[incident->chain.empty() ? 0 : incident->chain.back()];
  throw InputError("the hosted module {} at {}:{}", incident->message, site.file, site.line);
}

TestModule::TestModule(const Build& build, const bpf::Numbering& numbering)
    : library_(Library::in(build.get_test_module_directory(), host_)), numbering_(numbering) {
  library_.reset_for(host_);
  first_tail_call_test_ = JITCHECK_CALL(jitcheck_first_tail_call_test);
  for (unsigned index = 0, count = JITCHECK_CALL(jitcheck_test_count); index < count; ++index)
    names_.emplace_back(JITCHECK_CALL(jitcheck_test_name, index));
}

std::uint8_t* TestModule::bytes_at(Word address) const {
  return kWindow.holds(address) ? host_.memory.on_host(address)
                                : std::bit_cast<std::uint8_t*>(address);
}

Range TestModule::object_holding(Word address) const {
  if (kHeap.holds(address)) return host_.memory.allocation_holding(address);
  const auto found =
      std::ranges::find_if(host_.variables, [&](Range each) { return each.holds(address); });
  return found != host_.variables.end() ? *found : Range{};
}

// Tests skip the verifier, so they are as a JIT gets them.
bpf::Program TestModule::program_of(unsigned index, Word array) {
  jitcheck_test_program made{};
  JITCHECK_CALL(jitcheck_test_describe, index, &made);
  const std::span slots(reinterpret_cast<const bpf::Slot*>(bytes_at(made.slots)), made.slot_count);
  const auto resolve = [&](std::span<const bpf::Slot> rest) -> std::optional<bpf::Unlinked> {
    const bpf::Slot& slot = rest[0];
    if (slot.opcode == numbering_.slot_for(bpf::form_named("tail_call")).opcode)
      return {{{.form = &bpf::form_named("tail_call")}}};
    if (slot == bpf::Slot{bpf::form_named("mov32_reg").opcode, slot.dst, slot.dst, 0, 1})
      return {{with_src(bpf::form_named("mov32_reg"), slot.dst, slot.dst)}};
    if (slot.opcode == bpf::form_named("call_helper").opcode && slot.src == 0) {
      if (!std::ranges::contains(called_, slot.imm)) called_.push_back(slot.imm);
      return {
          {with_imm(bpf::form_named("call_helper"), 0,
                    kFirstCalledId + (std::ranges::find(called_, slot.imm) - called_.begin()))}};
    }
    auto decoded = decode(rest);
    // The converter leaves a register in the unused field of an immediate form.
    if (!decoded)
      decoded = decode(std::array{bpf::Slot{slot.opcode, slot.dst, 0, slot.off, slot.imm}});
    if (decoded && array != 0 && decoded->instruction.kind() == bpf::Kind::load_imm64 &&
        as_word(decoded->instruction.imm) == array)
      return {{{.form = &bpf::form_named("lddw_array"), .dst = slot.dst}}};
    return decoded;
  };
  bpf::Program program{std::format("test{}", index),
                       disassemble(slots, std::vector<unsigned>(slots.size()), resolve), true,
                       made.classic != 0};
  renumber_kernel_registers(program);
  program.functions[0].min_stack_depth = made.stack_depth;
  // A test may end in code that is never run, which a case may not, so it gets one more exit.
  bpf::Code& code = program.functions.back().code;
  if (!code.empty() && code.back().kind() != bpf::Kind::exit &&
      code.back().kind() != bpf::Kind::jump)
    code.push_back({.form = &bpf::form_named("exit")});
  return program;
}

// Each object that the context leads to becomes a region, and the pointers follow.
std::vector<Range> TestModule::copy_context(Word context, bpf::Case& test_case) const {
  std::vector<Range> objects{context != 0 ? object_holding(context) : Range{}};
  for (std::size_t index = 0; index < objects.size(); ++index) {
    const Range object = objects[index];
    bpf::Bytes bytes(bytes_at(object.start), bytes_at(object.start) + object.size);
    for (std::size_t at = 0; at + sizeof(Word) <= bytes.size(); at += sizeof(Word)) {
      Word word = 0;
      std::memcpy(&word, &bytes[at], sizeof word);
      const Range target = object_holding(word);
      if (target.size == 0 || target.size > bpf::kMaxRegionSize ||
          objects.size() == bpf::kMaxRegions)
        continue;
      const std::size_t region =
          std::ranges::find(objects, target.start, &Range::start) - objects.begin();
      if (region == objects.size()) objects.push_back(target);
      word += bpf::region_address(region) - target.start;
      std::memcpy(&bytes[at], &word, sizeof word);
    }
    if (index != 0) test_case.regions.push_back({std::format("object{}", index)});
    test_case.regions[index].bytes = std::move(bytes);
  }
  return objects;
}

// The hosted function gives the result. Each result then has a helper that always returns it.
void TestModule::answer_calls(bpf::Case& test_case, const std::vector<Range>& objects) {
  std::map<bpf::Location, Word> results;
  const auto answer = [&](const bpf::HelperCall& made, bpf::Location at) {
    std::array<unsigned long, 5> arguments{};
    std::ranges::transform(made.arguments, arguments.begin(), [&](const bpf::Value& value) {
      const Word region = (value.bits - bpf::kRegionArea.start) / bpf::kObjectSpacing;
      return region < objects.size()
                 ? objects[region].start + (value.bits - bpf::region_address(region))
                 : value.bits;
    });
    const std::int32_t imm = called_[made.id - kFirstCalledId];
    if (const auto missing = library_.missing_in({.fault_address = bpf::kCallBase + as_word(imm)}))
      throw InputError("it calls {}, which jitcheck does not supply", *missing);
    const Word result = JITCHECK_CALL(jitcheck_test_call, imm, arguments.data());
    if (results.try_emplace(at, result).first->second != result)
      throw InputError("one call has several results");
    return result;
  };
  interpret(test_case, {}, {.answer = answer});
  std::map<Word, std::uint32_t> ids;
  for (const auto& [at, result] : results) {
    const std::uint32_t id =
        ids.try_emplace(result, kFirstCalledId + called_.size() + ids.size()).first->second;
    test_case.helpers[id] = {bpf::Helper::Returns::constant, result};
    test_case.programs[at.program].functions[at.function].code[at.index].imm = id;
  }
}

TestModule::Test TestModule::make(unsigned index) {
  library_.reset_for(host_);
  host_.memory.reset();
  called_.clear();
  unsigned long array = 0;
  const int status = JITCHECK_CALL(jitcheck_test_prepare, index, &array);
  if (status < 0)
    return {.failure = std::format("the module cannot make its program (error {})", status)};
  if (status > 0) return {};
  bpf::Case test_case;
  if (array == 0) {
    test_case.programs.push_back(program_of(index, 0));
  } else {
    // The module keeps one slot empty.
    bpf::ProgramArray& all = test_case.arrays.emplace_back(bpf::ProgramArray{
        "tests", static_cast<std::uint32_t>(names_.size() - first_tail_call_test_ + 1)});
    for (std::uint32_t slot = 0; slot + 1 < all.size; ++slot) {
      all.programs[slot] = slot;
      test_case.programs.push_back(program_of(first_tail_call_test_ + slot, array));
    }
    // A copy starts the run, as it may get a context that a tail call does not.
    test_case.programs.push_back(test_case.programs[index - first_tail_call_test_]);
    test_case.programs.back().name = "start";
    start_in_program(test_case, test_case.programs.size() - 1);
  }
  Test test;
  for (jitcheck_test_input input{};
       JITCHECK_CALL(jitcheck_test_get_input, index, static_cast<unsigned>(test.runs.size()),
                     &input) != 0;) {
    Subtest& run = test.runs.emplace_back(
        Subtest{test_case, static_cast<std::uint32_t>(input.result), input.runs_into_context});
    bpf::Function& entry = run.test_case.programs[0].functions[0];
    if (input.context == 0)
      rewrite(entry, {bpf::constant(1, 0)},
              [&](std::uint32_t at, bpf::Code& code) { code.push_back(entry.code[at]); });
    const auto objects = copy_context(input.context, run.test_case);
    if (array == 0 && !called_.empty()) answer_calls(run.test_case, objects);
  }
  return test;
}

}  // namespace jitcheck::host
