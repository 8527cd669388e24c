#include "tests/agent/support/transcript.h"

#include <bit>
#include <cstring>

#include "common/arch/arch.h"
#include "common/base/error.h"

namespace flame::test {
namespace {

constexpr int kPcRegister = arch::kNativeArch == arch::Arch::kX86_64    ? 8
                            : arch::kNativeArch == arch::Arch::kAarch64 ? 32
                                                                        : 0;

std::string name_of(const wire::Binary& binary) {
  return binary.path().substr(binary.path().rfind('/') + 1);
}

}  // namespace

void Transcript::feed(std::string_view bytes) {
  splitter_.feed(bytes);
  while (const auto packet = splitter_.next()) {
    if (packet->kind == wire::PacketKind::kControl) {
      wire::Reply& reply = replies.emplace_back();
      if (!reply.ParseFromString(std::string(packet->payload)))
        throw base::Error("a damaged reply");
      command_output += reply.command_output().data();
      failure += reply.failure().text();
      continue;
    }
    if (packet->kind == wire::PacketKind::kAnalysis) continue;
    const auto payload = decoder_.decode(*packet);
    wire::Batch batch;
    if (!payload || !batch.ParseFromString(std::string(*payload)))
      throw base::Error("a damaged batch");
    uint64_t time_ns = batch.base_time_ns();
    for (const wire::Record& record : batch.records()) {
      times_ns.push_back(time_ns += record.time_delta_ns());
      records.push_back(record);
      apply(record);
    }
  }
}

void Transcript::apply(const wire::Record& record) {
  if (record.has_sample()) {
    samples.push_back(record.sample());
    locate(record.sample());
  } else if (record.has_binary()) {
    binaries[record.binary().id()] = record.binary();
  } else if (record.has_binary_content()) {
    const wire::BinaryContent& piece = record.binary_content();
    std::string& content = contents[piece.binary_id()];
    if (!binaries.contains(piece.binary_id()) || piece.offset() != content.size()) {
      throw base::Error("content out of order");
    }
    content += piece.data();
  } else if (record.has_mapping()) {
    const uint32_t id = record.mapping().binary_id();
    if (id != 0 && !binaries.contains(id)) throw base::Error("a mapping came before its binary");
    mappings_[record.mapping().pid()].push_back(record.mapping());
  } else if (record.has_fork()) {
    mappings_[record.fork().pid()] = mappings_[record.fork().parent_pid()];
  } else if (record.thread_name().exec()) {
    mappings_.erase(record.thread_name().pid());
  } else if (record.has_notice()) {
    notices[record.notice().code()] = record.notice().text();
  } else if (record.has_lost()) {
    lost[record.lost().cause()] += record.lost().count();
  }
}

void Transcript::locate(const wire::Sample& sample) {
  if (sample.in_kernel() || sample.registers().empty()) return;
  const int index = std::popcount(sample.register_mask() & ((uint64_t{1} << kPcRegister) - 1));
  uint64_t pc = 0;
  std::memcpy(&pc, &sample.registers().at(index * sizeof pc), sizeof pc);
  uint32_t id = 0;
  for (const wire::Mapping& mapping : mappings_[sample.pid()]) {
    if (pc - mapping.start() < mapping.length()) id = mapping.binary_id();
  }
  ++samples_in[id == 0 ? "?" : name_of(binaries[id])];
  const size_t embedded = contents.contains(id) ? contents[id].size() : 0;
  if (id != 0 && embedded != binaries[id].file_bytes()) ++samples_before_content;
}

const wire::Binary& Transcript::binary(std::string_view base_name) const {
  for (const auto& [id, binary] : binaries) {
    if (name_of(binary) == base_name) return binary;
  }
  throw base::Error("no binary " + std::string(base_name) + " was announced");
}

}  // namespace flame::test
