#include "tests/probe/tracer.hpp"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <map>

#include "support/error.hpp"
#include "support/text.hpp"
#include "support/word.hpp"

namespace jitcheck::tests {

#ifdef __x86_64__
namespace {

class Tracee {
 public:
  explicit Tracee(const fs::path& program) : pid_(fork()) {
    if (pid_ == 0) {
      dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
      ptrace(PTRACE_TRACEME, 0, nullptr, nullptr);
      execl(program.c_str(), program.c_str(), nullptr);
      _exit(1);
    }
    if (!has_stopped()) throw ToolError("cannot trace {}", program.string());
  }

  [[nodiscard]] Word address_of(Word file_offset) const {
    std::ifstream maps(std::format("/proc/{}/maps", pid_));
    for (std::string line; std::getline(maps, line);) {
      const auto words = split_words(line);
      const auto hex = [](std::string_view text) {
        return *parse_number("0x" + std::string(text));
      };
      if (words[1] == "r-xp") return hex(split(words[0], '-')[0]) + file_offset - hex(words[2]);
    }
    throw ToolError("the program has no code");
  }

  // Returns the byte that was there.
  Word put_byte(Word address, Word byte) {
    const Word word = peek(address);
    ptrace(PTRACE_POKETEXT, pid_, address, (word & ~Word{0xff}) | byte);
    return word & 0xff;
  }

  // To the next breakpoint, whose address it returns.
  std::optional<Word> go_on() {
    ptrace(PTRACE_CONT, pid_, nullptr, nullptr);
    if (!has_stopped()) return std::nullopt;
    ptrace(PTRACE_GETREGS, pid_, nullptr, &registers_);
    --registers_.rip;
    ptrace(PTRACE_SETREGS, pid_, nullptr, &registers_);
    return registers_.rip;
  }

  void step_over(Word original_byte) {
    const Word trap = put_byte(registers_.rip, original_byte);
    ptrace(PTRACE_SINGLESTEP, pid_, nullptr, nullptr);
    if (has_stopped()) put_byte(registers_.rip, trap);
  }

  // Such as "+8(%di):s32" or "%ax:b3@2/32".
  [[nodiscard]] Word read(std::string_view argument, Word file_offset) const {
    const auto parts = split(argument, ':');
    const Word word = fetch(parts[0], file_offset);
    const std::string type(parts[1]);
    const unsigned bits = std::stoi(type.substr(1));
    if (type[0] == 'b') return field(word, std::stoi(type.substr(type.find('@') + 1)), bits);
    return type[0] == 's' ? sign_extend(word, bits) : zero_extend(word, bits);
  }

 private:
  [[nodiscard]] bool has_stopped() const {
    int status = 0;
    return waitpid(pid_, &status, 0) == pid_ && WIFSTOPPED(status);
  }

  [[nodiscard]] Word peek(Word address) const {
    return ptrace(PTRACE_PEEKDATA, pid_, address, nullptr);
  }

  [[nodiscard]] Word fetch(std::string_view text, Word file_offset) const {
    const user_regs_struct& r = registers_;
    const std::map<std::string_view, Word> named{
        {"%ax", r.rax},  {"%bx", r.rbx},  {"%cx", r.rcx},  {"%dx", r.rdx},
        {"%si", r.rsi},  {"%di", r.rdi},  {"%bp", r.rbp},  {"%sp", r.rsp},
        {"%r8", r.r8},   {"%r9", r.r9},   {"%r10", r.r10}, {"%r11", r.r11},
        {"%r12", r.r12}, {"%r13", r.r13}, {"%r14", r.r14}, {"%r15", r.r15}};
    if (text[0] == '%') return named.at(text);
    if (text[0] == '\\') return std::stoll(std::string(text.substr(1)));
    if (text.starts_with("@+")) return peek(r.rip - file_offset + *parse_number(text.substr(2)));
    const std::size_t inner = text.find('(') + 1;
    return peek(fetch(text.substr(inner, text.size() - inner - 1), file_offset) +
                std::stoll(std::string(text)));
  }

  pid_t pid_;
  user_regs_struct registers_{};
};

}  // namespace

std::vector<TracedHit> trace(const fs::path& program, const std::vector<std::string>& definitions) {
  constexpr Word kTrap = 0xcc;
  Tracee tracee(program);
  std::vector<Word> offsets;
  std::map<Word, Word> original_bytes;
  for (const std::string& line : definitions) {
    offsets.push_back(*parse_number(split(split_words(line)[1], ':').back()));
    const Word address = tracee.address_of(offsets.back());
    original_bytes.try_emplace(address, tracee.put_byte(address, kTrap));
  }
  std::vector<TracedHit> hits;
  while (const auto address = tracee.go_on()) {
    for (std::size_t index = 0; index < definitions.size(); ++index) {
      if (tracee.address_of(offsets[index]) != address) continue;
      TracedHit& hit = hits.emplace_back(TracedHit{index});
      for (const std::string_view word : split_words(definitions[index])) {
        if (word.contains("="))
          hit.values.push_back(as_signed(tracee.read(split(word, '=')[1], offsets[index])));
      }
    }
    tracee.step_over(original_bytes.at(*address));
  }
  return hits;
}
#else
std::vector<TracedHit> trace(const fs::path& /*program*/,
                             const std::vector<std::string>& /*definitions*/) {
  throw ToolError("this test needs an x86-64 host");
}
#endif

}  // namespace jitcheck::tests
