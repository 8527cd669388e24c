#include "common/wire/recording_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <mutex>
#include <thread>

#include "common/base/error.h"

namespace flame::wire {
namespace {

// Packets come once a second or faster, so the slowest are synced at once, and flash is written to
// about once a second at most.
constexpr std::chrono::milliseconds kSyncInterval{900};

// stem + extension, or with "-2", "-3"... between them.
std::string unused_name(const std::string& stem, std::string_view extension) {
  struct stat ignored {};
  for (int number = 1;; ++number) {
    std::string name = stem + (number == 1 ? "" : "-" + std::to_string(number));
    name += extension;
    if (lstat(name.c_str(), &ignored) != 0) return name;
  }
}

bool is_open_as(int fd, const std::string& path) {
  struct stat named {};
  struct stat opened {};
  return stat(path.c_str(), &named) == 0 && fstat(fd, &opened) == 0 &&
         named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

// A writer locks one byte far past the end, since on SMB a lock also bars reading.
struct flock writer_mark() {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = INT64_MAX - 1, .l_len = 1};
}

void check_has_no_writer(const std::string& path) {
  if (has_writer(path)) {
    throw base::Error("cannot write " + path + ": another run is writing it; give -o another name");
  }
}

}  // namespace

// Syncs on its own thread, since the rings could overflow while flash is busy.
class RecordingFile::Syncer {
 public:
  Syncer(int file, const std::string& directory)
      : file_(file), directory_(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    // Signals are meant to interrupt the program's own threads.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    thread_ = std::thread([this] { run(); });
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  ~Syncer() {
    raise(is_ending_);
    thread_.join();
  }

  void on_growth() { raise(has_grown_); }
  int failure() const { return failure_; }

  // One at a time, since the kernel reports a write error to only one caller.
  void sync_now() {
    const std::lock_guard lock(sync_mutex_);
    if (const int code = sync_data(file_)) failure_ = code;
  }

 private:
  void raise(bool& flag) {
    const std::lock_guard lock(mutex_);
    flag = true;
    if (!is_resting_ || is_ending_) changed_.notify_one();
  }

  void run() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [this] { return has_grown_ || is_ending_; });
      if (!std::exchange(has_grown_, false)) return;
      is_resting_ = true;
      lock.unlock();
      const auto next = std::chrono::steady_clock::now() + kSyncInterval;
      sync_now();
      if (directory_) fsync(std::exchange(directory_, {}).get());  // For the file's name.
      lock.lock();
      changed_.wait_until(lock, next, [this] { return is_ending_; });
      is_resting_ = false;
    }
  }

  int file_;
  base::UniqueFd directory_;
  std::mutex sync_mutex_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool has_grown_ = false;
  bool is_resting_ = false;
  bool is_ending_ = false;
  std::atomic<int> failure_ = 0;
  std::thread thread_;
};

std::string directory_of(const std::string& path) {
  return path.substr(0, path.rfind('/') + 1) + ".";
}

bool is_standard_output(const std::string& path) {
  return is_open_as(STDOUT_FILENO, path);
}

bool is_written_in_place(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 &&
         (!S_ISREG(status.st_mode) || is_standard_output(path) || is_open_as(STDERR_FILENO, path));
}

bool has_writer(const std::string& path) {
  const base::UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct flock mark = writer_mark();
  return file && fcntl(file.get(), F_OFD_GETLK, &mark) == 0 && mark.l_type != F_UNLCK;
}

int sync_data(int fd) {
  return fdatasync(fd) == 0 || errno == EINVAL || errno == ENOSYS ? 0 : errno;
}

std::string dated_file_name(std::string_view extension, int64_t seconds_east_of_utc) {
  using namespace std::chrono;
  const auto now = floor<seconds>(system_clock::now()) + seconds(seconds_east_of_utc);
  const year_month_day date(floor<days>(now));
  const hh_mm_ss time(now - floor<days>(now));
  std::array<char, 96> stem{};
  std::snprintf(stem.data(), stem.size(), "flame-%d%02u%02u-%02d%02d%02d",
                static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
                static_cast<unsigned>(date.day()), static_cast<int>(time.hours().count()),
                static_cast<int>(time.minutes().count()), static_cast<int>(time.seconds().count()));
  return unused_name(stem.data(), extension);
}

