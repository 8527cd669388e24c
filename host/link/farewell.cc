#include "host/link/farewell.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

namespace flame::host::link {

// Without the shell, a killed host's agent only waits out its time, so a failure here is no error.
Farewell::Farewell(std::string text, int socket) : text_(std::move(text)), socket_(socket) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return;
  const base::UniqueFd input(ends[0]);
  lifeline_.reset(ends[1]);
  const std::string line = text_ + "\n";  // Not as an argument, which other users could read.
  if (write(lifeline_.get(), line.data(), line.size()) != std::ssize(line)) return;

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, socket_, STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  std::array<std::string, 3> words = {"/bin/sh", "-c",
                                      R"(read -r farewell; read -r _; printf %s "$farewell")"};
  const std::array<char*, 4> argv = {words[0].data(), words[1].data(), words[2].data()};
  if (posix_spawn(&shell_, argv[0], &actions, &attributes, argv.data(), environ) != 0) shell_ = 0;
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
}

Farewell::~Farewell() {
  if (shell_ == 0) return;
  kill(shell_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(shell_, nullptr, 0));
}

void Farewell::say() const {
  send(socket_, text_.data(), text_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

}  // namespace flame::host::link
