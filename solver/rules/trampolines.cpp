// trampoline/ rules: for all values of the arguments, a trampoline hands them to each program and
// to the original, and gives the caller the right result. Each rule leaves one more thing unknown:
// the signature, what the programs decide, or some addresses.
#include <numeric>

#include "kernel/hosted/address_map.hpp"
#include "oracle/attachments/order.hpp"
#include "solver/rules/families.hpp"
#include "solver/rules/trampoline_call.hpp"

namespace jitcheck::solver {
namespace {

using LinkKind = bpf::Link::Kind;

enum class Unknown : std::uint8_t { signature, decisions, cookie, heap, addresses, distance };

class TrampolineProof : public Proof {
 public:
  TrampolineProof(const ProofContext& context, Path& path, Unknown unknown,
                  const std::vector<LinkKind>& kinds)
      : Proof(context, path), unknown_(unknown) {
    for (const LinkKind kind : kinds)
      all_.links.push_back({std::format("p{}", all_.links.size()), kind});
    if (all_.has(LinkKind::struct_ops)) all_.target = bpf::Attachments::Target::struct_ops;
  }

  bool check() override {
    if (!choose_signature()) return false;
    choose_decisions();
    if (!prepare()) return false;
    TrampolineCall call(path_, context_.targets, all_);
    call_ = &call;
    if (!is_operation()) {
      call.registers.set(9, call.at_call(arm64::kLinkRegister));
      call.registers.set(arm64::kLinkRegister, body());
    }
    if (calls_original()) count_image(result_at(offsetof(jitcheck_trampoline, hold)));
    std::vector<std::uint32_t> attached(all_.links.size());
    std::iota(attached.begin(), attached.end(), 0);
    for (const std::uint32_t each : oracle::expected_order(all_, attached, decisions_, {}, {})) {
      if (each != bpf::kOriginal) run_link(each);
      if (each == bpf::kOriginal && calls_original()) run_original();
    }
    if (calls_original()) count_image(result_at(offsetof(jitcheck_trampoline, release)));
    check_end();
    return true;
  }

  // No case can choose its values or its addresses.
  Witness witness(const ClaimViolation& /*violation*/) override {
    const Model model = path_.model();
    Witness found{.is_faithful = false,
                  .values = print_signature(all_.signature) + " " + path_.describe(model)};
    bpf::Attachments shown = all_;
    for (std::uint32_t link = 0; link < shown.links.size(); ++link) {
      shown.links[link].cookie = model(cookie_);
      shown.steps.push_back({.type = bpf::AttachmentStep::Type::attach, .link = link});
    }
    for (decisions_.seed = 0; decisions_.seed < 4; ++decisions_.seed)
      shown.steps.push_back(decisions_);
    for (const bpf::Heap heap : {bpf::Heap::plain, bpf::Heap::wide, bpf::Heap::tagged})
      found.cases.push_back({.attachments = shown,
                             .machine = {.far_images = heap != bpf::Heap::plain, .heap = heap}});
    return found;
  }

 private:
  static constexpr Word kEnter = bpf::kCallBase + 0x1000, kExit = bpf::kCallBase + 0x2000;

  [[nodiscard]] bool is_operation() const {
    return all_.target == bpf::Attachments::Target::struct_ops;
  }
  [[nodiscard]] bool calls_original() const {
    return !is_operation() && std::ranges::any_of(all_.links, [](const bpf::Link& link) {
      return link.kind != LinkKind::fentry;
    });
  }
  // Where the target goes on after its patched call.
  [[nodiscard]] Term body() const { return target_ + 12; }

  // False for one that has nothing to prove.
  bool choose_signature() {
    const auto& all = is_operation() ? bpf::operation_signatures() : bpf::function_signatures();
    all_.signature = bpf::parse_signature("u64 (u64, u64)");
    if (unknown_ != Unknown::signature) return true;
    std::size_t index = 0;
    for (std::size_t bit = std::bit_ceil(all.size()) / 2; bit != 0; bit /= 2) {
      if (index + bit < all.size() &&
          path_.decide(path_.flag(std::format("signature_bit{}", std::countr_zero(bit)))))
        index += bit;
    }
    all_.signature = all[index];
    if (all_.signature != all_.signature.without_wide_integers())
      circumstances_ = all_.signature.has_padding() ? "with padding" : "with a 16-byte integer";
    if (all_.signature.words() > arm64::kArgumentRegisters) circumstances_ += " on the stack";
    // Whether a wider result may be traced is the verifier's decision, which cases test.
    return (!calls_original() || all_.signature.result->words() <= 1) &&
           (!all_.signature.uses_arena() || conventions_.features.has(bpf::kArenaArguments));
  }

