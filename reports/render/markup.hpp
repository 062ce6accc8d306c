// Escapes text for HTML and XML.
#pragma once

#include <string>
#include <string_view>

namespace jitcheck::reports {

// As text or an attribute's value in HTML or XML. What neither can hold becomes U+FFFD.
std::string escaped(std::string_view text);

}  // namespace jitcheck::reports
