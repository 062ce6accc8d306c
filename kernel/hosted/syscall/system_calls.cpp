#include "kernel/hosted/syscall/system_calls.hpp"

#include <cerrno>
#include <cstring>
#include <deque>

#include "support/text.hpp"

namespace jitcheck::host {
namespace {

// The analysis may take exponential time on a valid program, so running out of these is no finding.
constexpr std::uint64_t kAnalysisTurns = 3'000'000, kAnalysisTurnsPerSlot = 3'000;
// Each patch passes over the whole program, and an instruction may get several.
constexpr std::uint64_t kRewriteTurns = 2'000'000, kRewriteTurnsPerSlot = 4'000,
                        kPatchesPerSlot = 32;

constexpr std::size_t kLogBytes = 64 << 10;

// Whether the code that has been added so far takes a 16-bit jump to the end of its reach.
bool has_jump_at_limit(const std::vector<bpf::Slot>& loaded,
                       const std::vector<std::uint32_t>& origins) {
  constexpr std::int64_t kLongestPatch = 64;
  const auto position = [&](std::int64_t slot) {
    return std::ranges::lower_bound(origins, slot) - origins.begin();
  };
  for (std::int64_t slot = 0; slot < std::ssize(loaded); ++slot) {
    const auto distance = bpf::jump_distance(loaded[slot]);
    if (distance && loaded[slot].off != 0 &&
        std::abs(position(slot + 1 + *distance) - position(slot)) > INT16_MAX - kLongestPatch)
      return true;
  }
  return false;
}

// Whether the program has stack arguments, and has lost a call that may have taken them.
bool may_store_unused_arguments(const std::vector<bpf::Slot>& loaded,
                                const std::vector<std::uint32_t>& origins) {
  bool has_arguments = false, has_lost_call = false;
  for (std::uint32_t index = 0; index < loaded.size(); ++index) {
    has_arguments |= loaded[index].dst > bpf::kFramePointer;
    has_lost_call |= loaded[index].opcode == bpf::form_named("call_helper").opcode &&
                     !std::ranges::binary_search(origins, index);
  }
  return has_arguments && has_lost_call;
}

}  // namespace

SystemCalls::SystemCalls(HostedJit& jit, const loader::Loadable& loadable, Recording recording)
    : jit_(jit), host_(jit.host_), loadable_(loadable), recording_(recording) {
  jit.start(loadable.machine, Entry::system_call);
  library_ = jit.variant_->library;
  host_.writers = recording == Recording::lines ? &jit.writers_ : nullptr;
  jit.marks_before_.assign(library_->marks().begin(), library_->marks().end());
}

Verification SystemCalls::load(const std::map<std::uint32_t, Word>& callees) && {
  const auto place = [this](const void* bytes, std::size_t size) {
    return std::bit_cast<Word>(
        user_memory_
            .emplace_back(static_cast<const char*>(bytes), static_cast<const char*>(bytes) + size)
            .data());
  };
  log_.resize(recording_ == Recording::log ? kLogBytes : 0);
  const Range log{log_.empty() ? 0 : std::bit_cast<Word>(log_.data()), log_.size()};
  const Word page_size = library_->find<decltype(jitcheck_page_size)>("jitcheck_page_size")();
  const loader::Requests requests = requests_for(
      loadable_, {place, &*library_->btf, log, true, loadable_.machine.user_arena, page_size});
  const auto first_load =
      std::ranges::find(requests.calls, BPF_PROG_LOAD, &loader::Request::command);
  std::memcpy(&jit_.load_attributes_, std::bit_cast<const void*>(first_load->attributes),
              sizeof(bpf_attr));
  find_callees(callees);
  result_.programs.reserve(loadable_.programs.size());
  for (const loader::Request& request : requests.calls) {
    use_privileges_of(is_made_by_loader(request, loadable_) ? loadable_.machine : bpf::Machine{});
    request.command == BPF_PROG_LOAD ? load_program(request) : set_up(request);
    if (result_.end != Verification::End::loaded) break;
  }
  host_.rewrites = nullptr;
  result_.log = log_.substr(0, log_.find('\0'));
  if (result_.end == Verification::End::excused) fail(jit_.unload());
  return std::move(result_);
}

void SystemCalls::find_callees(const std::map<std::uint32_t, Word>& callees) {
  host_.function_addresses.clear();
  host_.kfunc_addresses.clear();
  auto* find_helper = library_->find<decltype(jitcheck_find_helper)>("jitcheck_find_helper");
  use_privileges_of({});
  for (const auto& [id, callee] : loadable_.callees) {
    Word& address = result_.callees[id] = callees.at(id);
    if (callee.helper == 0) {
      address = host_.kfunc_addresses.try_emplace(callee.kfunc, address).first->second;
      continue;
    }
    std::array<Word, 2> functions{};
    jit_.ask([&] { find_helper(&jit_.load_attributes_, callee.helper, functions.data()); });
    for (const Word function : functions) {
      if (function != 0)
        address = host_.function_addresses.try_emplace(function, address).first->second;
    }
  }
}

void SystemCalls::use_privileges_of(const bpf::Machine& machine) {
  const std::uint32_t turns = loadable_.machine.may_goto_turns;
  const jitcheck_loader chosen{loader::capabilities_of(machine), bpf::kCpuCount,
                               turns == bpf::Machine().may_goto_turns ? -1 : long{turns}};
  library_->find<decltype(jitcheck_set_loader)>("jitcheck_set_loader")(&chosen);
}

std::optional<long> SystemCalls::call(const loader::Request& request, Word place,
                                      std::uint64_t loop_turns) {
  auto* bpf = library_->find<decltype(jitcheck_bpf)>("jitcheck_bpf");
  long result = 0;
  const auto incident =
      host_.run([&] { result = bpf(request.command, request.attributes, sizeof(bpf_attr), place); },
                loop_turns);
  if (!incident) return result;
  if (incident->type == Incident::Type::exhausted) {
    give_up(Verification::End::unknown, "the hosted verifier has too little memory for it");
  } else if (incident->type == Incident::Type::hang &&
             (host_.rewrites == nullptr || !host_.rewrites->has_begun)) {
    give_up(Verification::End::unknown, "the verifier's analysis takes too long");
  } else {
    fail(jit_.explain(*incident));
  }
  return std::nullopt;
}

void SystemCalls::give_up(Verification::End end, std::string reason) {
  result_.end = end;
  result_.reason = std::move(reason);
}

void SystemCalls::fail(std::optional<JitFailure> failure) {
  if (!failure) return;
  failure->is_of_verifier = failure->site != nullptr && !failure->site->file.starts_with("arch/") &&
                            !failure->is_in_freeing;
  result_.end = Verification::End::failed;
  result_.failure = std::move(failure);
}

void SystemCalls::set_up(const loader::Request& request) {
  using Type = loader::Loadable::Map::Type;
  Word place = 0;
  if (request.command == BPF_MAP_CREATE) {
    const auto regions = static_cast<std::size_t>(
        std::ranges::count(loadable_.maps, Type::region, &loader::Loadable::Map::type));
    if (request.index < regions) place = bpf::region_address(request.index);
    if (loadable_.maps[request.index].type == Type::programs)
      place = bpf::array_address(request.index - regions);
  }
  const auto result = call(request, place, kAnalysisTurns);
  if (result && *result < 0)
    give_up(Verification::End::rejected,
            std::format("command {} of bpf(2) fails on its maps: {}", request.command,
                        std::strerror(static_cast<int>(-*result))));
}

void SystemCalls::load_program(const loader::Request& request) {
  const loader::Loadable::Program& loaded = loadable_.programs[request.index];
  const std::size_t size = loaded.slots.size();
  VerifiedProgram& program = result_.programs.emplace_back(
      VerifiedProgram{RewriteLog(size, recording_ == Recording::lines)});
  host_.rewrites = &program.log;
  host_.loop_turns_of_rewrites =
      kRewriteTurns + (size * (kRewriteTurnsPerSlot + (kPatchesPerSlot * size)));
  const auto result = call(request, 0, kAnalysisTurns + (kAnalysisTurnsPerSlot * size));
  host_.rewrites = nullptr;
  if (result && *result >= 0) read_program(static_cast<int>(*result), program);
  if (result && *result < 0) explain_error(-*result, loaded, program.log);
}

void SystemCalls::explain_error(long error, const loader::Loadable::Program& loaded,
                                const RewriteLog& log) {
  using End = Verification::End;
  constexpr std::size_t kMayNeedLongBranches = 8000;  // slots
  const std::string reason = std::strerror(static_cast<int>(error));
  // Two rules are checked only among the rewrites. An unprivileged loader's tail call may not go
  // through more than one array, and each stack argument must be for a call that is not dead.
  const bool has_two_arrays =
      std::ranges::count(loadable_.maps, loader::Loadable::Map::Type::programs,
                         &loader::Loadable::Map::type) > 1;
  const bool may_be_rule =
      error == EINVAL && ((loadable_.machine.unprivileged && has_two_arrays) ||
                          may_store_unused_arguments(loaded.slots, log.origins()));
  if (!log.has_begun || may_be_rule) return give_up(End::rejected, reason);
  // A log that is too long fails the load in older trees.
  if (!log_.empty() && error == ENOSPC) return give_up(End::unknown, "its log is too long");
  if (jit_.variant_->allocation_has_failed() != 0) return give_up(End::excused, "");
  if (log.has_range_error && has_jump_at_limit(loaded.slots, log.origins()))
    return give_up(End::excused, "the verifier's rewrites put a jump's target out of reach");
  const bool is_of_jit =
      error == loader::kNotSupported &&
      library_->find<decltype(jitcheck_has_compiled)>("jitcheck_has_compiled")() != 0;
  if (is_of_jit && log.origins().size() > kMayNeedLongBranches)
    return give_up(End::unknown,
                   "the JIT refuses it, perhaps for a conditional jump of over 1 MiB");
  if (is_of_jit) return fail(jit_.explain_refusal());
  fail(JitFailure{JitFailure::Type::refusal, Message(JitError::refusal_after_analysis, reason),
                  jit_.innermost(log.error)});
  result_.failure->is_of_verifier = true;
}

template <class Item>
std::span<const Item> SystemCalls::items_at(Word address, std::size_t count) const {
  if (!host_.memory.allows(Memory::Access::read, address, count * sizeof(Item))) return {};
  return {reinterpret_cast<const Item*>(host_.memory.on_host(address)), count};
}

void SystemCalls::read_program(int descriptor, VerifiedProgram& program) {
  jitcheck_program described{};
  auto* describe = library_->find<decltype(jitcheck_describe_program)>("jitcheck_describe_program");
  jit_.ask([&] { describe(descriptor, &described); });
  std::size_t slot_count = 0;
  for (const jitcheck_function& function : items_at<jitcheck_function>(
           std::bit_cast<Word>(described.functions), described.function_count)) {
    const auto slots =
        items_at<bpf::Slot>(std::bit_cast<Word>(function.slots), function.slot_count);
    const auto offsets = items_at<std::uint32_t>(std::bit_cast<Word>(function.slot_offsets),
                                                 function.slot_count + 1);
    if (auto failure = jit_.check_not_freed(function.entry)) return fail(std::move(failure));
    if (offsets.empty()) break;
    Image& image =
        program.functions
            .emplace_back(VerifiedProgram::Function{slot_count, {slots.begin(), slots.end()}})
            .image;
    image.slot_offsets.assign(offsets.begin(), offsets.end());
    image.exception_callback = described.exception_callback;
    slot_count += slots.size();
    if (auto failure = jit_.finish_image(function, image)) return fail(std::move(failure));
  }
  if (slot_count != program.log.origins().size())
    return give_up(Verification::End::unknown,
                   "the verifier changes its length in a way that jitcheck does not follow");
  const auto addresses = items_at<Word>(described.line_addresses, described.line_count);
  for (const jitcheck_line& line : items_at<jitcheck_line>(described.lines, described.line_count)) {
    const std::size_t index = program.lines.size();
    program.lines.push_back({loader::slot_in_line(line.line), line.slot,
                             addresses.empty() ? 0 : addresses[index],
                             described.line_addresses + (index * sizeof(Word))});
  }
}

Verification HostedJit::verify(const loader::Loadable& loadable,
                               const std::map<std::uint32_t, Word>& callees, Recording recording) {
  return SystemCalls(*this, loadable, recording).load(callees);
}

std::optional<JitFailure> HostedJit::unload() {
  const Library& library = *variant_->library;
  auto* close_all = library.find<decltype(jitcheck_close_all)>("jitcheck_close_all");
  auto* run_deferred = library.find<decltype(jitcheck_run_deferred)>("jitcheck_run_deferred");
  const auto incident = host_.run(
      [&] {
        close_all();
        run_deferred(JITCHECK_RCU | JITCHECK_TRACE_RCU);
      },
      kAnalysisTurns);
  std::optional<JitFailure> failure;
  if (incident) {
    failure = explain(*incident);
  } else if (host_.last_log) {
    failure = complaint_in(*host_.last_log);
  } else if (!memory().is_empty()) {
    failure = find_leak();
  }
  if (failure) failure->is_in_freeing = true;
  return failure;
}

JitFailure HostedJit::complaint_in(const Incident& log) const {
  return {JitFailure::Type::crash, Message(JitError::log_during_free, log.message),
          innermost(log.chain)};
}

void HostedJit::forget_coverage() {
  std::ranges::copy(marks_before_, variant_->library->marks().begin());
}

void HostedJit::fill_context(const bpf::Bytes& fields, Range packet) {
  auto* fill = variant_->library->find<decltype(jitcheck_fill_context)>("jitcheck_fill_context");
  ask([&] {
    fill(&load_attributes_, fields.data(), std::bit_cast<void*>(bpf::kContextAddress),
         std::bit_cast<void*>(packet.start), packet.size, bpf::kTracedFunction);
  });
}

}  // namespace jitcheck::host
