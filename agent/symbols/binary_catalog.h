#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "agent/target/processes.h"
#include "common/base/unique_fd.h"
#include "proto/recording.pb.h"

namespace flame::agent::symbols {

// The files that profiled processes mapped as code: the only ones that a host may fetch. They are
// held open, so that one which is deleted or replaced can still be read.
//
// The recording thread calls identify and announce; any thread may call read.
class BinaryCatalog {
 public:
  struct Chunk {
    std::string data;
    bool last = false;
  };

  // The id of the file behind a mapping, or 0 if there is none. Calls `meanwhile` periodically,
  // since hashing a file that has no build id is slow.
  uint32_t identify(const target::CodeMapping& mapping,
                    const std::function<void()>& meanwhile = {});
  // A mapped file whose name starts so has this image, even if it has since been removed.
  void know_file(std::string name_start, std::string_view image);
  // Lets the files of a short-lived process be found in its parent's container.
  void on_fork(pid_t parent_pid, pid_t pid);
  // Forgets and closes the other files. No id is ever used again.
  void keep_only(const std::set<uint32_t>& ids);
  // These three are for the recording thread, and need no announcement. `is_elf` takes any id.
  bool is_elf(uint32_t id) const {
    return entries_.contains(id) && description(id).unreadable_reason().empty();
  }
  const wire::Binary& description(uint32_t id) const { return entries_.at(id)->description; }
  // Empty unless it is an unchanged ELF file.
  std::string peek(uint32_t id, uint64_t offset, size_t max_bytes) const;
  // Describes a binary, and allows it to be read from now on.
  wire::Binary announce(uint32_t id);
  // Throws Error unless the binary was announced, is an ELF file, and is unchanged.
  Chunk read(uint32_t id, uint64_t offset, size_t max_bytes);
  // The same, but the page cache is left as it was, for a board that is being measured.
  Chunk read_without_caching(uint32_t id, uint64_t offset, size_t max_bytes);
  // The same for the whole file.
  base::UniqueFd open(uint32_t id);

 private:
  // Device, inode, size and modification time.
  using Stamp = std::tuple<uint64_t, uint64_t, uint64_t, uint64_t>;
  struct Entry {
    wire::Binary description;
    base::UniqueFd file;
    std::string place;  // The path by which it was opened.
    Stamp stamp;
    uint64_t changed_ns = 0;  // The inode's ctime when it was last verified.
    std::string_view image;   // Instead of a file, for the vDSO and the known file.
    bool announced = false;
  };

  static Stamp stamp_of(int fd);
  static bool still_describes(Entry& entry, int fd, const std::function<void()>& meanwhile);
  static Chunk read_entry(const Entry& entry, uint64_t offset, size_t max_bytes);
  std::shared_ptr<const Entry> readable(uint32_t id);
  std::vector<pid_t> ancestors_of(pid_t pid) const;
  uint32_t identify_file(const target::CodeMapping& mapping,
                         const std::function<void()>& meanwhile);
  uint32_t add_image(std::string_view path, std::string_view image);
  uint32_t add(Entry entry);

  std::mutex mutex_;  // Guards changes to entries_, and `announced`.
  std::map<uint32_t, std::shared_ptr<Entry>> entries_;
  uint32_t last_id_ = 0;
  std::map<std::tuple<uint64_t, uint64_t, std::string>, uint32_t> ids_;
  std::map<pid_t, pid_t> parents_;
  uint32_t vdso_id_ = 0;
  std::string known_name_start_;
  std::string_view known_image_;
  uint32_t known_id_ = 0;
};

inline constexpr std::string_view kVdsoName = "[vdso]";

}  // namespace flame::agent::symbols
