#include "agent/record/tracks/sensor_pool.h"

#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/timerfd.h>

#include <chrono>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>

#include "agent/os/priority.h"
#include "agent/os/stop_signal.h"
#include "common/base/nanoseconds.h"

namespace flame::agent::tracks {
namespace {

constexpr long kPatienceNs = 20 * base::kNsPerMs;
constexpr size_t kMostThreads = 16;

}  // namespace

// Idle threads wait in one epoll, where an edge of the timer wakes just one of them.
class SensorPool::Shared : public std::enable_shared_from_this<Shared> {
 public:
  explicit Shared(std::vector<Sensor> all) : sensors(std::move(all)), answers_(sensors.size()) {
    for (size_t i = 0; i < sensors.size(); ++i) {
      if (i == 0 || sensors[i].device != sensors[i - 1].device) devices_.push_back({.first = i});
      devices_.back().end = i + 1;
    }
    next_device_ = devices_.size();
    if (sensors.empty()) return;
    stop_.emplace();
    timer_.reset(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
    epoll_.reset(::epoll_create1(EPOLL_CLOEXEC));
    epoll_event edge{.events = EPOLLIN | EPOLLET};
    epoll_event level{.events = EPOLLIN};
    can_wait_ = ::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, timer_.get(), &edge) == 0 &&
                ::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, stop_->fd(), &level) == 0;
  }

  void begin_round(bool of_all) {
    {
      const std::lock_guard lock(mutex_);
      ++round_;
      is_of_all_ = of_all;
      devices_in_hand_ = 0;
      if (!can_wait_) return;
      next_device_ = 0;
      keep_a_thread_idle();
    }
    wake_one_in(1);
  }

  bool await_round(uint64_t most_ns) {
    std::unique_lock lock(mutex_);
    const auto is_over = [this] { return is_round_over(); };
    if (most_ns == 0) return is_over();
    return round_over_.wait_for(lock, std::chrono::nanoseconds(most_ns), is_over);
  }

  Value value(size_t sensor, uint64_t rounds_back) {
    const std::lock_guard lock(mutex_);
    return answers_[sensor].round + rounds_back >= round_ ? answers_[sensor].value : Value();
  }

  void stop() {
    const std::lock_guard lock(mutex_);
    is_stopped_ = true;
    if (stop_) stop_->raise();
  }

  const std::vector<Sensor> sensors;

 private:
  struct Device {
    size_t first = 0;  // Of its sensors.
    size_t end = 0;
    bool is_in_hand = false;
  };

  struct Answer {
    uint64_t round = 0;
    Value value;
  };

  bool is_round_over() const { return next_device_ == devices_.size() && devices_in_hand_ == 0; }

  // 0 is never.
  void wake_one_in(long ns) const {
    const itimerspec once{.it_value = {.tv_nsec = ns}};
    ::timerfd_settime(timer_.get(), 0, &once, nullptr);
  }

  void keep_a_thread_idle() {
    if (idle_threads_ > 0 || threads_ == kMostThreads) return;
    sigset_t all;
    sigset_t before;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &before);
    try {
      std::thread([self = shared_from_this()] { self->serve(); }).detach();
      ++threads_;
      ++idle_threads_;
    } catch (const std::system_error&) {
      // The tracks have gaps until one can be started.
    }
    ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  void serve() {
    ::prctl(PR_SET_NAME, "flame-sensors");
    os::raise_thread_priority();
    for (;;) {
      epoll_event event{};
      ::epoll_wait(epoll_.get(), &event, 1, -1);
      std::unique_lock lock(mutex_);
      if (is_stopped_) return;
      --idle_threads_;
      read_devices(lock);
      ++idle_threads_;
      if (is_round_over()) round_over_.notify_all();
    }
  }

  void read_devices(std::unique_lock<std::mutex>& lock) {
    bool has_relief = false;
    while (next_device_ < devices_.size() && !is_stopped_) {
      Device& device = devices_[next_device_++];
      if (device.is_in_hand) continue;
      if (!has_relief && next_device_ < devices_.size()) {
        has_relief = true;
        keep_a_thread_idle();
        wake_one_in(kPatienceNs);
      }
      const uint64_t round = round_;
      read_device(device, lock);
      has_relief &= round == round_;
    }
    if (has_relief) wake_one_in(0);
  }

  void read_device(Device& device, std::unique_lock<std::mutex>& lock) {
    const uint64_t round = round_;
    device.is_in_hand = true;
    ++devices_in_hand_;
    for (size_t i = device.first; i < device.end && round == round_; ++i) {
      if (!is_of_all_ && (round + i) % (sensors[i].track.skipped() + 1) != 0) continue;
      lock.unlock();
      const Value value = sensors[i].read();
      lock.lock();
      answers_[i] = {round, value};
    }
    if (round == round_) --devices_in_hand_;
    device.is_in_hand = false;
  }

  std::optional<os::StopSignal> stop_;
  base::UniqueFd timer_;
  base::UniqueFd epoll_;
  bool can_wait_ = false;

  std::mutex mutex_;  // For all that follows.
  std::condition_variable round_over_;
  std::vector<Device> devices_;
  std::vector<Answer> answers_;
  uint64_t round_ = 0;
  bool is_of_all_ = false;
  size_t next_device_ = 0;
  size_t devices_in_hand_ = 0;  // Taken in this round.
  size_t threads_ = 0;
  size_t idle_threads_ = 0;
  bool is_stopped_ = false;
};

SensorPool::SensorPool(std::vector<Sensor> sensors)
    : shared_(std::make_shared<Shared>(std::move(sensors))) {}

SensorPool::~SensorPool() {
  shared_->stop();
}

const std::vector<Sensor>& SensorPool::sensors() const {
  return shared_->sensors;
}

void SensorPool::begin_round(bool of_all) {
  shared_->begin_round(of_all);
}

bool SensorPool::await_round(uint64_t most_ns) const {
  return shared_->await_round(most_ns);
}

Value SensorPool::value(size_t sensor) const {
  return shared_->value(sensor, 0);
}

Value SensorPool::latest_value(size_t sensor) const {
  return shared_->value(sensor, 1 + sensors()[sensor].track.skipped());
}

}  // namespace flame::agent::tracks
