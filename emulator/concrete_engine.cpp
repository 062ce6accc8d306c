// Runs code on jitcheck's own A64 semantics, and tells its listener what Unicorn would.
#include <cstring>
#include <map>
#include <utility>
#include <vector>

#include "arm64/execute.hpp"
#include "emulator/engine.hpp"
#include "support/random.hpp"

namespace jitcheck::emulator {
namespace {

// A machine for arm64::execute().
class ConcreteCpu {
 public:
  using Value = Word;
  struct Area {
    Range range;
    std::uint8_t* memory = nullptr;
    Engine::Permission permission = Engine::Permission::read;
  };

  explicit ConcreteCpu(Engine::Listener& listener) : listener_(listener) {}

  static bool decide(bool truth) { return truth; }
  static Word choose(Word value) { return value; }
  static Word simplify(Word value) { return value; }
  static void barrier(arm64::Barrier /*kind*/) {}
  static void use_stack_pointer_if(bool /*is_used*/) {}  // the oracle checks its alignment

  [[nodiscard]] Word read(Word number, arm64::Register31 meaning) const {
    return number == 31 && meaning == arm64::Register31::zero ? 0 : registers[number];
  }
  void write(Word number, arm64::Register31 meaning, Word value) {
    if (!is_aborted && (number != 31 || meaning != arm64::Register31::zero))
      registers[number] = value;
  }
  [[nodiscard]] arm64::Flags<Word> flags() const { return nzcv; }
  void set_flags(arm64::Flags<Word> values) { nzcv = values; }
  [[nodiscard]] Word pc() const { return at; }
  void branch(Word target, arm64::Branch /*kind*/) { next = target; }
  void branch_if(bool is_taken, Word target) { next = is_taken ? target : next; }

  Word load(Word address, arm64::Access access) {
    Word value = 0;
    const std::uint8_t* place = reach(address, access, false);
    if (place == nullptr) return 0;
    listener_.on_access(address, access.size, false, 0);
    copy(&value, place, access.size);
    if (access.exclusive) monitor_ = {address, value};
    return value;
  }
  void store(Word address, arm64::Access access, Word value) {
    std::uint8_t* place = reach(address, access, true);
    if (place == nullptr) return;
    listener_.on_access(address, access.size, true, value);
    copy(place, &value, access.size);
  }
  // As in Unicorn, it reads the place, and writes the old value back if that has changed.
  Word store_exclusive(Word address, arm64::Access access, Word value) {
    const auto [watched, expected] = std::exchange(monitor_, {});
    if (watched != address) return give_up();
    const Word old = load(address, {.size = access.size, .atomic = true});
    const bool is_unchanged = old == zero_extend(expected, access.size * 8);
    store(address, access, is_unchanged ? value : old);
    return is_unchanged ? 0 : 1;
  }

  void hint(Word number) {
    constexpr Word kXpaclri = 7, kPaciasp = 25, kPacibsp = 27, kAutiasp = 29, kAutibsp = 31;
    constexpr Word kFirstAfterSigning = 32, kFirstOfBarriers = 16, kLastOfBarriers = 22;
    Word& link = registers[arm64::kLinkRegister];
    const Word plain = strip_signature(link);
    // Bit 55 tells the kernel's addresses from the user's, and bit 48 is always changed.
    const auto signature = [&] {
      return (scramble(plain, registers[arm64::kStackPointer] + (number & 2)) &
              0xff7f'0000'0000'0000) |
             (Word{1} << 48);
    };
    if (number == kPaciasp || number == kPacibsp) {
      link = link == plain ? plain ^ signature() : give_up();
    } else if (number == kAutiasp || number == kAutibsp) {
      link = link == (plain ^ signature()) ? plain : give_up();
    } else if (number == kXpaclri) {
      link = plain;
    } else if (number != 0 && number < kFirstAfterSigning &&
               (number < kFirstOfBarriers || number > kLastOfBarriers)) {
      give_up();
    }
  }
  Word system_register(Word encoding) {
    const auto found = system_registers.find(encoding);
    return found != system_registers.end() ? found->second : give_up();
  }

  const Area* area_of(Word address, Word size) {
    if (latest.range.holds(address, size)) return &latest;
    for (const Area& area : areas) {
      if (area.range.holds(address, size)) return &(latest = area);
    }
    return nullptr;
  }

  // The listener gets an exception. Unless it can play that, the run fails, and Unicorn decides.
  Word give_up() {
    if (std::exchange(is_aborted, true)) return 0;
    has_given_up = true;
    listener_.on_exception(true);
    return 0;
  }

  Registers registers{};
  arm64::Flags<Word> nzcv{};
  Word at = 0, next = 0;
  bool is_aborted = false;  // the instruction then changes nothing more
  bool has_given_up = false;
  std::vector<Area> areas;
  Area latest;
  std::map<Word, Word> system_registers;

 private:
  // A copy of a constant size needs no call.
  static void copy(void* to, const void* from, unsigned size) {
    size == sizeof(Word) ? std::memcpy(to, from, sizeof(Word)) : std::memcpy(to, from, size);
  }

  std::uint8_t* reach(Word address, arm64::Access access, bool writes) {
    const bool must_be_aligned =
        access.atomic || access.exclusive || access.acquire || access.release;
    if (must_be_aligned && address % access.size != 0) give_up();
    if (is_aborted) return nullptr;
    const Area* area = area_of(address, access.size);
    if (area != nullptr && (!writes || area->permission == Engine::Permission::write))
      return area->memory + (address - area->range.start);
    // Unicorn does an access that crosses the end of a mapping in pieces.
    if (area == nullptr &&
        (area_of(address, 1) != nullptr || area_of(address + access.size - 1, 1) != nullptr))
      has_given_up = true;
    is_aborted = true;
    listener_.on_forbidden_access(address, access.size, writes);
    return nullptr;
  }

  Engine::Listener& listener_;
  std::pair<Word, Word> monitor_;  // the address and value of the last exclusive load
};

// For each value of a word's top bits, the first encoding that can have it.
constexpr unsigned kDecodedBits = 11;
const auto kFirstEncodings = []() noexcept {
  constexpr const auto& kAll = arm64::kEncodings<ConcreteCpu>;
  std::array<std::uint8_t, 1 << kDecodedBits> first{};
  for (std::uint32_t top = 0; top < first.size(); ++top) {
    while (first[top] < kAll.size() &&
           (((top << (32 - kDecodedBits)) ^ kAll[first[top]].value) & kAll[first[top]].mask) >>
                   (32 - kDecodedBits) !=
               0)
      ++first[top];
  }
  return first;
}();

// Branches, traps and reads of system registers, which are one group with hints and barriers.
constexpr bool ends_block(std::uint32_t word) {
  return (word & 0x1c000000) == 0x14000000 && (word & 0xffffe000) != 0xd5032000;
}

class ConcreteEngine final : public Engine {
 public:
  explicit ConcreteEngine(Listener& listener) : listener_(listener), cpu_(listener) {}

