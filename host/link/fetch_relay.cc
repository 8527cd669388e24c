#include "host/link/fetch_relay.h"

#include <utility>

namespace flame::host::link {

void FetchRelay::fetch(const wire::FetchBinary& range, std::ostream& out) {
  std::unique_lock lock(mutex_);
  link_.send_from_any_thread(download_.emplace(range, out).request());
  changed_.wait(lock, [this] { return !download_ || handed_over_; });
  if (const auto failure = std::exchange(failure_, std::nullopt)) throw base::Error(*failure);
  if (auto unfinished = std::exchange(download_, std::nullopt)) {
    lock.unlock();
    link_.complete(*unfinished);
  }
}

void FetchRelay::deliver(const wire::BinaryChunk& chunk) {
  const std::lock_guard lock(mutex_);
  try {
    if (!download_ || !download_->take(chunk)) return;
  } catch (const std::exception& error) {
    failure_ = error.what();
  }
  download_.reset();
  changed_.notify_all();
}

void FetchRelay::hand_over() {
  const std::lock_guard lock(mutex_);
  handed_over_ = true;
  changed_.notify_all();
}

}  // namespace flame::host::link
