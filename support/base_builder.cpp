#include "support/base_builder.hpp"

#include <unistd.h>

#include <mutex>
#include <set>

#include "support/channel.hpp"
#include "support/children.hpp"

namespace jitcheck {
namespace {

class BaseBuilderClient {
 public:
  explicit BaseBuilderClient(Channel channel) : channel_(std::move(channel)) {}

  void request(const std::string& message, const std::function<bool()>& should_wait) {
    // Forked workers share the socket, and would receive each other's replies.
    if (getpid() != owner_) return;
    const std::scoped_lock lock(mutex_);
    if (is_abandoned_ || !sent_.insert(message).second) return;
    channel_.send(message);
    is_abandoned_ = true;
    while (!channel_.wait_for_message(std::chrono::milliseconds(50))) {
      if (!should_wait()) return;
    }
    is_abandoned_ = !channel_.receive();
  }

 private:
  Channel channel_;
  pid_t owner_ = getpid();
  std::recursive_mutex mutex_;  // `should_wait` may start a build
  std::set<std::string> sent_;
  bool is_abandoned_ = false;  // a reply is outstanding, or the builder has died
};

std::optional<BaseBuilderClient> base_builder_client;

void serve_base_requests(const Channel& channel, const BaseRequestHandler& handle) {
  while (const auto message = channel.receive()) {
    std::string error;
    try {
      handle(static_cast<BaseArtifact>(message->at(0)), std::string_view(*message).substr(1));
    } catch (const std::exception& failure) {
      error = failure.what();
    }
    channel.send(error);
  }
}

}  // namespace

FileDescriptor start_base_builder(const std::function<void()>& initialize,
                                  const BaseRequestHandler& handle) {
  auto [client_end, server_end] = Channel::connect();
  const pid_t pid = fork_child([&] {
    client_end.close();
    initialize();
    serve_base_requests(server_end, handle);
  });
  base_builder_client.emplace(std::move(client_end));
  return open_pidfd(pid);
}

void request_base_artifact(BaseArtifact artifact, std::string_view arguments,
                           const std::function<bool()>& should_wait) {
  if (base_builder_client)
    base_builder_client->request(static_cast<char>(artifact) + std::string(arguments), should_wait);
}

}  // namespace jitcheck
