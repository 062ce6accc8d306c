// The other end of the jitcheck_host_* calls in glue/abi.h.

#include <algorithm>
#include <bit>
#include <cerrno>
#include <utility>

#include "kernel/hosted/glue/abi.h"
#include "kernel/hosted/host.hpp"
#include "kernel/hosted/log.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::host {
namespace {

constexpr std::uint8_t kUninitialized = 0x5a;

Word address_of(const void* pointer) { return canonical(std::bit_cast<Word>(pointer)); }

// BRK or UDF.
bool is_trap(std::uint32_t word) { return (word & 0xffe0001f) == 0xd4200000 || word >> 16 == 0; }

}  // namespace

// stop() leaves by siglongjmp(), which skips destructors. So each of these builds its strings in an
// earlier statement.
struct HostCalls {
  static void note(Incident::Type type, Message message) {
    running->note(type, std::move(message));
  }
  [[noreturn]] static void crash(JitError error) { running->crash(error); }
  [[noreturn]] static void crash_with_key(const char* key) {
    note(Incident::Type::crash, find_jit_error(key));
    running->stop();
  }

  static void* allocate(const Range& area, Word size, Memory::Access access, std::uint8_t filler) {
    if (running->boot_heap != nullptr && running->boot_heap->is_open)
      return running->boot_heap->allocate(size);
    const Word address = running->memory.allocate(area, size, access, filler);
    if (address == 0) {
      note(Incident::Type::exhausted,
           Message::make_verbatim(std::format("an allocation of {} more bytes", size)));
      running->stop();
    }
    if (running->writers != nullptr) running->allocators[address] = running->chain();
    return std::bit_cast<void*>(address);
  }

  static void note_text_write(Word address, Word size, CallChain chain) {
    AttachmentLog& log = running->attachments;
    if (std::ranges::none_of(log.live_text, [&](Range text) { return text.holds(address); }))
      return;
    const std::uint8_t* bytes = running->memory.on_host(address);
    log.writes.push_back({address, {bytes, bytes + size}, std::move(chain)});
  }

  static void patch_text(Word address, Word value, Word size, bool flushes) {
    const Memory& memory = running->memory;
    if (address % size != 0 && size == 4) crash(JitError::misaligned_patch);
    if (!is_text(address) || !memory.allows(Memory::Access::read, address, size))
      crash(JitError::out_of_bounds_patch);
    note_text_write(address, size, running->chain());
    std::memcpy(memory.on_host(address), &value, size);
    if (flushes) memory.flush(address, address + size);
    if (running->writers != nullptr) (*running->writers)[address] = {running->chain()};
  }

  // A WARN on the result of a call that was made to fail says no more than that.
  static void warn(bool goes_on) {
    const bool is_report = goes_on && [] {
      const CallChain& failure = running->injected_failure;
      const CallChain chain = running->chain();
      const std::size_t callers = std::max<std::size_t>(chain.size(), 1) - 1;
      return std::exchange(running->may_report_failure, false) && callers < failure.size() &&
             std::equal(chain.begin(), chain.begin() + as_signed(callers), failure.begin());
    }();
    if (!is_report) crash(JitError::warning);
  }

  static void note_injection() {
    running->injected_failure = running->chain();
    running->may_report_failure = true;
  }

  static void load(Word address) {
    if (as_signed(address) >= 0 || !running->memory.is_freed(address)) return;
    note(Incident::Type::crash, JitError::read_after_free);
    running->incident_.chain.push_back(*running->load_site);
    running->stop();
  }

  static void copy_text(Word to, Word from, Word size) {
    const Memory& memory = running->memory;
    if (!memory.allows(Memory::Access::read, to, size) ||
        (kWindow.holds(from) && !memory.allows(Memory::Access::read, from, size))) {
      crash(JitError::out_of_bounds_copy);
    }
    note_text_write(to, size, running->chain());
    std::memmove(memory.on_host(to),
                 kWindow.holds(from) ? memory.on_host(from) : std::bit_cast<void*>(from), size);
    memory.flush(to, to + size);  // as the kernel's text patching does
    for (Word offset = 0; running->writers != nullptr && offset < size; offset += 4) {
      if (auto writer = running->writers->extract(from + offset)) {
        (*running->writers)[to + offset] = std::move(writer.mapped());
      }
    }
  }

