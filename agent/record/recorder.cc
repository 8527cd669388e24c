#include "agent/record/recorder.h"

#include <malloc.h>

#include <algorithm>

#include "agent/board/facts.h"
#include "agent/os/descriptors.h"
#include "agent/os/priority.h"
#include "agent/os/system.h"
#include "agent/perf/event_set.h"
#include "agent/perf/perf_records.h"
#include "agent/perf/ring_size.h"
#include "agent/record/coverage_warnings.h"
#include "agent/record/flight/flight_recorder.h"
#include "agent/record/name_follower.h"
#include "agent/record/perf_record_converter.h"
#include "agent/record/recording_report.h"
#include "agent/record/sample_chooser.h"
#include "agent/record/spans/marked_spans.h"
#include "agent/record/stacks/stack_completion.h"
#include "agent/record/target_filter.h"
#include "agent/record/tracers.h"
#include "agent/record/tracks/track_recorder.h"
#include "agent/record/triggers/trigger_watch.h"
#include "agent/record/unbiased_sampling.h"
#include "agent/symbols/kernel_symbol_cache.h"
#include "agent/target/command_relay.h"
#include "agent/target/target.h"
#include "common/base/error.h"

namespace flame::agent::record {
namespace {

// Rings are read at least this often, so that a new process's files are opened while they exist.
constexpr uint64_t kTickNs = 250 * base::kNsPerMs;
// While nothing is recorded, the agent wakes only to show the host that it is alive.
constexpr uint64_t kFlushNs = base::kNsPerSecond;
// poll counts in milliseconds.
constexpr uint64_t kShortestReadIntervalNs = 4 * base::kNsPerMs;
constexpr uint64_t kForkWatchNs = 50 * base::kNsPerMs;
constexpr uint64_t kLongestDurationMs = uint64_t{1} << 40;
constexpr uint64_t kLargestRingBytes = 1 << 30;
constexpr size_t kGiveUpAboveBacklogBytes = 4 << 20;
constexpr int kOwnMappingBytes = 256 << 10;

class Recorder {
 public:
  Recorder(const wire::StartRecording& request, const RecorderOptions& options,
           symbols::BinaryCatalog& catalog, output::RecordingSink& sink)
      : request_(request),
        options_(options),
        catalog_(catalog),
        sink_(sink),
        target_(request, /*outlives_name=*/request.keep_ms() != 0),
        scope_(target_.is_whole_system() ? perf::kEveryThread : perf::kThisThread),
        online_(board::online_cpus()),
        plan_(plan_events()),
        cpus_(perf::plan_for_offline_cpus(request, online_, plan_, kernel_)),
        tracers_(make_tracers({request, scope_, cpus_, plan_, catalog, kernel_,
                               std::bind_front(&Recorder::is_target, this)})),
        command_(fork_command()),
        flight_(make_flight_recorder()),
        writer_(flight_ ? *flight_ : sink),
        kernel_symbols_(load_kernel_symbols()),
        events_(plan_, cpus_, ring_bytes(), kernel_),
        converter_(events_.sources_by_id(), std::move(kernel_symbols_), catalog, writer_) {}

  wire::End run(const os::StopSignal& stop) {
    os::raise_thread_priority();  // After the fork, so that the command keeps its normal priority.
    converter_.while_busy(make_room_);
    converter_.choose_samples_with(std::bind_front(&SampleChooser::admits, &chooser_));
    if (request_.keep_ms() != 0) watch_triggers();
    if (options_.embed_binaries) converter_.embed_binaries();
    converter_.embed_only_if(std::bind_front(&output::RecordingSink::has_room_for_binary, &sink_));
    for (const auto& tracer : tracers_) converter_.amend_with(*tracer);
    start();
    wire::Record last;
    wire::End& end = *last.mutable_end();
    try {
      end.set_reason(sample_until_end(stop));
      finish_sampling();
    } catch (const base::Error& error) {
      end.set_reason(wire::End::REASON_FAILED);
      writer_.add_notice({"failed", error.what()});
    }
    if (command_) target::finish_command(*command_, sink_, end);
    while (writer_.is_behind()) writer_.catch_up();
    writer_.report_progress();
    if (flight_) {
      flight_->finish(end, writer_.time_ns());
      return end;
    }
    sink_.on_ending();
    writer_.add(last);
    writer_.flush();
    return end;
  }

