#include "generators/function_builder.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "bpf/case/context.hpp"
#include "generators/accesses.hpp"
#include "generators/generate.hpp"
#include "generators/neighbours.hpp"
#include "generators/padding.hpp"
#include "generators/rewrites.hpp"

namespace jitcheck::generators {
namespace {

using bpf::form_named;
using bpf::Kind;
using bpf::only;
using bpf::Register;
using Type = Content::Type;
using Genes = std::span<const Gene>;

constexpr std::size_t kMaxSteps = 1000;  // past this, a function gets no more loops or calls
constexpr unsigned kMaxNesting = 6;
constexpr unsigned kRoomAboveTailCall = 255;  // the verifier's limit on its callers' frames

class FunctionBuilder {
 public:
  FunctionBuilder(const Gene& header, const Position& position, const Forms& forms)
      : header_(header),
        position_(position),
        forms_(forms),
        signature_(position.signatures[position.function]),
        frame_size_(static_cast<std::uint16_t>(header.offset) % (forms.limits().stack + 1)) {}

  bpf::Function build(Genes body) && {
    writer_.heeds_verifier = forms_.heeds_verifier();
    writer_.has_type = forms_.has_type();
    writer_.keeps_pointers_inside = !forms_.is_privileged();
    signature_.room_above =
        forms_.limits().stack - std::min(charged_frame(), forms_.limits().stack);
    start(body);
    build_block(body);
    writer_.random = Random(header_.value);
    build_exit();
    if (header_.form % 16 == 15 && forms_.may_loop()) end_with_jump();
    signature_.steps += writer_.code.size() - never_run_;
    // The verifier gives no smaller frame a private stack.
    const bool is_private = header_.has(kPrivateStack) && forms_.has(bpf::kPrivateStacks) &&
                            frame_size_ >= forms_.limits().least_private_stack;
    return {std::move(writer_.code),
            (header_.has(kDeclaresFrame) && !forms_.has_type()) || is_private ? frame_size_ : 0,
            is_private, signature_.is_exception_callback, signature_.stack_arguments};
  }

 private:
  // What the verifier counts for this frame.
  [[nodiscard]] unsigned charged_frame() const { return round_up(std::max(frame_size_, 1U), 32); }

  // Without an instruction that keeps it, anything can be a function's first.
  [[nodiscard]] bool needs_program_context(Genes body) const {
    const auto has = [&](Action action) {
      return std::ranges::contains(body, action, &Gene::action);
    };
    const auto takes_it = [](const Signature& callee) {
      return callee.arguments[0].type == Type::program_context;
    };
    return has(Action::tail_call) || has(Action::context_access) ||
           (has(Action::builtin_call) && bpf::traces_function(position_.type)) ||
           (has(Action::local_call) && std::ranges::any_of(position_.signatures, takes_it));
  }

  void keep_program_context(Genes body) {
    if (!signature_.is_callback) signature_.arguments[0] = writer_.known.registers[1] = {};
    if (signature_.is_callback || !needs_program_context(body)) return;
    signature_.arguments[0] = writer_.known.registers[1] = {Type::program_context};
    const auto keeper = static_cast<Register>(6 + (header_.first % 4));
    writer_.need_pointer(keeper, {Type::program_context});
    writer_.program_context = keeper;
  }

  void start(Genes body) {
    auto& arguments = signature_.arguments;
    if (position_.function != 0)
      std::fill_n(arguments.begin(), header_.span % 6, Content{Type::number});
    if (position_.function != 0 && header_.has(kTakesBuffer))
      arguments[1 + (header_.second % 4)] = {Type::argument};
    if (position_.function == 0 || header_.has(kKeepsContext)) arguments[0] = {Type::context};
    signature_.is_callback =
        position_.function != 0 && header_.has(kCallback) && header_.has(kAlsoCallback);
    signature_.is_exception_callback =
        signature_.is_callback && position_.function == 1 && position_.program_throws;
    if (signature_.is_callback)
      arguments = {{{Type::number}, {header_.has(kTakesBuffer) ? Type::argument : Type::number}}};
    if (signature_.is_exception_callback) arguments[1] = {};
    std::ranges::copy(arguments, writer_.known.registers.begin() + 1);
    if (forms_.has_type()) {
      keep_program_context(body);
    } else if (header_.has(kKeepsContext)) {
      writer_.need_pointer(6 + (header_.first % 4), {Type::context});
    }
    if (position_.function != 0 && !signature_.is_callback) take_stack_arguments();
  }

