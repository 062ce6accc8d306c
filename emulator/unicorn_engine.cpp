// Owns one Unicorn engine. No other file sees Unicorn.
#include <unicorn/unicorn.h>

#include "emulator/engine.hpp"
#include "support/error.hpp"
#include "support/mapping.hpp"

namespace jitcheck::emulator {
namespace {

using Listener = Engine::Listener;

void check(uc_err error, const char* action) {
  if (error != UC_ERR_OK) throw ToolError("Unicorn cannot {}: {}", action, uc_strerror(error));
}

int register_id(unsigned number) {
  if (number == arm64::kStackPointer) return UC_ARM64_REG_SP;
  if (number == arm64::kLinkRegister) return UC_ARM64_REG_X30;
  if (number == arm64::kFrameRegister) return UC_ARM64_REG_X29;
  return UC_ARM64_REG_X0 + static_cast<int>(number);
}

Word read_id(uc_engine* unicorn, int id) {
  Word value = 0;
  uc_reg_read(unicorn, id, &value);
  return value;
}

Listener& listener_at(void* data) { return *static_cast<Listener*>(data); }

void block_hook(uc_engine* /*unicorn*/, std::uint64_t address, std::uint32_t size, void* data) {
  listener_at(data).on_block(address, size);
}

void code_hook(uc_engine* /*unicorn*/, std::uint64_t address, std::uint32_t /*size*/, void* data) {
  listener_at(data).on_instruction(address);
}

void memory_hook(uc_engine* /*unicorn*/, uc_mem_type type, std::uint64_t address, int size,
                 std::int64_t value, void* data) {
  listener_at(data).on_access(address, size, type == UC_MEM_WRITE, zero_extend(value, size * 8));
}

bool invalid_memory_hook(uc_engine* /*unicorn*/, uc_mem_type type, std::uint64_t address, int size,
                         std::int64_t /*value*/, void* data) {
  listener_at(data).on_forbidden_access(address, size,
                                        type == UC_MEM_WRITE_UNMAPPED || type == UC_MEM_WRITE_PROT);
  return false;
}

void interrupt_hook(uc_engine* unicorn, std::uint32_t number, void* data) {
  constexpr std::uint32_t kPrefetchAbort = 3;  // QEMU's numbers
  constexpr std::uint32_t kDataAbort = 4;
  listener_at(data).on_exception(number != kPrefetchAbort && number != kDataAbort);
  uc_emu_stop(unicorn);
}

class UnicornEngine final : public Engine {
 public:
  UnicornEngine(Listener& listener, bool reports_instructions);
  ~UnicornEngine() override;

  void map(Range range, std::uint8_t* memory, Permission permission) override;
  void unmap(Range range) override;
  void forget_code(Range range) override;
  void run(Word address) override;
  void stop() override;
  [[nodiscard]] Word pc() const override;
  [[nodiscard]] Word read(unsigned number) const override;
  [[nodiscard]] Registers read_all() const override;
  [[nodiscard]] Word flags() const override;
  void write(unsigned first, std::span<const Word> values) override;
  void set_flags(Word nzcv) override;
  void set_system_register(Word encoding, Word value) override;

 private:
  void enable_pointer_authentication();

