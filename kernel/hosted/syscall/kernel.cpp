#include "kernel/hosted/syscall/kernel.hpp"

#include "bpf/loader/attachments/record.hpp"

namespace jitcheck::host {

Kernel::Kernel(HostedJit& jit, const bpf::Machine& machine, Recording recording)
    : jit_(jit), host_(jit.host_), has_far_images_(machine.far_images), recording_(recording) {
  jit.start(machine, Entry::system_call);
  library_ = jit.variant_->library;
  host_.writers = recording == Recording::lines ? &jit.writers_ : nullptr;
  jit.marks_before_.assign(library_->marks().begin(), library_->marks().end());
  const jitcheck_loader root{loader::capabilities_of({}), bpf::kCpuCount, -1};
  library_->find<decltype(jitcheck_set_loader)>("jitcheck_set_loader")(&root);
  library_->find<decltype(jitcheck_describe_attachments)>("jitcheck_describe_attachments")(&facts_);
  for (unsigned long* function : {&facts_.hold, &facts_.release})
    *function = host_.text_address(*function);

  host_.function_addresses.clear();
  host_.kfunc_addresses.clear();
  host_.other_functions = &library_->targets;
  const bpf_attr attributes = loader::no_attributes();
  std::array<Word, 2> functions{};
  auto* find_helper = library_->find<decltype(jitcheck_find_helper)>("jitcheck_find_helper");
  run([&] { find_helper(&attributes, loader::kReportingHelper, functions.data()); });
  host_.function_addresses[functions[0]] = bpf::helper_address(loader::kReportingHelper);
}

void Kernel::run(const std::function<void()>& call) {
  constexpr std::uint64_t kTurns = 10'000'000;
  if (const auto incident = host_.run(call, kTurns)) throw KernelStopped(jit_.explain(*incident));
}

void Kernel::run_freeing(const std::function<void()>& call) {
  run(call);
  if (host_.last_log) complaint_ = jit_.complaint_in(*host_.last_log);
}

long Kernel::bpf(int command, bpf_attr attributes, Word place) {
  auto* call = library_->find<decltype(jitcheck_bpf)>("jitcheck_bpf");
  const bool loads = command == BPF_PROG_LOAD;
  if (loads && recording_ == Recording::log) {
    log_.assign(1 << 16, 0);
    attributes.log_level = 1;
    attributes.log_buf = std::bit_cast<Word>(log_.data());
    attributes.log_size = log_.size();
  }
  RewriteLog rewrites(loads ? attributes.insn_cnt : 0, false);
  host_.rewrites = loads ? &rewrites : nullptr;
  host_.loop_turns_of_rewrites = 10'000'000;
  host_.attachments.is_attaching = command == BPF_LINK_CREATE || command == BPF_MAP_UPDATE_ELEM;
  long result = 0;
  const auto incident = host_.run(
      [&] { result = call(command, std::bit_cast<Word>(&attributes), sizeof attributes, place); },
      host_.loop_turns_of_rewrites);
  host_.rewrites = nullptr;
  host_.attachments.is_attaching = false;
  if (incident) throw KernelStopped(jit_.explain(*incident));
  has_accepted_ = rewrites.has_begun;
  return result;
}

void Kernel::close(int descriptor) {
  auto* call = library_->find<decltype(jitcheck_close)>("jitcheck_close");
  run_freeing([&] { call(descriptor); });
}

Word Kernel::place(const void* bytes, std::size_t size) {
  const auto* first = static_cast<const char*>(bytes);
  return std::bit_cast<Word>(user_memory_.emplace_back(first, first + size).data());
}

loader::KernelLayout Kernel::layout() const {
  return {facts_.operations_size, facts_.operations_offset,
          library_->find<decltype(jitcheck_page_size)>("jitcheck_page_size")()};
}

void Kernel::allocate_far(bool is_far) {
  host_.text = is_far != has_far_images_ ? kFarText : kNearText;
}

void Kernel::run_deferred(unsigned ending) {
  auto* call = library_->find<decltype(jitcheck_run_deferred)>("jitcheck_run_deferred");
  run_freeing([&] { call(ending); });
}

void Kernel::call_with_image(Word function, Word image) {
  auto* call = std::bit_cast<void (*)(Word)>(
      host_.called_functions[(function - kHostedFunctions.start) / kHostedFunctionSpacing]);
  run([&] { call(image); });
}

Kernel::Loaded Kernel::describe(int descriptor) {
  Loaded loaded;
  jitcheck_program program{};
  auto* describe_program =
      library_->find<decltype(jitcheck_describe_program)>("jitcheck_describe_program");
  auto* describe_attachable =
      library_->find<decltype(jitcheck_describe_attachable)>("jitcheck_describe_attachable");
  run([&] {
    describe_program(descriptor, &program);
    describe_attachable(descriptor, &loaded.attachable);
  });
  for (unsigned long* function : {&loaded.attachable.enter, &loaded.attachable.exit})
    *function = host_.text_address(*function);
  const auto* functions = reinterpret_cast<const jitcheck_function*>(
      host_.memory.on_host(std::bit_cast<Word>(program.functions)));
  for (const jitcheck_function& function : std::span(functions, program.function_count)) {
    if (auto failure = jit_.check_not_freed(function.entry))
      throw KernelStopped(std::move(*failure));
    loaded.images.push_back({.prog = function.prog,
                             .entry = function.entry,
                             .code = {function.entry, function.length},
                             .private_stack = jit_.private_stack_in(function.private_stack)});
  }
  return loaded;
}

Word Kernel::operation(std::size_t index) {
  auto* call = library_->find<decltype(jitcheck_operation)>("jitcheck_operation");
  Word address = 0;
  run([&] { address = call(index); });
  return address;
}

void Kernel::watch_text() {
  host_.attachments.writes.clear();
  host_.attachments.live_text = {host_.memory.used_part_of(kNearText),
                                 host_.memory.used_part_of(kFarText)};
}

void Kernel::toggle(TextWrite& write) const {
  const Range range{write.address, write.other_bytes.size()};
  const bool is_flushed = write.is_flushed.value_or(host_.memory.is_flushed(range.start));
  write.is_flushed = is_flushed;
  std::swap_ranges(write.other_bytes.begin(), write.other_bytes.end(),
                   host_.memory.on_host(range.start));
  if (is_flushed) host_.memory.flush(range.start, range.end());
}

}  // namespace jitcheck::host
