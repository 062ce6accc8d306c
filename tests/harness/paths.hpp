// Where the tests find the project, the program and the kernel trees.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace jitcheck::tests {

// A file or directory of this project.
std::filesystem::path project_path(const std::filesystem::path& relative);
std::filesystem::path jitcheck_program();

// The series of Debian's kernel sources that the tests run on: those in `list`, or else all.
// JITCHECK_TEST_TREE narrows them to one.
std::vector<std::string> trees_among(std::string_view list = "");

}  // namespace jitcheck::tests
