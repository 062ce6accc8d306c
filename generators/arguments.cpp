#include "generators/arguments.hpp"

#include "bpf/case/stack_arguments.hpp"
#include "generators/edges.hpp"

namespace jitcheck::generators {

namespace {

constexpr std::uint32_t kFirstKfuncId = 200,
                        kKfuncCount = 4;  // no helper here has a meaning of its own

}  // namespace

Prototypes random_prototypes(Random& random, const Forms& forms, unsigned most_on_stack) {
  const bool has_arenas = forms.has(bpf::kArenas | bpf::kArenaArguments);
  Prototypes prototypes;
  for (std::uint32_t id = kFirstKfuncId; id < kFirstKfuncId + kKfuncCount; ++id) {
    bpf::Prototype& prototype = prototypes[id];
    prototype.result = random.one_in(8) ? bpf::kVoid : random.pick(bpf::integer_types());
    prototype.arguments.resize(random.between(random.one_in(2) ? 0 : bpf::kRegisterArguments,
                                              bpf::kRegisterArguments + most_on_stack));
    const bool uses_arena = has_arenas && random.one_in(2);
    for (std::size_t index = 0; index < prototype.arguments.size(); ++index) {
      bpf::CType& type = prototype.arguments[index];
      if (random.one_in(2)) type = random.pick(bpf::integer_types());
      if (uses_arena && index < bpf::kRegisterArguments && random.one_in(2))
        type = random.one_in(2) ? bpf::kArenaPointer : bpf::kNullableArenaPointer;
    }
  }
  return prototypes;
}

Prototypes some_loadable_prototypes(Random& random, const Forms& forms, unsigned most_on_stack) {
  Prototypes prototypes;
  for (std::uint32_t id = kFirstKfuncId; id < kFirstKfuncId + kKfuncCount; ++id) {
    const bpf::Prototype& prototype = random.pick(bpf::loadable_prototypes());
    if (prototype.stack_arguments() <= most_on_stack &&
        (!prototype.uses_arena() || forms.has(bpf::kArenas | bpf::kArenaArguments)))
      prototypes[id] = prototype;
  }
  return prototypes;
}

void store_arguments(Writer& writer, unsigned count, bool may_pass_frame) {
  Random& random = writer.random;
  const std::size_t first = random.one_in(2) ? 0 : random.below(count);
  const bool is_backwards = random.one_in(2);
  for (unsigned done = 0; done < count; ++done) {
    const unsigned index = (first + (is_backwards ? count - 1 - done : done)) % count;
    if (random.one_in(3)) {
      writer.put(
          bpf::store_constant_argument(index, static_cast<std::int32_t>(edge_value(random))));
    } else {
      const bool passes_frame = may_pass_frame && random.one_in(16);
      writer.put(bpf::store_argument(
          index, passes_frame ? bpf::kFramePointer
                              : writer.need_number(random.below(bpf::kFramePointer))));
    }
  }
}

void load_arguments(Writer& writer, unsigned count) {
  Random& random = writer.random;
  // In some functions, no callee-saved register is used for this.
  const unsigned choices = random.one_in(2) ? 6 : bpf::kFramePointer;
  const bpf::Register pointer = writer.writable(random.below(choices));
  writer.need_pointer(pointer, {Content::Type::data});
  const std::size_t first = random.below(count);
  for (unsigned done = 0; done < count; ++done) {
    if (random.one_in(8)) continue;
    const unsigned index = (first + done) % count;
    const bpf::Register reg = writer.writable(random.below(choices), bpf::only(pointer));
    writer.put(bpf::load_argument(reg, index));
    writer.put({&bpf::form_named("stxdw"), pointer, reg,
                static_cast<std::int16_t>(index * 8 % kDataSize)});
  }
}

}  // namespace jitcheck::generators
