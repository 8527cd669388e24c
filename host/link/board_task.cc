#include "host/link/board_task.h"

#include <atomic>

namespace flame::host::link {
namespace {

using namespace std::chrono_literals;

// A slow board may take this long to prove its events and read every process's mappings.
constexpr auto kStartSilence = 60s;
// `timeout` and some terminals deliver one interrupt twice.
constexpr auto kRepeatedInterrupt = 1s;

std::atomic<bool> interrupt_seen = false;

}  // namespace

BoardTask::BoardTask(AgentLink& link, const wire::Request& start) : link_(link) {
  link_.catch_interrupts();
  link_.send(start);
}

BoardTask::~BoardTask() {
  link_.release_interrupts();
}

BoardTask::Message BoardTask::next() {
  while (true) {
    AgentLink::Message message = link_.receive(running_silence_.value_or(kStartSilence));
    if (const auto* packet = std::get_if<wire::Packet>(&message)) return *packet;
    if (auto* reply = std::get_if<wire::Reply>(&message)) return std::move(*reply);
    on_interrupt();
  }
}

wire::Reply BoardTask::next_reply() {
  while (true) {
    Message message = next();
    if (auto* reply = std::get_if<wire::Reply>(&message)) return std::move(*reply);
  }
}

void BoardTask::stop() {
  wire::Request request;
  request.mutable_stop();
  link_.send(request);
}

bool BoardTask::any_interrupted() {
  return interrupt_seen;
}

void BoardTask::on_interrupt() {
  interrupt_seen = true;
  const auto now = std::chrono::steady_clock::now();
  if (!stop_sent_at_) {
    stop();
    stop_sent_at_ = now;
  } else if (now - *stop_sent_at_ > kRepeatedInterrupt) {
    throw Abandoned("interrupted again before " + link_.board() + " had finished");
  }
}

}  // namespace flame::host::link