  void take_stack_arguments() {
    writer_.random = Random(scramble(header_.value, header_.first));
    if (position_.most_stack_arguments == 0 || writer_.random.one_in(4)) return;
    signature_.stack_arguments = writer_.random.between(1, position_.most_stack_arguments);
    has_stack_arguments_ = true;
    build_interlude();
    load_arguments(writer_, signature_.stack_arguments);
  }

  // The verifier lets no function both have stack arguments and reach a tail call.
  bool pass_stack_arguments(unsigned count, bool to_kfunc) {
    if (count == 0) return true;
    if (signature_.may_tail_call) return false;
    has_stack_arguments_ = true;
    store_arguments(writer_, count, to_kfunc && !forms_.has_type());
    build_interlude();
    return true;
  }

  // Any code but a call may run while stack arguments are on their way, and must leave them alone.
  void build_interlude() {
    Random random = writer_.random;
    if (random.one_in(2)) return;
    const Style style(random);
    std::vector<Gene> genes(random.between(1, 4));
    for (Gene& gene : genes)
      gene = random.one_in(8) ? style.gene(random, Action::may_goto) : style.gene(random);
    may_call_ = false;
    build_block(genes);
    may_call_ = true;
  }

  void call_kernel(const Gene& gene) {
    const bpf::Form& form = forms_.pick(Kind::helper_call, gene.first);
    if (form.calls_kfunc() && !position_.kfuncs->empty()) {
      const auto& [id, prototype] =
          *std::next(position_.kfuncs->begin(), gene.form % std::ssize(*position_.kfuncs));
      if (pass_stack_arguments(prototype.stack_arguments(), true))
        return build_kfunc_call(writer_, id, prototype, frame_size_);
    }
    build_helper_call(writer_, gene, form, frame_size_);
  }

  void build_block(Genes genes) {
    while (!genes.empty()) {
      const Gene& gene = genes.front();
      const bool has_body = gene.has_body() && nesting_ < kMaxNesting;
      const Genes body =
          genes.subspan(1, has_body ? std::min<std::size_t>(gene.span, genes.size() - 1) : 0);
      genes = genes.subspan(1 + body.size());
      writer_.random =
          Random(scramble(gene.value, gene.offset + (gene.first << 16) + (gene.form << 24)));
      ++nesting_;
      build_gene(gene, body);
      --nesting_;
    }
  }

  void build_gene(const Gene& gene, Genes body) {
    const auto access = [&](Kind kind) {
      build_access(writer_, gene, forms_.pick(kind, gene.form), frame_size_);
    };
    switch (gene.action) {
      case Action::arithmetic: return build_arithmetic(gene);
      case Action::constant:
        return writer_.put("lddw", writer_.writable(gene.first), as_signed(gene.value));
      case Action::load: return access(Kind::load);
      case Action::store: return access(Kind::store);
      case Action::atomic: return access(Kind::atomic);
      case Action::neighbours:
        return build_neighbours(writer_, gene, forms_, test_for(gene), frame_size_);
      case Action::related: return build_related(writer_, gene, forms_, test_for(gene));
      case Action::spill: return build_spill(writer_, gene, frame_size_);
      case Action::branch: return build_branch(gene, body);
      case Action::loop: return build_loop(gene, body);
      case Action::may_goto: return build_may_goto(gene, body);
      case Action::indirect_jump: return build_indirect_jump(gene, body);
      case Action::probed_load:
        if (forms_.has_type()) return build_call_if_allowed(gene);
        if (forms_.has(Kind::load, bpf::Space::probed))
          build_probed_load(writer_, gene, forms_.pick(Kind::load, gene.form, bpf::Space::probed));
        return;
      case Action::arena_access: {
        const Kind kind = std::array{Kind::load, Kind::store, Kind::atomic}[gene.span % 3];
        if (forms_.has(kind, bpf::Space::arena))
          build_arena_access(writer_, gene, forms_.pick(kind, gene.form, bpf::Space::arena));
        return;
      }
      case Action::cast: return build_cast(gene);
      case Action::barrier:
        if (forms_.has(Kind::barrier)) writer_.put({.form = &form_named("nospec")});
        return;
      case Action::no_op:
      case Action::dead_code:
      case Action::context_access:
      case Action::indexed_access:
        return forms_.has_type() ? build_for_rewrites(gene, body) : build_block(body);
      case Action::padding:
        if (forms_.has_type())
          return nesting_ == 1 && std::exchange(may_pad_, false)
                     ? build_long_jump(writer_, gene, forms_)
                     : void();
        if (std::exchange(may_pad_, false))
          never_run_ = build_padding(writer_, gene, test_for(gene), forms_, nesting_ == 1);
        return;
      default: build_call_if_allowed(gene);
    }
  }

