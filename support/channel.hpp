// Whole messages between a process and one that it has forked.
#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace jitcheck {

// One end of a connection. After the fork, each process must drop the end that is not its own.
class Channel {
 public:
  static std::pair<Channel, Channel> connect();
  Channel(Channel&& other) noexcept : socket_(std::exchange(other.socket_, -1)) {}
  Channel& operator=(Channel&&) = delete;
  ~Channel() { close(); }

  // A message to an end that is closed is lost, and receive() then gives nothing.
  void send(std::string_view message) const;
  // Blocks until a whole message has come, or the other end is closed.
  [[nodiscard]] std::optional<std::string> receive() const;
  void close();
  // Whether receive() would return at once, after waiting for at most `timeout`.
  [[nodiscard]] bool wait_for_message(std::chrono::milliseconds timeout) const;

  // Blocks until one of them has something to receive or has lost its other end. Gives its index.
  static std::size_t wait_for_any(std::span<const Channel* const> channels);

 private:
  explicit Channel(int socket) : socket_(socket) {}

  int socket_;
};

}  // namespace jitcheck