 private:
  perf::EventPlan plan_events() {
    perf::EventPlan plan = perf::choose_events(request_, scope_, online_, kernel_);
    sample_without_bias(plan, scope_, kernel_);
    return plan;
  }

  std::unique_ptr<flight::FlightRecorder> make_flight_recorder() {
    if (!flight::FlightRecorder::is_wanted(request_)) return nullptr;
    return std::make_unique<flight::FlightRecorder>(
        request_, sink_,
        flight::FlightRecorder::Hooks{
            .cut = [this] { cut(); },
            .keep_only_binaries = [this](const auto& ids) { converter_.keep_only_binaries(ids); },
            .meanwhile = [this] { events_.make_room(); }});
  }

  void watch_triggers() {
    const perf::EventSource& first = plan_.sources.front();
    triggers_.emplace(triggers::TriggerWatch::Subject{
        .request = request_,
        .target = target_,
        .command = command_.get(),
        .tracks = tracks_,
        .policy = flight_->policy(),
        .host_signal = options_.host_signal,
        .sample_ns = first.period_ns,
        .tell_user = [this](const output::Notice& notice) { flight_->on_notice(notice); }});
    writer_.show_spans_to(
        [this](const wire::Spans& spans) { triggers_->on_spans(spans, writer_.time_ns()); });
    converter_.choose_samples_with([this, &first](const perf::EventSource& source,
                                                  const perf::RingRecord& record,
                                                  const wire::Sample& sample, bool is_idle) {
      if (!chooser_.admits(source, record, sample, is_idle)) return false;
      if (source.event == first.event) triggers_->on_sample(sample.pid());
      return true;
    });
    if (!target_.follows_name()) return;
    follower_.emplace(request_.process_name(), target_, is_filtered() ? &filter_ : nullptr,
                      *triggers_);
  }

  void attach_to_newcomers(uint64_t time_ns) {
    for (const NameFollower::Newcomer& newcomer : follower_->poll(time_ns)) {
      tracks_.add_process(newcomer.pid);
      if (plan_.has_per_thread_sources()) {
        events_.close_ended_threads();
        converter_.drop_duplicate_samples();  // It may have inherited the events too.
        try {
          events_.attach_process(newcomer.pid);
        } catch (const base::Error& error) {
          flight_->on_notice({"name-refused", error.what()});
        }
        completion_.signal_new_events();
      }
      if (newcomer.was_seen_starting) continue;
      std::vector<target::ProcessSnapshot> processes{target::snapshot_process(newcomer.pid)};
      spans_.take_markers(processes.front());
      writer_.set_time(time_ns);
      describe(processes);
    }
  }

  void poll_triggers(uint64_t time_ns) {
    triggers_->poll(time_ns);
    if (follower_) attach_to_newcomers(time_ns);
    if (time_ns < flight_->policy().due_ns()) return;
    spans_.read_and_write(time_ns);
    triggers_->poll(time_ns);
  }

  // What is held back belongs to the time before the cut.
  void cut() {
    tracks_.write_held_readings();
    writer_.cut();
  }

  bool is_filtered() const { return plan_.follows_every_process && scope_ != perf::kEveryThread; }
  bool is_target(uint32_t pid) const { return !is_filtered() || filter_.is_member(pid); }

  std::unique_ptr<target::Command> fork_command() const {
    if (request_.command().empty()) return nullptr;
    std::vector<std::string> variables;
    for (const auto& tracer : tracers_) {
      std::ranges::move(tracer->environment(), std::back_inserter(variables));
    }
    return std::make_unique<target::Command>(
        std::vector<std::string>(request_.command().begin(), request_.command().end()),
        options_.command_stdio, std::move(variables));
  }

  // Runs before any event is open, since on a slow board a ring would overflow meanwhile.
  symbols::KernelSymbols load_kernel_symbols() {
    if (!plan_.has_kernel_stacks()) return {};
    symbols::KernelSymbols symbols = symbols::current_kernel_symbols();
    if (symbols.size() != 0) return symbols;
    plan_.notices.push_back(
        {"no-kernel-symbols",
         symbols.addresses_hidden()
             ? "kernel functions have no names, because /proc/kallsyms hides their addresses; run "
               "`sysctl -w kernel.kptr_restrict=0`, or run flameagent as root with it at 1"
             : "kernel functions have no names, because /proc/kallsyms cannot be read; build the "
               "kernel with CONFIG_KALLSYMS=y"});
    return symbols;
  }

