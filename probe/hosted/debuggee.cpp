#include "probe/hosted/debuggee.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <ranges>

#include "bpf/case/printer.hpp"
#include "kernel/hosted/ir/host_library.hpp"
#include "kernel/hosted/ir/pauses.hpp"
#include "support/text.hpp"

namespace jitcheck::probe {

Debuggee::Debuggee(const Compiling& job)
    : job_(job),
      jit_(job.build.for_probing(job.test_case.machine.options)),
      binary_(jit_.build().get_directory() / host::kLibraryFile, title_for(job.title)),
      finder_(binary_, host::kPauseColumn) {
  const auto known = std::ranges::find(binary_.symbols(), "jitcheck_compile", &Symbol::name);
  bias_ = std::bit_cast<Word>(jit_.load(std::array{jit_.build().options_for({})})[0]->find<void>(
              "jitcheck_compile")) -
          known->range.start;
  if (pipe2(pipe_.data(), O_CLOEXEC) != 0) throw SystemError("cannot make a pipe");
}

Debuggee::~Debuggee() {
  for (const int end : pipe_) close(end);
}

std::optional<std::string> Debuggee::compile(
    const std::vector<Site>& sites, std::uint8_t filler,
    const std::function<void(std::size_t, Word moment)>& on_pause) {
  std::unordered_map<Word, std::size_t> numbers;  // by return address
  frames_.clear();
  jit_.watch(filler, [&](const host::Pause& pause) {
    while (!frames_.empty() && frames_.back().frame <= pause.frame) frames_.pop_back();
    frames_.push_back(pause);
    const auto [number, is_new] = numbers.try_emplace(pause.pc);
    if (is_new) {
      number->second = std::ranges::find_if(
                           sites,
                           [&](const Site& site) {
                             const Row* row = site.instance->table->row_at(pause.pc - bias_ - 1);
                             return row != nullptr && row->address == site.address;
                           }) -
                       sites.begin();
    }
    if (number->second < sites.size() && jit_.function_at_work() != nullptr)
      on_pause(number->second, pause.moment);
  });
  const auto failure = jit_.compile(job_.lowered, job_.test_case.machine, true).failure;
  jit_.watch(filler, nullptr);
  return failure ? std::optional(failure->message.text) : std::nullopt;
}

std::optional<Word> Debuggee::load(Word address, unsigned size) const {
  Word value = 0;
  if (as_signed(address) < 0) {
    if (!jit_.memory().allows(host::Memory::Access::read, address, size)) return std::nullopt;
    std::memcpy(&value, jit_.memory().on_host(address), size);
    return value;
  }
  // A system call fails on a wild pointer, where a load would crash.
  const ssize_t written = write(pipe_[1], std::bit_cast<const void*>(address), size);
  if (written <= 0 || ::read(pipe_[0], &value, written) != size) return std::nullopt;
  return value;
}

std::optional<Word> Debuggee::value_in(const host::Pause& frame, const Formula& formula) const {
  const bool is_arm64 = binary_.architecture() == Binary::Architecture::arm64;
  return evaluate(formula, [&](const Formula& part, Word operand) -> std::optional<Word> {
    if (part.op == Formula::Op::load) return load(operand, part.number);
    if (part.op == Formula::Op::address) return part.number + bias_;
    if (part.number == (is_arm64 ? 29 : 6)) return frame.frame;
    if (part.number == (is_arm64 ? 31 : 7)) return frame.stack;
    return std::nullopt;
  });
}

std::string Debuggee::string_at(Word address) const {
  constexpr std::size_t kLongestString = 256;
  std::string text;
  while (text.size() < kLongestString) {
    const auto letter = load(address + text.size(), 1);
    if (!letter && text.empty()) return "(unreadable)";
    if (letter.value_or(0) == 0) break;
    text += static_cast<char>(*letter);
  }
  return std::format("{:?}", text);
}

Reading Debuggee::read(const Fetch& fetch) const {
  Reading reading{fetch.name, fetch.type.name(), "(unreadable)", {}, fetch.type.is_signed()};
  const auto number = fetch.lack ? std::nullopt : value_in(frames_.back(), fetch.value());
  if (fetch.lack) reading.text = "(" + fetch.lack->why + ")";
  if (!number) return reading;
  if (fetch.is_string) {
    reading.text = string_at(*number);
    return reading;
  }
  reading.number = number;
  reading.text = reading.is_signed ? std::to_string(as_signed(*number)) : std::to_string(*number);
  if (fetch.type.is_pointer()) {
    reading.text = std::format("{:#x}", *number);
  } else if (const std::string_view name = fetch.type.enumerator(*number); !name.empty()) {
    reading.text += std::format(" ({})", name);
  } else if (!reading.is_signed && *number > 0xffff) {
    reading.text += std::format(" ({:#x})", *number);
  }
  return reading;
}

// By type, so that no name in the JIT matters.
const std::vector<Debuggee::InstructionPointer>& Debuggee::instruction_pointers_at(Word pc) {
  const auto [known, is_new] = pointers_.try_emplace(pc);
  const auto function = is_new ? finder_.function_at(pc - bias_ - 1, false) : std::nullopt;
  if (!function) return known->second;
  const Instance& instance = function->instances.back();
  const Row* row = instance.table->row_at(pc - bias_ - 1);
  const Scope scope(binary_, {&*function, &instance, row->line, row->address});
  for (const Die& variable : scope.variables()) {
    const Type type = Type::of(variable);
    if (!type.is_pointer() || !type.element().name().ends_with("struct bpf_insn")) continue;
    const Fetch fetch = scope.fetches_of(variable, {})[0];
    if (!fetch.lack)
      known->second.push_back({fetch.word, variable.tag() == DW_TAG_formal_parameter});
  }
  return known->second;
}

// The outermost function that was handed an instruction is compiling it. Failing that, a loop may
// be looking at one.
std::optional<std::size_t> Debuggee::current_slot() {
  std::optional<std::size_t> in_local;
  for (const host::Pause& frame : frames_) {
    for (const auto& [formula, is_parameter] : instruction_pointers_at(frame.pc)) {
      const auto slot = jit_.slot_at(value_in(frame, formula).value_or(0));
      if (slot && is_parameter) return slot;
      if (slot) in_local = slot;
    }
  }
  return in_local;
}

Hit Debuggee::position() {
  for (bpf::Location at; at.program < job_.lowered.size(); ++at.program) {
    const bpf::LoweredProgram& program = job_.lowered[at.program];
    const auto function = std::ranges::find_if(program, [&](const bpf::LoweredFunction& each) {
      return each.slots.data() == jit_.function_at_work()->slots;
    });
    if (function == program.end()) continue;
    at.function = function - program.begin();
    Hit hit{job_.test_case.programs[at.program].name, at.function};
    const auto slot = current_slot();
    const std::vector<std::uint32_t>& starts = function->starts;
    if (!slot || *slot < starts.front() || *slot >= starts.back()) return hit;
    at.index = std::ranges::upper_bound(starts, *slot) - starts.begin() - 1;
    if (printed_.size() <= at.program) printed_.resize(at.program + 1);
    if (printed_[at.program].empty())
      printed_[at.program] = print_instructions(job_.test_case, at.program);
    const bpf::PrintedInstruction& printed = printed_[at.program][at.function][at.index];
    hit.slot = printed.slot;
    hit.instruction = printed.text;
    const std::uint32_t parts = starts[at.index + 1] - starts[at.index];
    if (parts > (instruction_at(job_.test_case, at).form->is_wide() ? 2 : 1))
      hit.instruction += std::format(" (lowered: {} of {})", *slot - starts[at.index] + 1, parts);
    return hit;
  }
  return {};
}

std::vector<Site> with_all_starts(const std::vector<Site>& sites) {
  std::vector<Site> all;
  for (const Site& site : sites) {
    for (const Word address : site.instance->starts.at(site.line))
      all.emplace_back(site).address = address;
  }
  return all;
}

}  // namespace jitcheck::probe
