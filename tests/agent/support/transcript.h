#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/wire/packet.h"
#include "proto/control.pb.h"

namespace flame::test {

// All that an agent said, decoded. Throws Error if a record comes before one that it relies on.
class Transcript {
 public:
  Transcript() = default;
  explicit Transcript(std::string_view bytes) { feed(bytes); }
  void feed(std::string_view bytes);

  std::vector<wire::Record> records;
  std::vector<uint64_t> times_ns;
  std::vector<wire::Reply> replies;
  std::vector<wire::Sample> samples;
  std::map<uint32_t, wire::Binary> binaries;
  std::map<uint32_t, std::string> contents;
  std::map<std::string, std::string> notices;
  std::map<wire::Lost::Cause, uint64_t> lost;
  std::string command_output;
  std::string failure;
  // Samples by the base name of the binary that held their pc then; "?" where none did.
  std::map<std::string, size_t> samples_in;
  // Samples whose binary had not been embedded in full by then.
  size_t samples_before_content = 0;

  bool ended() const { return !records.empty() && records.back().has_end(); }
  const wire::Header& header() const { return records.at(0).header(); }
  const wire::End& end() const { return records.at(records.size() - 1).end(); }
  // Throws Error if there is none.
  const wire::Binary& binary(std::string_view base_name) const;

 private:
  void apply(const wire::Record& record);
  void locate(const wire::Sample& sample);

  wire::PacketSplitter splitter_{"the agent"};
  wire::DataPacketDecoder decoder_;
  std::map<uint32_t, std::vector<wire::Mapping>> mappings_;
};

}  // namespace flame::test