  void map(Range range, std::uint8_t* memory, Permission permission) override {
    cpu_.areas.push_back({range, memory, permission});
  }
  void unmap(Range range) override {
    std::erase_if(cpu_.areas,
                  [&](const ConcreteCpu::Area& each) { return each.range.start == range.start; });
    cpu_.latest = {};
  }
  void forget_code(Range /*range*/) override {}

  void run(Word address) override {
    is_stopped_ = cpu_.is_aborted = false;
    for (cpu_.at = address; !is_stopped_ && !cpu_.is_aborted && run_block();) {
    }
  }
  void stop() override { is_stopped_ = true; }
  bool has_given_up() override { return std::exchange(cpu_.has_given_up, false); }

  [[nodiscard]] Word pc() const override { return cpu_.at; }
  [[nodiscard]] Word read(unsigned number) const override { return cpu_.registers[number]; }
  [[nodiscard]] Registers read_all() const override { return cpu_.registers; }
  [[nodiscard]] Word flags() const override {
    const auto [negative, zero, carry, overflow] = cpu_.nzcv;
    return Word{(negative ? 8U : 0) | (zero ? 4U : 0) | (carry ? 2U : 0) | (overflow ? 1U : 0)}
           << 28;
  }
  void write(unsigned first, std::span<const Word> values) override {
    std::ranges::copy(values, cpu_.registers.begin() + first);
  }
  void set_flags(Word nzcv) override {
    const auto bit = [&](unsigned number) { return field(nzcv, number, 1) != 0; };
    cpu_.nzcv = {bit(31), bit(30), bit(29), bit(28)};
  }
  void set_system_register(Word encoding, Word value) override {
    cpu_.system_registers[encoding] = value;
  }

 private:
  // False where there is no code.
  bool run_block() {
    constexpr Word kPageSize = 4096;
    const ConcreteCpu::Area* area = cpu_.area_of(cpu_.at, 4);
    if (area == nullptr || area->permission != Permission::execute) return false;
    if (cpu_.at % 4 != 0) return cpu_.give_up() != 0;
    const auto* words =
        reinterpret_cast<const std::uint32_t*>(area->memory + (cpu_.at - area->range.start));
    const Word most = (kPageSize - (cpu_.at % kPageSize)) / 4;
    Word count = 1;
    while (count < most && !ends_block(words[count - 1])) ++count;
    listener_.on_block(cpu_.at, count * 4);
    for (const std::uint32_t word : std::span(words, count)) {
      if (is_stopped_) break;
      cpu_.next = cpu_.at + 4;
      const arm64::Outcome outcome = execute(word);
      if (outcome != arm64::Outcome::done && outcome != arm64::Outcome::reserved) cpu_.give_up();
      if (cpu_.is_aborted) break;
      cpu_.at = cpu_.next;
    }
    return true;
  }

  arm64::Outcome execute(std::uint32_t word) {
    for (const auto& encoding : std::span(arm64::kEncodings<ConcreteCpu>)
                                    .subspan(kFirstEncodings[word >> (32 - kDecodedBits)])) {
      if ((word & encoding.mask) != encoding.value) continue;
      arm64::Operands<ConcreteCpu> operands{cpu_, word};
      return encoding.run(operands);
    }
    return arm64::Outcome::unknown;
  }

  Listener& listener_;
  ConcreteCpu cpu_;
  bool is_stopped_ = false;
};

}  // namespace

std::unique_ptr<Engine> open_concrete_engine(Engine::Listener& listener) {
  return std::make_unique<ConcreteEngine>(listener);
}

}  // namespace jitcheck::emulator