  void build_for_rewrites(const Gene& gene, Genes body) {
    if (gene.action == Action::no_op) build_no_op(writer_, gene, forms_);
    if (gene.action == Action::indexed_access) {
      const bool gets_barrier = !forms_.is_privileged() && forms_.has(bpf::kSpectreV1Barrier);
      (gets_barrier && gene.has(7) ? build_speculation_hazard : build_indexed_access)(writer_, gene,
                                                                                      forms_);
    }
    if (gene.action == Action::context_access && writer_.program_context)
      build_context_access(writer_, gene, forms_, position_.type);
    if (gene.action != Action::dead_code) return;
    // The verifier knows which way this goes, so either the body or the way round it is dead.
    const Register known = writer_.writable(gene.first);
    writer_.set_constant(known, gene.value);
    Gene branch = gene;
    branch.first = branch.second = known;
    build_branch(branch, body);
  }

  void build_call_if_allowed(const Gene& gene) {
    if (!may_call_ || (writer_.reserved & bpf::kCallerSaved) != 0) return;
    if (gene.action == Action::builtin_call && forms_.has_type())
      build_builtin_call(writer_, gene, forms_, position_.type, frame_size_, charged_frame());
    if (gene.action == Action::probed_load &&
        forms_.has(bpf::kProbedLoads | bpf::kUntrustedCasts) &&
        position_.type != bpf::ProgramType::socket_filter)
      build_untrusted_load(writer_, gene, forms_.pick(Kind::load, gene.form, bpf::Space::probed));
    if (gene.action == Action::helper_call) call_kernel(gene);
    if (gene.action == Action::local_call || gene.action == Action::callback) call_subprogram(gene);
    if (signature_.is_callback) return;
    if (gene.action == Action::tail_call && forms_.has(Kind::tail_call) && !has_stack_arguments_ &&
        (!forms_.has_type() || writer_.program_context) &&
        (position_.function == 0 || forms_.has(bpf::kSubprogramTailCalls))) {
      build_tail_call(writer_, gene, position_.program, position_.program_count);
      signature_.room_above = std::min(signature_.room_above, kRoomAboveTailCall);
      signature_.may_not_return = signature_.may_tail_call = true;
    }
    if (gene.action == Action::throw_call && position_.program_throws) {
      writer_.need_number(1);
      const std::size_t skip = writer_.put_jump(test_for(gene));
      writer_.put({.form = &form_named("throw")});
      writer_.land(skip);
      signature_.may_not_return = true;
    }
  }

  bpf::Instruction test_for(const Gene& gene) {
    return with_operands(forms_.pick(Kind::branch, gene.form), gene.first % bpf::kFramePointer,
                         gene);
  }

  // Its operands hold numbers afterwards.
  bpf::Instruction with_operands(const bpf::Form& form, Register dst, const Gene& gene) {
    bpf::Instruction instruction{.form = &form, .dst = dst};
    if (form.has_src) instruction.src = writer_.need_number(gene.second);
    if (form.has_imm) instruction.imm = static_cast<std::int32_t>(gene.value);
    if (bpf::includes(instruction.inputs(), dst)) instruction.dst = writer_.need_number(dst);
    return instruction;
  }

  void build_cast(const Gene& gene) {
    if (!forms_.has(Kind::cast)) return;
    const Register dst = writer_.writable(gene.first);
    const bpf::Instruction cast = with_operands(forms_.pick(Kind::cast, gene.form), dst, gene);
    // The code for a null pointer skips over code that depends on the arena's address.
    if (position_.is_arena_moved && gene.has(0) && !bpf::includes(writer_.reserved, cast.src))
      writer_.set_constant(cast.src, gene.value << 32);
    writer_.put(cast);
    // Later code seldom uses the upper half of the result, which is all that a cast decides.
    if (writer_.random.one_in(4)) return;
    const Register pointer = writer_.writable(gene.second, bpf::only(dst));
    writer_.need_pointer(pointer, {Content::Type::data});
    writer_.put({&bpf::form_named("stxdw"), pointer, dst});
  }

  void build_arithmetic(const Gene& gene) {
    const bpf::Form& form = forms_.pick(Kind::alu, gene.form);
    bpf::Instruction instruction = with_operands(form, writer_.writable(gene.first), gene);
    if (form.shifts()) instruction.imm &= form.bits - 1;
    if (form.divides() && form.has_imm && instruction.imm == 0) instruction.imm = -1;
    writer_.put(instruction);
  }

  [[nodiscard]] bpf::Instruction jump(const Gene& gene) const {
    return {.form = &forms_.pick(Kind::jump, gene.variant >> 4)};
  }

