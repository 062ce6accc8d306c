#include "support/channel.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <vector>

#include "support/descriptors.hpp"
#include "support/error.hpp"

namespace jitcheck {
namespace {

using Length = std::array<char, sizeof(std::size_t)>;

// Repeats send() or recv() until all bytes have moved. False if the other end is closed.
template <class Byte>
bool move_all(auto transfer, int socket, std::span<Byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = transfer(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    bytes = bytes.subspan(count);
  }
  return true;
}

}  // namespace

std::pair<Channel, Channel> Channel::connect() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw SystemError("cannot connect to a worker: {}", std::strerror(errno));
  return {Channel(ends[0]), Channel(ends[1])};
}

void Channel::send(std::string_view message) const {
  if (move_all<const char>(::send, socket_, std::bit_cast<Length>(message.size())))
    move_all<const char>(::send, socket_, message);
}

std::optional<std::string> Channel::receive() const {
  Length length{};
  if (!move_all<char>(::recv, socket_, length)) return std::nullopt;
  std::string message(std::bit_cast<std::size_t>(length), '\0');
  if (!move_all<char>(::recv, socket_, message)) return std::nullopt;
  return message;
}

void Channel::close() {
  if (socket_ >= 0) ::close(std::exchange(socket_, -1));
}

bool Channel::wait_for_message(std::chrono::milliseconds timeout) const {
  return wait_for_input(std::array{socket_}, timeout).has_value();
}

std::size_t Channel::wait_for_any(std::span<const Channel* const> channels) {
  std::vector<int> sockets;
  for (const Channel* each : channels) sockets.push_back(each->socket_);
  return wait_for_input(sockets);
}

}  // namespace jitcheck