  void choose_decisions() {
    all_.links[0].asks_address = !is_operation() && (unknown_ != Unknown::signature ||
                                                     path_.decide(path_.flag("stores_address")));
    for (std::uint32_t link = 0; unknown_ == Unknown::decisions && link < all_.links.size();
         ++link) {
      if (path_.decide(path_.flag(std::format("skips_p{}", link)))) {
        decisions_.skipped.insert(link);
      } else if (all_.links[link].kind == LinkKind::fmod_ret &&
                 path_.decide(path_.flag(std::format("p{}_overrides", link)))) {
        decisions_.overriding.insert(link);
      }
    }
  }

  // The object moves to anywhere from `lowest` to the last GiB, which holds none.
  Term moved(Word object, const std::string& name, Word lowest,
             Dependence::Kind kind = Dependence::placement) {
    const Term address = object + shift_left(path_.variable(name, 62, kind), 2);
    path_.assume(!less_unsigned(address, lowest) && less_unsigned(address, as_word(-(1 << 30))));
    return address;
  }

  void describe_links(ir::Memory& memory, Word object_size) {
    constexpr Word kVmalloc = 0xffff'0000'0000'0000;
    if (unknown_ == Unknown::addresses)
      target_ = moved(target_.constant(), "target_shift", kVmalloc);
    if (unknown_ == Unknown::cookie) cookie_ = path_.variable("cookie", 64);
    const Word description = memory.allocate(object_size, true);
    // kmalloc's addresses may have 52 bits, and any tag.
    description_ =
        unknown_ == Unknown::heap ? moved(description, "heap_shift", Word{1} << 63) : description;
    for (std::size_t link = 0; link < all_.links.size(); ++link) {
      const Word prog = memory.allocate(object_size, true);
      const std::array<Term, 6> fields{
          static_cast<Word>(all_.links[link].kind),
          cookie_,
          unknown_ == Unknown::addresses ? moved(prog, std::format("prog{}_shift", link), kVmalloc)
                                         : prog,
          bpf::kFirstImage - ((link + 1) << 12),
          kEnter,
          kExit};
      static_assert(sizeof(jitcheck_link) == fields.size() * sizeof(Word));
      for (std::size_t index = 0; index < fields.size(); ++index)
        memory.store(link_at(link) + (index * sizeof(Word)), sizeof(Word), fields[index]);
    }
  }

  void describe_signature(ir::Memory& memory) const {
    memory.store(request_ + offsetof(jitcheck_trampoline, result_size), sizeof(Word),
                 all_.signature.result->size);
    memory.store(request_ + offsetof(jitcheck_trampoline, argument_count), sizeof(Word),
                 all_.signature.arguments.size());
    for (std::size_t index = 0; index < all_.signature.arguments.size(); ++index) {
      const bpf::ValueType& type = *all_.signature.arguments[index];
      const jitcheck_type described{static_cast<unsigned char>(type.size), type.is_signed,
                                    type.is_arena(),
                                    type.kind == bpf::ValueType::Kind::arena_or_null};
      memory.store(request_ + offsetof(jitcheck_trampoline, arguments) + (index * sizeof described),
                   sizeof described, std::bit_cast<std::uint32_t>(described));
      memory.store(request_ + offsetof(jitcheck_trampoline, is_struct) + index, 1,
                   type.kind == bpf::ValueType::Kind::structure ? 1 : 0);
    }
  }

  [[nodiscard]] Word link_at(std::size_t link) const {
    return request_ + offsetof(jitcheck_trampoline, links) + (link * sizeof(jitcheck_link));
  }
  Term result_at(std::size_t offset) {
    return executor_->memory().load(request_ + offset, sizeof(Word));
  }
  Term field_of(std::size_t link, std::size_t offset) {
    return executor_->memory().load(link_at(link) + offset, sizeof(Word));
  }

