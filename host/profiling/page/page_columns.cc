#include "host/profiling/page/page_columns.h"

#include <libdeflate.h>

#include <bit>
#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <memory>

#include "common/base/error.h"

namespace flame::host::page {
namespace {

std::string deflated_base64(const std::vector<uint8_t>& bytes) {
  constexpr int kLevel = 6;
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> deflater(
      libdeflate_alloc_compressor(kLevel), &libdeflate_free_compressor);
  if (!deflater) throw base::Error("out of memory while compressing the page's data");
  std::vector<uint8_t> deflated(libdeflate_zlib_compress_bound(deflater.get(), bytes.size()));
  const size_t size = libdeflate_zlib_compress(deflater.get(), bytes.data(), bytes.size(),
                                               deflated.data(), deflated.size());
  namespace iterators = boost::archive::iterators;
  using Base64 = iterators::base64_from_binary<iterators::transform_width<const uint8_t*, 6, 8>>;
  return {Base64(deflated.data()), Base64(deflated.data() + size)};
}

}  // namespace

// A byte giving the width of the largest value, then every value's lowest byte, then every
// value's next byte, and so on: like bytes side by side deflate far better than whole numbers do.
std::string packed_column(const std::vector<uint64_t>& values) {
  uint64_t all_bits = 1;
  for (const uint64_t value : values) all_bits |= value;
  const size_t width = (std::bit_width(all_bits) + 7) / 8;
  std::vector<uint8_t> bytes{static_cast<uint8_t>(width)};
  bytes.reserve(1 + width * values.size());
  for (size_t plane = 0; plane < width; ++plane) {
    for (const uint64_t value : values) bytes.push_back(static_cast<uint8_t>(value >> (8 * plane)));
  }
  return deflated_base64(bytes);
}

}  // namespace flame::host::page