void check_can_create(const std::string& path) {
  const std::string failure = "cannot write " + path;
  if (struct stat status{}; stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode)) {
    throw base::Error(failure + ": it is a directory; name a file in it");
  }
  if (is_written_in_place(path)) return;
  check_has_no_writer(path);
  if (access(directory_of(path).c_str(), W_OK) != 0) {
    throw base::Error(base::errno_error(failure).what() +
                      std::string("; give another path with -o"));
  }
}

std::string move_aside(const std::string& path) {
  while (true) {
    // The name is claimed first, since rename would replace what another run has just put there.
    std::string aside = unused_name(path + ".old", "");
    const base::UniqueFd claim(open(aside.c_str(), O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, 0600));
    if (!claim && errno == EEXIST) continue;
    if (claim && rename(path.c_str(), aside.c_str()) == 0) return aside;
    const int code = errno;
    if (claim) unlink(aside.c_str());
    throw base::errno_error("cannot replace " + path, code);
  }
}

RecordingFile::RecordingFile(std::string path, bool overwrite, uint32_t version)
    : path_(std::move(path)), version_(version) {
  struct stat status {};
  if (is_written_in_place(path_)) {
    fd_.reset(open(path_.c_str(), O_WRONLY | O_CLOEXEC | O_APPEND));
    if (!fd_) throw base::errno_error("cannot write " + path_);
    if (fstat(fd_.get(), &status) == 0 && S_ISREG(status.st_mode)) fchmod(fd_.get(), 0600);
    write_all(preamble(version_));
  } else if (lstat(path_.c_str(), &status) != 0) {
    create();
  } else {
    replace_earlier(overwrite || status.st_size == 0, status.st_blocks > 0);
  }
  syncer_ = std::make_unique<Syncer>(fd_.get(), directory_of(path_));
}

RecordingFile::~RecordingFile() = default;

// Not truncated in place, which would keep its permissions, and lose it to a failure.
void RecordingFile::replace_earlier(bool overwrite, bool takes_room) {
  check_has_no_writer(path_);
  std::string aside = move_aside(path_);
  try {
    create();
  } catch (const base::Error& error) {
    // It may be what has filled the disk.
    if (overwrite && takes_room && failure_ == ENOSPC && unlink(aside.c_str()) == 0) {
      failure_ = 0;
      return create();
    }
    const bool is_taken = access(path_.c_str(), F_OK) == 0;
    if (!is_taken && rename(aside.c_str(), path_.c_str()) == 0) throw;
    throw base::Error(error.what() + ("; the earlier one is now " + aside));
  }
  if (overwrite) {
    unlink(aside.c_str());
  } else {
    earlier_moved_to_ = std::move(aside);
  }
}

void RecordingFile::create() {
  fd_.reset(open(path_.c_str(), O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, 0600));
  if (!fd_) throw base::errno_error("cannot write " + path_);
  struct flock mark = writer_mark();
  fcntl(fd_.get(), F_OFD_SETLK, &mark);  // If the file system has locks.
  try {
    write_all(preamble(version_));
  } catch (const base::Error&) {
    unlink(path_.c_str());
    throw;
  }
}

void RecordingFile::append(std::string_view packet) {
  write_all(packet);
  syncer_->on_growth();
  throw_if_failed();
}

// Nothing is written after a failure, since it would build on what is missing.
void RecordingFile::write_all(std::string_view bytes) {
  while (!bytes.empty() && failure_ == 0) {
    const ssize_t written = write(fd_.get(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) failure_ = errno;
    if (written < 0) continue;
    bytes.remove_prefix(written);
    bytes_ += written;
  }
  throw_if_failed();
}

void RecordingFile::sync() {
  syncer_->sync_now();
  throw_if_failed();
}

void RecordingFile::throw_if_failed() {
  if (failure_ == 0 && syncer_) failure_ = syncer_->failure();
  if (failure_ != 0) throw base::errno_error("cannot write " + path_, failure_);
}

}  // namespace flame::wire
