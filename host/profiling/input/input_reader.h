#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "host/profiling/binaries/binary_finder.h"
#include "host/profiling/input/gzip_reader.h"
#include "host/profiling/input/input_formats.h"
#include "host/profiling/model/importer.h"

namespace flame::host::input {

// Reads any of input_formats(), gzipped or not. Content alone tells them apart.
class InputReader : public model::Importer {
 public:
  // `source` names the input in messages.
  InputReader(std::string source, binaries::SearchPaths paths, GzipLayers around = {},
              flame_file::ImportOptions for_recording = {});

  void feed(std::string_view bytes) override;
  model::Profile finish() override;

 private:
  [[noreturn]] void rethrow_explained();
  void decide();
  std::unique_ptr<model::Importer> open() const;

  Input input_;
  GzipLayers around_;
  std::string start_;
  std::unique_ptr<model::Importer> reader_;
};

}  // namespace flame::host::input
