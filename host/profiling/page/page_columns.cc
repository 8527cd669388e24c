#include "host/profiling/page/page_columns.h"

#include <libdeflate.h>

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

ColumnBytes::ColumnBytes(size_t count) : count_(count) {
  // Room that is never written costs no memory, whereas growing would copy.
  bytes_.reserve(1 + sizeof(uint64_t) * count);
  widen();
}

void ColumnBytes::widen() {
  ++bytes_[0];
  bytes_.resize(bytes_.size() + count_);
}

std::string ColumnBytes::packed() const {
  return deflated_base64(bytes_);
}

}  // namespace flame::host::page
