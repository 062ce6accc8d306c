#include "generators/edges.hpp"

#include <array>
#include <bit>

namespace jitcheck::generators {
namespace {

Word nudge(Random& random) { return random.pick(std::array<Word, 4>{0, 0, 1, ~Word{0}}); }

// A rotated run of ones that repeats, as logical instructions take.
Word bitmask(Random& random) {
  const unsigned size = 2U << random.below(6);
  Word value = mask_of(random.between(1, size));
  for (unsigned filled = size; filled < 64; filled *= 2) value |= value << filled;
  return std::rotr(value, static_cast<int>(random.below(size)));
}

Word magnitude(Random& random) {
  switch (random.below(9)) {
    case 0: return random.below(4);
    case 1: return random.below(70);
    case 2: return (Word{1} << random.below(64)) + nudge(random);
    case 3:
      return (Word{1} << random.pick(std::array{7, 8, 12, 15, 16, 24, 31, 32, 63})) + nudge(random);
    case 4:
      return (random.pick(std::array<Word, 3>{0xfff, 1, random.below(0x1000)})
              << (12 * random.below(2))) +
             nudge(random);
    case 5: return edge_halfwords(random);
    case 6: return bitmask(random) + (random.one_in(4) ? nudge(random) : 0);
    case 7: return random.next() >> random.below(64);
    default: return random.next();
  }
}

}  // namespace

Word edge_halfwords(Random& random) {
  Word value = 0;
  for (int part = 0; part < 4; ++part) {
    value = value << 16 | random.pick(std::array<Word, 8>{0, 0, 0xffff, 0xffff, 0x8000, 0x7fff, 1,
                                                          random.below(0x10000)});
  }
  return value;
}

Word edge_value(Random& random) {
  const Word value = magnitude(random);
  return random.one_in(3) ? 0 - value : value;
}

std::int16_t edge_offset(Random& random) {
  const Word scale = Word{1} << random.below(4);
  const Word step = nudge(random) * (random.one_in(2) ? scale : 1);
  const Word offset =
      random.pick(std::array<Word, 9>{0, 0, random.below(64) * scale, random.below(600),
                                      256 + step,              // LDUR and STUR
                                      (64 * scale) + step,     // LDP and STP
                                      (0xfff * scale) + step,  // the scaled forms
                                      0x8000 + step, random.next()});
  return static_cast<std::int16_t>(random.one_in(3) ? 0 - offset : offset);
}

}  // namespace jitcheck::generators
