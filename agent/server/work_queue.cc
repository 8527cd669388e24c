#include "agent/server/work_queue.h"

#include "agent/server/session.h"
#include "common/base/error.h"

namespace flame::agent::server {
namespace {

// A host sends one request at a time.
constexpr size_t kMaxWaiting = 8;

}  // namespace

WorkQueue::~WorkQueue() {
  if (is_running()) thread_.join();
}

void WorkQueue::add(Work work) {
  if (waiting_.size() == kMaxWaiting) throw base::Error("the host sent too many requests at once");
  waiting_.push_back(std::move(work));
  start_next();
}

void WorkQueue::start_next() {
  for (; !is_running() && !waiting_.empty(); waiting_.pop_front()) {
    try {
      thread_ = std::thread([this, work = waiting_.front()] { run(work); });
      alive_ = link_.keep_alive();
    } catch (const std::exception& error) {
      link_.send(failure_packet(std::string("the agent cannot start a thread: ") + error.what()));
    }
  }
}

void WorkQueue::run(const Work& work) {
  std::string packet;
  try {
    packet = wire::control_packet(work().SerializeAsString());
  } catch (const std::exception& error) {
    packet = failure_packet(error.what());
  }
  link_.post([this, answer = std::move(packet)] {
    thread_.join();
    alive_.reset();
    link_.send(answer);
    start_next();
  });
}

}  // namespace flame::agent::server
