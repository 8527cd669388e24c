// Both ends of the network probe, over real sockets on loopback.

#include <gmock/gmock.h>
#include <poll.h>

#include <future>
#include <thread>

#include "agent/probes/network/figures.h"
#include "agent/probes/network/host_peer.h"
#include "host/link/bench_session.h"
#include "host/link/child_process.h"
#include "tests/agent/support/fake_host.h"
#include "tests/support/files.h"
#include "tests/support/programs.h"

namespace flame::test {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::DoubleEq;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr char kProbeToken[] = "the-right-token-0123";

void never_stop() {}

net::SocketAddress address(const std::string& ip, uint16_t port) {
  return net::SocketAddress::parse(ip).value_or(net::SocketAddress()).with_port(port);
}

uint16_t port_of(const base::UniqueFd& socket) {
  return net::SocketAddress::own(socket.get()).value_or(net::SocketAddress()).port();
}

net::PlainSocket call(uint16_t port, const std::string& words = "") {
  net::PlainSocket socket(connect_to_loopback(port), never_stop);
  socket.write(words.data(), words.size());
  return socket;
}

// All that comes before the other end hangs up, or `bytes` have come.
std::string hear(net::PlainSocket socket, size_t bytes = probes::kTicketBytes / 2) {
  std::string heard;
  try {
    for (char byte = 0; heard.size() < bytes; heard += byte) socket.read(&byte, 1);
  } catch (const base::Error&) {
    return heard;
  }
  return heard;
}

std::pair<net::PlainSocket, net::PlainSocket> connected_pair() {
  const base::UniqueFd listener = net::SocketAddress::loopback().listen();
  net::PlainSocket near = call(port_of(listener));
  pollfd arrival{listener.get(), POLLIN};
  ::poll(&arrival, 1, 60'000);
  return {std::move(near),
          net::PlainSocket(base::UniqueFd(::accept(listener.get(), nullptr, nullptr)), never_stop)};
}

// What follows is the text of the follower's error.
std::future<std::string> follow(net::PlainSocket socket, uint64_t longest_ms = 1000) {
  return std::async(std::launch::async, [owned = std::move(socket), longest_ms]() mutable {
    try {
      net::PlainSocket closing = std::move(owned);
      probes::follow_orders(closing, longest_ms);
    } catch (const base::Error& error) {
      return std::string(error.what());
    }
    return std::string();
  });
}

// The follower sends through a relay that changes the byte at `offset`.
probes::Transfer receive_with_damage(size_t offset) {
  std::future<std::string> following;  // It ends once the relay's sockets have closed.
  auto [follower, relay_in] = connected_pair();
  auto [relay_out, leader] = connected_pair();
  const auto relay = [](net::PlainSocket* from, net::PlainSocket* to, size_t damaged) {
    std::vector<char> buffer(probes::kBlockBytes);
    try {
      for (size_t done = 0, bytes = 0;; done += bytes) {
        bytes = from->read_some(buffer.data(), buffer.size());
        if (damaged >= done && damaged - done < bytes) buffer[damaged - done] ^= 1;
        to->write(buffer.data(), bytes);
      }
    } catch (const base::Error&) {
      for (const net::PlainSocket* end : {from, to}) ::shutdown(end->fd(), SHUT_RDWR);
    }
  };
  following = follow(std::move(follower));
  const std::jthread down(relay, &relay_in, &relay_out, offset);
  const std::jthread up(relay, &relay_out, &relay_in, SIZE_MAX);
  net::PlainSocket closing = std::move(leader);
  return probes::receive_from_follower(closing, 20);
}

TEST(NetworkTransfer, AChangedByteIsNoticedWhereverItLies) {
  EXPECT_EQ(receive_with_damage(SIZE_MAX).wrong_blocks, 0);
  EXPECT_EQ(receive_with_damage(0).wrong_blocks, 1);
  EXPECT_EQ(receive_with_damage(70'000).wrong_blocks, 1);
  EXPECT_THAT([] { receive_with_damage(probes::kBlockBytes - 1); },
              ThrowsMessage<base::Error>(HasSubstr("changed on the way")));
}

TEST(NetworkTransfer, TheFollowerSendsOnlyOnceAndNoLongerThanItsUserAsked) {
  for (const bool twice : {false, true}) {
    auto ends = connected_pair();
    auto following = follow(std::move(ends.second), 20);
    if (twice) probes::receive_from_follower(ends.first, 20);
    EXPECT_THROW(probes::receive_from_follower(ends.first, twice ? 20 : 21), base::Error);
    EXPECT_THAT(following.get(), HasSubstr("more than the test allows"));
  }
}

TEST(NetworkFigures, AStallShowsAsZeroAndAShortRestJoinsTheLastSecond) {
  wire::ProbeResult result;
  agent::probes::add_transfer_figures("to_host",
                                      {.retransmits = 7,
                                       .received_bytes = 3'250'000,
                                       .elapsed_ns = 3'250'000'000,
                                       .interval_ns = 1'000'000'000,
                                       .interval_bytes = {2'000'000, 0, 1'000'000, 250'000}},
                                      result);
  EXPECT_DOUBLE_EQ(result.measurements(0).value(), 8);
  EXPECT_THAT(result.measurements(0).repeats(), ElementsAre(16, 0, 8));
  EXPECT_EQ(result.curves(0).name(), "to_host_mbit_per_s");
  EXPECT_THAT(result.curves(0).x(), ElementsAre(1, 2, DoubleEq(3.25)));
  EXPECT_THAT(result.curves(0).y(), ElementsAre(16, 0, 8));
  EXPECT_EQ(result.measurements(1).value(), 7);
}

TEST(NetworkFigures, ThePathIsToldFromWhatEachEndSees) {
  const auto path = [](const char* own, const char* peer, const char* host, uint16_t port) {
    return agent::probes::describe_path(address(own, 7000), address(peer, 500),
                                        {address(host, 0).ip(), port});
  };
  const auto is = [](wire::Caveat caveat, const char* words) {
    return testing::FieldsAre(caveat, HasSubstr(words));
  };
  EXPECT_THAT(path("10.0.0.2", "10.0.0.1", "10.0.0.1", 500),
              testing::FieldsAre(wire::CAVEAT_NONE, ""));
  EXPECT_THAT(path("::1", "::1", "::1", 500), is(wire::CAVEAT_ONE_MACHINE, "one machine"));
  EXPECT_THAT(path("127.0.0.1", "127.0.0.1", "127.0.0.1", 501),
              is(wire::CAVEAT_RELAY, "forward or tunnel"));
  EXPECT_THAT(path("10.0.2.15", "10.0.2.2", "127.0.0.1", 500),
              is(wire::CAVEAT_RELAY, "forward or tunnel"));
  EXPECT_THAT(path("10.0.0.2", "10.0.0.1", "192.168.1.5", 500), is(wire::CAVEAT_RELAY, "NAT"));
}

TEST(ExtraPort, StrangersGetNothingAndItClosesOnceTheHostIsIn) {
  wire::NetworkOffer offer;
  std::vector<net::PlainSocket> strangers;
  std::optional<net::PlainSocket> host;
  agent::probes::HostPeer peer({}, [&](const wire::NetworkOffer& made) {
    offer = made;
    strangers.reserve(21);
    for (int i = 0; i < 20; ++i) strangers.push_back(call(offer.port()));
    strangers.push_back(
        call(offer.port(), probes::greeting_for(std::string(probes::kTicketBytes, 'x'))));
    host = call(offer.port(), probes::greeting_for(offer.ticket()));
  });
  const net::PlainSocket admitted = peer.await_connection(0, never_stop);
  EXPECT_EQ(host ? hear(std::move(*host)) : "", probes::answer_for(offer.ticket()));
  for (net::PlainSocket& stranger : strangers) EXPECT_EQ(hear(std::move(stranger)), "");
  EXPECT_THROW(connect_to_loopback(offer.port()), base::Error);
  base::UniqueFd again;
  EXPECT_FALSE(peer.admit(probes::greeting_for(offer.ticket()), again));
}

TEST(ExtraPort, TheTicketIsNoUseFromAnotherAddressAndAStopClosesIt) {
  uint16_t port = 0;
  std::future<std::string> heard;
  agent::probes::HostPeer peer(
      {.host = address("127.0.0.2", 0)}, [&](const wire::NetworkOffer& offer) {
        port = offer.port();
        heard = std::async(hear, call(port, probes::greeting_for(offer.ticket())), 1);
      });
  const auto stop_once_heard = [&] {
    if (heard.wait_for(0s) == std::future_status::ready) throw std::logic_error("stopped");
  };
  EXPECT_THROW(peer.await_connection(0, stop_once_heard), std::logic_error);
  EXPECT_EQ(heard.get(), "");
  EXPECT_THROW(connect_to_loopback(port), base::Error);
}

wire::StartBench quick_network() {
  wire::StartBench start;
  start.add_probes("network");
  start.set_quick(true);
  return start;
}

wire::ProbeResult measure(host::link::AgentLink link,
                          const wire::StartBench& start = quick_network()) {
  wire::ProbeResult result;
  host::link::run_bench(
      link, start,
      {[&](const wire::BenchRecord& record) { result.MergeFrom(record.result()); },
       [](const wire::BenchProgress&) {}});
  return result;
}

host::link::Transport local_agent() {
  return host::link::Transport::to_child(std::make_unique<host::link::ChildProcess>(
      Arguments{flameagent_path(), "--stdio"}, host::link::ChildProcess::Kind::kDetached));
}

std::vector<std::string> metrics(const wire::ProbeResult& result) {
  EXPECT_EQ(result.error(), "");
  for (const wire::Check& check : result.checks()) EXPECT_TRUE(check.passed()) << check.name();
  std::vector<std::string> names;
  for (const wire::Measurement& measurement : result.measurements()) {
    names.push_back(measurement.metric());
    EXPECT_TRUE(measurement.unit().empty() || measurement.value() > 0) << names.back();
  }
  return names;
}

void expect_everything(const wire::ProbeResult& result) {
  EXPECT_THAT(metrics(result),
              ElementsAre("rtt_p50_ms", "rtt_p99_ms", "rtt_min_ms", "to_host_mbit_per_s",
                          "to_host_retransmits", "from_host_mbit_per_s", "from_host_retransmits",
                          "loopback_mbit_per_s", "loopback_retransmits"));
  EXPECT_EQ(result.checks_size(), 6);
  EXPECT_EQ(result.curves_size(), 3);
  EXPECT_THAT(result.notes(), Contains(HasSubstr("one machine")));
  for (const wire::Measurement& figure : result.measurements()) {
    const bool is_link = !figure.metric().starts_with("loopback");
    EXPECT_EQ(figure.caveat(), is_link ? wire::CAVEAT_ONE_MACHINE : wire::CAVEAT_NONE);
  }
}

void expect_only_loopback(const wire::ProbeResult& result, const std::string& reason) {
  EXPECT_THAT(metrics(result), ElementsAre("loopback_mbit_per_s", "loopback_retransmits"));
  EXPECT_THAT(result.notes(), Contains(HasSubstr(reason)));
  EXPECT_THAT(result.omissions(), ElementsAre(HasSubstr(reason)));
}

TEST(NetworkProbe, MeasuresEverythingOverStandardInput) {
  expect_everything(measure(host::link::AgentLink(local_agent(), "local", {})));
}

TEST(NetworkProbe, AHostThatCannotConnectSaysWhyAndLoopbackStands) {
  host::link::Transport transport = local_agent();
  transport.set_plain_route([] { return host::link::PlainRoute{"127.0.0.2"}; });
  const wire::ProbeResult result =
      measure(host::link::AgentLink(std::move(transport), "local", {}));
  expect_only_loopback(result, "cannot connect to 127.0.0.2:");
  EXPECT_THAT(result.notes(), Contains(HasSubstr("--network-port")));
}

class NetworkOverTcp : public testing::Test {
 protected:
  void SetUp() override {
    const std::string line = agent.wait_for_line("listening on ");
    board = host::link::parse_board_address(line.substr(line.find("127.0.0.1:")));
  }

  host::link::AgentLink link() const {
    return host::link::AgentLink(host::link::Transport::dial(board), "board", kProbeToken);
  }

  static wire::Reply await(FakeHost& host, const std::function<bool(const wire::Reply&)>& wanted) {
    host.read_until([&] { return std::ranges::any_of(host.heard.replies, wanted); });
    return *std::ranges::find_if(host.heard.replies, wanted);
  }

  static wire::ProbeResult await_result(FakeHost& host) {
    const auto is_result = [](const wire::Reply& reply) {
      return reply.bench_record().has_result();
    };
    return await(host, is_result).bench_record().result();
  }

  static wire::NetworkOffer start(FakeHost& host, const wire::StartBench& start) {
    wire::Request request;
    *request.mutable_start_bench() = start;
    host.send(request);
    return await(host, &wire::Reply::has_network_offer).network_offer();
  }

  Workstation user;
  Process agent{{flameagent_path(), "--listen", "127.0.0.1:0"},
                user.options({.environment = {{"FLAME_TOKEN", kProbeToken}}})};
  host::link::BoardAddress board;
};

TEST_F(NetworkOverTcp, MeasuresEverythingOnItsOwnPortOrOneThatTheUserNames) {
  expect_everything(measure(link()));

  wire::StartBench start = quick_network();
  const uint16_t port = port_of(net::SocketAddress::loopback().listen());
  start.add_settings("network-port=" + std::to_string(port));
  expect_everything(measure(link(), start));
  EXPECT_THROW(connect_to_loopback(port), base::Error);
}

TEST_F(NetworkOverTcp, TheTicketAdmitsOneConnectionAndAStopEndsIt) {
  FakeHost host(board.port, kProbeToken);
  const wire::NetworkOffer offer = start(host, quick_network());
  EXPECT_EQ(offer.port(), 0);
  EXPECT_EQ(hear(call(board.port, probes::greeting_for(std::string(probes::kTicketBytes, 'x')))),
            "");

  net::PlainSocket admitted = call(board.port, probes::greeting_for(offer.ticket()));
  std::string answer(probes::kTicketBytes / 2, '\0');
  admitted.read(answer.data(), answer.size());
  EXPECT_EQ(answer, probes::answer_for(offer.ticket()));
  EXPECT_EQ(hear(call(board.port, probes::greeting_for(offer.ticket()))), "");

  host.stop();
  const auto is_end = [](const wire::Reply& reply) { return reply.bench_record().has_end(); };
  EXPECT_TRUE(await(host, is_end).bench_record().end().interrupted());
  EXPECT_THAT([&] { admitted.read(std::string(100, '\0').data(), 100); },
              ThrowsMessage<base::Error>(HasSubstr("closed")));
}

TEST_F(NetworkOverTcp, AConnectionThatDiesLeavesLoopbackAndTheHostsReason) {
  FakeHost host(board.port, kProbeToken);
  const wire::NetworkOffer offer = start(host, quick_network());
  net::PlainSocket plain = call(board.port, probes::greeting_for(offer.ticket()));
  plain.read(std::string(probes::kTicketBytes / 2, '\0').data(), probes::kTicketBytes / 2);
  wire::Request request;
  request.mutable_network_refusal()->set_text("no route");
  host.send(request);
  request.mutable_describe();  // Its answer shows that the refusal has arrived.
  host.send(request);
  await(host, &wire::Reply::has_description);
  ::shutdown(plain.fd(), SHUT_RDWR);
  expect_only_loopback(await_result(host), "broke off");
  expect_only_loopback(await_result(host), "on the host, no route");
}

TEST_F(NetworkOverTcp, GoesOnWhenTheHostNeverConnects) {
  FakeHost host(board.port, kProbeToken);
  const wire::NetworkOffer offer = start(host, quick_network());
  expect_only_loopback(await_result(host), "the host did not connect; check that it can reach");
  EXPECT_EQ(hear(call(board.port, probes::greeting_for(offer.ticket()))), "");
}

TEST(LostHost, EndsFileioAndLeavesNothing) {
  const TempDir directory;
  wire::Request request;
  wire::StartBench& start = *request.mutable_start_bench();
  start.set_quick(true);
  start.add_probes("fileio");
  for (const char* setting : {"file-test-mode=rndrd", "file-total-size=1M", "time=1h"}) {
    start.add_settings(setting);
  }
  start.add_settings("dir=" + (directory / ""));
  FakeHost host;
  host.send(request);
  const std::string descriptors = "/proc/" + std::to_string(host.agent_pid()) + "/fd";
  host.read_until([&] {
    return run({"ls", "-l", descriptors}).out.find(directory.path().string()) != std::string::npos;
  });
  EXPECT_EQ(host.hang_up(), 0);
  EXPECT_TRUE(std::filesystem::is_empty(directory.path()));
}

TEST(NetworkProbe, WithoutAHostMeasuresLoopbackAndSaysSo) {
  const std::string table =
      output_of({flameagent_path(), "bench", "--quick", "--probes", "network", "-o", "/dev/null"});
  EXPECT_THAT(table, HasSubstr("loopback_mbit_per_s"));
  EXPECT_THAT(table, HasSubstr("no host asked"));
}

}  // namespace
}  // namespace flame::test
