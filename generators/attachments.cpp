#include "generators/attachments.hpp"

#include "generators/build.hpp"
#include "generators/edges.hpp"
#include "generators/generate.hpp"
#include "support/format.hpp"

namespace jitcheck::generators {
namespace {

using bpf::Attachments;

bpf::Signature subprogram_signature(bool has_tail_calls, unsigned most_arguments, Random& random) {
  const auto integer = [&] {
    const bpf::ValueType* type = nullptr;
    while (type == nullptr || !type->is_small_integer())
      type = &bpf::value_types()[random.below(bpf::value_types().size())];
    return type;
  };
  bpf::Signature signature{integer()};
  if (has_tail_calls || random.one_in(3)) signature.arguments.push_back(bpf::value_type("pointer"));
  const std::size_t count = random.below(
      (has_tail_calls || random.one_in(2) ? bpf::kRegisterArguments : most_arguments) + 1);
  while (signature.arguments.size() < count) signature.arguments.push_back(integer());
  return signature;
}

Attachments random_target(const bpf::TreeFeatures& features, Random& random) {
  using Target = Attachments::Target;
  Attachments made{random.pick(std::array{Target::function, Target::function, Target::function,
                                          Target::function, Target::struct_ops, Target::program,
                                          Target::subprogram, Target::subprogram})};
  made.has_tail_calls = made.targets_bpf() && random.one_in(3);
  if (made.target == Target::program) {
    made.signature = {bpf::value_type("s32"), {bpf::value_type("pointer")}};
  } else if (made.target == Target::subprogram) {
    made.signature = subprogram_signature(
        made.has_tail_calls, std::min(features.argument_limit, bpf::kMaxTracedArguments), random);
  } else {
    // Many trees take no other than a plain one, so those are preferred.
    const auto& all =
        made.target == Target::function ? bpf::function_signatures() : bpf::operation_signatures();
    made.signature = random.pick(all);
    if (!made.signature.is_plain() && random.one_in(2)) made.signature = random.pick(all);
  }
  return made;
}

class StepBuilder {
 public:
  StepBuilder(Attachments target, const bpf::TreeFeatures& features)
      : all_(std::move(target)), features_(features) {}

  Attachments run(std::span<const Gene> genes) && {
    // Each gene gives at most a link and four steps, but for a crowd.
    for (const Gene& gene : genes.first(std::min<std::size_t>(genes.size(), 24))) add(gene);
    if (pause_left_ != 0) resume();
    if (all_.links.empty()) attach({});
    if (all_.steps.back().type != Type::call && !attached_.empty()) call({});
    return std::move(all_);
  }

 private:
  using Type = bpf::AttachmentStep::Type;
  using Kind = bpf::Link::Kind;

  void add(const Gene& gene) {
    const bool was_paused = pause_left_ != 0;
    const unsigned wish = gene.form % 8;
    if (attached_.empty() || wish < 3) {
      attach(gene);
      // Now and then, links up to the limit and beyond.
      const bool is_crowd = gene.span == 0xff && gene.has(7) && all_.links.size() < 16;
      for (Gene next = gene; is_crowd && !is_replaced() && all_.links.size() < 40;
           next.first += next.second % 3)
        attach(next);
    } else if (wish < 5 || (was_paused && wish < 7)) {
      detach(attached_[gene.first % attached_.size()], gene.has(0) && gene.has(1));
    } else if (const std::uint32_t link = attached_[gene.first % attached_.size()];
               all_.links[link].has_stack && gene.second % 8 == 0) {
      all_.steps.push_back({.type = Type::overflow, .link = link, .seed = gene.value % 4});
    } else if (!was_paused) {
      call(gene);
    }
    if (was_paused && --pause_left_ == 0) resume();
  }

  [[nodiscard]] bool is_replaced() const {
    return !attached_.empty() && all_.links[attached_[0]].replaces();
  }

