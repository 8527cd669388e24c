#pragma once

#include <linux/perf_event.h>
#include <zstd.h>

#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

// Writes perf.data, for what this machine's perf and kernel cannot be made to record.
namespace flame::test {

template <typename T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

inline std::string words(std::initializer_list<uint64_t> values) {
  std::string bytes;
  for (const uint64_t value : values) bytes += bytes_of(value);
  return bytes;
}

inline std::string padded(std::string text) {
  text.resize(text.size() / 8 * 8 + 8);
  return text;
}

inline std::string record(uint32_t type, uint16_t misc, const std::string& body) {
  return bytes_of(perf_event_header{type, misc, static_cast<uint16_t>(8 + body.size())}) + body;
}

// As records of type 81 or 83.
inline std::string compressed(const std::string& records, uint32_t type, size_t piece_bytes = 37) {
  std::string stream(ZSTD_compressBound(records.size()), '\0');
  stream.resize(ZSTD_compress(stream.data(), stream.size(), records.data(), records.size(), 1));
  std::string packed;
  for (size_t at = 0; at < stream.size(); at += piece_bytes) {
    const std::string piece = stream.substr(at, piece_bytes);
    packed += record(type, 0, type == 81 ? piece : words({piece.size()}) + padded(piece));
  }
  return packed;
}

inline constexpr uint64_t kTask = uint64_t{7} << 32 | 7;  // pid and tid
inline constexpr uint64_t kPlainFields = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                         PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD;

inline perf_event_attr software_event(uint64_t config, uint64_t more_fields = 0) {
  perf_event_attr attr{.type = PERF_TYPE_SOFTWARE, .size = sizeof attr, .config = config};
  attr.sample_type = kPlainFields | more_fields;
  attr.sample_id_all = 1;
  return attr;
}

// The Nth event has the id N, from 1.
struct PerfFile {
  std::vector<perf_event_attr> events = {software_event(PERF_COUNT_SW_CPU_CLOCK)};
  std::string data;
  std::string build_ids;

  void sample(uint64_t time_ns, uint64_t address, uint64_t period = 1, uint64_t id = 1,
              const std::string& more = "", uint16_t mode = PERF_RECORD_MISC_USER) {
    data += record(PERF_RECORD_SAMPLE, mode, words({id, address, kTask, time_ns, period}) + more);
  }
  void side(uint32_t type, uint16_t misc, uint64_t time_ns, const std::string& body) {
    data += record(type, misc, body + words({kTask, time_ns, 1}));
  }
  void map(uint64_t time_ns, uint64_t start, uint64_t length, uint64_t offset,
           const std::string& path, uint16_t mode = PERF_RECORD_MISC_USER) {
    side(PERF_RECORD_MMAP, mode, time_ns, words({kTask, start, length, offset}) + padded(path));
  }
  void finish_round() { data += record(68, 0, ""); }
  void build_id(const std::string& path, std::string id, uint16_t mode) {
    id.resize(24);
    build_ids += record(0, mode, bytes_of(-1) + id + padded(path));
  }

  std::string file_form() const {
    constexpr uint64_t kHeaderBytes = 104;
    constexpr uint64_t kAttrBytes = sizeof(perf_event_attr) + 16;
    std::string ids;
    std::string attrs;
    for (size_t index = 0; index < events.size(); ++index) {
      attrs += bytes_of(events[index]) + words({kHeaderBytes + ids.size(), 8});
      ids += words({index + 1});
    }
    const uint64_t data_offset = kHeaderBytes + ids.size() + attrs.size();
    return "PERFILE2" +
           words({kHeaderBytes, kAttrBytes, kHeaderBytes + ids.size(), attrs.size(), data_offset,
                  data.size(), 0, 0, 1 << 2, 0, 0, 0}) +
           ids + attrs + data + words({data_offset + data.size() + 16, build_ids.size()}) +
           build_ids;
  }

  std::string pipe_form() const {
    std::string bytes = "PERFILE2" + words({16});
    for (size_t index = 0; index < events.size(); ++index) {
      bytes += record(64, 0, bytes_of(events[index]) + words({index + 1}));
    }
    return bytes + data;
  }
};

}  // namespace flame::test
