#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "host/profiling/binaries/binary_finder.h"
#include "host/profiling/import/flame/recording_importer.h"
#include "host/profiling/model/importer.h"

namespace flame::host::input {

// How much of an input is used to detect its format.
inline constexpr size_t kInputStartBytes = 64 << 10;

struct Input {
  std::string source;  // Names it in messages.
  binaries::SearchPaths paths;
  flame_file::ImportOptions for_recording;
};

struct InputFormat {
  std::string_view name;  // As listed to the user.
  // `start` is the first kInputStartBytes, after gzip, or all of a shorter input. Never empty.
  bool (*recognizes)(std::string_view start);
  std::unique_ptr<model::Importer> (*open)(const Input& input);
};

// The first to recognize an input reads it. The last takes anything.
std::span<const InputFormat> input_formats();

}  // namespace flame::host::input
