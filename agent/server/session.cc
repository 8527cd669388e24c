#include "agent/server/session.h"

#include <algorithm>

#include "agent/board/facts.h"
#include "agent/counting/counting.h"
#include "agent/perf/event_list.h"
#include "agent/perf/survey.h"
#include "agent/record/alloc/heap_method.h"
#include "agent/record/spans/function_tracer.h"
#include "agent/symbols/target_binaries.h"
#include "common/arch/arch.h"
#include "common/base/version.h"
#include "common/probes/load_errors.h"

namespace flame::agent::server {
namespace {

constexpr size_t kChunkBytes = 64 << 10;
// Small replies, such as those to heartbeats, do not show that the link is behind.
constexpr size_t kMostBacklogBeforePiece = 1 << 10;
constexpr size_t kMaxQueuedFetches = 1 << 16;
// The longest request is a command line, or the uprobes of --alloc: some kilobytes.
constexpr size_t kMaxRequestBytes = 1 << 20;
// A command's output may take 1/N of what an outage piles up, since samples matter more.
constexpr size_t kOutageOutputParts = 8;
constexpr size_t kOutputFramingBytes = 24;
constexpr uint32_t kLeastTimeoutMs = 1000;
constexpr uint32_t kMostTimeoutMs = 24 * 3600 * 1000;

// Even to list a command's libraries, the agent runs the loader that the command's file names.
bool names_a_command(const wire::Request& request) {
  return !request.start_recording().command().empty() ||
         !request.start_counting().target().command().empty() ||
         !request.list_binaries().target().command().empty();
}

wire::Reply chunk_reply(uint32_t binary_id,
                        const std::function<symbols::BinaryCatalog::Chunk()>& read) {
  wire::Reply message;
  wire::BinaryChunk& chunk = *message.mutable_binary_chunk();
  chunk.set_binary_id(binary_id);
  try {
    symbols::BinaryCatalog::Chunk piece = read();
    chunk.set_data(std::move(piece.data));
    chunk.set_last(piece.last);
  } catch (const base::Error& error) {
    chunk.set_error(error.what());
    chunk.set_last(true);
  }
  return message;
}

}  // namespace

std::string failure_packet(const std::string& text) {
  wire::Reply message;
  message.mutable_failure()->set_text(text);
  return wire::control_packet(message.SerializeAsString());
}

Session::Session(Link& link, const probes::HostRoute& route, Commands commands)
    : link_(link), commands_(commands), load_(link, route), work_queue_(link) {
  wire::Reply hello;
  hello.mutable_hello()->set_version(base::kProtocolVersion);
  *hello.mutable_hello()->mutable_board() = board::describe_board();
  link_.send(wire::preamble() + wire::control_packet(hello.SerializeAsString()));
}

Session::~Session() {
  wind_down();
  if (is_recording()) recorder_.join();
}

void Session::receive(std::string_view bytes) {
  if (winding_down_) return;
  splitter_.feed(bytes);
  partial_packet_bytes_ += bytes.size();
  while (const std::optional<wire::Packet> packet = splitter_.next()) {
    partial_packet_bytes_ -= packet->whole.size();
    wire::Request request;
    if (packet->follows_damage || packet->kind != wire::PacketKind::kControl ||
        !request.ParseFromArray(packet->payload.data(), std::ssize(packet->payload))) {
      throw base::Error("the host sent a damaged request");
    }
    std::exchange(is_greeted_, true) ? handle(request) : on_hello(request.hello());
    if (winding_down_) return;
  }
  if (partial_packet_bytes_ > kMaxRequestBytes) {
    throw base::Error("the host sent a request of over 1 MiB");
  }
}

uint64_t Session::restart_input() {
  splitter_ = wire::PacketSplitter(splitter_.source());
  splitter_.feed(wire::preamble());
  partial_packet_bytes_ = 0;
  return requests_;
}

void Session::handle(const wire::Request& request) {
  if (!request.has_heartbeat()) ++requests_;
  if (commands_ == Commands::kRefuse && names_a_command(request)) {
    return fail(
        "this agent was started with --no-commands, so it runs none; start the program on the "
        "board yourself, and name it with -p or --name");
  }
  if (commands_ == Commands::kRefuse &&
      (request.has_upload() || request.start_bench().has_program())) {
    return fail(
        "this agent was started with --no-commands, so it runs no program; run it on the board "
        "yourself, and give its output to flamehost compare");
  }
  switch (request.kind_case()) {
    case wire::Request::kStartRecording:
      return start_recording(request.start_recording());
    case wire::Request::kStartCounting:
      return start_counting(request.start_counting());
    case wire::Request::kUpload:
    case wire::Request::kStartBench:
    case wire::Request::kStartStress:
      return start_load(request);
    case wire::Request::kNetworkRefusal:
      return host().take_refusal(request.network_refusal().text());
    case wire::Request::kStop:
      load_.stop();
      if (stop_) stop_->raise();
      next_is_stopped_ = next_recording_.has_value();
      return;
    case wire::Request::kPullTrigger:
      if (host_signal_) host_signal_->ring();
      return;
    case wire::Request::kListBinaries:
      return list_binaries(request.list_binaries().target());
    case wire::Request::kFetchBinary:
      if (request.fetch_binary().piece_bytes() != 0) return send_piece(request.fetch_binary());
      if (fetches_.size() >= kMaxQueuedFetches)
        throw base::Error("the host asked for too many binaries");
      fetches_.push_back(request.fetch_binary());
      if (link_.unsent_bytes() == 0) send_next_chunk();
      return;
    case wire::Request::kDescribe:
      return work_queue_.add([] {
        wire::Reply message;
        *message.mutable_description() = perf::survey_board();
        return message;
      });
    case wire::Request::kListEvents:
      return work_queue_.add([question = request.list_events()] {
        wire::Reply message;
        *message.mutable_event_list() = perf::list_events(question);
        return message;
      });
    case wire::Request::kHeartbeat:
      set_timeout(request.heartbeat().timeout_ms());
      if (link_.unsent_bytes() == 0) reply({});
      return link_.acknowledge(request.heartbeat().received_bytes());
    default:
      return fail("the agent does not know this request");
  }
}

void Session::on_hello(const wire::HostHello& hello) {
  if (hello.version() != base::kProtocolVersion) {
    throw base::Error(
        "this agent and flamehost are different versions; copy flamehost's own agent to the board "
        "and start that one: scp \"$(flamehost agent-path " +
        std::string(arch::arch_name(arch::kNativeArch)) + ")\" root@BOARD:");
  }
  set_timeout(hello.timeout_ms());
  outlasts_link_ = hello.has_terms();
  link_.on_hello(hello);
}

void Session::set_timeout(uint32_t timeout_ms) {
  timeout_ = std::chrono::milliseconds(std::clamp(timeout_ms, kLeastTimeoutMs, kMostTimeoutMs));
}

void Session::on_drained() {
  send_next_chunk();
}

void Session::wind_down() {
  winding_down_ = true;
  fetches_.clear();
  next_recording_.reset();
  work_queue_.forget_waiting();
  load_.stop();
  if (stop_) stop_->raise();
}

void Session::start_recording(const wire::StartRecording& request) {
  if (is_recording() && ending_) {
    next_recording_ = request;
    return;
  }
  start_recorder([this, request] {
    record::record(request, {.host_signal = &*host_signal_}, catalog_, *stop_, *this);
    return wire::Reply();
  });
}

// Its End goes out only once the thread is joined, so that a host that has it can repeat at once.
void Session::start_counting(const wire::StartCounting& request) {
  start_recorder([this, request] {
    wire::Reply last;
    *last.mutable_counts()->mutable_end() =
        counting::count_events(request, *stop_, *this, [this](const wire::Reply& reply) {
          post_packet(wire::control_packet(reply.SerializeAsString()));
        });
    return last;
  });
}

void Session::start_recorder(const Work& work) {
  if (is_recording())
    return fail("this connection is already recording; stop that recording first");
  try {
    ending_ = false;
    stop_.emplace();
    host_signal_.emplace();
    recorder_ = std::thread([this, work] { run_recorder(work); });
    alive_ = link_.keep_alive();
  } catch (const std::exception& error) {
    fail(std::string("cannot start recording: ") + error.what());
  }
}

void Session::list_binaries(const wire::StartRecording& target) {
  if (is_recording()) return fail("this connection is recording; stop that recording first");
  start_recorder([this, target] {
    perf::PerfKernel kernel;
    const bool preloads = target.has_alloc() && alloc::will_use_library(target, kernel);
    if (target.has_spans()) spans::require_function_spans(kernel);
    wire::Reply message;
    wire::TargetBinaries& list = *message.mutable_target_binaries();
    if (!preloads || target.has_spans()) list = symbols::list_target_binaries(target, catalog_);
    list.set_preloads_heap_library(preloads);
    return message;
  });
}

void Session::start_load(const wire::Request& request) {
  if (outlasts_link_) return fail("a load must end with its link, so it cannot be resumed");
  try {
    if (request.has_upload()) {
      load_.upload(request.upload());
      wire::Reply answer;
      answer.set_uploaded(true);
      return reply(answer);
    }
    if (request.has_start_stress()) return load_.start_stress(request.start_stress());
    load_.start_bench(request.start_bench());
  } catch (const flame::probes::BusyError& error) {
    wire::Reply busy;
    busy.mutable_failure()->set_text(error.what());
    busy.mutable_failure()->set_busy(true);
    reply(busy);
  } catch (const std::exception& error) {
    fail(error.what());
  }
}

void Session::on_recorder_returned(const wire::Reply& last) {
  recorder_.join();
  stop_.reset();
  host_signal_.reset();
  alive_.reset();
  if (last.kind_case() != wire::Reply::KIND_NOT_SET) reply(last);
  if (const auto next = std::exchange(next_recording_, std::nullopt)) start_recording(*next);
  if (std::exchange(next_is_stopped_, false) && stop_) stop_->raise();
}

// One chunk each time the link has drained, so that a file never crowds out samples or memory.
void Session::send_next_chunk() {
  if (fetches_.empty()) return;
  wire::FetchBinary& fetch = fetches_.front();
  const wire::Reply message = chunk_reply(fetch.binary_id(), [&] {
    return catalog_.read(fetch.binary_id(), fetch.offset(), kChunkBytes);
  });
  fetch.set_offset(fetch.offset() + kChunkBytes);
  if (message.binary_chunk().last()) fetches_.pop_front();
  reply(message);
}

void Session::send_piece(const wire::FetchBinary& request) {
  const size_t bytes = backlog_bytes() > kMostBacklogBeforePiece
                           ? 0
                           : std::min<size_t>(request.piece_bytes(), kChunkBytes);
  reply(chunk_reply(request.binary_id(), [&] {
    return catalog_.read_without_caching(request.binary_id(), request.offset(), bytes);
  }));
}

void Session::reply(const wire::Reply& reply) {
  link_.send(wire::control_packet(reply.SerializeAsString()));
}

void Session::fail(const std::string& text) {
  link_.send(failure_packet(text));
}

void Session::run_recorder(const Work& work) {
  wire::Reply last;
  try {
    last = work();
    report_dropped_output();
  } catch (const std::bad_alloc&) {
    last.mutable_failure()->set_text(
        "the agent ran out of memory; lower -m or the size in --call-graph dwarf,BYTES");
  } catch (const std::exception& error) {
    last.mutable_failure()->set_text(error.what());
  }
  link_.post([this, last] { on_recorder_returned(last); });
}

void Session::write_data_packet(std::string packet) {
  post_packet(std::move(packet));
}

void Session::on_progress(uint64_t samples, uint64_t lost) {
  if (!is_cut_off()) report_dropped_output();
  wire::Reply message;
  message.mutable_progress()->set_samples(samples);
  message.mutable_progress()->set_lost(lost);
  post_packet(wire::control_packet(message.SerializeAsString()));
}

void Session::on_command_output(const std::string& data) {
  const size_t allowance = link_.outage_allowance();
  outage_output_bytes_ =
      allowance == 0 ? 0 : outage_output_bytes_ + data.size() + kOutputFramingBytes;
  if (outage_output_bytes_ > allowance / kOutageOutputParts) {
    dropped_output_bytes_ += data.size();
    return;
  }
  report_dropped_output();
  post_output(data);
}

void Session::on_ending() {
  report_dropped_output();
  ending_ = true;
}

void Session::on_piece_begin(uint64_t bytes) {
  wire::Reply message;
  message.mutable_piece_mark()->set_bytes(bytes);
  post_packet(wire::control_packet(message.SerializeAsString()));
}

void Session::on_piece_end() {
  wire::Reply message;
  message.mutable_piece_mark()->set_is_end(true);
  post_packet(wire::control_packet(message.SerializeAsString()));
}

void Session::report_dropped_output() {
  if (dropped_output_bytes_ == 0) return;
  post_output("\nflameagent: " + std::to_string(std::exchange(dropped_output_bytes_, 0)) +
              " bytes of the command's output were dropped while the link was down\n");
}

void Session::post_output(const std::string& data) {
  wire::Reply message;
  message.mutable_command_output()->set_data(data);
  post_packet(wire::control_packet(message.SerializeAsString()));
}

void Session::post_packet(std::string packet) {
  posted_bytes_ += packet.size();
  link_.post([this, bytes = std::move(packet)] {
    link_.send(bytes);
    posted_bytes_ -= bytes.size();
  });
}

}  // namespace flame::agent::server
