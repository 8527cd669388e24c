#include "common/probes/network_bench.h"

#include <array>
#include <bit>

#include "common/base/error.h"
#include "common/base/nanoseconds.h"

namespace flame::probes {
namespace {

static_assert(std::endian::native == std::endian::little, "words are sent in native byte order");

using std::chrono::milliseconds;

enum Order : uint64_t { kEcho = 1, kTellEnd, kReceive, kSend, kDismiss };

// An order and its argument, or a sender's totals.
using Pair = std::array<uint64_t, 2>;
// Pseudo-random words, of which the first is the block's number and the last says if more follow.
using Block = std::vector<uint64_t>;

constexpr uint64_t kMoreBlocks = 0x6d6f7265'6d6f7265;
constexpr uint64_t kLastBlock = 0x6c617374'6c617374;
constexpr uint64_t kUnknown = ~uint64_t{0};
constexpr uint64_t kMostIntervals = 1 << 13;
// For what a slow link still has queued when the sender's time is up.
constexpr milliseconds kDrainTime{60'000};
// Verifying may take at most 1/N of the receiver's time, so that it never limits the rate.
constexpr uint64_t kComparingParts = 50;

uint64_t clock_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

std::string hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : bytes) text += {kDigits[byte >> 4], kDigits[byte & 15]};
  return text;
}

template <typename Words>
Words read_words(net::PlainSocket& socket) {
  Words words{};
  socket.read(&words, sizeof words);
  return words;
}

void write_pair(net::PlainSocket& socket, uint64_t first, uint64_t second = 0) {
  const Pair pair{first, second};
  socket.write(&pair, sizeof pair);
}

// Xorshift output, so that a link that compresses gains nothing.
Block make_block() {
  Block block(kBlockBytes / sizeof(uint64_t));
  uint64_t state = kMoreBlocks;
  for (uint64_t& word : block) {
    state ^= state << 13;
    state ^= state >> 7;
    word = state ^= state << 17;
  }
  return block;
}

void write_tally(net::PlainSocket& socket, const Transfer& transfer) {
  write_pair(socket, transfer.received_bytes, transfer.elapsed_ns);
  write_pair(socket, transfer.compared_bytes, transfer.wrong_blocks);
  write_pair(socket, transfer.interval_ns, transfer.interval_bytes.size());
  socket.write(transfer.interval_bytes.data(), transfer.interval_bytes.size() * sizeof(uint64_t));
}

void read_tally(net::PlainSocket& socket, Transfer& transfer) {
  const auto [received, elapsed, compared, wrong, interval, count] =
      read_words<std::array<uint64_t, 6>>(socket);
  if (count > kMostIntervals || interval == 0 || elapsed == 0 || count != elapsed / interval + 1) {
    throw base::Error("the receiver's figures make no sense");
  }
  transfer.received_bytes = received;
  transfer.elapsed_ns = elapsed;
  transfer.compared_bytes = compared;
  transfer.wrong_blocks = wrong;
  transfer.interval_ns = interval;
  transfer.interval_bytes = std::vector<uint64_t>(count);
  socket.read(transfer.interval_bytes.data(), count * sizeof(uint64_t));
}

Transfer send_blocks(net::PlainSocket& socket, Block block, uint64_t time_ms) {
  Transfer transfer;
  const std::optional<uint32_t> before = socket.retransmits();
  const net::Deadline end = net::deadline_in(milliseconds(time_ms));
  socket.set_deadline(end + kDrainTime);
  for (block.front() = 0; block.back() != kLastBlock; ++block.front()) {
    block.back() = net::has_passed(end) ? kLastBlock : kMoreBlocks;
    socket.write(block.data(), kBlockBytes);
    transfer.sent_bytes += kBlockBytes;
  }
  read_tally(socket, transfer);
  // Only now has every segment arrived.
  if (const auto after = socket.retransmits(); before && after) {
    transfer.retransmits = *after - *before;
  }
  write_pair(socket, transfer.sent_bytes, transfer.retransmits.value_or(kUnknown));
  return transfer;
}

void receive_block(net::PlainSocket& socket, Block& block, uint64_t start_ns, Transfer& transfer) {
  for (size_t done = 0; done < kBlockBytes;) {
    const size_t bytes =
        socket.read_some(reinterpret_cast<char*>(block.data()) + done, kBlockBytes - done);
    done += bytes;
    transfer.received_bytes += bytes;
    transfer.elapsed_ns = clock_ns() - start_ns;
    transfer.interval_bytes.resize(transfer.elapsed_ns / transfer.interval_ns + 1);
    transfer.interval_bytes.back() += bytes;
  }
}

Transfer receive_blocks(net::PlainSocket& socket, const Block& expected, uint64_t time_ms) {
  Transfer transfer;
  transfer.interval_ns = (time_ms < 2000 ? 100 : 1000) * base::kNsPerMs;
  socket.set_deadline(net::deadline_in(milliseconds(time_ms)) + kDrainTime);
  Block block(expected.size());
  uint64_t comparing_ns = 0;
  const uint64_t start_ns = clock_ns();
  for (uint64_t number = 0; block.back() != kLastBlock; ++number) {
    receive_block(socket, block, start_ns, transfer);
    if (block.back() != kMoreBlocks && block.back() != kLastBlock) {
      throw base::Error("bytes were lost, added or changed on the way, which TCP did not notice");
    }
    bool is_right = block.front() == number;
    if (comparing_ns * kComparingParts <= transfer.elapsed_ns) {
      is_right &= std::memcmp(&block[1], &expected[1], kBlockBytes - 2 * sizeof(uint64_t)) == 0;
      transfer.compared_bytes += kBlockBytes;
      comparing_ns += clock_ns() - start_ns - transfer.elapsed_ns;
    }
    if (!is_right) ++transfer.wrong_blocks;
  }
  write_tally(socket, transfer);
  const auto [sent_bytes, retransmits] = read_words<Pair>(socket);
  transfer.sent_bytes = sent_bytes;
  if (retransmits != kUnknown) transfer.retransmits = retransmits;
  return transfer;
}

void tell_end(net::PlainSocket& socket) {
  const net::SocketAddress own =
      net::SocketAddress::own(socket.fd()).value_or(net::SocketAddress());
  const FollowerEnd end{own.ip(), own.port()};
  socket.write(&end, sizeof end);
}

}  // namespace

