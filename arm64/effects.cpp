#include "arm64/effects.hpp"

#include <algorithm>
#include <utility>

#include "arm64/execute.hpp"

namespace jitcheck::arm64 {
namespace {

// A machine whose registers all hold the same, and which notes what is done to it.
struct Recorder {
  using Value = Word;

  static bool decide(bool truth) { return truth; }
  static Word choose(Word value) { return value; }
  static Word simplify(Word value) { return value; }
  static Word pc() { return 0; }
  static void barrier(Barrier /*kind*/) {}
  static void hint(Word /*number*/) {}
  static Word system_register(Word /*encoding*/) { return 0; }

  Word read(Word number, Register31 meaning) {
    if (number == 31 && meaning == Register31::zero) return 0;
    effects.reads |= just(number);
    return content;
  }
  void write(Word number, Register31 meaning, Word value) {
    written = value;
    if (number != 31 || meaning == Register31::stack_pointer) effects.writes |= just(number);
    if (number == kStackPointer && meaning == Register31::stack_pointer &&
        effects.through_stack_pointer) {
      effects.stack_pointer_move = static_cast<std::int32_t>(value);
    }
  }
  Flags<Word> flags() {
    effects.reads |= just(kFlagsBit);
    return {};
  }
  void set_flags(Flags<Word> /*flags*/) { effects.writes |= just(kFlagsBit); }
  void branch(Word /*target*/, Branch kind) { effects.branch = kind; }
  void branch_if(bool /*taken*/, Word /*target*/) {
    effects.branch = Branch::direct;
    effects.conditional = true;
  }
  void note(Access access) {
    effects.indivisible = access.atomic || access.exclusive;
    if (effects.indivisible || access.acquire || access.release) effects.alignment = access.size;
  }
  Word load(Word /*address*/, Access access) {
    effects.loads = true;
    note(access);
    return 0;
  }
  void store(Word /*address*/, Access access, Word /*value*/) {
    effects.stores = true;
    note(access);
  }
  Word store_exclusive(Word address, Access access, Word value) {
    store(address, access, value);
    return 0;
  }
  void use_stack_pointer_if(bool used) {
    effects.through_stack_pointer = used;
    has_base = true;
  }

  Effects effects;
  bool has_base = false;
  Word content = 0;
  Word written = 0;
};

bool has_index_register(std::uint32_t word) {
  for (const auto& encoding : kEncodings<Recorder>) {
    if (encoding.run == load_store_register_offset<Recorder>)
      return (word & encoding.mask) == encoding.value;
  }
  return false;
}

Effects record_effects(std::uint32_t word, bool has_lse) {
  Recorder recorder;
  Effects& effects = recorder.effects;
  effects.outcome = execute(recorder, word, has_lse);
  if (recorder.has_base) {
    effects.address_reads = just(field(word, kRn, 5));
    if (has_index_register(word))
      effects.address_reads |= just(field(word, kRm, 5)) & effects.reads;
  }
  return effects;
}

}  // namespace

bool is_move(std::uint32_t word) {
  constexpr Word kPattern = 0xf1e2d3c4b5a69788;
  return std::ranges::all_of(std::array{kPattern, ~kPattern}, [&](Word content) {
    Recorder recorder;
    recorder.content = content;
    return execute(recorder, word, true) == Outcome::done && recorder.written == content;
  });
}

Effects effects_of(std::uint32_t word, bool has_lse) {
  // Every word of every image is looked at, and most have been seen before.
  constexpr unsigned kIndexBits = 12;
  static std::array<std::pair<Word, Effects>, 1 << kIndexBits> recent;
  const Word key = (Word{word} << 2) | (has_lse ? 3 : 1);
  auto& [known, effects] = recent[(key * 0x9e3779b97f4a7c15) >> (64 - kIndexBits)];
  if (std::exchange(known, key) != key) effects = record_effects(word, has_lse);
  return effects;
}

}  // namespace jitcheck::arm64
