#include "agent/bench/user_program.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

#include "agent/os/system.h"
#include "agent/target/command.h"
#include "common/base/elf_identity.h"
#include "common/base/error.h"
#include "common/probes/probe_settings.h"

namespace flame::agent::bench {
namespace {

// The reference programs print a few kilobytes.
constexpr size_t kMostOutputBytes = 256 << 10;
constexpr int kStopCheckMs = 200;

// The command's reaper removes it too, in case the agent is killed.
class WorkingDirectory {
 public:
  // Those that are usually in RAM come first, so that not even a power cut leaves it behind.
  explicit WorkingDirectory(const std::string& parent) {
    if (!parent.empty()) {
      if (make_in(parent)) return;
      throw base::errno_error("cannot make a directory in --dir " + parent);
    }
    for (const char* place : {"/tmp", "/dev/shm", "/var/tmp", "."}) {
      if (make_in(place)) return;
    }
  }
  WorkingDirectory(const WorkingDirectory&) = delete;
  WorkingDirectory& operator=(const WorkingDirectory&) = delete;
  ~WorkingDirectory() { os::remove_tree(path_.c_str()); }

  // Absolute, or empty if the board has nowhere to write.
  const std::string& path() const { return path_; }

 private:
  bool make_in(const std::string& parent) {
    std::array<char, PATH_MAX> absolute{};
    if (!::realpath(parent.c_str(), absolute.data())) return false;
    std::string path = std::string(absolute.data()) + "/flameagent-XXXXXX";
    if (!::mkdtemp(path.data())) return false;
    path_ = std::move(path);
    return true;
  }

  std::string path_;
};

// The end to read from.
base::UniqueFd pipe_holding(const std::string& text) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw base::errno_error("cannot make a pipe");
  base::UniqueFd reader(ends[0]);
  const base::UniqueFd writer(ends[1]);
  if (text.size() > PIPE_BUF || ::write(writer.get(), text.data(), text.size()) < 0) {
    throw base::Error("--input can give at most 4 KiB");
  }
  return reader;
}

size_t unread_bytes(const base::UniqueFd& pipe) {
  int bytes = 0;
  ::ioctl(pipe.get(), FIONREAD, &bytes);
  return bytes;
}

// Until the command has exited, or has printed too much, or the time is up.
void collect_output(target::Command& command, uint64_t deadline_ns, const probes::ProbeRun& run,
                    std::string& output) {
  while (!command.status() && output.size() <= kMostOutputBytes && os::now_ns() < deadline_ns) {
    run.throw_if_interrupted();
    std::array<pollfd, 2> awaited{{{command.output_fd(), POLLIN}, {command.exit_fd(), POLLIN}}};
    ::poll(awaited.data(), awaited.size(), kStopCheckMs);
    if (awaited[0].revents != 0) output += command.read_output();
  }
}

}  // namespace

UserProgram::UserProgram(wire::ProgramRequest request, Uploads files)
    : request_(std::move(request)), title_("./" + request_.name()), files_(std::move(files)) {
  const auto program = std::ranges::find(files_, request_.name(), &UploadedFile::name);
  if (program == files_.end() || std::ranges::any_of(files_, &UploadedFile::missing_bytes)) {
    throw base::Error(title_ + " has not been uploaded whole");
  }
  program_ = std::move(program->contents);
  files_.erase(program);
}

void UserProgram::run(probes::ProbeRun& run) const {
  const WorkingDirectory directory(run.settings().directory);
  // With no input of the user's, the newline answers "Press Enter", and shows who asks.
  const base::UniqueFd input = pipe_holding(request_.input() + '\n');
  std::vector<std::string> words{title_};
  for (const std::string& word : request_.arguments()) words.push_back(word);
  const target::Command::Visit visit{program_.get(), input.get(), directory.path()};
  target::Command command(std::move(words), target::Command::Stdio::kCaptured,
                          variables(directory.path(), run.cpus().size()), &visit);
  copy_files_to(directory.path());

  const uint64_t start_ns = os::now_ns();
  if (const int code = command.try_start()) throw base::Error(why_it_did_not_start(code));
  wire::ProgramRun& record = *run.result().mutable_program();
  *record.mutable_arguments() = request_.arguments();
  std::string& output = *record.mutable_output();
  collect_output(command, start_ns + request_.timeout_ms() * base::kNsPerMs, run, output);
  record.set_elapsed_s(static_cast<double>(os::now_ns() - start_ns) / base::kNsPerSecond);
  const std::optional<target::Command::Status> status = command.status();
  command.end();
  for (size_t had = SIZE_MAX; output.size() != had && output.size() <= kMostOutputBytes;) {
    had = output.size();
    output += command.read_output();
  }
  record.set_read_input(unread_bytes(input) <= request_.input().size());

  if (output.size() > kMostOutputBytes) {
    output.resize(kMostOutputBytes);
    throw base::Error("it printed over 256 KiB, which is the limit");
  }
  if (!status) throw base::Error("it had not ended in time; --run-timeout allows more");
  status->signalled ? record.set_signal(status->number) : record.set_exit_code(status->number);
  record.set_cpu_s(static_cast<double>(status->user_ns + status->system_ns) / base::kNsPerSecond);
}

std::vector<std::string> UserProgram::variables(const std::string& directory, size_t cpus) const {
  // In another locale it might print numbers that cannot be read.
  std::vector<std::string> all{"LC_ALL=C", "OMP_NUM_THREADS=" + std::to_string(cpus)};
  if (directory.empty()) return all;
  for (const char* name : {"HOME=", "PWD=", "TMPDIR="}) all.push_back(name + directory);
  if (!files_.empty()) {
    all.push_back("LD_LIBRARY_PATH=" + directory);
    if (const char* own = std::getenv("LD_LIBRARY_PATH")) all.back().append(":").append(own);
  }
  return all;
}

void UserProgram::copy_files_to(const std::string& directory) const {
  for (const UploadedFile& file : files_) {
    if (directory.empty()) {
      throw base::Error("the board has nowhere to write " + file.name +
                        "; name a writable directory with --dir");
    }
    const std::string path = directory + '/' + file.name;
    const base::UniqueFd copy(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700));
    off_t offset = 0;
    ssize_t bytes = copy ? 1 : -1;
    while (bytes > 0) bytes = ::sendfile(copy.get(), file.contents.get(), &offset, 1 << 20);
    if (bytes < 0) throw base::errno_error("cannot write " + path);
  }
}

std::string UserProgram::why_it_did_not_start(int code) const {
  if (code == ENOEXEC) return "the board's kernel runs no such program; build it for this board";
  if (code != ENOENT) return base::errno_error("the board refused to start it", code).what();
  const std::string loader = base::read_interpreter(base::read_from_fd(program_.get()));
  if (loader.empty()) return "the board lacks the interpreter that its first line names";
  return "the board lacks its dynamic loader, " + loader + "; link it with -static";
}

}  // namespace flame::agent::bench
