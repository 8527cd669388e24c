#pragma once

#include <cstdint>
#include <string>

#include "proto/unique_fd.h"

namespace flame {

// A fresh private folder for the files of one test. They are unlinked as soon as they are open, so
// that not even SIGKILL leaves their bytes behind, and the folder goes with this object.
class ScratchFolder {
 public:
  // Under `parent`; if that is empty, under the first of /var/tmp, the working folder and /tmp
  // that can be written, preferring one that is not RAM. Throws Error, which names --dir.
  explicit ScratchFolder(const std::string& parent);
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::string& parent() const { return parent_; }
  bool is_ram() const;
  // What may be written, with the board left room for its own work.
  uint64_t spare_bytes() const;
  // Empty, and open for reading and writing. Throws Error.
  UniqueFd make_file();

 private:
  bool make_under(const std::string& parent);

  std::string parent_;
  std::string path_;
};

}  // namespace flame
