#include "generators/padding.hpp"

namespace jitcheck::generators {
namespace {

using bpf::form_named;

struct Filler {
  const char* form;
  std::size_t least, most;
};

// An addition is one word, and a tail call some 16 to 32.
constexpr Filler kAroundTestBranch{"add64_imm", 8186, 8194};          // TBZ reaches 32 KiB
constexpr Filler kAroundConditionalBranch{"tail_call", 8000, 17000};  // B.cond and CBZ, 1 MiB
constexpr Filler kUpToShortOffset{"add64_imm", 32762, 32765};
constexpr Filler kPastShortOffset{"add64_imm", 32766, 70000};

}  // namespace

std::size_t build_padding(Writer& writer, const Gene& gene, const bpf::Instruction& test,
                          const Forms& forms, bool stands_alone) {
  const unsigned choice = gene.variant % 8;
  const bool is_long = choice == 7 && stands_alone && forms.has(bpf::kCpuV4);
  Filler filler = choice < 2 ? kAroundTestBranch : kAroundConditionalBranch;
  if (choice == 6 && stands_alone) filler = kUpToShortOffset;
  if (is_long) filler = kPastShortOffset;

  const bpf::Instruction jump{.form = &form_named(is_long ? "ja32" : "ja")};
  const bpf::Form& form = form_named(filler.form);
  const std::size_t size = writer.random.between(filler.least, filler.most);
  const auto fill = [&] {
    writer.code.insert(writer.code.end(), size, with_imm(form, 0, form.has_imm ? 1 : 0));
  };
  if (gene.has(3)) {
    const std::size_t first = writer.put_jump(is_long ? jump : test);
    const std::size_t second = writer.put_jump(jump);
    fill();
    writer.land(first);
    writer.land(second);
    return size;
  }
  const std::size_t to_test = writer.put_jump(jump);
  const std::size_t to_end = writer.put_jump(jump);
  fill();
  writer.land(to_test);
  writer.put_jump(is_long ? jump : test, to_end);
  writer.land(to_end);
  return size;
}

}  // namespace jitcheck::generators
