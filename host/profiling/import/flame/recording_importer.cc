#include "host/profiling/import/flame/recording_importer.h"

#include "host/support/cores.h"

namespace flame::host::flame_file {

RecordingImporter::RecordingImporter(const std::string& source, const binaries::SearchPaths& paths,
                                     ImportOptions options)
    : options_(std::move(options)), scanner_(source), analyzer_(source, paths) {
  if (!options_.reread) copy_.emplace();
}

void RecordingImporter::feed(std::string_view bytes) {
  scanner_.feed(bytes);
  if (copy_) copy_->append(bytes);
}

model::Profile RecordingImporter::finish() {
  analyzer_.use_stored(scanner_.finish());
  analyzer_.use_cores(support::usable_cores());
  if (options_.keeper) analyzer_.keep_with(*options_.keeper);
  if (copy_) {
    constexpr uint64_t kCopiedPieceBytes = 256 << 10;
    for (uint64_t at = 0; at < copy_->size(); at += kCopiedPieceBytes)
      analyzer_.feed(copy_->read(at, kCopiedPieceBytes));
  } else {
    options_.reread([this](std::string_view piece) { analyzer_.feed(piece); });
  }
  return analyzer_.finish();
}

}  // namespace flame::host::flame_file