  size_t ring_bytes() const {
    const uint64_t asked = uint64_t{request_.ring_pages()} * os::page_bytes();
    if (asked != 0) return std::min(asked, kLargestRingBytes);
    return perf::choose_ring_bytes(plan_, board::memory_bytes());
  }

  std::vector<pid_t> target_pids() const {
    if (scope_ == perf::kEveryThread) return target::list_processes();
    return is_filtered() ? filter_.members() : target_.pids();
  }

  std::vector<target::ProcessSnapshot> snapshot_targets(SharedMappings* shared = nullptr) {
    std::vector<target::ProcessSnapshot> processes;
    const auto is_of_elf_file = [this](const target::CodeMapping& mapping) {
      return mapping.inode != 0 && !mapping.is_plain_memory() &&
             catalog_.is_elf(catalog_.identify(mapping, make_room_));
    };
    if (shared != nullptr) *shared = {};
    for (const pid_t pid : target_pids()) {
      processes.push_back(target::snapshot_process(pid));
      spans_.take_markers(processes.back());
      for (const target::CodeMapping& mapping : processes.back().mappings) {
        catalog_.identify(mapping, make_room_);
      }
      // The allocation tracer reads each process's mappings for itself.
      if (shared != nullptr && !request_.has_alloc())
        shared->take_from_last(processes, is_of_elf_file);
      events_.make_room();
    }
    return processes;
  }

  void describe(const std::vector<target::ProcessSnapshot>& processes) {
    for (const target::ProcessSnapshot& process : processes) {
      converter_.describe_process(process);
      tracks_.add_process(process.pid);
      events_.make_room();
    }
  }

  // Until a CPU's events are reopened, its execs, mappings and switches are not seen.
  void follow_hotplug() {
    const std::vector<uint32_t> arrivals = events_.follow_hotplug();
    if (arrivals.empty()) return;
    const uint64_t time_ns = os::now_ns();
    read_rings(time_ns);
    for (const uint32_t cpu : arrivals) coverage_warnings_.on_cpu_online(cpu);
    completion_.signal_new_events();
    if (!plan_.follows_every_process) return;
    for (const auto& tracer : tracers_) tracer->on_hidden_loss(time_ns);
    if (is_filtered()) find_target_again();
    describe(snapshot_targets());
  }

  // Called after fork records may have been lost.
  void find_target_again() {
    if (follower_) follower_->look_again();
    filter_.find_members(
        command_ ? target::descendants_of({command_->reaper_pid()}) : target_.pids(),
        forks_known_until_ns_);
  }

  void make_up_for_lost_mappings() {
    if (!std::exchange(has_lost_mappings_, false) || !is_filtered()) return;
    find_target_again();
    describe(snapshot_targets());
  }

