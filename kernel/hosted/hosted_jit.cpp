#include "kernel/hosted/hosted_jit.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <ranges>

#include "kernel/hosted/assembly.hpp"
#include "kernel/hosted/requests.hpp"
#include "support/text.hpp"

namespace jitcheck::host {
namespace {

// Far above what a JIT needs: it passes over each slot a few times.
constexpr std::uint64_t kLoopTurns = 2'000'000;
constexpr std::uint64_t kLoopTurnsPerSlot = 2'000;

}  // namespace

HostedJit::HostedJit(Build build) : build_(std::move(build)) { read_features(); }

void HostedJit::ask(const std::function<void()>& question) {
  if (const auto incident = host_.run(question, kLoopTurns))
    throw InputError("cannot ask the tree what it supports: it {}", explain(*incident).message);
}

void HostedJit::start(const bpf::Machine& machine, Entry entry) {
  options_ = build_.options_for(machine.options);
  const std::pair key(entry, options_);
  const bool is_new = !variants_.contains(key);
  if (is_new && entry == Entry::system_call) start(machine);
  const Library& library =
      is_new ? Library::in(entry == Entry::jit ? build_.get_directory(options_)
                                               : build_.get_system_call_directory(options_),
                           host_)
             : *variants_[key].library;
  Variant& variant = variants_[key];
  variant_ = &variant;
  library.reset_for(host_);
  host_.memory.reset();
  // clear() on a hash table walks all its buckets, even if it is empty, so it is called only when
  // needed.
  if (!host_.allocators.empty()) host_.allocators.clear();
  if (!writers_.empty()) writers_.clear();
  host_.moment = 0;
  host_.text = machine.far_images ? kFarText : kNearText;
  host_.rewrites = nullptr;
  host_.attachments = {};
  host_.called_functions.clear();
  host_.injected_failure.clear();
  host_.may_report_failure = false;
  progs_.clear();
  if (is_new) {
    variant = {
        &library,
        {},
        nullptr,
        library.find<decltype(jitcheck_set_machine)>("jitcheck_set_machine"),
        library.find<decltype(jitcheck_allocation_has_failed)>("jitcheck_allocation_has_failed"),
        library.find<decltype(jitcheck_handle_fault)>("jitcheck_handle_fault")};
    if (entry == Entry::system_call) {
      variant.facts = variants_.at({Entry::jit, options_}).facts;
    } else {
      variant.compile = library.find<decltype(jitcheck_compile)>("jitcheck_compile");
      auto* describe = library.find<decltype(jitcheck_describe)>("jitcheck_describe");
      ask([&] { describe(&variant.facts); });
    }
  }
  const jitcheck_machine request = request_for(machine);
  ask([&] { variant.set_machine(&request); });
}

std::vector<const Library*> HostedJit::load(std::span<const bpf::KernelOptions> all_options,
                                            Entry entry) {
  entry == Entry::jit ? build_.prepare(all_options) : build_.prepare_system_call(all_options);
  for (const bpf::KernelOptions& options : all_options) start({.options = options}, entry);
  std::vector<const Library*> libraries;
  for (const auto& [key, variant] : variants_) {
    if (key.first == entry) libraries.push_back(variant.library);
  }
  return libraries;
}

void HostedJit::read_limits() {
  features_.tail_call_limit =
      facts().tail_call_limit + (build_.tail_call_limit_is_inclusive() ? 1 : 0);
  features_.stack_limit = facts().stack_limit;
  features_.frame_limit = facts().frame_limit;
  features_.argument_limit =
      features_.has(bpf::kStackArguments) ? facts().argument_limit : bpf::kRegisterArguments;
  features_.least_private_stack = facts().least_private_stack;
}

void HostedJit::read_numbering() {
  auto& [auxiliary, parameters, tail_call, barrier, probed, probed_signed, arena, arena_signed,
         arena_atomic, this_cpu] = features_.numbering;
  jitcheck_numbering read{auxiliary,     parameters, tail_call,    barrier,      probed,
                          probed_signed, arena,      arena_signed, arena_atomic, this_cpu};
  auto* read_into =
      variant_->library->find<decltype(jitcheck_read_numbering)>("jitcheck_read_numbering");
  ask([&] { read_into(&read); });
  auxiliary = read.auxiliary;
  parameters = read.parameters;
  tail_call = read.tail_call;
  barrier = read.barrier;
  probed = read.probed;
  probed_signed = read.probed_signed;
  arena = read.arena;
  arena_signed = read.arena_signed;
  arena_atomic = read.arena_atomic;
  this_cpu = static_cast<std::int16_t>(read.this_cpu);
}

void HostedJit::read_features() {
  start({});
  const Library& library = *variant_->library;
  auto* has_opcode = library.find<decltype(jitcheck_has_opcode)>("jitcheck_has_opcode");
  auto* inlines = library.find<decltype(jitcheck_inlines_helper)>("jitcheck_inlines_helper");
  auto* allows = library.find<decltype(jitcheck_allows_in_arena)>("jitcheck_allows_in_arena");
  ask([&] {
    for (unsigned code = 0; code < features_.opcodes.size(); ++code)
      features_.opcodes[code] = has_opcode(code) != 0;
    for (unsigned id = 0; id <= bpf::kMaxHelperId; ++id) {
      // jitcheck has no meaning for any other helper, and lowers it to a plain call.
      if (inlines(id) != 0)
        (bpf::is_fixed_helper(id) ? features_.inlined_helpers : other_inlined_helpers_).set(id);
    }
  });
  features_.flags = 0;
  for (const std::string_view name : std::span(facts().features, facts().feature_count))
    features_.flags |=
        1U << (std::ranges::find(bpf::kFeatureNames, name) - bpf::kFeatureNames.begin());
  // A timed may_goto cannot be run without the tree's assembly for it. check/unknown.cpp reports
  // that as a gap.
  if (!assembly().symbols.contains(kTimerFunction)) features_.flags &= ~bpf::kTimedMayGoto;
  read_limits();
  read_numbering();
  for (const bool lse : {false, true}) {
    start({.lse = lse});
    for (const bpf::Form& form : bpf::all_forms()) {
      if (form.space != bpf::Space::arena) continue;
      const bpf::Slot slot{.opcode = plain_form_of(form).opcode, .imm = form.fixed_imm};
      bool is_allowed = false;
      ask([&] { is_allowed = allows(&slot) != 0; });
      if (!is_allowed) features_.refused[lse ? 1 : 0].insert(&form);
    }
  }
}

Compilation HostedJit::compile(std::span<const bpf::LoweredProgram> programs,
                               const bpf::Machine& machine, bool record_emitters) {
  start(machine);
  host_.writers = record_emitters ? &writers_ : nullptr;
  Compilation compilation;
  for (const bpf::LoweredProgram& program : programs) {
    compilation.failure =
        compile_program(program, machine.blinding, compilation.images.emplace_back());
    if (compilation.failure) break;
  }
  compilation.has_images = !compilation.failure;
  const bool is_refused =
      compilation.failure && compilation.failure->type == JitFailure::Type::refusal;
  if (is_refused)
    ask([&] { compilation.is_out_of_memory = variant_->allocation_has_failed() != 0; });
  if (compilation.has_images || compilation.is_out_of_memory) {
    compilation.failure = find_leak();
  } else if (is_refused) {
    compilation.leak_in_refusing = find_leak();
  }
  return compilation;
}

std::optional<JitFailure> HostedJit::find_leak() {
  std::vector<Word> roots = variant_->library->variable_words();
  roots.append_range(progs_);
  const std::vector<Word> leaks = memory().find_leaks(std::move(roots));
  if (leaks.empty()) return std::nullopt;
  JitFailure failure{JitFailure::Type::crash, JitError::memory_leak,
                     innermost(host_.allocators[leaks[0]])};
  for (const Word leak : leaks) failure.other_leaks.insert(innermost(host_.allocators[leak]));
  failure.other_leaks.erase(failure.site);
  return failure;
}

void HostedJit::note_assembly_run(Range block) {
  for (Word address = block.start; address < block.end(); address += 4)
    assembly_run[options_].insert(address);
}

bool HostedJit::accepts(bpf::Slot slot) {
  const auto marks = Library::in(build_.get_directory(), host_).marks();
  const std::vector before(marks.begin(), marks.end());
  bool is_accepted = false, is_cleanly_refused = true;
  for (const unsigned variant : {0, 1, 2}) {
    const bpf::LoweredProgram program{{.slots = {slot, {bpf::form_named("exit").opcode}},
                                       .traits = {.faulting_accesses = variant % 2}}};
    const Compilation made = compile({&program, 1}, {.lse = variant != 2}, false);
    is_accepted =
        is_accepted || (variant != 2 && !made.failure &&
                        made.images[0][0].slot_offsets[1] != made.images[0][0].slot_offsets[0]);
    is_cleanly_refused = is_cleanly_refused && made.failure &&
                         made.failure->type == JitFailure::Type::refusal && !made.leak_in_refusing;
  }
  // A refusal is all that an unknown instruction should get. Any other code is not compared, so it
  // must not count as covered.
  if (!is_cleanly_refused) std::ranges::copy(before, marks.begin());
  return is_accepted;
}

std::optional<HandledFault> HostedJit::handle_fault(const Image& image,
                                                    jitcheck_registers& registers) {
  HandledFault handled;
  if (const auto incident = host_.run(
          [&] { handled.entry = variant_->handle_fault(image.prog, &registers, &handled.report); },
          kLoopTurns))
    refuse_if_unsupported(*incident);
  if (handled.report.count != 0) handled.reporter = innermost(host_.fault_reporter);
  return handled.entry != 0 ? std::optional(handled) : std::nullopt;
}

// The allocation starts out zeroed, so any words that the JIT has written at its ends are guards.
Range HostedJit::private_stack_in(Word allocation) const {
  Range range = memory().allocation_holding(allocation);
  while (range.size >= 4 && memory().word_at(range.start) != 0)
    range = {range.start + 4, range.size - 4};
  while (range.size >= 4 && memory().word_at(range.end() - 4) != 0) range.size -= 4;
  return range;
}

std::optional<JitFailure> HostedJit::compile_program(const bpf::LoweredProgram& program,
                                                     bool is_blinded, std::vector<Image>& images) {
  std::vector<jitcheck_function> functions;
  std::vector<std::vector<jitcheck_kfunc>> kfuncs(program.size());
  std::vector<std::vector<std::uint32_t>> jump_targets;
  std::uint64_t loop_turns = kLoopTurns;
  images.resize(program.size());
  for (const bpf::LoweredFunction& function : program) {
    Image& image = images[functions.size()];
    image.slot_offsets.resize(function.slots.size() + 1);
    image.indirect_targets.resize(function.indirect_targets.size());
    std::vector<jitcheck_kfunc>& called = kfuncs[functions.size()];
    for (const auto& [imm, prototype] : function.kfuncs)
      called.push_back(request_for(imm, prototype));
    jitcheck_function& request = functions.emplace_back(request_for(function.traits));
    request.slots = function.slots.data();
    request.slot_count = function.slots.size();
    request.stack_depth = function.stack_depth;
    request.tail_call_reachable = function.tail_call_reachable;
    request.indirect_targets = function.indirect_targets.data();
    request.indirect_target_count = function.indirect_targets.size();
    request.jump_targets = jump_targets.emplace_back(jump_targets_in(function.slots)).data();
    request.jump_target_count = jump_targets.back().size();
    request.incoming_arguments = function.incoming_arguments;
    request.outgoing_arguments = function.outgoing_arguments;
    request.kfuncs = called.data();
    request.kfunc_count = called.size();
    request.slot_offsets = image.slot_offsets.data();
    request.target_addresses = image.indirect_targets.data();
    // Blinding passes over the whole function for each slot that it replaces.
    loop_turns +=
        (kLoopTurnsPerSlot + (is_blinded ? 16 * function.slots.size() : 0)) * function.slots.size();
  }
  int accepted = 0;
  const auto incident = host_.run(
      [&] { accepted = variant_->compile(functions.data(), functions.size()); }, loop_turns);
  for (const jitcheck_function& function : functions) progs_.push_back(function.prog);
  if (incident) return explain(*incident);
  if (accepted == 0) return explain_refusal();

  for (std::size_t index = 0; index < images.size(); ++index) {
    if (auto failure = finish_image(functions[index], images[index])) return failure;
  }
  return std::nullopt;
}

std::optional<JitFailure> HostedJit::check_not_freed(Word entry) const {
  if (!memory().is_freed(entry)) return std::nullopt;
  return JitFailure{JitFailure::Type::crash, JitError::dangling_image,
                    innermost(host_.injected_failure)};
}

// The image must have its offsets already.
std::optional<JitFailure> HostedJit::finish_image(const jitcheck_function& function,
                                                  Image& image) const {
  image.prog = function.prog;
  image.entry = function.entry;
  image.private_stack = private_stack_in(function.private_stack);
  image.fault_table = function.fault_table;
  image.code = {function.image, function.entry + function.length - function.image};
  if (auto failure = check_not_freed(image.entry)) return failure;
  if (!image.code.holds(image.entry) || image.entry % 4 != 0 ||
      !memory().allows(Memory::Access::read, image.code.start, image.code.size)) {
    return JitFailure{JitFailure::Type::crash, JitError::invalid_entry_or_length};
  }
  if (memory().allows(Memory::Access::write, image.entry, 4))
    return JitFailure{JitFailure::Type::crash, JitError::writable_image};
  if (!std::ranges::is_sorted(image.slot_offsets) || image.slot_offsets.back() > image.code.size) {
    return JitFailure{JitFailure::Type::crash, JitError::invalid_line_offsets};
  }
  if (image.slot_offsets.back() == 0) {
    throw InputError(
        "jitcheck cannot tell where each instruction's code lies: this JIT has no function that "
        "takes a struct bpf_insn and a context with the word index 'idx'");
  }
  return std::nullopt;
}

const Site* HostedJit::innermost(const CallChain& chain,
                                 std::initializer_list<const char*> but_for) const {
  for (const std::uint32_t number : std::views::reverse(chain)) {
    const Site& site = variant_->library->table.sites[number];
    if (std::ranges::any_of(but_for,
                            [&](const char* part) { return site.function.contains(part); }))
      continue;
    // The JIT is to blame for what a header's inline function does for it.
    if (!site.forwards && site.line != 0 && !site.file.starts_with("include/")) return &site;
  }
  return nullptr;
}

const Site* HostedJit::start_of(std::string_view function) const {
  const std::vector<Site>& sites = variant_->library->table.sites;
  const auto found = std::ranges::find_if(
      sites, [&](const Site& site) { return site.line != 0 && site.function.contains(function); });
  return found != sites.end() ? &*found : nullptr;
}

const Site* HostedJit::emitter_of(Word address) const {
  const auto writer = writers_.find(address);
  return writer == writers_.end() ? nullptr : innermost(writer->second.chain);
}

std::vector<Site> HostedJit::callers_of_emitter(Word address) const {
  std::vector<Site> callers;
  const Site* emitter = emitter_of(address);
  if (emitter == nullptr) return callers;
  for (const std::uint32_t number : writers_.at(address).chain) {
    const Site& site = variant_->library->table.sites[number];
    if (&site == emitter) break;
    callers.insert(callers.begin(), site);
  }
  return callers;
}

void HostedJit::watch(std::uint8_t filler, std::function<void(const Pause&)> on_pause) {
  host_.local_filler = filler;
  host_.on_pause = std::move(on_pause);
}

std::optional<Word> HostedJit::moment_of(Word address) const {
  const auto writer = writers_.find(address);
  return writer == writers_.end() ? std::nullopt : std::optional(writer->second.moment);
}

const jitcheck_function* HostedJit::function_at_work() const {
  return variant_->library->find<decltype(jitcheck_function_at_work)>(
      "jitcheck_function_at_work")();
}

std::optional<std::size_t> HostedJit::slot_at(Word instruction) const {
  if (!memory().allows(Memory::Access::read, instruction, sizeof(bpf::Slot))) return std::nullopt;
  const long slot = variant_->library->find<decltype(jitcheck_slot_of)>("jitcheck_slot_of")(
      memory().allocation_holding(instruction).start, instruction);
  return slot < 0 ? std::nullopt : std::optional<std::size_t>(slot);
}

void HostedJit::refuse_if_unsupported(const Incident& incident) const {
  const auto missing = variant_->library->missing_in(incident);
  const Site* site = innermost(incident.chain);
  if (missing) {
    throw InputError("{}this {} needs {}, which jitcheck does not supply",
                     site != nullptr ? std::format("{}:{}: ", site->file, site->line) : "",
                     variant_->compile != nullptr ? "JIT" : "tree's bpf(2)", *missing);
  }
}

JitFailure HostedJit::explain(const Incident& incident) const {
  refuse_if_unsupported(incident);
  const bool hangs = incident.type == Incident::Type::hang;
  return {hangs ? JitFailure::Type::hang : JitFailure::Type::crash, incident.message,
          innermost(incident.chain)};
}

JitFailure HostedJit::explain_refusal() const {
  JitFailure refusal{JitFailure::Type::refusal, JitError::refusal};
  if (host_.last_log) {
    refusal.message = Message(JitError::refusal_with_log, host_.last_log->message);
    refusal.site = innermost(host_.last_log->chain);
    for (const std::uint32_t number : host_.last_log->chain)
      refusal.callers.push_back(&variant_->library->table.sites[number]);
  }
  // An encoder that fails gives a word that the JIT rejects only later. The words that fill a new
  // image are the same, but do not pass through emit().
  Word first = ~Word{0};
  for (const auto& [address, writer] : writers_) {
    if (address < first && memory().word_at(address) == facts().break_fault &&
        variant_->library->table.sites[writer.chain.back()].forwards) {
      first = address;
      refusal.site = innermost(writer.chain);
    }
  }
  return refusal;
}

}  // namespace jitcheck::host