  // False if the JIT rightly turns the signature down.
  bool prepare() {
    constexpr Word kNotSupported = as_word(-524);
    ir::Stretch stretch;
    if (unknown_ == Unknown::distance)
      stretch.image_shifts = {
          moved(ir::kFirstObject, "image_shift", 0xffff'0000'0000'0000, Dependence::stretch) -
          ir::kFirstObject};
    executor_ = std::make_unique<ir::Executor>(context_.jit, path_, stretch);
    if (all_.signature.uses_arena())
      arena_ = shift_left(path_.variable("arena_page", 35), 12) | ~mask_of(47);
    set_machine(*executor_, path_, {.kernel = arena_});
    ir::Memory& memory = executor_->memory();
    request_ = memory.allocate(sizeof(jitcheck_trampoline), true);
    describe_links(memory, path_.choose(executor_->call("jitcheck_prove_object_size", {})));
    describe_signature(memory);
    for (const auto& [offset, value] :
         {std::pair{offsetof(jitcheck_trampoline, description), description_},
          {offsetof(jitcheck_trampoline, target), target_},
          {offsetof(jitcheck_trampoline, stores_address), all_.links[0].asks_address ? 1 : 0},
          {offsetof(jitcheck_trampoline, link_count), all_.links.size()}})
      memory.store(request_ + offset, sizeof(Word), value);
    const Word size = path_.choose(executor_->call("jitcheck_prove_trampoline", {request_}));
    if (size == kNotSupported && !all_.signature.is_plain()) return false;
    path_.require(as_signed(size) > 0, Claim::attachment_succeeds);
    code_.image = result_at(offsetof(jitcheck_trampoline, image));
    for (Word offset = 0; offset < size; offset += 4)
      code_.words.push_back(memory.load(code_.image + offset, 4));
    next_word_ = path_.choose(result_at(offsetof(jitcheck_trampoline, entry)) - code_.image) / 4;
    return true;
  }

  void require_call_of(Term function, Claim claim) {
    path_.require(equal(call_->run(code_, next_word_).address, function), claim);
    const auto offsets =
        path_.values_of(call_->registers.get(arm64::kLinkRegister) - code_.image, 1);
    path_.require(offsets && offsets->front() < code_.words.size() * 4,
                  Claim::call_returns_to_trampoline);
    next_word_ = offsets.value_or(std::vector<Word>{0}).front() / 4;
    path_.require(call_->stack_pointer() % 16 == 0, Claim::sp_aligned_at_call);
    require_register(arm64::kFirstCalleeSaved, call_->at_call(arm64::kFirstCalleeSaved),
                     Claim::x18_preserved_at_call);
  }

  void require_register(unsigned reg, Term value, Claim claim) {
    path_.require(equal(call_->registers.get(reg), value), claim);
  }

  void require_bits(Term value, Term expected, Word mask, Claim claim) {
    path_.require(equal(value & mask, expected & mask), claim);
  }

  void count_image(Term function) {
    require_call_of(function, Claim::image_referenced);
    // A pointer with all ones for its tag matches every tag.
    const Term given = call_->registers.get(0);
    path_.require(equal(given, description_) || equal(given, description_ | ~mask_of(56)),
                  Claim::own_image_referenced);
    call_->return_from_function(path_.fresh("nothing"));
  }

  Term nonzero(const char* name) {
    if (unknown_ != Unknown::decisions) return 1;
    const Term value = path_.fresh(name);
    path_.assume(!equal(value, 0));
    return value;
  }

  Word stack_address_in(unsigned reg, Claim claim) {
    const Term address = call_->registers.get(reg);
    path_.require(address.is_constant() && address.constant() >= call_->stack_pointer() &&
                      address.constant() % sizeof(Word) == 0,
                  claim);
    return address.constant();
  }

  void run_link(std::uint32_t link) {
    const Term prog = field_of(link, offsetof(jitcheck_link, prog));
    require_call_of(field_of(link, offsetof(jitcheck_link, enter)),
                    Claim::programs_entered_in_order);
    require_register(0, prog, Claim::enter_gets_program);
    const Word context = stack_address_in(1, Claim::run_context_in_frame);
    const Word cookie =
        context + path_.choose(result_at(offsetof(jitcheck_trampoline, cookie_offset)));
    const Term start = decisions_.skipped.contains(link) ? 0 : nonzero("start");
    call_->return_from_function(start);
    if (!decisions_.skipped.contains(link)) {
      require_call_of(field_of(link, offsetof(jitcheck_link, entry)), Claim::program_runs);
      path_.require(equal(call_->stack_word(cookie), cookie_), Claim::program_gets_cookie);
      run_program(link);
    }
    require_call_of(field_of(link, offsetof(jitcheck_link, exit)), Claim::programs_exited);
    require_register(0, prog, Claim::exit_gets_program);
    require_register(1, start, Claim::exit_gets_start_time);
    require_register(2, context, Claim::exit_gets_run_context);
    call_->return_from_function(path_.fresh("nothing"));
  }

  // Where the count and the address lie is between the JIT and the verifier, so cases test that.
  void run_program(std::uint32_t link) {
    const LinkKind kind = all_.links[link].kind;
    const Word context = stack_address_in(0, Claim::program_context_in_frame);
    const auto words = all_.signature.word_types();
    for (std::size_t word = 0; word < words.size(); ++word) {
      const auto& [type, mask] = words[word];
      Term expected = call_->passed[word];
      if (type->is_arena())
        expected = select(equal(expected, 0) && type->kind == bpf::ValueType::Kind::arena_or_null,
                          0, zero_extend(expected - arena_, 32));
      require_bits(call_->stack_word(context + (word * sizeof(Word))), expected, mask,
                   Claim::program_gets_arguments);
    }
    if (kind != LinkKind::fentry && kind != LinkKind::struct_ops)
      require_bits(call_->stack_word(context + (words.size() * sizeof(Word))), result_,
                   all_.signature.result->mask(0), Claim::program_gets_result);
    if (all_.links[link].asks_address) require_address_below(context);
    Term returned = kind == LinkKind::fmod_ret ? 0 : path_.fresh("returned");
    if (decisions_.overriding.contains(link)) returned = nonzero("returned");
    if (kind == LinkKind::struct_ops || kind == LinkKind::fmod_ret) result_ = returned;
    call_->return_from_function(returned);
  }

  void require_address_below(Word context) {
    Condition is_there = false;
    for (Word address = call_->stack_pointer(); address < context; address += sizeof(Word))
      is_there = is_there || equal(call_->stack_word(address), target_);
    path_.require(is_there, Claim::target_address_in_frame);
  }

  void require_arguments() {
    const auto words = all_.signature.word_types();
    for (std::size_t word = 0; word < words.size(); ++word)
      require_bits(call_->argument(word), call_->passed[word], words[word].second,
                   Claim::original_gets_arguments);
  }

  void run_original() {
    require_call_of(body(), Claim::original_runs);
    require_arguments();
    call_->spoil_stack_arguments();
    call_->return_from_function(result_ = path_.fresh("result"));
  }

  void check_end() {
    const bool returns = calls_original() || is_operation();
    const Term link = call_->at_call(arm64::kLinkRegister);
    path_.require(equal(call_->run(code_, next_word_).address, returns ? link : body()),
                  Claim::trampoline_successor_correct);
    for (unsigned reg = arm64::kFirstCalleeSaved; reg < arm64::kRegisterCount; ++reg) {
      if (reg != arm64::kLinkRegister || !returns)
        require_register(reg, call_->at_call(reg), Claim::trampoline_preserves_registers);
    }
    if (returns)
      require_bits(call_->registers.get(0), result_, all_.signature.result->mask(0),
                   Claim::caller_gets_result);
    if (!returns) require_arguments();
  }

  Unknown unknown_;
  bpf::Attachments all_;
  bpf::AttachmentStep decisions_;
  std::unique_ptr<ir::Executor> executor_;
  Word request_ = 0;
  Term target_ = host::kTargetText.start, arena_ = bpf::Machine().kernel_arena;
  Term description_, cookie_, result_;
  Code code_;
  std::size_t next_word_ = 0;
  TrampolineCall* call_ = nullptr;  // during check()
};

}  // namespace

void add_trampoline_rules(std::vector<Rule>& rules, const bpf::TreeFeatures& features) {
  if (!features.has(bpf::kPatchableEntry)) return;
  const auto add = [&](const char* name, Unknown unknown, const std::vector<LinkKind>& kinds) {
    rules.push_back(make_rule<TrampolineProof>(std::string("trampoline/") + name, unknown, kinds));
  };
  add("fentry", Unknown::signature, {LinkKind::fentry});
  add("fexit", Unknown::signature, {LinkKind::fexit});
  add("struct-ops", Unknown::signature, {LinkKind::struct_ops});
  add("order", Unknown::decisions,
      {LinkKind::fentry, LinkKind::fmod_ret, LinkKind::fmod_ret, LinkKind::fexit});
  if (features.has(bpf::kSessions))
    add("fsession", Unknown::decisions,
        {LinkKind::fsession, LinkKind::fmod_ret, LinkKind::fsession});
  add("cookie", Unknown::cookie, {LinkKind::fentry});
  add("heap-address", Unknown::heap, {LinkKind::fexit});
  add("addresses", Unknown::addresses, {LinkKind::fexit});
  add("distance", Unknown::distance, {LinkKind::fexit});
}

}  // namespace jitcheck::solver
