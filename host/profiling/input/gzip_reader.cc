#include "host/profiling/input/gzip_reader.h"

#define ZLIB_CONST
#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <new>
#include <utility>

#include "common/base/error.h"
#include "host/profiling/model/importer.h"
#include "host/support/units.h"

namespace flame::host::input {
namespace {

constexpr size_t kPieceBytes = 1 << 18;
constexpr int kGzipWindowBits = MAX_WBITS + 16;
// pprof's files are gzipped already, and a gzip file can be made to hold itself.
constexpr int kMaxLayers = 3;
// For all layers together. Only a run of the same few bytes gets there: deflate's best is 1,032.
constexpr model::ExpansionLimit kUnpackedBytes{64 << 20, 1000};
constexpr uint64_t kMaxPaddingBytes = 64 << 20;

class GzipReader : public model::Importer {
 public:
  GzipReader(std::string source, GzipLayers layers, std::unique_ptr<model::Importer> content)
      : source_(std::move(source)), layers_(std::move(layers)), content_(std::move(content)) {
    if (layers_.count > kMaxLayers) {
      throw base::Error(fmt::format(
          "{} is gzipped more than {} times over; unpack it with gzip -dc", source_, kMaxLayers));
    }
    if (inflateInit2(&stream_, kGzipWindowBits) != Z_OK) throw std::bad_alloc();
  }
  GzipReader(const GzipReader&) = delete;
  GzipReader& operator=(const GzipReader&) = delete;
  ~GzipReader() override { inflateEnd(&stream_); }

  void feed(std::string_view bytes) override {
    while (true) {
      if (!in_member_) skip_padding(bytes);
      if (bytes.empty()) return;
      bytes.remove_prefix(inflate_piece(bytes.substr(0, kPieceBytes)));
    }
  }

  model::Profile finish() override {
    if (in_member_) refuse("truncated");
    return content_->finish();
  }

 private:
  // A copy made by blocks ends in zeros, which gzip ignores too.
  void skip_padding(std::string_view& bytes) {
    const size_t zeros = std::min(bytes.find_first_not_of('\0'), bytes.size());
    bytes.remove_prefix(zeros);
    padding_bytes_ += zeros;
    if (padding_bytes_ > kMaxPaddingBytes) {
      refuse(fmt::format("followed by over {} of zeros", support::size_text(kMaxPaddingBytes)));
    }
  }

  void count(size_t used_bytes, size_t unpacked_bytes) {
    if (layers_.count == 1) *layers_.file_bytes += used_bytes;
    unpacked_bytes_ += unpacked_bytes;
    if (!kUnpackedBytes.is_passed(unpacked_bytes_, *layers_.file_bytes)) return;
    throw base::Error(
        fmt::format("{} unpacks to over {} times its size, too much for a profile; if you trust "
                    "it, unpack it with gzip -dc",
                    source_, kUnpackedBytes.per_input_byte));
  }

  // Returns the bytes used. Output that is held back comes before the member's trailer is used.
  size_t inflate_piece(std::string_view bytes) {
    stream_.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream_.avail_in = bytes.size();
    stream_.next_out = reinterpret_cast<Bytef*>(piece_.data());
    stream_.avail_out = piece_.size();
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) {
      refuse(fmt::format("damaged ({})", stream_.msg != nullptr ? stream_.msg : zError(status)));
    }
    const std::string_view unpacked(piece_.data(), piece_.size() - stream_.avail_out);
    const size_t used = bytes.size() - stream_.avail_in;
    count(used, unpacked.size());
    content_->feed(unpacked);
    in_member_ = status != Z_STREAM_END;
    if (!in_member_) inflateReset(&stream_);
    return used;
  }

  [[noreturn]] void refuse(std::string_view state) const {
    throw base::Error(fmt::format(
        "{} is gzip data that is {}; copy it again, or unpack what there is with gzip -dc", source_,
        state));
  }

  std::string source_;
  GzipLayers layers_;
  std::unique_ptr<model::Importer> content_;
  z_stream stream_{};
  std::string piece_ = std::string(kPieceBytes, '\0');
  uint64_t unpacked_bytes_ = 0;
  uint64_t padding_bytes_ = 0;
  bool in_member_ = false;
};

}  // namespace

bool is_gzip(std::string_view start) {
  return start.starts_with("\x1f\x8b");
}

std::unique_ptr<model::Importer> make_gzip_reader(std::string source, GzipLayers layers,
                                                  std::unique_ptr<model::Importer> content) {
  return std::make_unique<GzipReader>(std::move(source), std::move(layers), std::move(content));
}

}  // namespace flame::host::input
