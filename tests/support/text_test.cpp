#include "support/text.hpp"

#include <gtest/gtest.h>

namespace jitcheck {
namespace {

TEST(EscapeForTerminal, PreservesPrintableUtf8) {
  EXPECT_EQ(escape_for_terminal("f\xc3\xbcrst\t\xe2\x86\x92 ok\n"),
            "f\xc3\xbcrst\t\xe2\x86\x92 ok\n");
}

TEST(EscapeForTerminal, EscapesControlCharactersAndInvalidUtf8) {
  EXPECT_EQ(escape_for_terminal("\x1b[8m\r\b\x7f"), R"(\x1b[8m\x0d\x08\x7f)");
  EXPECT_EQ(escape_for_terminal("\xc2\x9b|\x9b|\xc3"), R"(\xc2\x9b|\x9b|\xc3)");
  EXPECT_EQ(escape_for_terminal(std::string{'\xe2', '\x80', '\xae'}), R"(\xe2\x80\xae)");
}

}  // namespace
}  // namespace jitcheck
