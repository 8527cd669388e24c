#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/wire/recording_file.h"
#include "common/wire/room_guard.h"

namespace flame::pieces {

inline constexpr uint64_t kDefaultMaxBytes = 64 << 20;

// The numbered files of a recording with --keep or --max-size. It keeps them within a cap by
// removing the oldest, and removes only files that carry its own mark. Its calls wait for the disk.
class PieceStore {
 public:
  struct Setup {
    std::string path;        // "/data/spike.flame" gives /data/spike-1.flame, and so on.
    uint64_t max_bytes = 0;  // 0: kDefaultMaxBytes, or half of the free space if that is less.
    bool continues = false;  // The pieces of earlier runs that had this too count as its own.
  };

  // Writes nothing, but removes what a killed save has left. Throws Error if the directory cannot
  // be written, or has no room.
  explicit PieceStore(const Setup& setup);
  ~PieceStore();

  // The cap in force, for StartRecording.max_bytes. It is never more than there is room for.
  uint64_t max_bytes() const { return max_bytes_; }
  // "/data/spike-N.flame", for messages.
  std::string pattern() const;

  // These three throw Error. The piece is then given up, and the next may begin.
  //
  // A piece of known size gets its name only once it is whole. One of 0 bytes is still being
  // recorded, so it grows under its name, as any recording does.
  void begin(uint64_t bytes);
  void append(std::string_view packets);
  // Returns the piece's path.
  std::string finish();
  // Between a `begin` and its `finish` or failure.
  bool is_writing() const { return file_.has_value(); }

  // Makes room for a file that is about to be written beside a finished piece, such as its page,
  // and removes it with that piece. `path` may be the piece's own, for what is appended to it.
  // Returns false if the cap has no room for it.
  bool admit_companion(const std::string& piece_path, std::string path, uint64_t bytes);

 private:
  struct Piece {
    std::string path;
    uint64_t bytes = 0;  // With its companions.
    std::vector<std::string> companions;
  };

  std::string path_of(uint64_t number) const;
  std::string mark_of(const std::string& path) const;
  bool is_own(const std::string& path) const;
  void find_earlier_pieces();
  void make_room(uint64_t bytes);
  void remove_oldest();
  void close_piece();
  void give_up();

  std::string stem_;  // "/data/spike-"
  std::string extension_;
  std::string owner_;
  bool continues_;
  uint64_t max_bytes_ = 0;
  uint64_t next_number_ = 1;
  std::deque<Piece> pieces_;  // Oldest first.
  uint64_t stored_bytes_ = 0;
  std::optional<wire::RoomGuard> room_;
  // Of the piece that is being written.
  std::optional<wire::RecordingFile> file_;
  std::string path_;
  std::string temporary_path_;  // Empty if it grows under its name.
};

}  // namespace flame::pieces