  [[noreturn]] static void unsupported(const char* what) {
    note(Incident::Type::unsupported, Message::make_verbatim(what));
    running->stop();
  }

  static void log(const char* format, const jitcheck_log_arguments& arguments) {
    running->last_log = {Incident::Type::log, Message::make_verbatim(format_log(format, arguments)),
                         running->chain()};
  }

  static void note_fault_report() { running->fault_reporter = running->chain(); }

  static void loop() {
    if (--running->loop_turns_ != 0) return;
    note(Incident::Type::hang, JitError::timeout);
    running->stop();
  }

  static bool is_of_boot(const void* memory) {
    return as_signed(address_of(memory)) > 0 && running->boot_heap != nullptr &&
           running->boot_heap->holds(memory);
  }

  template <class Item>
  static const Item* readable(Word address) {
    return as_signed(address) < 0
               ? reinterpret_cast<const Item*>(running->memory.on_host(canonical(address)))
               : std::bit_cast<const Item*>(address);
  }

  static void begin_rewriting() {
    if (running->rewrites != nullptr && !std::exchange(running->rewrites->has_begun, true))
      running->loop_turns_ = running->loop_turns_of_rewrites;
  }

  static void note_error(int error) {
    if (running->rewrites == nullptr) return;
    running->rewrites->error = running->chain();
    running->rewrites->has_range_error |= error == -ERANGE;
  }

  static CallChain chain_if_recorded() {
    return running->rewrites->records_lines() ? running->chain() : CallChain{};
  }

  // The JIT would look its target up outside its tables.
  static void note_patch(Word offset, Word slots, Word count) {
    const auto stray = running->rewrites->patch(offset, {readable<bpf::Slot>(slots), count}, slots,
                                                chain_if_recorded());
    if (!stray) return;
    note(Incident::Type::crash, JitError::out_of_bounds_jump);
    if (running->rewrites->records_lines())
      running->incident_.chain = running->rewrites->maker_of(offset + *stray);
    running->stop();
  }

  static void note_slot_store(Word address, std::uint32_t site) {
    RewriteLog& log = *running->rewrites;
    CallChain chain = running->chain();
    chain.push_back(site);
    log.note_store(address, log.program_pointer != 0 ? *readable<Word>(log.program_pointer) : 0,
                   std::move(chain));
  }

  static bool is_on_stack(Word address, Word size) {
    const Word stack_bottom = address_of(__builtin_frame_address(0));
    return Range{stack_bottom, running->stack_top_ - stack_bottom}.holds(address, size);
  }

  static bool may_store(Word address, Word size) {
    return is_on_stack(address, size) ||
           running->memory.allows(Memory::Access::write, address, size) ||
           (running->boot_heap != nullptr && running->boot_heap->is_open) ||
           std::ranges::any_of(running->variables,
                               [&](Range each) { return each.holds(address, size); });
  }

  // Nearly every store is of this kind, and is through in a few instructions.
  static bool is_plain_store(Word address, Word size) {
    return running->writers == nullptr &&
           (is_on_stack(address, size) ||
            (kHeap.holds(address) && running->memory.allows(Memory::Access::write, address, size)));
  }

  [[gnu::noinline]] static void store(Word address, Word size, std::uint32_t site) {
    if (size != 0 && !may_store(address, size)) {
      note(Incident::Type::crash, running->memory.is_freed(address)
                                      ? JitError::write_after_free
                                      : JitError::out_of_bounds_write);
      running->incident_.chain.push_back(site);
      running->incident_.fault_address = address;
      running->stop();
    }
    if (is_text(address) && !running->attachments.live_text.empty()) {
      CallChain chain = running->chain();
      chain.push_back(site);
      note_text_write(address, size, std::move(chain));
    }
    if (running->writers != nullptr && running->rewrites != nullptr && size <= sizeof(bpf::Slot))
      note_slot_store(address, site);
    if (running->writers != nullptr && size == 4 && kWindow.holds(address)) {
      ((*running->writers)[address] = {running->chain(), running->moment}).chain.push_back(site);
    }
  }
};

