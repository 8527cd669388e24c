#include "host/link/trigger_relay.h"

#include <semaphore.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

namespace flame::host::link {
namespace {

// A signal handler may post to a semaphore, and may do little else.
sem_t& pending_signals() {
  static sem_t semaphore;
  [[maybe_unused]] static const int once = sem_init(&semaphore, 0, 0);
  return semaphore;
}

}  // namespace

void catch_sigusr2() {
  pending_signals();
  struct sigaction action {};
  action.sa_handler = [](int) { sem_post(&pending_signals()); };
  action.sa_flags = SA_RESTART;
  sigaction(SIGUSR2, &action, nullptr);
}

TriggerRelay::TriggerRelay(AgentLink& link)
    : thread_([this, &link] {
        wire::Request request;
        request.mutable_pull_trigger();
        while (TEMP_FAILURE_RETRY(sem_wait(&pending_signals())) == 0 && !has_ended_) {
          link.send_from_any_thread(request);
        }
      }) {}

TriggerRelay::~TriggerRelay() {
  has_ended_ = true;
  sem_post(&pending_signals());
  thread_.join();
}

}  // namespace flame::host::link
