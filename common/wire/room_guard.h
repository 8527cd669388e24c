#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "common/base/memory_room.h"

namespace flame::wire {

// The code of the notice in a recording that was ended for this.
inline constexpr const char* kNoRoomNotice = "no-room";

// Keeps a growing recording from taking the last of its file system's space or, if that is in RAM,
// the last of the memory. The reserves follow from what is free when it is made.
class RoomGuard {
 public:
  // For a RecordingFile that is about to be made. Throws Error unless there is room for a start,
  // and for `later_bytes` that are written after the recording. `reusable_bytes` could be freed.
  RoomGuard(std::string path, bool overwrite, uint64_t later_bytes = 0,
            uint64_t reusable_bytes = 0);

  void on_written(uint64_t bytes) { written_bytes_ += bytes; }
  // Whether so many bytes more would leave the reserves whole. It seldom asks the kernel.
  bool has_room_for(uint64_t bytes);
  // The same, but it gives the cause and the remedy.
  std::optional<std::string> reason_to_stop(uint64_t bytes_to_come);
  // Returns the sizes of the file system and of the memory; 0 for one that sets no limit.
  std::pair<uint64_t, uint64_t> measure();
  // As last measured: what may still be written, and in words what limits it.
  uint64_t spare_bytes() const { return std::min(space_.spare_bytes(), memory_.spare_bytes()); }
  std::string shortage() const;

 private:
  struct Supply {
    uint64_t free_bytes = UINT64_MAX;
    uint64_t reserve_bytes = 0;

    uint64_t spare_bytes() const { return free_bytes - std::min(free_bytes, reserve_bytes); }
  };

  std::string path_;
  std::string place_;  // Something on its file system; empty for a pipe or a device.
  base::InRam in_ram_ = base::InRam::kNo;
  Supply space_;
  Supply memory_;
  uint64_t written_bytes_ = 0;  // Since they were measured.
  std::chrono::steady_clock::time_point measured_at_;
};

}  // namespace flame::wire
