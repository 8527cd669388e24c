#include "common/base/error.h"
#include "common/wire/packet.h"
#include "host/board/description.h"
#include "host/support/input_file.h"
#include "proto/bench.pb.h"

namespace flame::host::board {
namespace {

// A header comes within this, and no dump with its surroundings is longer.
constexpr size_t kMaxBytes = wire::kMaxMessageBytes;

template <typename Message>
Message parsed(std::string_view bytes) {
  Message message;
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) message.Clear();
  return message;
}

BoardDescription describe_header(std::string_view bytes, const std::string& source) {
  wire::PacketSplitter splitter(source);
  splitter.feed(bytes);
  splitter.finish();
  wire::DataPacketDecoder decoder;
  while (const std::optional<wire::Packet> packet = splitter.next()) {
    if (packet->kind == wire::PacketKind::kBench) {
      const auto record = parsed<wire::BenchRecord>(packet->payload);
      if (record.has_header()) return describe_board(record.header().board());
    } else if (packet->kind == wire::PacketKind::kData) {
      const auto batch = parsed<wire::Batch>(decoder.decode(*packet).value_or(""));
      for (const wire::Record& record : batch.records()) {
        if (record.has_header()) return describe_board(record.header().board());
      }
    }
  }
  throw base::Error(source +
                    " has lost its header, which describes the board; ask the board itself");
}

}  // namespace

BoardDescription describe_stored_board(const std::string& input) {
  const std::string bytes = support::read_input_start(input, kMaxBytes);
  const std::string source = support::input_name(input);
  if (bytes.starts_with(wire::kMagic)) return describe_header(bytes, source);
  if (bytes.size() == kMaxBytes)
    throw base::Error(source + " is over 16 MiB; cut the cpuinfo out of it");
  if (auto board = describe_cpuinfo(bytes, source)) return std::move(*board);
  throw base::Error(source +
                    " has no cpuinfo: no line like \"processor : 0\" with a core's fields " +
                    "after it; give all that `cat /proc/cpuinfo` prints on the board");
}

}  // namespace flame::host::board
