#include "common/wire/room_guard.h"

#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>

#include "common/base/error.h"
#include "common/wire/recording_file.h"

namespace flame::wire {
namespace {

constexpr uint64_t kKib = 1 << 10;
constexpr uint64_t kMib = 1 << 20;

// The header, the mappings of a few processes and the first samples.
constexpr uint64_t kStartBytes = 32 * kKib;
// Others may be writing too. Packets come at least once a second.
constexpr std::chrono::milliseconds kMeasureInterval{900};

// A reserve is a tenth of the whole. Where little is free, it is half of that, so that a short
// recording is still possible, but no less than a fiftieth, so that many cannot take it all.
struct ReserveRule {
  uint64_t least_bytes;
  uint64_t most_bytes;

  uint64_t reserve_bytes(uint64_t total_bytes, uint64_t free_bytes) const {
    const uint64_t floor = std::max(least_bytes, std::min(total_bytes / 50, most_bytes / 8));
    return std::max(floor, std::min({total_bytes / 10, free_bytes / 2, most_bytes}));
  }
};
constexpr ReserveRule kSpaceRule{16 * kKib, 256 * kMib};
constexpr ReserveRule kMemoryRule{4 * kMib, 1024 * kMib};

std::string amount_text(uint64_t bytes) {
  return bytes < 10 * kMib ? std::to_string(bytes / kKib) + " KiB"
                           : std::to_string(bytes / kMib) + " MiB";
}

// What removing it would free.
uint64_t bytes_held_by(const std::string& path) {
  struct stat file {};
  const bool is_sole =
      lstat(path.c_str(), &file) == 0 && S_ISREG(file.st_mode) && file.st_nlink == 1;
  return is_sole ? uint64_t{512} * file.st_blocks : 0;
}

}  // namespace

RoomGuard::RoomGuard(std::string path, bool overwrite, uint64_t later_bytes,
                     uint64_t reusable_bytes)
    : path_(std::move(path)) {
  const bool is_in_place = is_written_in_place(path_);
  if (struct stat file{};
      is_in_place && (stat(path_.c_str(), &file) != 0 || !S_ISREG(file.st_mode)))
    return;
  place_ = is_in_place ? path_ : directory_of(path_);
  in_ram_ = base::is_in_ram(place_);
  const auto [space_bytes, memory_bytes] = measure();
  const uint64_t earlier_bytes = is_in_place ? 0 : bytes_held_by(path_);
  const auto settle = [&](Supply& supply, const ReserveRule& rule, uint64_t total_bytes) {
    if (total_bytes == 0) return;
    if (overwrite) supply.free_bytes += earlier_bytes;
    supply.reserve_bytes = rule.reserve_bytes(total_bytes, supply.free_bytes);
  };
  settle(space_, kSpaceRule, space_bytes);
  settle(memory_, kMemoryRule, memory_bytes);

  const uint64_t needed_bytes = kStartBytes + later_bytes;
  if (spare_bytes() >= needed_bytes - std::min(needed_bytes, reusable_bytes)) return;
  const bool force_helps = !overwrite && spare_bytes() + earlier_bytes >= needed_bytes;
  throw base::Error("there is no room to record: " + shortage() +
                    "; give -o a path on other storage, or remove files there" +
                    (force_helps ? ", as --force does with the earlier " + path_ : ""));
}

// The blocks that a file system keeps for root are left alone, since the board's services are root.
std::pair<uint64_t, uint64_t> RoomGuard::measure() {
  written_bytes_ = 0;
  measured_at_ = std::chrono::steady_clock::now();
  struct statfs system {};
  // ramfs, and tmpfs with no limit, give no size at all.
  const bool has_size = statfs(place_.c_str(), &system) == 0 && system.f_blocks != 0;
  space_.free_bytes = has_size ? uint64_t{system.f_bavail} * system.f_frsize : UINT64_MAX;
  const base::MemoryRoom memory =
      in_ram_ == base::InRam::kNo ? base::MemoryRoom{} : base::memory_room();
  memory_.free_bytes = memory.available_bytes;
  return {has_size ? uint64_t{system.f_blocks} * system.f_frsize : 0,
          memory.available_bytes == UINT64_MAX ? 0 : memory.total_bytes};
}

bool RoomGuard::has_room_for(uint64_t bytes) {
  if (place_.empty()) return true;
  const auto fits = [&] { return spare_bytes() >= written_bytes_ + bytes; };
  const bool is_stale =
      written_bytes_ > spare_bytes() / 4 ||
      (written_bytes_ > 0 && std::chrono::steady_clock::now() - measured_at_ > kMeasureInterval);
  if (is_stale || !fits()) measure();
  return fits();
}

std::optional<std::string> RoomGuard::reason_to_stop(uint64_t bytes_to_come) {
  if (has_room_for(bytes_to_come)) return std::nullopt;
  return "the recording was ended early: " + shortage() +
         "; give -o a path on other storage, remove files there, or lower -F";
}

std::string RoomGuard::shortage() const {
  const bool of_memory = memory_.spare_bytes() < space_.spare_bytes();
  const Supply& supply = of_memory ? memory_ : space_;
  const std::string left = amount_text(supply.free_bytes);
  const std::string where = in_ram_ == base::InRam::kYes ? " is in RAM" : " seems to be in RAM";
  return (of_memory ? path_ + where + ", only " + left + " of memory is available"
                    : "the file system of " + path_ + " has only " + left + " free") +
         ", and " + amount_text(supply.reserve_bytes) + " must stay free for other programs";
}

}  // namespace flame::wire
