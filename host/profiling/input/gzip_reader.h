#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "host/profiling/model/importer.h"

namespace flame::host::input {

bool is_gzip(std::string_view start);

// The layers of gzip around some content.
struct GzipLayers {
  int count = 0;
  std::shared_ptr<uint64_t> file_bytes = std::make_shared<uint64_t>();  // Used by the outermost.
};

// Gives what each member holds, in turn, to `content`, which lies within `layers`. Throws Error if
// it is damaged or truncated, or unpacks to more than any profile does.
std::unique_ptr<model::Importer> make_gzip_reader(std::string source, GzipLayers layers,
                                                  std::unique_ptr<model::Importer> content);

}  // namespace flame::host::input
