// A program that prints the values which probes on it must find.
#pragma once

#include "support/format.hpp"
#include "tests/harness/command.hpp"

namespace jitcheck::tests {

// The number of the line that has `text`, the first after one that has `after`.
inline unsigned line_with(const std::string& source, std::string_view text,
                          std::string_view after = "") {
  const std::size_t at = source.find(text, source.find(after));
  EXPECT_NE(at, std::string::npos) << text;
  return 1 + std::ranges::count(source.substr(0, at), '\n');
}

class ProbedSample : public Command {
 protected:
  struct Show {
    unsigned line = 0;
    std::vector<std::string> expressions;

    [[nodiscard]] std::string arguments() const {
      return std::format("sample.c:{} '{}'", line, join(expressions, "' '"));
    }
  };

  void build(const std::string& compiler, const std::string& output = "sample") {
    write("sample.c", source_);
    output_of(std::format("{} sample.c -o {}", compiler, output));
  }

  [[nodiscard]] std::vector<Show> shows() const {
    std::vector<Show> all;
    unsigned number = 0;
    for (const std::string_view line : split_lines(source_)) {
      ++number;
      if (!trim(line).starts_with("SHOW(")) continue;
      Show& show = all.emplace_back(Show{number});
      const std::size_t first = line.find('(') + 1;
      for (const std::string_view part : split(line.substr(first, line.rfind(')') - first), ','))
        show.expressions.emplace_back(trim(part));
    }
    return all;
  }

  [[nodiscard]] std::string at(std::string_view text) const {
    return std::format(" sample.c:{} ", line_with(source_, text));
  }

  const std::string source_ = read_file(project_path("tests/samples/probe/sample.c"));
};

}  // namespace jitcheck::tests
