#include "agent/server/session.h"

#include "agent/board/description.h"
#include "agent/counting/counting.h"
#include "agent/sampling/event_list.h"
#include "agent/sampling/survey.h"
#include "agent/sampling/target_binaries.h"
#include "agent/sampling/uprobes.h"
#include "proto/error.h"
#include "proto/recording_options.h"
#include "proto/version.h"

namespace flame {
namespace {

constexpr size_t kChunkBytes = 64 << 10;
constexpr size_t kMaxQueuedFetches = 1 << 16;

}  // namespace

Session::Session(Link& link, const HostRoute& route) : link_(link), load_(link, route) {
  wire::Reply hello;
  hello.mutable_hello()->set_agent_version(kVersion);
  *hello.mutable_hello()->mutable_board() = describe_board();
  for (const char* ability :
       {kEventsAbility, kOffCpuAbility, kAllocAbility, kSurveyAbility, kUnwindAbility}) {
    hello.mutable_hello()->add_abilities(ability);
  }
  link_.send(preamble() + control_frame(hello.SerializeAsString()));
}

Session::~Session() {
  wind_down();
  if (is_recording()) recorder_.join();
}

void Session::receive(std::string_view bytes) {
  if (winding_down_) return;
  splitter_.feed(bytes);
  while (const std::optional<WireFrame> frame = splitter_.next()) {
    wire::Request request;
    if (frame->follows_damage || frame->kind != FrameKind::kControl ||
        !request.ParseFromArray(frame->payload.data(), static_cast<int>(frame->payload.size()))) {
      throw Error("the host sent a damaged request");
    }
    handle(request);
  }
}

void Session::handle(const wire::Request& request) {
  switch (request.kind_case()) {
    case wire::Request::kStartRecording:
      return start_recording(request.start_recording());
    case wire::Request::kStartCounting:
      return start_counting(request.start_counting());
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
    case wire::Request::kListBinaries:
      return list_binaries(request.list_binaries().target());
    case wire::Request::kFetchBinary:
      if (fetches_.size() >= kMaxQueuedFetches) throw Error("the host asked for too many binaries");
      fetches_.push_back(request.fetch_binary().binary_id());
      if (link_.unsent_bytes() == 0) send_next_chunk();
      return;
    case wire::Request::kDescribe: {
      wire::Reply message;
      *message.mutable_description() = survey_board();
      return reply(message);
    }
    case wire::Request::kListEvents: {
      wire::Reply message;
      *message.mutable_event_list() = list_events(request.list_events());
      return reply(message);
    }
    default:
      return fail(std::string("flameagent ") + kVersion +
                  " does not know this request; copy the host's own agent to the board");
  }
}

void Session::on_drained() {
  send_next_chunk();
}

void Session::wind_down() {
  winding_down_ = true;
  fetches_.clear();
  next_recording_.reset();
  load_.stop();
  if (stop_) stop_->raise();
}

void Session::start_recording(const wire::StartRecording& request) {
  if (is_recording() && ending_) {
    next_recording_ = request;
    return;
  }
  start_recorder([this, request] {
    record(request, {}, catalog_, *stop_, *this);
    return wire::Reply();
  });
}

// Its End goes out only once the thread is joined, so that a host that has it can repeat at once.
void Session::start_counting(const wire::StartCounting& request) {
  start_recorder([this, request] {
    wire::Reply last;
    *last.mutable_counts()->mutable_end() = count_events(
        request, *stop_, *this,
        [this](const wire::Reply& reply) { post_frame(control_frame(reply.SerializeAsString())); });
    return last;
  });
}

void Session::start_recorder(const Work& work) {
  if (is_recording())
    return fail("this connection is already recording; stop that recording first");
  try {
    ending_ = false;
    stop_.emplace();
    recorder_ = std::thread([this, work] { run_recorder(work); });
    alive_ = link_.keep_alive();
  } catch (const std::exception& error) {
    fail(std::string("cannot start recording: ") + error.what());
  }
}

void Session::list_binaries(const wire::StartRecording& target) {
  if (is_recording()) return fail("this connection is recording; stop that recording first");
  try {
    PerfKernel kernel;
    if (target.has_alloc()) require_uprobes(kernel);
    wire::Reply message;
    *message.mutable_target_binaries() = list_target_binaries(target, catalog_);
    reply(message);
  } catch (const Error& error) {
    fail(error.what());
  }
}

void Session::start_load(const wire::Request& request) {
  try {
    if (request.has_start_stress()) return load_.start_stress(request.start_stress());
    load_.start_bench(request.start_bench());
  } catch (const std::exception& error) {
    fail(error.what());
  }
}

void Session::on_recorder_returned(const wire::Reply& last) {
  recorder_.join();
  stop_.reset();
  alive_.reset();
  if (last.kind_case() != wire::Reply::KIND_NOT_SET) reply(last);
  if (const auto next = std::exchange(next_recording_, std::nullopt)) start_recording(*next);
  if (std::exchange(next_is_stopped_, false) && stop_) stop_->raise();
}

// One chunk each time the link has drained, so that a file never crowds out samples or memory.
void Session::send_next_chunk() {
  if (fetches_.empty()) return;
  wire::Reply message;
  wire::BinaryChunk& chunk = *message.mutable_binary_chunk();
  chunk.set_binary_id(fetches_.front());
  try {
    BinaryCatalog::Chunk piece = catalog_.read(fetches_.front(), fetch_offset_, kChunkBytes);
    chunk.set_data(std::move(piece.data));
    chunk.set_last(piece.last);
  } catch (const Error& error) {
    chunk.set_error(error.what());
    chunk.set_last(true);
  }
  fetch_offset_ = chunk.last() ? 0 : fetch_offset_ + kChunkBytes;
  if (chunk.last()) fetches_.pop_front();
  reply(message);
}

void Session::reply(const wire::Reply& reply) {
  link_.send(control_frame(reply.SerializeAsString()));
}

void Session::fail(const std::string& text) {
  wire::Reply message;
  message.mutable_failure()->set_text(text);
  reply(message);
}

void Session::run_recorder(const Work& work) {
  wire::Reply last;
  try {
    last = work();
  } catch (const std::bad_alloc&) {
    last.mutable_failure()->set_text(
        "the agent ran out of memory; lower -m or the size in --call-graph dwarf,BYTES");
  } catch (const std::exception& error) {
    last.mutable_failure()->set_text(error.what());
  }
  link_.post([this, last] { on_recorder_returned(last); });
}

void Session::write_data_frame(std::string frame) {
  post_frame(std::move(frame));
}

void Session::on_progress(uint64_t samples, uint64_t lost) {
  wire::Reply message;
  message.mutable_progress()->set_samples(samples);
  message.mutable_progress()->set_lost(lost);
  post_frame(control_frame(message.SerializeAsString()));
}

void Session::on_command_output(const std::string& data) {
  wire::Reply message;
  message.mutable_command_output()->set_data(data);
  post_frame(control_frame(message.SerializeAsString()));
}

void Session::post_frame(std::string frame) {
  posted_bytes_ += frame.size();
  link_.post([this, bytes = std::move(frame)] {
    link_.send(bytes);
    posted_bytes_ -= bytes.size();
  });
}

}  // namespace flame