extern "C" {

void* jitcheck_host_allocate(unsigned long size, int zeroed) {
  return HostCalls::allocate(kHeap, size, Memory::Access::write, zeroed != 0 ? 0 : kUninitialized);
}

void* jitcheck_host_allocate_text(unsigned long size, int writable) {
  return HostCalls::allocate(running->text, size,
                             writable != 0 ? Memory::Access::write : Memory::Access::read,
                             kUninitialized);
}

void* jitcheck_host_allocate_percpu(unsigned long size) {
  return HostCalls::allocate(kPerCpu, size, Memory::Access::write, 0);
}

void* jitcheck_host_place(unsigned long address, unsigned long size) {
  running->memory.place({address, size}, Memory::Access::write);
  return std::bit_cast<void*>(address);
}

unsigned long jitcheck_host_size_of(const void* memory) {
  return HostCalls::is_of_boot(memory)
             ? running->boot_heap->size_of(memory)
             : running->memory.allocation_holding(address_of(memory)).size;
}

void* jitcheck_host_image_holding(const void* code) {
  const Range image = running->memory.allocation_holding(address_of(code));
  if (image.size == 0) HostCalls::crash(JitError::free_without_image);
  return std::bit_cast<void*>(image.start);
}

void jitcheck_host_free(const void* memory) {
  if (HostCalls::is_of_boot(memory)) return running->boot_heap->release(memory);
  if (memory != nullptr && !running->memory.release(address_of(memory))) {
    HostCalls::crash(running->memory.is_freed(address_of(memory)) ? JitError::double_free
                                                                  : JitError::invalid_free);
  }
}

void jitcheck_host_copy_text(void* text, const void* from, unsigned long size) {
  HostCalls::copy_text(address_of(text), address_of(from), size);
}

void jitcheck_host_note_releases(const void* memory, unsigned int allowed) {
  if (!HostCalls::is_of_boot(memory)) running->memory.limit_releases(address_of(memory), allowed);
}

void jitcheck_host_note_release(const void* memory, unsigned int used) {
  const Memory& all = running->memory;
  const Word address = address_of(memory);
  if (!all.allows_release(address, used)) HostCalls::crash(JitError::mismatched_free);
  const Range image = all.allocation_holding(address);
  // The allocator frees as much as the header says.
  if ((used == JITCHECK_FREE_IMAGE || used == JITCHECK_FREE_PACKED) && image.size != 0 &&
      all.word_at(image.start) != image.size)
    HostCalls::crash(JitError::wrong_image_header_size);
}

void jitcheck_host_note_filled(const void* image, unsigned long size, int is_new) {
  for (Word offset = 0; offset < size; offset += 4) {
    if (!is_trap(running->memory.word_at(address_of(image) + offset)))
      HostCalls::crash(is_new != 0 ? JitError::new_image_not_filled
                                   : JitError::freed_image_not_filled);
  }
}

void jitcheck_host_note_locked(const void* image) { running->memory.lock(address_of(image)); }

void jitcheck_host_note_fault_report() { HostCalls::note_fault_report(); }

void jitcheck_host_note_flushed(unsigned long start, unsigned long end) {
  running->memory.flush(start, end);
}

void jitcheck_host_log(const char* format, const jitcheck_log_arguments* arguments) {
  HostCalls::log(format, *arguments);
}
int jitcheck_host_format(char* buffer, unsigned long size, const char* format, void* arguments) {
  const std::string text = format_list(format, arguments, HostCalls::readable<char>);
  if (size != 0) {
    char* place = const_cast<char*>(HostCalls::readable<char>(address_of(buffer)));
    place[text.copy(place, size - 1)] = 0;
  }
  return static_cast<int>(text.size());
}

unsigned long jitcheck_host_function_address(unsigned long function) {
  if (as_signed(function) < 0) return function;
  const auto found = running->function_addresses.find(function);
  return found != running->function_addresses.end() ? found->second
                                                    : bpf::helper_address(bpf::kLastFunctionId);
}

unsigned long jitcheck_host_symbol_address(const char* name) {
  const std::string_view text = HostCalls::readable<char>(address_of(name));
  if (const auto* others = running->other_functions) {
    if (const auto found = others->symbols.find(text); found != others->symbols.end())
      return found->second.start;
  }
  const auto found = running->kfunc_addresses.find(text);
  return found != running->kfunc_addresses.end() ? found->second
                                                 : bpf::helper_address(bpf::kLastFunctionId);
}

int jitcheck_host_may_fail() {
  return running->attachments.is_attaching ||
                 (running->rewrites != nullptr && running->rewrites->has_begun)
             ? 1
             : 0;
}

void jitcheck_host_fail(const char* what_it_does) { HostCalls::crash_with_key(what_it_does); }

void jitcheck_host_note_injection() { HostCalls::note_injection(); }

void jitcheck_host_patch_text(void* text, unsigned long value, unsigned long size, int flushes) {
  HostCalls::patch_text(address_of(text), value, size, flushes != 0);
}

void jitcheck_host_protect_text(unsigned long start, unsigned long size, int writable) {
  running->memory.protect_text({start, size},
                               writable != 0 ? Memory::Access::write : Memory::Access::read);
}

void jitcheck_host_free_text(const void* text, unsigned long size) {
  const Range allocation = running->memory.allocation_holding(address_of(text));
  if (allocation.size != 0 && allocation.size != size)
    HostCalls::crash(JitError::wrong_trampoline_size);
  jitcheck_host_note_release(text, JITCHECK_FREE_TRAMPOLINE);
  jitcheck_host_free(text);
}

int jitcheck_host_trace(const void* function, const void* trampoline) {
  if (!kTargetText.holds(address_of(function))) return 0;
  running->attachments.tracer = address_of(trampoline);
  return 1;
}

void jitcheck_host_note_trampoline(const void* description, const void* code) {
  running->attachments.trampolines[address_of(code)] = std::bit_cast<Word>(description);
}

unsigned long jitcheck_host_text_address(unsigned long address) {
  return running->text_address(address);
}

void jitcheck_host_load(const void* address) { HostCalls::load(address_of(address)); }
void jitcheck_host_note_rewriting() { HostCalls::begin_rewriting(); }
void jitcheck_host_note_error(int error) { HostCalls::note_error(error); }

void jitcheck_host_note_verifier(const void* program_pointer, unsigned long slots_offset) {
  running->rewrites->program_pointer = address_of(program_pointer);
  running->rewrites->slots_offset = slots_offset;
}

void jitcheck_host_note_patch(unsigned long offset, const void* slots, unsigned long count,
                              int sets_count) {
  HostCalls::note_patch(offset, address_of(slots), count);
  if (sets_count != 0) running->rewrites->note_count(offset, count);
}

void jitcheck_host_note_removal(unsigned long offset, unsigned long count) {
  running->rewrites->remove(offset, count, HostCalls::chain_if_recorded());
}
void jitcheck_host_note_compiling(unsigned long function, unsigned long slot_count) {
  running->rewrites->start_function(function, slot_count);
}

void jitcheck_host_warn(int goes_on) { HostCalls::warn(goes_on != 0); }
void jitcheck_host_unsupported(const char* what) { HostCalls::unsupported(what); }

void jitcheck_host_loop() { HostCalls::loop(); }

void jitcheck_host_fill(void* local, unsigned long size) {
  std::memset(local, running->local_filler, size);
}

void jitcheck_host_pause(const void* frame, const void* stack) {
  const Word pc = address_of(__builtin_return_address(0));
  ++running->moment;
  if (running->on_pause)
    running->on_pause({pc, address_of(frame), address_of(stack), running->moment});
}

void jitcheck_host_store(const void* address, unsigned long size, unsigned int site) {
  if (!HostCalls::is_plain_store(address_of(address), size))
    HostCalls::store(address_of(address), size, site);
}

}  // extern "C"

}  // namespace jitcheck::host
