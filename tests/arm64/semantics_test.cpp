// The A64 semantics that proofs rest on, run concretely against Unicorn.
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cstring>

#include "arm64/disassembly.hpp"
#include "arm64/effects.hpp"
#include "arm64/execute.hpp"
#include "emulator/engine.hpp"
#include "generators/edges.hpp"
#include "support/format.hpp"
#include "support/mapping.hpp"
#include "tests/harness/property.hpp"

namespace jitcheck::arm64 {
namespace {

using emulator::Engine;
using emulator::Registers;

constexpr Range kText{0x1000'0000, 4 << 20};
constexpr Range kData{kText.end(), 1 << 20};
constexpr Word kPc = kText.start + (kText.size / 2);

struct State {
  Registers registers{};
  Word nzcv = 0;
  Word pc = 0;
  std::map<Word, Word> written;  // by byte

  void note_write(Word address, unsigned size, Word value) {
    for (unsigned byte = 0; byte < size; ++byte)
      written[address + byte] = field(value, byte * 8, 8);
  }
  bool operator==(const State&) const = default;
};

struct Concrete {
  using Value = Word;
  static bool decide(bool truth) { return truth; }
  static Word choose(Word value) { return value; }
  static Word simplify(Word value) { return value; }
  static Word pc() { return kPc; }
  static void barrier(Barrier /*kind*/) {}
  static void hint(Word /*number*/) {}
  static void use_stack_pointer_if(bool /*used*/) {}
  static Word system_register(Word /*encoding*/) { return 0; }

  Word read(Word number, Register31 meaning) {
    return number == 31 && meaning == Register31::zero ? 0 : state.registers[number];
  }
  void write(Word number, Register31 meaning, Word value) {
    if (number != 31 || meaning != Register31::zero) state.registers[number] = value;
  }
  [[nodiscard]] Flags<Word> flags() const {
    const auto is_set = [&](unsigned bit) { return field(state.nzcv, bit, 1) != 0; };
    return {is_set(31), is_set(30), is_set(29), is_set(28)};
  }
  void set_flags(Flags<Word> flags) {
    state.nzcv = 0;
    for (const bool flag : {flags.negative, flags.zero, flags.carry, flags.overflow})
      state.nzcv = (state.nzcv << 1) | (flag ? 1U << 28 : 0);
  }
  void branch(Word target, Branch /*kind*/) { state.pc = target; }
  void branch_if(bool taken, Word target) { state.pc = taken ? target : state.pc; }
  [[nodiscard]] Word load(Word address, Access access) const {
    RC_ASSERT((Range{kText.start, kText.size + kData.size}.holds(address, access.size)));
    Word value = 0;
    std::memcpy(&value, memory + (address - kText.start), access.size);
    return value;
  }
  void store(Word address, Access access, Word value) {
    state.note_write(address, access.size, value);
  }
  Word store_exclusive(Word address, Access access, Word value) {
    store(address, access, value);
    return 0;
  }

  State state;
  const std::uint8_t* memory;
};

class Unicorn : Engine::Listener {
 public:
  Unicorn() {
    Random random(1);
    for (Word offset = 0; offset < kText.size + kData.size; offset += 8) {
      const Word content = generators::edge_value(random);
      std::memcpy(memory.data() + offset, &content, sizeof content);
    }
    engine_->map(kText, memory.data(), Engine::Permission::execute);
    engine_->map(kData, memory.data() + kText.size, Engine::Permission::write);
  }

  void put_code(std::uint32_t before, std::uint32_t word) {
    const std::array words{before, word, kNop, 0xd4200000U /* brk */};
    std::memcpy(memory.data() + (kPc - 4 - kText.start), words.data(), sizeof words);
    engine_->forget_code({kPc - 4, sizeof words});
  }

  // Nothing if the word raises an exception.
  std::optional<State> run(const State& start) {
    state_ = start;
    instructions_ = 0;
    has_trapped_ = false;
    engine_->write(0, start.registers);
    engine_->set_flags(start.nzcv);
    engine_->run(kPc - 4);
    if (has_trapped_) return std::nullopt;
    if (instructions_ <= 2) take_state();
    for (auto& [address, byte] : state_.written) byte = memory.data()[address - kText.start];
    return state_;
  }

  Mapping memory{kText.size + kData.size};

 private:
  void take_state() {
    state_ = {engine_->read_all(), engine_->flags(), engine_->pc(), state_.written};
  }
  void on_block(Word /*address*/, Word /*size*/) override {}
  void on_instruction(Word /*address*/) override {
    if (++instructions_ != 3) return;
    take_state();
    engine_->stop();
  }
  void on_access(Word address, unsigned size, bool writes, Word value) override {
    if (writes && instructions_ == 2) state_.note_write(address, size, value);
  }
  void on_forbidden_access(Word /*address*/, unsigned /*size*/, bool /*writes*/) override {}
  void on_exception(bool is_undefined) override {
    has_trapped_ = instructions_ == 2 && is_undefined;
  }

  std::unique_ptr<Engine> engine_ = Engine::open(Engine::Kind::tracing, *this);
  State state_;
  unsigned instructions_ = 0;
  bool has_trapped_ = false;
};

State state_for(std::uint32_t word, Random& random) {
  State state{.nzcv = random.below(16) << 28, .pc = kPc + 4};
  for (Word& value : state.registers) value = generators::edge_value(random);
  if (random.one_in(4)) state.registers[field(word, kRm, 5)] = state.registers[field(word, kRn, 5)];
  const Effects effects = effects_of(word);
  const Word base = field(word, kRn, 5);
  if (effects.branch > Branch::direct_call)
    state.registers[base] = kText.start + (4 * random.below(1000));
  if (effects.address_reads == 0) return state;
  if (!std::has_single_bit(effects.address_reads))
    state.registers[field(word, kRm, 5)] = random.below(1000);
  state.registers[base] = kData.start + (kData.size / 2) + (16 * random.below(1000));
  return state;
}

void compare(Unicorn& unicorn, std::uint32_t word, Random& random, std::size_t& compared) {
  const Effects effects = effects_of(word);
  // A register cannot be a base and a small index at once.
  const bool has_index = (word & 0x3f200c00) == 0x38200800;
  if (has_index && field(word, kRn, 5) == field(word, kRm, 5)) return;
  // Hints that wait or sign, and system registers, are not modelled.
  if (word >> 20 == 0xd53 || (word & 0xfffff01f) == 0xd503201f) return;
  // Unicorn 2.0 compares all 64 bits of the operand in a narrower atomic minimum or maximum.
  if ((word & 0x3f20cc00) == 0x38204000 && field(word, 30, 2) != 3) return;
  if (effects.outcome == Outcome::unknown || effects.outcome == Outcome::unpredictable ||
      effects.outcome == Outcome::reserved)
    return;

  const bool is_store_exclusive = effects.stores && effects.indivisible && !effects.loads;
  unicorn.put_code(is_store_exclusive ? 0x085f7c1f | (word & 0xc00003e0) /* ldxr zr */ : kNop,
                   word);
  const State start = state_for(word, random);
  Concrete model{start, unicorn.memory.data()};
  const bool is_done = execute(model, Word{word}) == Outcome::done;
  RC_LOG() << std::format("{:#010x}: {}", word, disassemble(word));
  const std::optional<State> actual = unicorn.run(start);
  RC_ASSERT(actual.has_value() == is_done);
  if (actual) RC_ASSERT(*actual == model.state);
  ++compared;
}

TEST(A64Semantics, EveryEncodingAgreesWithUnicorn) {
  Unicorn unicorn;
  for (const auto& encoding : kEncodings<Concrete>) {
    std::size_t compared = 0;
    EXPECT_TRUE(tests::holds(600, [&] {
      Random random = tests::any_random();
      // Fields that must be all ones would rarely be so by chance.
      const Word free =
          random.next() | (random.one_in(3) ? 0x7c00 : 0) | (random.one_in(3) ? 0x1f7c00 : 0);
      compare(unicorn, encoding.value | (free & ~encoding.mask), random, compared);
    }));
    if (encoding.run != read_system_register<Concrete> && encoding.run != hint<Concrete>)
      EXPECT_GT(compared, 20U) << std::hex << encoding.value;
  }
}

TEST(A64Semantics, NoWordMatchesTwoEncodings) {
  for (const auto& one : kEncodings<Concrete>) {
    for (const auto& other : kEncodings<Concrete>) {
      EXPECT_EQ(((one.value ^ other.value) & one.mask & other.mask) == 0, &one == &other)
          << std::hex << one.value;
    }
  }
}

}  // namespace
}  // namespace jitcheck::arm64
