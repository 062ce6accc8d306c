#include "solver/pieces/replay.hpp"

#include "arm64/disassembly.hpp"
#include "bpf/case/environment.hpp"
#include "emulator/engine.hpp"
#include "support/format.hpp"

namespace jitcheck::solver {
namespace {

// A machine with only the pages that it has been given bytes in.
class BareMachine : private emulator::Engine::Listener {
 public:
  struct Touch {
    Range bytes;
    bool writes = false;
  };

  explicit BareMachine(Range code) : code_(code) {}

  std::uint8_t& byte(
      Word address, emulator::Engine::Permission permission = emulator::Engine::Permission::write) {
    const Word start = address - (address % bpf::kPageSize);
    const auto [page, is_new] = pages_.try_emplace(start, bpf::kPageSize, 0);
    if (is_new) engine->map({start, bpf::kPageSize}, page->second.data(), permission);
    return page->second[address - start];
  }

  // Returns where control has gone, unless it has ended within the code.
  std::optional<Word> run() {
    engine->run(code_.start);
    return code_.holds(engine->pc()) ? std::nullopt : std::optional(engine->pc());
  }

  std::vector<Touch> touches;

 private:
  static constexpr unsigned kMostSteps = 1000;

  void on_block(Word /*address*/, Word /*size*/) override {}
  void on_instruction(Word address) override {
    if (!code_.holds(address) || ++steps_ == kMostSteps) engine->stop();
  }
  void on_access(Word address, unsigned size, bool writes, Word /*value*/) override {
    touches.push_back({{address, size}, writes});
  }
  void on_forbidden_access(Word address, unsigned size, bool writes) override {
    on_access(address, size, writes, 0);
  }
  void on_exception(bool /*is_undefined_instruction*/) override {}

  Range code_;
  unsigned steps_ = 0;
  std::map<Word, bpf::Bytes> pages_;

 public:
  // It is closed before its pages go.
  std::unique_ptr<emulator::Engine> engine =
      emulator::Engine::open(emulator::Engine::Kind::tracing, *this);
};

std::string name_of_holder(unsigned number, const Conventions& conventions) {
  const auto* holder = std::ranges::find(conventions.registers, number);
  return holder != conventions.registers.end()
             ? std::format("r{}", holder - conventions.registers.begin())
             : arm64::register_name(number);
}

std::optional<Difference> compare_memory(const Sequence& sequence, const Model& model,
                                         BareMachine& machine) {
  const SharedMemory& memory = sequence.memory();
  for (const auto& [bytes, writes] : machine.touches) {
    for (Word address = bytes.start; address != bytes.end(); ++address) {
      if (std::ranges::none_of(
              sequence.source().memory.accesses(), [&](const MemorySide::Access& own) {
                return (own.writes || !writes) &&
                       Range{model(memory.address_of(own.place)), own.size}.holds(address);
              }))
        return Difference{std::format("no {} at {:#x}", writes ? "store" : "load", address),
                          std::format("a {} of {} at {:#x}", writes ? "store" : "load",
                                      counted(bytes.size, "byte"), bytes.start)};
    }
  }
  std::map<Word, Word> stored;
  for (const SharedMemory::Byte& byte : sequence.source().memory.writes())
    stored[model(memory.address_of(byte.place))] = model(byte.value);
  for (const auto& [address, value] : stored) {
    if (machine.byte(address) != value)
      return Difference{std::format("the byte at {:#x} = {:#x}", address, value),
                        std::format("the byte at {:#x} = {:#x}", address, machine.byte(address))};
  }
  return std::nullopt;
}

}  // namespace

void prefer_accesses_in(Range memory, const Sequence& sequence, Path& path) {
  for (const MemorySide::Access& access : sequence.source().memory.accesses())
    path.prefer(less_unsigned(sequence.memory().address_of(access.place) - memory.start,
                              memory.size - access.size));
}

std::optional<Difference> replay_words(const Sequence& sequence, const Model& model,
                                       const Code& code, Range words, Term next,
                                       const Leeway& leeway) {
  const Word start = model(code.address_of(words.start));
  BareMachine machine({start, words.size * 4});
  // With one more word, which is zero, there is a page even for no code.
  for (Word byte = 0; byte < (words.size + 1) * 4; ++byte)
    machine.byte(start + byte, emulator::Engine::Permission::execute) =
        byte / 4 < words.size ? model(code.words[words.start + (byte / 4)]) >> (byte % 4 * 8) : 0;
  const SharedMemory& memory = sequence.memory();
  for (const SharedMemory::Byte& byte : sequence.source().memory.writes())
    machine.byte(model(memory.address_of(byte.place)));
  for (const SharedMemory::Byte& byte : memory.bytes())
    machine.byte(model(memory.address_of(byte.place))) = model(byte.value);

  const Relation& relation = sequence.relation();
  emulator::Registers before{}, expected{};
  for (std::size_t cell = 0; cell < relation.registers.cells().size(); ++cell) {
    const Word number = model(relation.registers.cells()[cell].number);
    before.at(number) = model(relation.registers.cells()[cell].initial);
    expected.at(number) = model(sequence.source().value_in(cell));
  }
  Word nzcv = 0;
  const auto& [negative, zero, carry, overflow] = relation.flags_before;
  for (const Condition& flag : {negative, zero, carry, overflow})
    nzcv = (nzcv << 1) | model(flag.bit());
  machine.engine->write(0, before);
  machine.engine->set_flags(nzcv << 28);
  const std::optional<Word> left_for = machine.run();

  auto in_memory = compare_memory(sequence, model, machine);
  if (left_for != model(next) && (left_for || !in_memory)) {
    const auto goes_to = [&](Word address) {
      return std::format("control goes on at word {}", as_signed(address - start) / 4);
    };
    return Difference{goes_to(model(next)),
                      left_for ? goes_to(*left_for) : "the code traps, or never ends"};
  }
  const emulator::Registers actual = machine.engine->read_all();
  for (unsigned number = 0; left_for && number < actual.size(); ++number) {
    if (actual[number] == expected[number] || model.holds(relation.is_free(number, leeway)))
      continue;
    const std::string name = name_of_holder(number, relation.conventions());
    return Difference{std::format("{} = {:#x}", name, expected[number]),
                      std::format("{} = {:#x}", name, actual[number])};
  }
  return in_memory;
}

std::string describe_state(const Relation& relation, const Model& model) {
  std::vector<std::string> values;
  for (unsigned reg = 0; reg < bpf::kRegisterCount; ++reg) {
    for (const RegisterFile::Cell& cell : relation.registers.cells()) {
      if (reg != bpf::kFramePointer && relation.conventions().registers[reg] == model(cell.number))
        values.push_back(std::format("r{} = {:#x}", reg, model(cell.initial)));
    }
  }
  return values.empty() ? "any state" : join(values, ", ");
}

std::string list_words(const Code& code, Range words, const Model& model) {
  std::string text;
  for (const Term& term : std::span(code.words).subspan(words.start, words.size)) {
    const auto word = static_cast<std::uint32_t>(model(term));
    text += std::format("\n  {:08x}  {}", word, arm64::disassemble(word));
  }
  return text.empty() ? "\n  (no code)" : text;
}

}  // namespace jitcheck::solver
