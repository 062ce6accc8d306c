#include "kernel/source/plant.hpp"

#include "support/error.hpp"
#include "support/sections.hpp"
#include "support/text.hpp"

namespace jitcheck::tree {
namespace {

struct Edit {
  unsigned line = 0;
  std::string path;
  std::string fragment;
  std::optional<std::string> replacement;
};

using Variant = std::vector<Edit>;

std::string body_of(const Section& section) { return std::string(trim(section.body())); }

std::vector<Variant> parse_plant(const fs::path& file) {
  const std::string text = normalize_text(read_file(file));
  std::vector<Variant> variants(1);
  for (const Section& section : split_sections(text)) {
    Variant& edits = variants.back();
    if (section.name == "in") {
      if (!is_source_path(section.arguments))
        throw InputError("{}:{}: {} is not a path inside the kernel tree", file.string(),
                         section.line, excerpt(section.arguments));
      edits.push_back({section.line, std::string(section.arguments), body_of(section)});
    } else if (section.name == "put" && !edits.empty() && !edits.back().replacement) {
      edits.back().replacement = body_of(section);
    } else if (section.name == "or") {
      variants.emplace_back();
    } else if (!section.name.empty()) {
      throw InputError("{}:{}: expected '-- in FILE', '-- put' after it, or '-- or'", file.string(),
                       section.line);
    }
  }
  return variants;
}

// Why it does not fit, if it does not.
std::optional<std::string> apply_variant(Sources& sources, const Variant& edits) {
  if (edits.empty()) return "it has no '-- in FILE' section";
  for (const Edit& edit : edits) {
    std::string content = sources.read(edit.path).value_or("");
    const std::size_t at = content.find(edit.fragment);
    if (!edit.replacement) return std::format("line {} has no '-- put' after it", edit.line);
    if (edit.fragment.empty() || at == std::string::npos || at != content.rfind(edit.fragment)) {
      return std::format("the fragment at line {} is not in {} exactly once", edit.line, edit.path);
    }
    sources.change(edit.path, content.replace(at, edit.fragment.size(), *edit.replacement));
  }
  return std::nullopt;
}

}  // namespace

void apply_plant(Sources& sources, const fs::path& file) {
  std::string reasons;
  for (const Variant& variant : parse_plant(file)) {
    Sources planted = sources;
    const auto reason = apply_variant(planted, variant);
    if (!reason) {
      sources = std::move(planted);
      return;
    }
    reasons += "\n" + *reason;
  }
  throw InputError("{}: does not apply to {}:{}", file.string(), sources.root().string(), reasons);
}

}  // namespace jitcheck::tree