  uc_engine* unicorn_ = nullptr;
};

UnicornEngine::UnicornEngine(Listener& listener, bool reports_instructions) {
  // Unicorn ends the process with status 1 if it cannot map its buffer for translations, so this
  // first makes sure that there is room.
  constexpr std::size_t kUnicornBytes = (1024 + 64) << 20;
  {
    const Mapping room(kUnicornBytes);
  }
  check(uc_open(UC_ARCH_ARM64, UC_MODE_ARM, &unicorn_), "start");
  check(uc_ctl_set_cpu_model(unicorn_, UC_CPU_ARM64_MAX), "choose a CPU");
  enable_pointer_authentication();
  const auto add_hook = [&](int type, auto* callback) {
    uc_hook hook = 0;
    check(uc_hook_add(unicorn_, &hook, type, reinterpret_cast<void*>(callback), &listener, 1, 0),
          "add a hook");
  };
  add_hook(UC_HOOK_BLOCK, block_hook);
  // A hook on all memory also makes Unicorn keep the PC exact at each access.
  add_hook(UC_HOOK_MEM_READ | UC_HOOK_MEM_WRITE, memory_hook);
  add_hook(UC_HOOK_MEM_READ_INVALID | UC_HOOK_MEM_WRITE_INVALID, invalid_memory_hook);
  add_hook(UC_HOOK_INTR, interrupt_hook);
  if (reports_instructions) add_hook(UC_HOOK_CODE, code_hook);
}

UnicornEngine::~UnicornEngine() { uc_close(unicorn_); }

void UnicornEngine::map(Range range, std::uint8_t* memory, Permission permission) {
  const std::uint32_t flags = UC_PROT_READ | (permission == Permission::write ? UC_PROT_WRITE : 0) |
                              (permission == Permission::execute ? UC_PROT_EXEC : 0);
  check(uc_mem_map_ptr(unicorn_, range.start, range.size, flags, memory), "map memory");
}

void UnicornEngine::unmap(Range range) {
  check(uc_mem_unmap(unicorn_, range.start, range.size), "unmap memory");
}

void UnicornEngine::forget_code(Range range) {
  if (range.size != 0)
    check(uc_ctl_remove_cache(unicorn_, range.start, range.end()), "drop translations");
}

void UnicornEngine::run(Word address) { uc_emu_start(unicorn_, address, 0, 0, 0); }

void UnicornEngine::stop() { uc_emu_stop(unicorn_); }

Word UnicornEngine::pc() const { return read_id(unicorn_, UC_ARM64_REG_PC); }
Word UnicornEngine::flags() const { return read_id(unicorn_, UC_ARM64_REG_NZCV); }
Word UnicornEngine::read(unsigned number) const { return read_id(unicorn_, register_id(number)); }

Registers UnicornEngine::read_all() const {
  Registers values{};
  std::array<int, arm64::kRegisterCount> ids{};
  std::array<void*, arm64::kRegisterCount> places{};
  for (unsigned number = 0; number < ids.size(); ++number) {
    ids[number] = register_id(number);
    places[number] = &values[number];
  }
  uc_reg_read_batch(unicorn_, ids.data(), places.data(), ids.size());
  return values;
}

void UnicornEngine::write(unsigned first, std::span<const Word> values) {
  for (const Word& value : values) uc_reg_write(unicorn_, register_id(first++), &value);
}

void UnicornEngine::set_flags(Word nzcv) { uc_reg_write(unicorn_, UC_ARM64_REG_NZCV, &nzcv); }

void UnicornEngine::set_system_register(Word encoding, Word value) {
  const auto part = [&](unsigned lowest, unsigned bits) {
    return static_cast<std::uint32_t>(field(encoding, lowest, bits));
  };
  uc_arm64_cp_reg reg{.crn = part(7, 4),
                      .crm = part(3, 4),
                      .op0 = part(14, 2),
                      .op1 = part(11, 3),
                      .op2 = part(0, 3),
                      .val = value};
  check(uc_reg_write(unicorn_, UC_ARM64_REG_CP_REG, &reg), "set a system register");
}

void UnicornEngine::enable_pointer_authentication() {
  constexpr std::array<std::pair<Word, Word>, 6> kSettings{{
      {0xf088, 0x3'0401},  // SCR_EL3: API, APK, RW, NS
      // HCR_EL2: API, APK. With RW too, kernel addresses would be out of range while the MMU is
      // off.
      {0xe088, 0x300'0000'0000},
      {0xc102, 0x10'0010},              // TCR_EL1: addresses of 48 bits
      {0xc108, 0x1234'5678'9abc'def1},  // APIAKeyLo_EL1
      {0xc10a, 0x0fed'cba9'8765'4321},  // APIBKeyLo_EL1
      {0xc080, 0xc0c5'0838},            // SCTLR_EL1: EnIA, EnIB, and its bits at reset
  }};
  for (const auto& [encoding, value] : kSettings) set_system_register(encoding, value);
  // Unicorn takes note of them only when the guest writes a system register.
  constexpr std::uint32_t kWrite = 0xd518d09f;  // msr tpidr_el1, xzr
  constexpr Range kPage{0x1000, 0x1000};
  check(uc_mem_map(unicorn_, kPage.start, kPage.size, UC_PROT_ALL), "map memory");
  check(uc_mem_write(unicorn_, kPage.start, &kWrite, sizeof kWrite), "write memory");
  check(uc_emu_start(unicorn_, kPage.start, kPage.start + sizeof kWrite, 0, 0),
        "run an instruction");
  forget_code(kPage);
  unmap(kPage);
}

}  // namespace

std::unique_ptr<Engine> open_unicorn_engine(Engine::Listener& listener, bool reports_instructions) {
  return std::make_unique<UnicornEngine>(listener, reports_instructions);
}

}  // namespace jitcheck::emulator