  // Records are only set aside until this returns, so slow work comes before the first one: reading
  // /proc, and hashing files that have no build id. Nothing reaches the sink until the last step
  // that can fail has passed.
  void start() {
    wire::Board board = board::describe_board();
    *board.mutable_facts() = board::read_facts_without_sensors();
    tracks_.add_sensor_facts(*board.mutable_facts());
    if (is_filtered()) {
      filter_.find_members(target_.pids());
      if (command_) filter_.await_exec_of(command_->pid());
    }
    SharedMappings shared;
    std::vector<target::ProcessSnapshot> processes = snapshot_targets(&shared);
    target_.require_running();
    size_t threads = command_ ? 1 : 0;
    for (const target::ProcessSnapshot& process : processes) threads += process.thread_names.size();
    const pid_t reaper = command_ ? command_->reaper_pid() : 0;
    chooser_.start(
        {target_, reaper, {request_.cpus().begin(), request_.cpus().end()}, may_be_target_},
        threads);
    forks_known_until_ns_ = start_ns_ = os::now_ns();
    spans_.start(start_ns_);
    events_.open_cpu_wide();
    completion_.signal_new_events();
    if (plan_.has_per_thread_sources()) {
      for (const pid_t pid : target_pids()) events_.attach_process(pid);
      if (command_) events_.attach_at_exec(command_->pid());
      completion_.signal_new_events();
      if (events_.may_sample_twice()) converter_.drop_duplicate_samples();
      // Their mappings may be followed only from now, so one may have been missed.
      processes = snapshot_targets(&shared);
    }
    sink_.on_starting();  // Only now has the agent taken the memory that it needs.
    if (command_) command_->start();

    write_header(board);
    if (flight_) flight_->start();
    for (const ProcessFamily& family : std::move(shared).finish(processes)) {
      converter_.describe_family(family);
      events_.make_room();
    }
    describe(processes);
    if (command_) {
      converter_.name_thread(command_->pid(), command_->pid(), os::base_name(request_.command(0)));
      tracks_.add_process(command_->pid());
    }
    if (scope_ == perf::kEveryThread) converter_.name_thread(0, 0, "swapper");
    for_each_tracer(
        [&](perf::Tracer& tracer, perf::TracerOutput& output) { tracer.start(processes, output); });
    tracks_.start();
    if (triggers_) triggers_->start();
  }

  // Tracers' events are the last in the header.
  template <typename Visit>
  void for_each_tracer(const Visit& visit) {
    auto event = static_cast<uint32_t>(plan_.events.size() - tracers_.size());
    for (const auto& tracer : tracers_) {
      PerfRecordConverter::Output output(converter_, event++);
      visit(*tracer, output);
    }
  }

  void write_header(const wire::Board& board) {
    writer_.set_time(start_ns_);
    wire::Record header = header_record(plan_, board, target_.description(), start_ns_);
    header.mutable_header()->set_unwind(request_.unwind());
    writer_.add(header);
    if (request_.unwind() != wire::UNWIND_HOST) converter_.unwind_on_board(header.header());
    for (const output::Notice& notice : plan_.notices) writer_.add_notice(notice);
    for (const output::Notice& notice : events_.notices()) writer_.add_notice(notice);
    writer_.flush();
  }

  wire::End::Reason sample_until_end(const os::StopSignal& stop) {
    const uint64_t duration_ms = std::min(request_.duration_ms(), kLongestDurationMs);
    // From now, since attaching to thousands of threads can outlast a short duration.
    const uint64_t end_ns =
        duration_ms != 0 ? os::now_ns() + duration_ms * base::kNsPerMs : UINT64_MAX;
    uint64_t tick_ns = os::now_ns();
    for (uint64_t flush_ns = tick_ns;;) {
      const uint64_t save_ns = flight_ ? flight_->policy().due_ns() : UINT64_MAX;
      const uint64_t wake_ns =
          writer_.is_behind() ? 0 : std::min({tick_ns, end_ns, save_ns, spans_.next_read_ns()});
      if (wait(stop, wake_ns)) return wire::End::REASON_STOPPED;
      const uint64_t time_ns = os::now_ns();
      if (time_ns >= end_ns) return wire::End::REASON_DURATION;
      if (command_ && command_->status()) return wire::End::REASON_TARGET_EXITED;
      read_rings(time_ns);
      for_each_tracer([&](perf::Tracer& tracer, perf::TracerOutput& output) {
        tracer.on_caught_up(time_ns, output);
      });
      spans_.read(time_ns);
      writer_.catch_up();
      if (triggers_) poll_triggers(time_ns);
      if (flight_) flight_->advance_to(time_ns);
      if (const std::optional<output::Notice> notice = sink_.reason_to_stop()) {
        writer_.add_notice(*notice);
        return wire::End::REASON_FAILED;
      }
      if (has_read_) tick_ns = std::min(tick_ns, time_ns + kTickNs);
      if (time_ns < tick_ns) continue;
      chooser_.tick();
      completion_.tick();
      read_interval_ns_ = choose_read_interval_ns();  // Samples may have grown.
      if (target_.has_exited()) return wire::End::REASON_TARGET_EXITED;
      writer_.set_time(time_ns);  // The rings of a target that hangs are silent.
      for_each_tracer(
          [&](perf::Tracer& tracer, perf::TracerOutput& output) { tracer.tick(time_ns, output); });
      tracks_.tick(time_ns);
      follow_hotplug();
      make_up_for_lost_mappings();
      forks_known_until_ns_ = time_ns;
      if (time_ns >= flush_ns) {
        flush();
        flush_ns = time_ns + kFlushNs;
      }
      const bool is_idle = !std::exchange(has_read_, false) && tracers_.empty();
      tick_ns = is_idle ? flush_ns : time_ns + kTickNs;
    }
  }

