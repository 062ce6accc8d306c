// One reader for each kind of file. Each gives nothing for a file of another kind, and throws
// bpf::InvalidCase for a bad one of its own.
#pragma once

#include "bpf/import/draft.hpp"

namespace jitcheck::importers {

// One draft for each of its programs.
std::optional<std::vector<Draft>> read_object(std::string_view bytes);

std::optional<Draft> read_raw(std::string_view bytes);

// These take normalized text in lower case, with no e-mail quoting.
std::optional<Draft> read_hex(std::string_view text);
std::optional<Draft> read_listing(std::string_view text);  // a dump or a verifier's log
// Throws InvalidCase if read_listing() has failed only because the lines have a prefix.
void reject_prefixed_listing(std::string_view text);
std::optional<Draft> read_json_dump(std::string_view text);
std::optional<Draft> read_macros(std::string_view text);

// Pairs of digits, with or without 0x, \x, commas and spaces. Nothing if there is anything else.
std::optional<std::string> bytes_in_hex(std::string_view text);

}  // namespace jitcheck::importers