  [[nodiscard]] Kind kind_for(const Gene& gene) const {
    constexpr std::array kKinds{Kind::fentry, Kind::fexit, Kind::fmod_ret, Kind::fsession,
                                Kind::fentry, Kind::fexit, Kind::freplace};
    const Kind kind = kKinds[gene.first % kKinds.size()];
    if (all_.allows(Kind::struct_ops)) return Kind::struct_ops;
    const bool is_possible = all_.allows(kind) &&
                             (kind != Kind::fsession || features_.has(bpf::kSessions)) &&
                             (kind != Kind::freplace || attached_.empty());
    return is_possible ? kind : kKinds[gene.second % 2];
  }

  void attach(const Gene& gene) {
    if (is_replaced()) detach(attached_[0], false);
    Random random(scramble(gene.value, gene.offset));
    bpf::Link link{.name = std::format("p{}", all_.links.size()), .kind = kind_for(gene)};
    for (const auto& [name, option] : bpf::Link::kOptions) {
      link.*option = random.one_in(option == &bpf::Link::has_session_cookie ? 2 : 4);
      if (all_.flaw_in(link) != nullptr) link.*option = false;
    }
    if (!link.replaces() && gene.has(2)) link.cookie = gene.value;
    attached_.push_back(all_.links.size());
    all_.steps.push_back(
        {.type = Type::attach, .link = attached_.back(), .is_far = gene.has(0) && gene.has(1)});
    all_.links.push_back(std::move(link));
  }

  void detach(std::uint32_t link, bool is_far) {
    std::erase(attached_, link);
    all_.steps.push_back({.type = Type::detach, .link = link, .is_far = is_far});
  }

  void call(const Gene& gene) {
    Random random(scramble(gene.value, gene.offset));
    bpf::AttachmentStep step{.seed = gene.value};
    for (const std::uint32_t link : attached_) {
      if (!all_.links[link].replaces() && gene.has(3) && random.one_in(3))
        step.skipped.insert(link);
      if (all_.links[link].kind == Kind::fmod_ret && gene.has(4) && random.one_in(2))
        step.overriding.insert(link);
    }
    if (gene.has(5) && gene.has(6) && !all_.allows(Kind::struct_ops)) {
      step.pause = random.one_in(3) ? bpf::kOriginal : random.pick(attached_);
      pause_left_ = random.between(1, 3);
    }
    all_.steps.push_back(std::move(step));
  }

  void resume() {
    pause_left_ = 0;
    all_.steps.push_back({.type = Type::resume});
  }

  Attachments all_;
  const bpf::TreeFeatures& features_;
  std::vector<std::uint32_t> attached_;
  std::size_t pause_left_ = 0;  // in genes
};

}  // namespace

Recipe generate_attachments(Random& random) {
  Recipe recipe{random.next(), random_settings(random)};
  recipe.settings.has_attachments = 1;
  recipe.settings.failing_allocation = random.one_in(8) ? random.below(16) : 0;
  recipe.genes.resize(random.between(1, random.one_in(4) ? 12 : 5));
  for (Gene& gene : recipe.genes) {
    const auto byte = [&] { return static_cast<std::uint8_t>(random.next()); };
    gene = {Action::arithmetic,
            byte(),
            byte(),
            byte(),
            byte(),
            byte(),
            static_cast<std::int16_t>(random.next()),
            edge_value(random)};
  }
  return recipe;
}

bpf::Case build_attachments(const Recipe& recipe, const InstructionSet& instructions) {
  Random random(scramble(recipe.seed, 4));
  const bpf::Machine wished = build_machine(recipe, instructions.machines, random);
  bpf::Case test_case{
      .machine = {.lse = wished.lse,
                  .far_images = wished.far_images,
                  .blinding = wished.blinding && random.one_in(4),
                  .options = random.pick(instructions.machines.verified_options()),
                  .kernel_arena = wished.kernel_arena,
                  .heap = static_cast<bpf::Heap>(random.below(bpf::kHeapTops.size()))}};
  if (wished.failing_allocation != 0)
    test_case.machine.failing_allocation = wished.failing_allocation + (16 * random.below(3));
  Attachments target = random_target(instructions.features, random);
  for (unsigned tries = 0; tries < 8 && !instructions.features.can_attach(target); ++tries)
    target = random_target(instructions.features, random);
  test_case.attachments = StepBuilder(std::move(target), instructions.features).run(recipe.genes);
  return test_case;
}

}  // namespace jitcheck::generators
