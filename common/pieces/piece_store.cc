#include "common/pieces/piece_store.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <map>
#include <memory>
#include <utility>

#include "common/base/error.h"
#include "common/base/numbers.h"

namespace flame::pieces {
namespace {

constexpr std::string_view kTemporaryEnding = ".part";
// A larger number is the user's own, such as a date.
constexpr uint64_t kLargestNumber = 9'999'999;

size_t name_start(const std::string& path) {
  return path.rfind('/') + 1;
}

// Hidden, and with another ending, so that no pattern for the pieces matches it.
std::string temporary_path_for(std::string path) {
  return path.insert(name_start(path), ".").append(kTemporaryEnding);
}

std::optional<uint64_t> size_of(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return std::nullopt;
  return status.st_size;
}

std::vector<std::string> names_in(const std::string& directory) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> list(opendir(directory.c_str()), closedir);
  while (const dirent* entry = list ? readdir(list.get()) : nullptr) {
    names.emplace_back(entry->d_name);
  }
  return names;
}

std::optional<uint64_t> number_in(std::string_view name, std::string_view start,
                                  std::string_view ending) {
  if (!name.starts_with(start)) return std::nullopt;
  name.remove_prefix(start.size());
  if (!name.ends_with(ending) || name.starts_with('0')) return std::nullopt;
  name.remove_suffix(ending.size());
  return base::whole_number(name, 1, kLargestNumber);
}

// Not random, since just after boot the kernel's generator makes its callers wait.
std::string name_of_this_run() {
  const auto ticks = [](auto time) { return std::to_string(time.time_since_epoch().count()); };
  return std::to_string(getpid()) + "." + ticks(std::chrono::steady_clock::now()) + "." +
         ticks(std::chrono::system_clock::now());
}

void rename_without_replacing(const std::string& from, const std::string& to) {
  if (size_of(to)) throw base::errno_error("cannot write " + to, EEXIST);
  if (rename(from.c_str(), to.c_str()) != 0) throw base::errno_error("cannot write " + to);
  const base::UniqueFd directory(
      open(wire::directory_of(to).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (directory) fsync(directory.get());
}

bool is_start_of_recording(const std::string& path) {
  const base::UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  std::string start(wire::kMagic.size(), '\0');
  const ssize_t bytes = pread(file.get(), start.data(), start.size(), 0);
  // After a power cut, a file may have zeros where its data was yet to be written.
  return bytes >= 0 &&
         (start == wire::kMagic || start.find_first_not_of('\0') == std::string::npos);
}

}  // namespace

PieceStore::PieceStore(const Setup& setup)
    : owner_(setup.continues ? "continued" : name_of_this_run()), continues_(setup.continues) {
  const std::string& path = setup.path;
  wire::check_can_create(path);
  if (wire::is_written_in_place(path)) {
    throw base::UsageError("--keep and --max-size write numbered files, and " + path +
                           " is a pipe or a device; give -o a name such as spike.flame");
  }
  const size_t dot = path.rfind('.');
  const size_t stem_end = dot != std::string::npos && dot > name_start(path) ? dot : path.size();
  stem_ = path.substr(0, stem_end) + "-";
  extension_ = stem_end < path.size() ? path.substr(stem_end) : ".flame";
  find_earlier_pieces();

  // A new piece can take the place of the oldest, even on a disk that has no room besides.
  room_.emplace(pattern(), /*overwrite=*/false, /*later_bytes=*/0, stored_bytes_);
  const uint64_t room_bytes = room_->spare_bytes() + std::min(stored_bytes_, ~room_->spare_bytes());
  max_bytes_ = setup.max_bytes != 0 ? std::min(setup.max_bytes, room_bytes)
                                    : std::min(kDefaultMaxBytes, room_bytes / 2);
}

PieceStore::~PieceStore() {
  give_up();
}

std::string PieceStore::pattern() const {
  return stem_ + "N" + extension_;
}

std::string PieceStore::path_of(uint64_t number) const {
  return stem_ + std::to_string(number) + extension_;
}

// It has the file's name, so a piece that a user has copied or renamed is theirs.
std::string PieceStore::mark_of(const std::string& path) const {
  return wire::owner_packet(owner_ + " " + path.substr(name_start(path)));
}

bool PieceStore::is_own(const std::string& path) const {
  const base::UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  const std::string mark = mark_of(path);
  std::string found(mark.size(), '\0');
  return file &&
         pread(file.get(), found.data(), found.size(), wire::kPreambleBytes) == std::ssize(mark) &&
         found == mark;
}

void PieceStore::find_earlier_pieces() {
  const std::string start = stem_.substr(name_start(stem_));
  std::map<uint64_t, std::string> earlier;
  for (const std::string& name : names_in(wire::directory_of(stem_))) {
    if (const auto number = number_in(name, start, extension_)) earlier[*number] = path_of(*number);
    if (const auto number =
            number_in(name, "." + start, extension_ + std::string(kTemporaryEnding))) {
      // What a save that was killed has left.
      const std::string path = temporary_path_for(path_of(*number));
      if (is_start_of_recording(path) && !wire::has_writer(path)) unlink(path.c_str());
    }
  }
  for (const auto& [number, path] : earlier) {
    next_number_ = number + 1;
    if (!continues_ || !is_own(path)) continue;
    pieces_.push_back({path, size_of(path).value_or(0)});
    stored_bytes_ += pieces_.back().bytes;
  }
}

void PieceStore::remove_oldest() {
  const Piece& piece = pieces_.front();
  if (is_own(piece.path)) {
    for (const std::string& companion : piece.companions) unlink(companion.c_str());
    if (unlink(piece.path.c_str()) != 0) throw base::errno_error("cannot remove " + piece.path);
  }
  stored_bytes_ -= piece.bytes;
  pieces_.pop_front();
}

// Nothing is removed for a piece that could not be written anyway.
void PieceStore::make_room(uint64_t bytes) {
  const uint64_t piece_bytes = bytes + (file_ ? file_->bytes() : 0);
  if (piece_bytes > max_bytes_) {
    throw base::Error("cannot write " + path_ + ": it needs " + std::to_string(piece_bytes) +
                      " bytes, and the cap is " + std::to_string(max_bytes_) +
                      "; raise --max-size, or profile fewer processes");
  }
  if (stored_bytes_ + piece_bytes > max_bytes_) {
    // Those that the user has taken away no longer count.
    std::erase_if(pieces_, [this](const Piece& piece) {
      const bool is_gone = piece.companions.empty() && !size_of(piece.path);
      if (is_gone) stored_bytes_ -= piece.bytes;
      return is_gone;
    });
  }
  size_t removals = 0;
  uint64_t freed_bytes = 0;
  while (stored_bytes_ - freed_bytes + piece_bytes > max_bytes_) {
    freed_bytes += pieces_[removals++].bytes;
  }
  if (bytes > freed_bytes && !room_->has_room_for(bytes - freed_bytes)) {
    throw base::Error("cannot write " + path_ + ": " + room_->shortage() + "; remove files there");
  }
  for (; removals > 0; --removals) remove_oldest();
}

void PieceStore::begin(uint64_t bytes) {
  give_up();
  while (size_of(path_of(next_number_)) || size_of(temporary_path_for(path_of(next_number_)))) {
    ++next_number_;
  }
  path_ = path_of(next_number_);
  temporary_path_ = bytes != 0 ? temporary_path_for(path_) : "";
  const std::string mark = mark_of(path_);
  room_->measure();
  make_room(wire::kPreambleBytes + mark.size() + bytes);
  file_.emplace(bytes != 0 ? temporary_path_ : path_, /*overwrite=*/false,
                wire::kRecordingFormatVersion);
  append(mark);
}

void PieceStore::append(std::string_view packets) {
  try {
    make_room(packets.size());
    room_->on_written(packets.size());
    file_->append(packets);
  } catch (const base::Error&) {
    give_up();
    throw;
  }
}

std::string PieceStore::finish() {
  try {
    file_->sync();
    if (!temporary_path_.empty()) rename_without_replacing(temporary_path_, path_);
  } catch (const base::Error&) {
    give_up();
    throw;
  }
  close_piece();
  return path_;
}

void PieceStore::close_piece() {
  pieces_.push_back({path_, file_->bytes()});
  stored_bytes_ += file_->bytes();
  ++next_number_;
  file_.reset();
}

// A piece that grew under its name is readable as far as it got, so it stays.
void PieceStore::give_up() {
  if (!file_) return;
  const bool has_records = file_->bytes() > wire::kPreambleBytes + mark_of(path_).size();
  if (temporary_path_.empty() && has_records) return close_piece();
  unlink((temporary_path_.empty() ? path_ : temporary_path_).c_str());
  file_.reset();
}

bool PieceStore::admit_companion(const std::string& piece_path, std::string path, uint64_t bytes) {
  const auto piece = std::ranges::find(pieces_, piece_path, &Piece::path);
  if (piece == pieces_.end()) return false;
  const uint64_t other_bytes = bytes + (file_ ? file_->bytes() : 0);
  uint64_t staying_bytes = 0;  // Only older pieces give way.
  for (auto newer = piece; newer != pieces_.end(); ++newer) staying_bytes += newer->bytes;
  if (staying_bytes + other_bytes > max_bytes_) return false;
  if (path != piece_path) piece->companions.push_back(std::move(path));
  piece->bytes += bytes;
  stored_bytes_ += bytes;
  while (stored_bytes_ + other_bytes - bytes > max_bytes_) remove_oldest();
  return true;
}

}  // namespace flame::pieces
