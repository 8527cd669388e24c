#include "agent/cli/piece_sink.h"

#include <sys/resource.h>

#include <csignal>
#include <utility>

#include "agent/os/system.h"

namespace flame::agent::cli {

PieceSink::PieceSink(const pieces::PieceStore::Setup& setup, bool keeps)
    : asked_bytes_(setup.max_bytes), keeps_(keeps), store_(setup) {}

void PieceSink::announce() const {
  const std::string cap = std::to_string(max_bytes() >> 10) + " KiB";
  if (max_bytes() < asked_bytes_) os::log_line("there is room for only " + cap + " of --max-size");
  os::log_line((keeps_ ? "recording to memory; a trigger saves " : "recording to ") +
               store_.pattern() + ", and the newest " + cap + " are kept; Ctrl-C ends it");
}

void PieceSink::on_notice(const output::Notice& notice) {
  os::log_line(notice.text);
}

void PieceSink::on_piece_begin(uint64_t bytes) {
  is_in_piece_ = true;
  enqueue([this, bytes] { store_.begin(bytes); });
}

void PieceSink::write_data_packet(std::string packets) {
  if (!std::exchange(is_announced_, true)) announce();
  if (!is_in_piece_) return;
  backlog_bytes_ += packets.size();
  enqueue([this, packets = std::move(packets)] {
    backlog_bytes_ -= packets.size();
    if (store_.is_writing()) store_.append(packets);
  });
}

void PieceSink::on_piece_end() {
  is_in_piece_ = false;
  enqueue([this] {
    if (!store_.is_writing()) return;
    const std::string path = store_.finish();
    ++written_pieces_;
    if (keeps_) os::log_line("saved " + path);
  });
}

void PieceSink::enqueue(std::function<void()> job) {
  if (!writer_.joinable()) {
    // Signals are meant to interrupt the recorder.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    writer_ = std::thread([this] { run_jobs(); });
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }
  const std::lock_guard lock(mutex_);
  jobs_.push_back(std::move(job));
  changed_.notify_one();
}

void PieceSink::run_jobs() {
  ::setpriority(PRIO_PROCESS, 0, 0);  // It has inherited the recorder's.
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !jobs_.empty() || is_ending_; });
    if (jobs_.empty()) return;
    const std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    try {
      job();
    } catch (const std::exception& error) {
      has_failed_ = true;
      os::log_line(error.what() + std::string("; earlier files are kept, and recording goes on"));
    }
  }
}

void PieceSink::stop_writing() {
  if (!writer_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
    changed_.notify_one();
  }
  writer_.join();
}

bool PieceSink::finish() {
  stop_writing();
  if (written_pieces_ != 0) {
    os::log_line("wrote " + std::to_string(written_pieces_) +
                 (written_pieces_ == 1 ? " file" : " files") + " as " + store_.pattern() +
                 "; on the host, run: flamehost flame FILE -s BUILD_DIR -o flame.html");
  } else if (!has_failed_) {
    os::log_line("no trigger fired, so nothing was saved; SIGUSR2 saves at any time");
  }
  return !has_failed_;
}

}  // namespace flame::agent::cli