  void build_branch(const Gene& gene, Genes body) {
    const bpf::Instruction test = test_for(gene);
    const Knowledge before = writer_.known;
    const unsigned shape = gene.variant % 8;
    if (shape == 7 && forms_.may_loop()) return build_backward_branch(gene, test, body);
    const std::size_t skip = writer_.put_jump(test);
    const bool has_else = shape >= 5;
    build_block(has_else ? body.first(body.size() / 2) : body);
    if (shape == 4) build_exit();
    const std::size_t join = has_else ? writer_.put_jump(jump(gene)) : 0;
    const Knowledge after = std::exchange(writer_.known, before);
    writer_.land(skip);
    if (has_else) {
      build_block(body.subspan(body.size() / 2));
      writer_.land(join);
    }
    if (shape != 4) writer_.known.merge(after);
  }

  // The body lies before its test, and runs at most once.
  void build_backward_branch(const Gene& gene, const bpf::Instruction& test, Genes body) {
    const Knowledge before = writer_.known;
    const std::size_t to_test = writer_.put_jump(jump(gene));
    build_block(body);
    const std::size_t to_end = writer_.put_jump(jump(gene));
    writer_.land(to_test);
    writer_.put_jump(test, to_test + 1);
    writer_.land(to_end);
    writer_.known.merge(before);
  }

  void build_loop(const Gene& gene, Genes body) {
    const std::size_t turns = 1 + (gene.value % 4);
    // For an unprivileged loader the verifier also follows mispredicted branches, which never end.
    if (!forms_.is_privileged() || std::popcount(writer_.reserved) >= 2 ||
        signature_.steps > kMaxSteps)
      return build_block(body);
    const Register counter =
        gene.has(0) ? writer_.writable(6 + (gene.first % 4)) : writer_.writable(gene.first);
    const unsigned bits = gene.has(1) ? 32 : 64;
    const bool tests_first = gene.has(2);
    writer_.set_constant(counter, turns);
    const Knowledge at_head = knowledge_for_each_turn();
    const std::size_t head = writer_.code.size();
    if (tests_first) writer_.put_jump(with_imm(form_for(bpf::Op::jeq, bits, false), counter, 0));

    writer_.reserved |= only(counter);
    repeats_ *= turns;
    build_block(body);
    restore(at_head);
    signature_.steps += (writer_.code.size() - head) * repeats_;
    repeats_ /= turns;
    writer_.reserved &= ~only(counter);

    writer_.put(with_imm(form_for(bpf::Op::sub, bits, false), counter, 1));
    const bpf::Op again = std::array{bpf::Op::jne, bpf::Op::jgt, bpf::Op::jsgt}[gene.form % 3];
    writer_.put_jump(tests_first ? jump(gene) : with_imm(form_for(again, bits, false), counter, 0),
                     head);
    if (!tests_first) return;
    writer_.land(head);
    writer_.known = at_head;
  }

  Knowledge knowledge_for_each_turn() {
    // An argument pointer cannot be made again once it is overwritten, so the loop's body may not
    // rely on having one.
    for (Content& held : writer_.known.registers) {
      if (held.type == Type::argument) held = {};
    }
    return writer_.known;
  }

  // A function's may_goto instructions share one count, so they add few steps between them.
  void build_may_goto(const Gene& gene, Genes body) {
    constexpr std::size_t kMostTurns = 8;
    if (!forms_.has(Kind::may_goto) || signature_.steps > kMaxSteps) return build_block(body);
    const Knowledge at_head = knowledge_for_each_turn();
    // In this shape it jumps backwards, to a jump past the loop.
    const bool goes_back = forms_.has_type() && gene.has(0) && gene.has(1);
    if (goes_back) writer_.put_jump(jump(gene), writer_.code.size() + 2);
    if (goes_back) writer_.put_jump(jump(gene));
    const std::size_t head =
        writer_.put_jump({.form = &form_named("may_goto")}, writer_.code.size() - 1);
    repeats_ *= kMostTurns;
    build_block(body);
    restore(at_head);
    signature_.steps += (writer_.code.size() - head) * repeats_;
    repeats_ /= kMostTurns;
    writer_.put_jump(jump(gene), head);
    writer_.land(goes_back ? head - 1 : head);
    writer_.known = at_head;
  }

