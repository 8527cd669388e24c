#include "host/profiling/input/input_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <new>
#include <utility>

#include "host/profiling/import/text/folded_reader.h"
#include "host/profiling/import/text/pprof_legacy.h"

namespace flame::host::input {

InputReader::InputReader(std::string source, binaries::SearchPaths paths, GzipLayers around,
                         flame_file::ImportOptions for_recording)
    : input_{std::move(source), std::move(paths), std::move(for_recording)},
      around_(std::move(around)) {}

void InputReader::feed(std::string_view bytes) try {
  if (reader_) return reader_->feed(bytes);
  start_ += bytes;
  if (start_.size() >= kInputStartBytes) decide();
} catch (...) {
  rethrow_explained();
}

model::Profile InputReader::finish() try {
  if (!reader_) decide();
  return reader_->finish();
} catch (...) {
  rethrow_explained();
}

void InputReader::rethrow_explained() try { throw; } catch (const text::UnknownFormat& error) {
  std::vector<std::string_view> names;
  for (const InputFormat& format : input_formats()) names.push_back(format.name);
  throw base::Error(fmt::format("{}. The supported formats, gzipped or not, are: {}", error.what(),
                                fmt::join(names, ", ")));
} catch (const std::bad_alloc&) {
  reader_.reset();
  throw base::Error(input_.source +
                    " needs more memory than flamehost is allowed; give a shorter profile, or " +
                    "raise the limit");
}

void InputReader::decide() {
  reader_ = open();
  reader_->feed(std::exchange(start_, {}));
}

std::unique_ptr<model::Importer> InputReader::open() const {
  const std::string_view start = std::string_view(start_).substr(0, kInputStartBytes);
  if (start.empty()) throw base::Error(input_.source + " is empty");
  if (is_gzip(start)) {
    const GzipLayers layers{around_.count + 1, around_.file_bytes};
    const flame_file::ImportOptions as_stream{.keeper = input_.for_recording.keeper};
    return make_gzip_reader(
        input_.source, layers,
        std::make_unique<InputReader>(input_.source, input_.paths, layers, as_stream));
  }
  const auto recognizes = [&](const InputFormat& format) { return format.recognizes(start); };
  const InputFormat& format = *std::ranges::find_if(input_formats(), recognizes);
  if (&format == &input_formats().back()) text::refuse_legacy_pprof(start, input_.source);
  return format.open(input_);
}

}  // namespace flame::host::input
