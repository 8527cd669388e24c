#pragma once

// Protocol Buffers' encoding, for code that steps through a message without parsing all of it:
// https://protobuf.dev/programming-guides/encoding/. The library's own helpers are not public.

#include <google/protobuf/io/coded_stream.h>

#include <cstdint>
#include <optional>
#include <string_view>

namespace flame::wire {

enum class WireType : uint8_t { kVarint, kFixed64, kBytes, kStartGroup, kEndGroup, kFixed32 };

constexpr uint32_t field_tag(uint32_t field, WireType type) {
  return field << 3 | static_cast<uint32_t>(type);
}

// Reads the fields of a serialized message in place.
class FieldReader {
 public:
  explicit FieldReader(std::string_view message)
      : message_(message),
        in_(reinterpret_cast<const uint8_t*>(message.data()), static_cast<int>(message.size())) {}

  static WireType type_of(uint32_t tag) { return static_cast<WireType>(tag & 7); }

  // Zero at the end of the message, or at damage; reached_end() tells which.
  uint32_t next_tag() { return in_.ReadTag(); }
  bool reached_end() { return in_.ConsumedEntireMessage(); }
  size_t position() const { return in_.CurrentPosition(); }

  // One of these three follows each tag. They fail if the value is malformed.
  bool read_varint(uint64_t& value) { return in_.ReadVarint64(&value); }

  std::optional<std::string_view> read_bytes() {
    int length = 0;
    if (!in_.ReadVarintSizeAsInt(&length) || !in_.Skip(length)) return std::nullopt;
    return message_.substr(position() - length, length);
  }

  bool skip(uint32_t tag) {
    const uint32_t field = tag >> 3;
    if (field == 0) return false;
    switch (uint64_t ignored = 0; type_of(tag)) {
      case WireType::kVarint:
        return read_varint(ignored);
      case WireType::kFixed64:
        return in_.Skip(sizeof(uint64_t));
      case WireType::kBytes:
        return read_bytes().has_value();
      case WireType::kStartGroup:
        return skip_through(field_tag(field, WireType::kEndGroup));
      case WireType::kFixed32:
        return in_.Skip(sizeof(uint32_t));
      default:
        return false;
    }
  }

 private:
  // No schema here has groups, but the parser steps over them, and this must agree with it.
  bool skip_through(uint32_t end_tag) {
    if (!in_.IncrementRecursionDepth()) return false;
    for (uint32_t tag = next_tag(); tag != end_tag; tag = next_tag()) {
      if (!skip(tag)) return false;
    }
    in_.DecrementRecursionDepth();
    return true;
  }

  std::string_view message_;
  google::protobuf::io::CodedInputStream in_;
};

}  // namespace flame::wire