  // To the body or past it, as a test decides.
  void build_indirect_jump(const Gene& gene, Genes body) {
    if (!forms_.has(Kind::indirect_jump)) return build_block(body);
    const bpf::Instruction test = test_for(gene);
    const bpf::Instruction label{.form = &form_named("lddw_label"),
                                 .dst = writer_.writable(gene.variant, test.inputs())};
    const std::size_t to_end = writer_.put_jump(label);
    const std::size_t skip = writer_.put_jump(test);
    const std::size_t to_body = writer_.put_jump(label);
    writer_.land(skip);
    writer_.put({.form = &form_named("gotox"), .dst = label.dst});
    writer_.forget(only(label.dst));
    const Knowledge before = writer_.known;
    writer_.land(to_body);
    if (forms_.has_type() && gene.has(7) && gene.has(6)) build_no_op(writer_, gene, forms_);
    build_block(body);
    writer_.land(to_end);
    writer_.known.merge(before);
  }

  void restore(const Knowledge& target) {
    for (Register reg = 0; reg < bpf::kFramePointer; ++reg) {
      const Content content = target.registers[reg];
      if (content.type == Type::number) writer_.need_number(reg);
      if (content.type > Type::number) writer_.need_pointer(reg, content);
    }
  }

  void call_subprogram(const Gene& gene) {
    const std::size_t later = position_.signatures.size() - position_.function - 1;
    if (later == 0 || !forms_.may_loop()) return;
    const auto callee = static_cast<std::uint32_t>(position_.function + 1 + (gene.form % later));
    const Signature& needs = position_.signatures[callee];
    // The verifier lets bpf_loop pass on no pointer but one to the stack.
    const bool can_pass = !forms_.heeds_verifier() || needs.arguments[1].type != Type::argument ||
                          frame_size_ >= kArgumentSize;
    const bool loops = gene.action == Action::callback && can_pass && needs.is_callback &&
                       forms_.has(bpf::kCallbacks);
    const std::size_t turns =
        loops ? std::max<Word>(gene.value % 4, forms_.heeds_verifier() ? 1 : 0) : 1;
    const std::size_t steps = needs.steps * repeats_ * turns;
    if (needs.room_above < charged_frame() || needs.frames == forms_.limits().frames ||
        signature_.steps + steps > kMaxSteps || needs.is_exception_callback ||
        (needs.arguments[0].type == Type::program_context && !writer_.program_context) ||
        (signature_.is_callback && needs.may_not_return) ||
        (has_stack_arguments_ && needs.may_tail_call) ||
        !pass_stack_arguments(needs.stack_arguments, false)) {
      return;
    }
    loops ? build_loop_call(writer_, callee, needs, turns, frame_size_)
          : build_local_call(writer_, callee, needs, frame_size_);
    signature_.room_above = std::min(signature_.room_above, needs.room_above - charged_frame());
    signature_.frames = std::max(signature_.frames, needs.frames + 1);
    signature_.steps += steps;
    signature_.may_not_return |= needs.may_not_return;
    signature_.may_tail_call |= needs.may_tail_call;
  }

  // Folds every number into r0, so that a wrong one shows.
  void build_exit() {
    writer_.need_number(0);
    for (Register reg = 1;
         reg < bpf::kFramePointer && !(header_.has(kBareExit) && header_.has(kAlsoBareExit));
         ++reg) {
      if (writer_.type_of(reg) == Type::number)
        writer_.put(with_src(form_named(reg % 2 == 0 ? "xor64_reg" : "add64_reg"), 0, reg));
    }
    // The verifier lets a callback return only "go on" or "stop".
    if (signature_.is_callback && forms_.heeds_verifier()) writer_.put("and64_imm", 0, 1);
    // It lets these programs return only 0.
    if (position_.function == 0 && bpf::traces_function(position_.type)) {
      writer_.show(0);
      writer_.set_constant(0, 0);
    }
    writer_.put({.form = &form_named("exit")});
  }

  // A JIT may treat an exit at the very end specially, so some functions end with a jump instead.
  void end_with_jump() {
    const bpf::Instruction exit = writer_.code.back();
    writer_.code.pop_back();
    const std::size_t over = writer_.put_jump(jump(header_));
    writer_.put(exit);
    writer_.land(over);
    writer_.put_jump(jump(header_), over + 1);
  }

  const Gene& header_;
  const Position& position_;
  const Forms& forms_;
  Signature& signature_;
  unsigned frame_size_;
  Writer writer_;
  unsigned nesting_ = 0;
  bool may_call_ = true;
  bool has_stack_arguments_ = false;
  bool may_pad_ = position_.may_be_large && position_.function == 0;
  std::size_t never_run_ = 0;  // instructions of padding
  std::size_t repeats_ = 1;    // how often the loops around this point run it
};

}  // namespace

bpf::Function build_function(const Gene& header, Genes body, const Position& position,
                             const Forms& forms) {
  return FunctionBuilder(header, position, forms).build(body);
}

}  // namespace jitcheck::generators
