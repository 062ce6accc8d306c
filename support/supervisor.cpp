#include "support/supervisor.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "support/channel.hpp"
#include "support/children.hpp"
#include "support/error.hpp"

namespace jitcheck {
namespace {

// The first byte of a request. The reply to `write` is an error message, or empty.
enum class SupervisorRequest : char { write, finish };

struct SupervisorClient {
  SupervisorClient(Channel end, pid_t supervisor) : channel(std::move(end)), pid(supervisor) {}
  ~SupervisorClient() {
    channel.send(std::string(1, static_cast<char>(SupervisorRequest::finish)));
    waitpid(pid, nullptr, 0);
  }

  Channel channel;
  pid_t pid;
};

std::optional<SupervisorClient> supervisor_client;

void detach_from_run() {
  prctl(PR_SET_PDEATHSIG, 0);
  prctl(PR_SET_NAME, "jitcheck-super");
  setpgid(0, 0);
  for (const int number : {SIGTERM, SIGHUP, SIGTTOU, SIGPIPE}) std::signal(number, SIG_IGN);
}

void serve_supervisor_requests(const Channel& channel, const fs::path& output_file) {
  Children writers;
  while (const auto message = channel.receive()) {
    if (!message->starts_with(static_cast<char>(SupervisorRequest::write)) || output_file.empty())
      return;
    // Opening a FIFO may block for ever, while this process must notice the end of the run.
    writers.kill_all();
    writers.spawn([&] {
      try {
        write_output(output_file, std::string_view(*message).substr(1));
        channel.send("");
      } catch (const std::exception& error) {
        channel.send(error.what());
      }
    });
  }
}

}  // namespace

void start_supervisor(const fs::path& output_file, const std::function<void()>& clean_up) {
  auto [client_end, server_end] = Channel::connect();
  const pid_t pid = fork_child([&] {
    client_end.close();
    detach_from_run();
    serve_supervisor_requests(server_end, output_file);
    clean_up();
  });
  supervisor_client.emplace(std::move(client_end), pid);
}

void write_supervised_output(const fs::path& path, std::string_view content) {
  if (!supervisor_client) return write_output(path, content);
  const Channel& channel = supervisor_client->channel;
  channel.send(static_cast<char>(SupervisorRequest::write) + std::string(content));
  const std::string error = channel.receive().value_or(
      std::format("{}: cannot write: the supervisor process has died", path.string()));
  if (!error.empty()) throw SystemError("{}", error);
}

}  // namespace jitcheck