  uint64_t choose_read_interval_ns() const {
    if (plan_.has_per_thread_sources()) return 0;
    return perf::time_to_watermark_ns(plan_, events_.ring_bytes()).value_or(0);
  }

  // Returns true if asked to stop.
  bool wait(const os::StopSignal& stop, uint64_t until_ns) {
    // If samples woke the agent, it would always run just after one. It would never be sampled, and
    // the target would be charged for its time. So while samples arrive, it uses a timer.
    const bool is_timed = read_interval_ns_ >= kShortestReadIntervalNs && has_just_read_;
    if (is_timed) until_ns = std::min(until_ns, read_until_ns_ + read_interval_ns_);
    if (chooser_.is_slow()) until_ns = std::min(until_ns, read_until_ns_ + kForkWatchNs);
    if (triggers_) until_ns = std::min(until_ns, triggers_->next_poll_ns());
    if (follower_) until_ns = std::min(until_ns, follower_->next_poll_ns());
    uint64_t left_ns = until_ns - std::min(until_ns, os::now_ns());
    for (const auto& tracer : tracers_) left_ns = std::min(left_ns, tracer->read_again_within_ns());
    pollfd nothing{-1};
    const bool is_stopped = target::wait_relaying_output(
        stop, left_ns, command_.get(), sink_,
        is_timed ? events_.sideband_ring_fds() : events_.ring_fds(),
        {&spans_.doorbell(), triggers_ ? &triggers_->doorbell() : &nothing});
    if (triggers_) triggers_->on_wake();
    return is_stopped;
  }

  void read_rings(uint64_t until_ns) {
    read_until_ns_ = until_ns;
    has_just_read_ = false;
    // The kernel reports a loss only with the ring's next record, which may come much later.
    const bool may_lack_forks = is_filtered() && events_.sideband_ring_was_full();
    if (may_lack_forks) find_target_again();
    has_lost_mappings_ |= may_lack_forks;
    filter_.take_new_members(!may_lack_forks);
    perf::merge_rings(events_.rings(), until_ns, [this](const perf::RingRecord& record) {
      has_just_read_ = true;
      if (follower_ && record.type == PERF_RECORD_COMM) follower_->on_comm(record);
      if (is_filtered() && !filter_.admits(record)) return pass_on_outside(record);
      has_read_ = true;
      if (record.repair && record.repair->is_spare) return;
      if (record.type == PERF_RECORD_SAMPLE) return converter_.translate(record);
      if (events_.is_loss_of_expendables(record) || !coverage_warnings_.admits(record)) return;
      if (events_.is_sideband_loss(record)) coverage_warnings_.on_lost_mappings();
      has_lost_mappings_ |= events_.may_be_sideband_loss(record);
      for_each_tracer([&](perf::Tracer& tracer, perf::TracerOutput& output) {
        tracer.before_record(record, output);
      });
      if (spans_.take(record)) return;
      chooser_.on_record(record);
      if (triggers_) triggers_->on_record(record);
      tell_tracks_of_processes(record);
      // A tracer's pending data for a thread belongs under the thread's old name.
      const bool renames = record.type == PERF_RECORD_COMM;
      if (!renames) converter_.translate(record);
      for_each_tracer([&](perf::Tracer& tracer, perf::TracerOutput& output) {
        tracer.on_record(record, output);
      });
      if (renames) converter_.translate(record);
    });
  }

  void tell_tracks_of_processes(const perf::RingRecord& record) {
    if (record.type != PERF_RECORD_FORK && record.type != PERF_RECORD_EXIT) return;
    const wire::Fork task = perf::parse_fork(record);
    if (task.pid() != task.tid()) return;
    record.type == PERF_RECORD_FORK ? tracks_.add_process(task.pid()) : tracks_.on_exit(task.pid());
  }

