#include "host/profiling/import/flame/recording_importer.h"

#include "common/base/error.h"
#include "host/support/cores.h"

namespace flame::host::flame_file {
namespace {

[[noreturn]] void fail_to_copy(const std::string& source) {
  throw base::Error(base::errno_error("cannot copy " + source + " to a temporary file").what() +
                    std::string("; save it as an uncompressed file, and give that"));
}

}  // namespace

RecordingImporter::RecordingImporter(const std::string& source, const binaries::SearchPaths& paths,
                                     ImportOptions options)
    : source_(source), options_(std::move(options)), scanner_(source), analyzer_(source, paths) {
  if (options_.reread) return;
  copy_.reset(std::tmpfile());
  if (!copy_) fail_to_copy(source_);
}

void RecordingImporter::feed(std::string_view bytes) {
  scanner_.feed(bytes);
  if (copy_ && std::fwrite(bytes.data(), 1, bytes.size(), copy_.get()) != bytes.size()) {
    fail_to_copy(source_);
  }
}

model::Profile RecordingImporter::finish() {
  analyzer_.use_stored(scanner_.finish());
  analyzer_.use_cores(support::usable_cores());
  if (options_.keeper) analyzer_.keep_with(*options_.keeper);
  if (copy_) {
    if (std::fseek(copy_.get(), 0, SEEK_SET) != 0) fail_to_copy(source_);
    std::string piece(1 << 18, '\0');
    while (const size_t bytes = std::fread(piece.data(), 1, piece.size(), copy_.get())) {
      analyzer_.feed({piece.data(), bytes});
    }
    if (std::ferror(copy_.get())) fail_to_copy(source_);
  } else {
    options_.reread([this](std::string_view piece) { analyzer_.feed(piece); });
  }
  return analyzer_.finish();
}

}  // namespace flame::host::flame_file
