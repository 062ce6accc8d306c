// poke/ rules: after bpf_arch_text_poke(), the code goes where it was asked to, at any distance.
#include "bpf/case/parser.hpp"
#include "solver/cpu.hpp"
#include "solver/rules/families.hpp"

namespace jitcheck::solver {
namespace {

enum class Poke : std::uint8_t { call, jump, within_image };

// The code may read its own image, for the target of the PLT.
class ImageBus : public Bus {
 public:
  ImageBus(Path& path, ir::Memory& memory) : path_(path), memory_(memory) {}

  Term load(Term address, arm64::Access access) override {
    return memory_.load(path_.choose(address), access.size);
  }

 private:
  Path& path_;
  ir::Memory& memory_;
};

class PokeProof : public Proof {
 public:
  PokeProof(const ProofContext& context, Path& path, Poke poke)
      : Proof(context, path), poke_(poke) {}

  bool check() override {
    const Compilation compiled =
        compile(context_.jit, path_,
                {{.slots = {slot_for(bpf::constant(0, 0)), {bpf::form_named("exit").opcode}}}});
    path_.require(!compiled.functions.empty(), Claim::plain_program_accepted);
    code_ = compiled.functions[0];
    executor_ = std::make_unique<ir::Executor>(*compiled.executor);
    site_ = std::ranges::find(code_.words, Term(arm64::kNop)) - code_.words.begin();
    path_.require(site_ < code_.starts[0], Claim::entry_patchable);
    const std::vector<Term> at_first = code_.words;
    const Term first = any_target("first_distance");
    const Term second = poke_ == Poke::call ? any_target("second_distance") : 0;
    patch(0, first);
    // A patch of a trampoline's own code is never taken back.
    if (poke_ == Poke::within_image) return true;
    if (poke_ == Poke::call) patch(first, second);
    patch(poke_ == Poke::call ? second : first, 0);
    for (std::size_t word = 0; word < at_first.size(); ++word)
      path_.require(equal(code_.words[word], at_first[word]), Claim::poke_reversible);
    return true;
  }

  // A case has only two distances.
  Witness witness(const ClaimViolation& /*violation*/) override {
    Witness found{.is_faithful = false, .values = path_.describe(path_.model())};
    constexpr std::array kLinksAndSteps{
        "a: fentry\nb: fentry\n-- steps\nattach a far\ncall\nattach b\ncall\ndetach a "
        "far\ncall\nattach a far\ncall\ndetach a\ndetach b\ncall",
        "a: freplace\n-- steps\nattach a\ncall\ndetach a\ncall",
        "a: fexit\nb: fexit\n-- steps\nattach a\nattach b\ncall pause=original\ndetach a\nresume"};
    found.cases.push_back(
        bpf::parse_case(std::format("-- target program s32 (pointer)\n-- links\n{}",
                                    kLinksAndSteps[static_cast<std::size_t>(poke_)])));
    return found;
  }

 private:
  // In the kernel, and outside the function. A trampoline's own jumps stay within a branch's reach.
  Term any_target(const char* name) {
    const unsigned bits = poke_ == Poke::within_image ? 26 : 47;
    const Term target =
        code_.address_of(site_) + shift_left(sign_extend(path_.variable(name, bits), bits), 2);
    path_.assume(between(0xffff'0000'0000'0000, target, as_word(-4)) &&
                 !less_unsigned(target - code_.image, (code_.words.size() * 4) + sizeof(Word)));
    return target;
  }

  void patch(Term old_target, Term new_target) {
    ir::Executor& executor = *executor_;
    const Term entry = code_.address_of(code_.entry);
    const Term place = poke_ == Poke::within_image ? code_.address_of(site_) : entry;
    const Term error = executor.call("jitcheck_prove_poke",
                                     {entry, (code_.words.size() - code_.entry) * 4, place,
                                      poke_ == Poke::call ? 1U : 0U, old_target, new_target});
    path_.require(equal(error, 0), Claim::poke_succeeds);
    for (std::size_t word = 0; word < code_.words.size(); ++word)
      code_.words[word] = executor.memory().load(code_.address_of(word), 4);
    if (new_target != Term(0)) follow_to(new_target);
  }

  void follow_to(Term target) {
    RegisterFile registers(path_, "");
    ImageBus bus(path_, executor_->memory());
    const Term link = registers.get(arm64::kLinkRegister);
    Departure end =
        run_code(path_, registers, bus, code_, code_.entry, {code_.entry, site_ + 1 - code_.entry});
    const Term offset = end.address - code_.image;
    if (path_.decide(less_unsigned(offset, code_.words.size() * 4))) {
      const std::size_t plt = path_.choose(offset) / 4;
      path_.require(plt >= code_.starts.back(), Claim::poke_reaches_target);
      end = run_code(path_, registers, bus, code_, plt, {plt, code_.words.size() - plt});
    }
    path_.require(equal(end.address, target), Claim::poke_reaches_target);
    path_.require(equal(registers.get(arm64::kLinkRegister),
                        poke_ == Poke::call ? code_.address_of(site_ + 1) : link),
                  Claim::poke_link_register_correct);
    // ftrace has made x9 the place for the return address.
    path_.require(equal(registers.get(9), link), Claim::poke_saves_return_address);
    for (unsigned reg = 0; reg < arm64::kRegisterCount; ++reg) {
      if (reg < 9 || (reg >= arm64::kFirstCalleeSaved && reg != arm64::kLinkRegister))
        path_.require(equal(registers.get(reg), registers.cell(reg).initial),
                      Claim::poke_preserves_registers);
    }
  }

  Poke poke_;
  std::unique_ptr<ir::Executor> executor_;
  Code code_;
  std::size_t site_ = 0;
};

}  // namespace

void add_poke_rules(std::vector<Rule>& rules, const bpf::TreeFeatures& features) {
  if (!features.has(bpf::kPatchableEntry)) return;
  for (const auto& [name, poke] :
       {std::pair{"call", Poke::call}, {"jump", Poke::jump}, {"within-image", Poke::within_image}})
    rules.push_back(make_rule<PokeProof>(std::string("poke/") + name, poke));
}

}  // namespace jitcheck::solver
