#include "tests/faults/hostile_replies.h"

#include <elf.h>

#include <cmath>
#include <cstring>

#include "common/base/elf_identity.h"
#include "common/base/version.h"

namespace flame::test {
namespace {

using namespace std::string_literals;
using Replies = std::vector<wire::Reply>;

constexpr uint32_t kPid = 7;
constexpr uint64_t kKernelAddress = 0xffff'8000'0000'1000;
constexpr double kOddFigures[] = {1, 0, -1, 1e308, 5e-324, HUGE_VAL, NAN};

void add_header(wire::Batch& batch, const wire::Board& board, const std::string& event) {
  wire::Header& header = *batch.add_records()->mutable_header();
  *header.mutable_board() = board;
  header.set_call_graph(wire::CALL_GRAPH_FRAME_POINTER);
  header.add_events()->set_name(event);
}

wire::Mapping& add_mapping(wire::Batch& batch, uint32_t binary, uint64_t start, uint64_t length) {
  wire::Mapping& mapping = *batch.add_records()->mutable_mapping();
  mapping.set_pid(kPid);
  mapping.set_start(start);
  mapping.set_length(length);
  mapping.set_binary_id(binary);
  return mapping;
}

wire::Sample& add_sample(wire::Batch& batch, uint64_t address) {
  wire::Sample& sample = *batch.add_records()->mutable_sample();
  sample.set_pid(kPid);
  sample.set_tid(kPid);
  sample.add_user_chain(address);
  return sample;
}

void fill(wire::Binary& binary, uint32_t id, const std::string& path) {
  binary.set_id(id);
  binary.set_path(path);
  binary.set_arch(wire::ARCH_AARCH64);
  binary.set_file_bytes(1000);
  if (id % 2 == 0) binary.set_unreadable_reason(hostile_bytes());
  *(id % 3 == 0 ? binary.mutable_code_hash() : binary.mutable_build_id()) = path;
  wire::Segment& segment = *binary.add_segments();
  segment.set_file_offset(UINT64_MAX);
  segment.set_file_bytes(UINT64_MAX);
  segment.set_executable(true);
}

void add_kernel(wire::Batch& batch) {
  wire::KernelImage& image = *batch.add_records()->mutable_kernel_layout()->mutable_image();
  image.set_build_id(hostile_bytes());
  image.set_anchor_name(hostile_bytes());
  wire::KernelModule& module = *batch.add_records()->mutable_kernel_layout()->mutable_module();
  module.set_name(hostile_bytes());
  module.set_build_id(hostile_bytes());
  module.add_sections()->set_name(hostile_bytes());
  wire::KernelSymbol& symbol = *batch.add_records()->mutable_kernel_symbol();
  symbol.set_start(kKernelAddress);
  symbol.set_length(64);
  symbol.set_name(hostile_bytes());
  symbol.set_module(hostile_bytes());
  wire::Sample& sample = add_sample(batch, 1);
  sample.set_in_kernel(true);
  sample.add_kernel_chain(kKernelAddress);
}

void add_waits(wire::Batch& batch) {
  wire::Event& event = *batch.mutable_records(0)->mutable_header()->add_events();
  event.set_name(hostile_text());
  event.set_role(wire::Event::ROLE_OFF_CPU);
  wire::Sample& sample = add_sample(batch, 1);
  sample.set_event(1);
  sample.mutable_wait_stack()->set_id(1);
  sample.mutable_wait_stack()->set_from_proc(true);
  sample.mutable_wait_stack()->add_kernel_functions(hostile_bytes());
  wire::OffCpu& waits = *batch.add_records()->mutable_off_cpu();
  waits.set_pid(kPid);
  waits.set_tid(kPid);
  wire::OffCpu::Span& span = *waits.add_spans();
  span.set_state(wire::OffCpu::STATE_SLEEPING);
  span.set_duration_ns(uint64_t{3650} * 86'400 * 1'000'000'000);
  span.set_stack_id(1);
}

void fill(wire::Conditions& conditions, double mhz) {
  for (const uint32_t cluster : {0U, UINT32_MAX}) {
    wire::ClockReading& clock = *conditions.add_clocks();
    clock.set_cluster(cluster);
    clock.set_mhz(mhz);
    clock.set_cpufreq_khz(UINT64_MAX);
  }
  wire::Temperature& temperature = *conditions.add_temperatures();
  temperature.set_sensor(hostile_bytes());
  temperature.set_millicelsius(mhz > 0 ? INT32_MAX : INT32_MIN);
}

Replies event_list() {
  wire::Reply reply;
  wire::EventList& list = *reply.mutable_event_list();
  wire::ListedEvent& event = *list.add_events();
  event.set_name(hostile_bytes());
  event.set_alias(hostile_text());
  event.set_note(hostile_bytes());
  event.add_cpus(UINT32_MAX);
  list.add_categories()->set_name(hostile_bytes());
  list.add_notes(hostile_bytes());
  return {reply};
}

Replies counts() {
  Replies replies(5);
  wire::CountingStart& start = *replies[0].mutable_counts()->mutable_start();
  start.set_target(hostile_bytes());
  replies[1].mutable_counts()->mutable_notice()->set_text(hostile_bytes());
  replies[2].mutable_command_output()->set_data(hostile_bytes());
  wire::CountingSnapshot& snapshot = *replies[3].mutable_counts()->mutable_snapshot();
  snapshot.set_elapsed_ns(UINT64_MAX);
  for (const double scale : kOddFigures) {
    wire::CounterReading& reading = *snapshot.add_readings();
    reading.set_counter(start.counters_size());
    reading.set_value(UINT64_MAX);
    reading.set_enabled_ns(UINT64_MAX);
    reading.set_running_ns(1);
    wire::Counter& counter = *start.add_counters();
    counter.set_name(hostile_bytes());
    counter.set_unit(hostile_bytes());
    counter.set_scale(scale);
  }
  start.add_counters()->set_unsupported_reason(hostile_bytes());
  replies[4].mutable_counts()->mutable_end()->set_signal(UINT32_MAX);
  return replies;
}

void fill(wire::ProbeResult& result, const std::string& probe, const std::string& metric,
          double figure) {
  result.set_probe(probe);
  result.add_cpus(0);
  result.set_threads(figure > 1 ? UINT32_MAX : 0);
  result.set_other_load(figure);
  (*result.mutable_parameters())[hostile_text()] = hostile_text();
  result.add_notes(hostile_text());
  result.add_omissions(hostile_text());
  fill(*result.mutable_before(), figure);
  wire::Measurement& measurement = *result.add_measurements();
  measurement.set_metric(metric);
  measurement.set_unit(hostile_text());
  measurement.set_caveat(static_cast<wire::Caveat>(INT32_MAX));
  measurement.set_value(figure);
  measurement.mutable_repeats()->Add(std::begin(kOddFigures), std::end(kOddFigures));
  wire::Check& check = *result.add_checks();
  check.set_name(hostile_text());
  check.set_value(hostile_text());
  check.set_expected(hostile_text());
  check.set_passed(figure != 0);
  for (const std::string& name : {metric, "latency"s}) {
    wire::Curve& curve = *result.add_curves();
    curve.set_name(name);
    *curve.mutable_x() = *curve.mutable_y() = measurement.repeats();
  }
}

Replies bench() {
  Replies replies(3);
  wire::BenchHeader& header = *replies[0].mutable_bench_record()->mutable_header();
  header.set_agent_version(hostile_text());
  *header.mutable_board() = hostile_board();
  header.set_start_unix_s(INT64_MIN);
  header.add_probes(hostile_text());
  header.set_compiler(hostile_bytes());
  header.set_flags(hostile_bytes());
  header.set_c_library(hostile_bytes());
  replies[1].mutable_bench_progress()->set_step(hostile_text());
  replies[2].mutable_bench_record()->mutable_result()->set_error(hostile_text());
  const std::pair<std::string, std::string> kinds[] = {{hostile_text(), hostile_text()},
                                                       {"dhrystone", "dmips"},
                                                       {"cache", "l1_bytes"},
                                                       {"stream", "triad"},
                                                       {"linpack", "kflops_" + hostile_text()}};
  for (const auto& [probe, metric] : kinds) {
    for (const double figure : kOddFigures) {
      fill(*replies.emplace_back().mutable_bench_record()->mutable_result(), probe, metric, figure);
    }
  }
  replies.emplace_back().mutable_bench_record()->mutable_end();
  return replies;
}

Replies stress() {
  Replies replies(1);
  wire::StressStart& start = *replies[0].mutable_stress_record()->mutable_start();
  start.set_agent_version(hostile_text());
  *start.mutable_board() = hostile_board();
  start.set_start_unix_s(INT64_MAX);
  start.set_duration_ms(UINT64_MAX);
  start.set_limit_millicelsius(INT32_MIN);
  start.set_limit_source(hostile_bytes());
  start.add_notes(hostile_bytes());
  wire::StressLoad& load = *start.add_loads();
  load.set_name(hostile_text());
  load.set_unit(static_cast<wire::StressLoad::Unit>(INT32_MAX));
  load.set_description(hostile_bytes());
  for (int shift = 54; const double mhz : kOddFigures) {
    wire::StressReading& reading =
        *replies.emplace_back().mutable_stress_record()->mutable_reading();
    reading.set_elapsed_ms(UINT64_MAX >> shift);
    shift -= 9;
    fill(*reading.mutable_conditions(), mhz);
    reading.add_work_done(UINT64_MAX);
    reading.add_notes(hostile_bytes());
    wire::Cooling& cooling = *reading.add_cooling();
    cooling.set_type(hostile_bytes());
    cooling.set_state(UINT32_MAX);
    cooling.set_max_state(1);
  }
  wire::StressEnd& end = *replies.emplace_back().mutable_stress_record()->mutable_end();
  end.set_reason(wire::StressEnd::REASON_WRONG_RESULT);
  end.set_text(hostile_bytes());
  return replies;
}

}  // namespace

std::string hostile_text() {
  // NOLINTNEXTLINE(misc-misleading-bidirectional)
  return "=HOSTILE\x1b]0;t\a\x1b[2J\r\b\x7f\u009b\u202e\u200f\0</script><img src=x>\"'&]]>"
         "$(touch ran);`touch ran`"s;
}

std::string hostile_bytes() {
  return hostile_text() + "\x9b\xff";
}

wire::Hello hostile_hello() {
  wire::Hello hello;
  hello.set_version(base::kProtocolVersion);
  *hello.mutable_board() = hostile_board();
  return hello;
}

wire::Board hostile_board() {
  const std::string text = hostile_bytes();
  wire::Board board;
  board.set_arch(wire::ARCH_AARCH64);
  board.set_hostname(text);
  board.set_kernel_release(text);
  board.set_model(text);
  board.set_online_cpus(UINT32_MAX);
  wire::BoardFacts& facts = *board.mutable_facts();
  facts.set_cpuinfo("processor : 0\nmodel name : " + text + "\nFeatures : " + text + "\n");
  facts.set_memory_bytes(UINT64_MAX);
  facts.add_compatible(text);
  facts.set_system_vendor(text);
  facts.set_hypervisor(text);
  facts.add_temperatures()->set_sensor(text);
  facts.mutable_sampling()->set_refusal(text);
  wire::ClusterFacts& cluster = *facts.add_clusters();
  cluster.add_cpus(0);
  cluster.add_cpus(UINT32_MAX);
  cluster.set_max_khz(UINT64_MAX);
  cluster.set_governor(text);
  cluster.add_compatible(text);
  wire::CacheFacts& cache = *cluster.add_caches();
  cache.set_level(UINT32_MAX);
  cache.set_type(text);
  cache.set_size_bytes(UINT64_MAX);
  facts.add_clusters();
  return board;
}

wire::Batch hostile_recording(const std::vector<std::string>& paths) {
  wire::Batch batch;
  add_header(batch, hostile_board(), hostile_text());
  wire::Header& header = *batch.mutable_records(0)->mutable_header();
  header.set_agent_version(hostile_text());
  header.set_target(hostile_bytes());
  header.set_start_unix_s(INT64_MIN);
  wire::ThreadName& name = *batch.add_records()->mutable_thread_name();
  name.set_pid(kPid);
  name.set_tid(kPid);
  name.set_name(hostile_bytes());
  wire::Notice& notice = *batch.add_records()->mutable_notice();
  notice.set_code(hostile_text());
  notice.set_text(hostile_bytes());
  batch.add_records()->mutable_lost()->set_count(uint64_t{1} << 40);

  for (uint32_t id = 1; id <= paths.size(); ++id) {
    fill(*batch.add_records()->mutable_binary(), id, paths[id - 1]);
    wire::BinaryContent& content = *batch.add_records()->mutable_binary_content();
    content.set_binary_id(id);
    content.set_offset(id % 2 == 0 ? 0 : UINT64_MAX / id);
    content.set_data(hostile_bytes());
    add_mapping(batch, id, id << 20, 1 << 20);
    add_sample(batch, id << 20);
  }
  add_mapping(batch, 0, 0x1000, 0x1000).set_name(hostile_bytes());
  add_sample(batch, 0x1000);
  wire::JitSymbol& jit = *batch.add_records()->mutable_jit_symbol();
  jit.set_pid(kPid);
  jit.set_start(0x1800);
  jit.set_length(16);
  jit.set_name(hostile_bytes());
  add_sample(batch, 0x1800);
  add_kernel(batch);
  add_waits(batch);
  return batch;
}

Replies hostile_replies(const wire::Request& request) {
  if (request.has_list_events()) return event_list();
  if (request.has_start_counting()) return counts();
  if (request.has_start_bench()) return bench();
  if (request.has_start_stress()) return stress();
  wire::Reply reply;
  if (request.has_describe()) *reply.mutable_description() = hostile_board();
  if (request.has_list_binaries()) {
    fill(*reply.mutable_target_binaries()->add_binaries(), 1, hostile_bytes());
  }
  if (request.has_fetch_binary()) {
    wire::BinaryChunk& chunk = *reply.mutable_binary_chunk();
    chunk.set_binary_id(request.fetch_binary().binary_id());
    chunk.set_last(true);
    *(chunk.binary_id() % 2 == 0 ? chunk.mutable_data() : chunk.mutable_error()) = hostile_bytes();
  }
  return {reply};
}

wire::Batch recording_of(const std::string& image) {
  constexpr uint64_t kBase = 0x10000000;
  const base::ElfIdentity identity =
      base::read_elf_identity(base::read_from_memory(image)).value_or(base::ElfIdentity{});
  wire::Batch batch;
  wire::Board board;
  board.set_arch(static_cast<wire::Arch>(identity.arch));
  add_header(batch, board, "cpu-clock");
  wire::Binary& binary = *batch.add_records()->mutable_binary();
  binary.set_id(1);
  binary.set_path("/opt/mock/program");
  binary.set_arch(board.arch());
  binary.set_build_id(identity.build_id);
  binary.set_file_bytes(image.size());
  add_mapping(batch, 1, kBase, image.size());
  Elf64_Ehdr header;
  std::memcpy(&header, image.data(), sizeof header);
  add_sample(batch, kBase + header.e_entry);
  return batch;
}

}  // namespace flame::test