std::string greeting_for(std::string_view ticket) {
  return std::string(kGreetingStart) + hex(ticket.substr(0, kTicketBytes / 2));
}

std::string answer_for(std::string_view ticket) {
  return std::string(ticket.substr(kTicketBytes / 2));
}

bool is_greeting_for(std::string_view ticket, std::string_view heard) {
  if (ticket.size() != kTicketBytes || heard.size() != kGreetingBytes) return false;
  const std::string wanted = greeting_for(ticket);
  int difference = 0;
  for (size_t i = 0; i < kGreetingBytes; ++i) difference |= wanted[i] ^ heard[i];
  return difference == 0;
}

FollowerEnd ask_follower_end(net::PlainSocket& socket) {
  write_pair(socket, kTellEnd);
  return read_words<FollowerEnd>(socket);
}

uint64_t time_round_trip_ns(net::PlainSocket& socket) {
  const uint64_t start_ns = clock_ns();
  write_pair(socket, kEcho, start_ns);
  if (read_words<Pair>(socket) != Pair{kEcho, start_ns})
    throw base::Error("an echo came back changed");
  return clock_ns() - start_ns;
}

Transfer send_to_follower(net::PlainSocket& socket, uint64_t time_ms) {
  Block block = make_block();
  write_pair(socket, kReceive, time_ms);
  return send_blocks(socket, std::move(block), time_ms);
}

Transfer receive_from_follower(net::PlainSocket& socket, uint64_t time_ms) {
  const Block block = make_block();
  write_pair(socket, kSend, time_ms);
  return receive_blocks(socket, block, time_ms);
}

void dismiss_follower(net::PlainSocket& socket) {
  write_pair(socket, kDismiss);
}

void follow_orders(net::PlainSocket& socket, uint64_t longest_ms) {
  const Block block = make_block();
  bool has_received = false;
  bool has_sent = false;
  socket.set_deadline(net::deadline_in(kDrainTime));
  while (true) {
    const auto [order, argument] = read_words<Pair>(socket);
    if (order == kDismiss) return;
    if (order == kEcho) {
      write_pair(socket, order, argument);
    } else if (order == kTellEnd) {
      tell_end(socket);
    } else if (order == kReceive && argument <= longest_ms && !std::exchange(has_received, true)) {
      receive_blocks(socket, block, argument);
    } else if (order == kSend && argument <= longest_ms && !std::exchange(has_sent, true)) {
      send_blocks(socket, block, argument);
    } else {
      throw base::Error("the agent asked for more than the test allows");
    }
  }
}

}  // namespace flame::probes
