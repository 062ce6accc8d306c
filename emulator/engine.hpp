// What the emulators need of a CPU that runs arm64 code.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>

#include "arm64/machine.hpp"

namespace jitcheck::emulator {

using Registers = std::array<Word, arm64::kRegisterCount>;  // x0 to x30, then SP

// A kernel address without its signature.
constexpr Word strip_signature(Word address) {
  return field(address, 55, 1) != 0 ? address | ~mask_of(48) : address;
}

// Unicorn never reuses its translation buffer, and crashes when that first fills. A new engine
// after this much code keeps well clear of that, and keeps the process small.
constexpr Word kCodeBytesPerEngine = 4 << 20;

class Engine {
 public:
  // Exceptions cannot pass through Unicorn, so these must not throw.
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void on_block(Word address, Word size) = 0;
    virtual void on_instruction(Word address) = 0;
    virtual void on_access(Word address, unsigned size, bool writes, Word value) = 0;
    // The run ends after these two.
    virtual void on_forbidden_access(Word address, unsigned size, bool writes) = 0;
    virtual void on_exception(bool is_undefined_instruction) = 0;
  };

  enum class Permission : std::uint8_t { read, write, execute };

  enum class Kind : std::uint8_t {
    // jitcheck's own A64 semantics, on machine words. It has nothing to translate, and so is far
    // faster on code that runs only a few times. But only Unicorn may find a case wrong.
    concrete,
    unicorn,
    tracing,  // Unicorn at half its speed, and the only one that calls on_instruction()
  };

  static std::unique_ptr<Engine> open(Kind kind, Listener& listener);

  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  virtual void map(Range range, std::uint8_t* memory, Permission permission) = 0;
  virtual void unmap(Range range) = 0;
  // Unicorn does not notice code that changes behind its back.
  virtual void forget_code(Range range) = 0;

  // Until stop(), a fault or an exception.
  virtual void run(Word address) = 0;
  virtual void stop() = 0;
  // Whether, since this was last asked, an exception has stood for something that it cannot run.
  virtual bool has_given_up() { return false; }

  [[nodiscard]] virtual Word pc() const = 0;
  [[nodiscard]] virtual Word read(unsigned number) const = 0;
  [[nodiscard]] virtual Registers read_all() const = 0;
  [[nodiscard]] virtual Word flags() const = 0;
  virtual void write(unsigned first, std::span<const Word> values) = 0;
  virtual void set_flags(Word nzcv) = 0;
  // By bits 20 to 5 of its MRS.
  virtual void set_system_register(Word encoding, Word value) = 0;
};

// In the files of those names.
std::unique_ptr<Engine> open_concrete_engine(Engine::Listener& listener);
std::unique_ptr<Engine> open_unicorn_engine(Engine::Listener& listener, bool reports_instructions);

inline std::unique_ptr<Engine> Engine::open(Kind kind, Listener& listener) {
  return kind == Kind::concrete ? open_concrete_engine(listener)
                                : open_unicorn_engine(listener, kind == Kind::tracing);
}

}  // namespace jitcheck::emulator
