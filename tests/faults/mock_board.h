#pragma once

#include <functional>
#include <string>
#include <thread>

#include "common/base/unique_fd.h"
#include "common/net/secure_channel.h"
#include "common/wire/packet.h"
#include "proto/control.pb.h"

namespace flame::test {

inline constexpr const char* kMockToken = "a-token-for-the-mock-board";

// The board's end of one connection. Sending throws Error once the host has gone.
class MockLink {
 public:
  explicit MockLink(base::UniqueFd socket) : socket_(std::move(socket)) {}

  void send(const wire::Reply& reply);
  void send(const wire::Batch& batch);

 private:
  friend class MockBoard;
  void read_more();
  void flush();
  void write(std::string_view plaintext);

  base::UniqueFd socket_;
  net::SecureChannel channel_{net::SecureChannel::Role::kAgent, kMockToken};
  wire::PacketSplitter splitter_{"the host"};
  wire::DataPacketEncoder encoder_;
};

// An agent on loopback that holds the token, and says whatever a test wants it to.
class MockBoard {
 public:
  using Answer = std::function<void(const wire::Request&, MockLink&)>;

  MockBoard(wire::Hello hello, Answer answer);
  ~MockBoard();

  const std::string& address() const { return address_; }

 private:
  void serve(MockLink& link) const;

  wire::Hello hello_;
  Answer answer_;
  base::UniqueFd listener_;
  std::string address_;
  std::thread thread_;
};

}  // namespace flame::test
