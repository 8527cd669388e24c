#pragma once

#include <string>
#include <vector>

#include "common/base/unique_fd.h"

namespace flame::wire {
class Upload;
}

namespace flame::agent::bench {

// It lies in memory and in no directory, so it needs no mount that is writable or allows programs,
// and goes with its descriptor.
struct UploadedFile {
  std::string name;
  base::UniqueFd contents;
  uint64_t missing_bytes = 0;
};

using Uploads = std::vector<UploadedFile>;

// Throws Error if the board cannot hold the file, or the piece belongs to none.
void add_upload(Uploads& files, const wire::Upload& piece);

}  // namespace flame::agent::bench
