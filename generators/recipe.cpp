#include "generators/recipe.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace jitcheck::generators {
namespace {

struct Header {
  std::array<char, 4> magic{'j', 'c', 'r', '1'};  // its last letter is the format's version
  Settings settings;
  Word seed = 0;
};
static_assert(sizeof(Header) == 16 && sizeof(Gene) == 16);

}  // namespace

std::vector<std::uint8_t> to_bytes(const Recipe& recipe) {
  const Header header{.settings = recipe.settings, .seed = recipe.seed};
  const std::size_t count = std::min(recipe.genes.size(), kMaxGenes);
  std::vector<std::uint8_t> bytes(sizeof header + (count * sizeof(Gene)));
  std::memcpy(bytes.data(), &header, sizeof header);
  if (count != 0) std::memcpy(&bytes[sizeof header], recipe.genes.data(), count * sizeof(Gene));
  return bytes;
}

bool is_recipe(std::span<const std::uint8_t> bytes) {
  constexpr Header kHeader;
  return bytes.size() >= sizeof kHeader &&
         std::ranges::equal(kHeader.magic, bytes.first(kHeader.magic.size()));
}

Recipe from_bytes(std::span<const std::uint8_t> bytes) {
  Header header;
  if (bytes.size() < sizeof header) return {};
  std::memcpy(&header, bytes.data(), sizeof header);
  Recipe recipe{header.seed, header.settings};
  for (bytes = bytes.subspan(sizeof header);
       bytes.size() >= sizeof(Gene) && recipe.genes.size() < kMaxGenes;
       bytes = bytes.subspan(sizeof(Gene))) {
    Gene& gene = recipe.genes.emplace_back();
    std::memcpy(&gene, bytes.data(), sizeof gene);
    gene.action = static_cast<Action>(static_cast<unsigned>(gene.action) % kActionCount);
  }
  return recipe;
}

}  // namespace jitcheck::generators