  void pass_on_outside(const perf::RingRecord& record) {
    if (record.type != PERF_RECORD_SAMPLE) {
      for (const auto& tracer : tracers_) tracer->on_outside_record(record);
    } else if (!tracers_.empty()) {
      const perf::EventSource* source = events_.source_of(perf::parse_sample_id(record));
      if (source != nullptr && source->watches_board) converter_.translate(record);
    }
  }

  void flush() {
    writer_.flush();
    writer_.report_progress();
    if (request_.keep_ms() == 0 && sink_.backlog_bytes() > kGiveUpAboveBacklogBytes) {
      throw base::Error(
          "the link is too slow even for the mappings; profile fewer processes, or use `flameagent "
          "record` on the board");
    }
  }

  void finish_sampling() {
    follow_hotplug();
    events_.stop();
    const uint64_t end_ns = os::now_ns();
    chooser_.stop();
    read_rings(UINT64_MAX);
    writer_.set_time(end_ns);
    for_each_tracer([&](perf::Tracer& tracer, perf::TracerOutput& output) {
      if (events_.may_hide_loss()) tracer.on_hidden_loss(end_ns);
      tracer.finish(end_ns, output);
    });
    writer_.set_time(end_ns);
    spans_.finish(end_ns);
    tracks_.finish();
    if (triggers_) triggers_->finish(end_ns);
    report_loss(events_, writer_);
    chooser_.finish(writer_);
    if (events_.may_hide_sideband_loss()) coverage_warnings_.on_lost_mappings();
    converter_.finish();
    report_scarce_samples(plan_, target_.description(), converter_.throttles(), writer_);
  }

  const wire::StartRecording& request_;
  RecorderOptions options_;
  symbols::BinaryCatalog& catalog_;
  output::RecordingSink& sink_;
  perf::PerfKernel kernel_;
  target::Target target_;
  pid_t scope_;
  std::vector<uint32_t> online_;
  perf::EventPlan plan_;
  std::vector<uint32_t> cpus_;
  std::vector<std::unique_ptr<perf::Tracer>> tracers_;
  std::unique_ptr<target::Command> command_;
  std::unique_ptr<flight::FlightRecorder> flight_;  // With --keep or --max-size.
  output::RecordWriter writer_;
  symbols::KernelSymbols kernel_symbols_;  // Until the converter takes them.
  perf::EventSet events_;
  PerfRecordConverter converter_;
  TargetFilter filter_;
  spans::MarkedSpans spans_{writer_};
  tracks::TrackRecorder tracks_{writer_, scope_ != perf::kEveryThread};
  std::optional<triggers::TriggerWatch> triggers_;  // With --keep.
  std::optional<NameFollower> follower_;            // With that and --name.
  uint32_t own_pid_ = ::getpid();
  target::PidFilter may_be_target_ = [this](uint32_t pid) {
    return pid != own_pid_ && (!is_filtered() || filter_.may_be_member(pid));
  };
  stacks::StackCompletion completion_{request_, plan_, events_, may_be_target_};
  SampleChooser chooser_{plan_, events_, kernel_};
  CoverageWarnings coverage_warnings_{plan_.has_per_thread_sources(), writer_};
  std::function<void()> make_room_ = [this] { events_.make_room(); };
  uint64_t start_ns_ = 0;
  uint64_t read_interval_ns_ = choose_read_interval_ns();
  uint64_t read_until_ns_ = 0;
  uint64_t forks_known_until_ns_ = 0;
  bool has_read_ = true;        // Any record of the target's, since the last tick.
  bool has_just_read_ = false;  // Any at all, the last time.
  bool has_lost_mappings_ = false;
};

}  // namespace

wire::End record(const wire::StartRecording& request, const RecorderOptions& options,
                 symbols::BinaryCatalog& catalog, const os::StopSignal& stop,
                 output::RecordingSink& sink) {
  os::raise_descriptor_limit();
  // By default glibc raises this threshold at each large free, and then keeps freed memory.
  ::mallopt(M_MMAP_THRESHOLD, kOwnMappingBytes);
  // On the stack, it would be copied with each sample that the agent takes of itself.
  return std::make_unique<Recorder>(request, options, catalog, sink)->run(stop);
}

}  // namespace flame::agent::record
