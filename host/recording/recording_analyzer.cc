#include "host/recording/recording_analyzer.h"

#include <algorithm>
#include <optional>

#include "host/board/description.h"
#include "host/recording/process_table.h"
#include "host/recording/record_reader.h"
#include "host/recording/resource_limits.h"
#include "host/recording/sample_stacks.h"
#include "host/recording/stack_expander.h"
#include "host/recording/waits.h"
#include "host/support/dates.h"
#include "host/support/text.h"
#include "proto/error.h"

namespace flame {
namespace {

// Each process can earn one, and nobody reads so many.
constexpr size_t kMaxNoticesShown = 16 << 10;

}  // namespace

class RecordingAnalyzer::Impl : private RecordReader::Handler {
 public:
  Impl(std::string source, const SearchPaths& paths, FetchFromBoard fetch)
      : source_(std::move(source)),
        binaries_(paths, std::move(fetch), builder_),
        reader_(source_, *this) {}

  void use_cores(size_t cores) { reader_.use_cores(cores); }
  void feed(std::string_view bytes) { reader_.feed(bytes); }
  Profile snapshot() { return with_warnings(builder_.profile(), true); }
  void forget_through(uint64_t time_ns) {
    builder_.forget_through(time_ns);
    processes_.forget_through(time_ns);
    namer_.forget_stacks();
    reader_.forget_spaces();
    if (waits_) waits_->forget_ids();
  }
  Profile finish();

 private:
  Profile with_warnings(Profile profile, bool still_running) const;
  void apply(const wire::Record& record, uint64_t time_ns) override;
  void apply_unwound(const wire::Sample& sample, uint64_t time_ns,
                     std::span<const UnwoundFrame> frames) override;
  const AddressSpace* space_for(const wire::Sample& sample) override;
  Arch arch() const override { return arch_from_wire(header_.board().arch()); }
  void on_packet(uint64_t bytes, uint64_t unpacked_bytes) override {
    limits_.add_packet(bytes, unpacked_bytes);
  }
  void begin_gap() override;
  void end_gap(Gap::Metadata metadata) override;
  void take_effect(const wire::Record& record, uint64_t time_ns);
  void check_size() { limits_.check_size(builder_.profile(), waits_ ? waits_->path_bytes() : 0); }
  uint64_t advance_to(uint64_t time_ns);
  void add_mapping(const wire::Mapping& mapping);
  void begin(const wire::Header& header);
  void add_sample(const wire::Sample& sample, uint64_t elapsed_ns);
  const wire::Sample& expand(const wire::Sample& sample);
  void add_row(const wire::Sample& sample, uint64_t elapsed_ns, StackId stack);
  void add_lost(const wire::Lost& lost);

  std::string source_;
  ResourceLimits limits_{source_};
  ProfileBuilder builder_;
  BinaryTable binaries_;
  ProcessTable processes_{builder_};
  StackNamer namer_{binaries_, builder_};
  Shortfalls shortfalls_;
  StackExpander expander_;
  wire::Header header_;
  std::optional<SampleStacks> stacks_;  // From the header on.
  std::optional<Waits> waits_;          // With --off-cpu.
  bool gap_is_open_ = false;            // No record has come since the last gap.
  RecordReader reader_;
};

void RecordingAnalyzer::Impl::begin(const wire::Header& header) {
  header_ = header;
  stacks_.emplace(header_, binaries_, namer_, builder_, shortfalls_);
  const wire::Board& board = header.board();
  Profile& profile = builder_.profile();
  profile.origin = {.hostname = valid_utf8(board.hostname()),
                    .model = valid_utf8(board.model()),
                    .arch = std::string(arch_name(arch_from_wire(board.arch()))),
                    .kernel_release = valid_utf8(board.kernel_release()),
                    .target = valid_utf8(header.target()),
                    .start_unix_s = header.start_unix_s(),
                    .cores = summarize_cores(describe_board(board))};
  if (!is_printable_date(header.start_unix_s())) profile.origin.start_unix_s.reset();
  for (const wire::Event& event : header.events()) {
    profile.measures.push_back(
        {.name = event.name(), .frequency_hz = event.frequency_hz(), .period = event.period()});
    if (event.role() == wire::Event::ROLE_ALLOC)
      profile.measures.back() = make_measure(MeasureKind::kAlloc);
  }
  const auto& events = header.events();
  const auto off_cpu = std::ranges::find(events, wire::Event::ROLE_OFF_CPU, &wire::Event::role);
  if (off_cpu != events.end()) {
    waits_.emplace(off_cpu - events.begin(), header_, binaries_, namer_, builder_);
  }
}

void RecordingAnalyzer::Impl::add_sample(const wire::Sample& sample, uint64_t elapsed_ns) {
  if (sample.event() >= static_cast<uint32_t>(header_.events_size())) return;
  if (header_.events(static_cast<int>(sample.event())).role() == wire::Event::ROLE_OFF_CPU) {
    waits_->add_stack(sample, processes_.address_space(sample.pid()), *stacks_);
  } else {
    add_row(sample, elapsed_ns, stacks_->stack_of(sample, processes_.address_space(sample.pid())));
  }
  limits_.add_stack(stacks_->last_depth());
}

const wire::Sample& RecordingAnalyzer::Impl::expand(const wire::Sample& sample) {
  const wire::Sample& expanded = expander_.expand(sample, reader_.damaged_bytes());
  limits_.add_stack(expanded.unwound_stack_size() / 2);
  return expanded;
}

void RecordingAnalyzer::Impl::add_mapping(const wire::Mapping& mapping) {
  AddressSpace& space = processes_.address_space(mapping.pid());
  limits_.add_mapping(space.regions().size(), processes_.stops_sharing(mapping.pid()));
  space.map(binaries_.region_for(mapping));
}

void RecordingAnalyzer::Impl::begin_gap() {
  if (std::exchange(gap_is_open_, false)) return;  // It only makes the last one longer.
  shortfalls_.lost_spans.push_back({builder_.profile().origin.duration_ns});
}

void RecordingAnalyzer::Impl::end_gap(Gap::Metadata metadata) {
  gap_is_open_ = true;
  if (metadata == Gap::Metadata::kKept) return;
  if (!shortfalls_.doubt) {
    shortfalls_.doubt = {shortfalls_.lost_spans.back().from_ns, shortfalls_.samples, metadata};
  }
  if (metadata != Gap::Metadata::kLost) return;
  processes_.forget_all();
  namer_.forget_jit_names();
  wire::Record change;
  change.mutable_kernel_layout()->set_modules_changed(true);
  limits_.add_record(change);
  namer_.apply(change.kernel_layout());
}

const AddressSpace* RecordingAnalyzer::Impl::space_for(const wire::Sample& sample) {
  const bool is_plain_copy =
      header_.call_graph() == wire::CALL_GRAPH_DWARF && header_.unwind() == wire::UNWIND_HOST &&
      sample.event() < static_cast<uint32_t>(header_.events_size()) &&
      header_.events(static_cast<int>(sample.event())).role() != wire::Event::ROLE_OFF_CPU;
  return is_plain_copy ? &processes_.address_space(sample.pid()) : nullptr;
}

void RecordingAnalyzer::Impl::apply_unwound(const wire::Sample& sample, uint64_t time_ns,
                                            std::span<const UnwoundFrame> frames) {
  limits_.add_sample(sample);
  limits_.add_stack(frames.size());
  add_row(sample, advance_to(time_ns), stacks_->stack_of_unwound(sample, frames));
  check_size();
}

// Returns the time since the recording began.
uint64_t RecordingAnalyzer::Impl::advance_to(uint64_t time_ns) {
  const uint64_t elapsed_ns = std::max(time_ns, header_.start_ns()) - header_.start_ns();
  limits_.check_time(elapsed_ns);
  uint64_t& duration_ns = builder_.profile().origin.duration_ns;
  duration_ns = std::max(duration_ns, elapsed_ns);
  if (std::exchange(gap_is_open_, false)) shortfalls_.lost_spans.back().to_ns = duration_ns;
  return elapsed_ns;
}

void RecordingAnalyzer::Impl::add_row(const wire::Sample& sample, uint64_t elapsed_ns,
                                      StackId stack) {
  Measure& measure = builder_.profile().measures[sample.event()];
  measure.time_ns.push_back(elapsed_ns);
  measure.thread.push_back(processes_.thread(sample.pid(), sample.tid()));
  measure.cpu.push_back(sample.cpu());
  measure.stack.push_back(stack);
  const bool in_bytes =
      header_.events(static_cast<int>(sample.event())).role() == wire::Event::ROLE_ALLOC;
  measure.weight.push_back(in_bytes ? sample.alloc_bytes() : 1);
}

void RecordingAnalyzer::Impl::add_lost(const wire::Lost& lost) {
  const bool on_link = lost.cause() == wire::Lost::CAUSE_LINK_SLOW;
  (on_link ? shortfalls_.lost_on_link : shortfalls_.lost_in_ring) += lost.count();
  builder_.profile().lost += lost.count();
}

void RecordingAnalyzer::Impl::apply(const wire::Record& record, uint64_t time_ns) {
  limits_.add_record(record);
  take_effect(record, time_ns);
  check_size();
}

void RecordingAnalyzer::Impl::take_effect(const wire::Record& record, uint64_t time_ns) {
  if (!stacks_) {
    if (record.has_header()) begin(record.header());
    return;
  }
  Profile& profile = builder_.profile();
  const uint64_t elapsed_ns = advance_to(time_ns);

  switch (record.kind_case()) {
    case wire::Record::kHeader:
      // Each recording numbers its own binaries, so the first's names would be lent to the second.
      throw Error(source_ + " holds several recordings joined together; give one at a time");
    case wire::Record::kSample:
      return add_sample(expand(record.sample()), elapsed_ns);
    case wire::Record::kOffCpu: {
      const wire::OffCpu& spans = record.off_cpu();
      if (waits_) waits_->add_spans(spans, processes_.thread(spans.pid(), spans.tid()));
      return;
    }
    case wire::Record::kMapping:
      return add_mapping(record.mapping());
    case wire::Record::kThreadName:
      return processes_.apply(record.thread_name());
    case wire::Record::kFork:
      return processes_.apply(record.fork());
    case wire::Record::kExit:
      return processes_.apply(record.exit(), elapsed_ns);
    case wire::Record::kBinary:
      return binaries_.apply(record.binary());
    case wire::Record::kBinaryContent:
      return binaries_.apply(record.binary_content());
    case wire::Record::kKernelSymbol:
      return namer_.apply(record.kernel_symbol());
    case wire::Record::kKernelLayout:
      return namer_.apply(record.kernel_layout());
    case wire::Record::kJitSymbol:
      return namer_.apply(record.jit_symbol());
    case wire::Record::kLost:
      return add_lost(record.lost());
    case wire::Record::kNotice:
      if (record.notice().code() == kHostTooOldNotice) return;
      if (profile.warnings.size() >= kMaxNoticesShown) return;
      return profile.warnings.push_back({record.notice().code(), record.notice().text()});
    case wire::Record::kCpuTime:
      profile.origin.cpu_time = {record.cpu_time().sampled_ns(), record.cpu_time().kernel_ns()};
      return;
    case wire::Record::kEnd:
      shortfalls_.end = record.end();
      return;
    default:  // A kind from a later release.
      return;
  }
}

Profile RecordingAnalyzer::Impl::finish() {
  reader_.finish();
  Profile& profile = builder_.profile();
  if (profile.measures.empty()) {
    throw Error(source_ + " is truncated or damaged at its start, so nothing in it can be " +
                "read; copy it again, or record again");
  }
  return with_warnings(std::move(profile), false);
}

Profile RecordingAnalyzer::Impl::with_warnings(Profile profile, bool still_running) const {
  Shortfalls shortfalls = shortfalls_;
  shortfalls.damaged_bytes = reader_.damaged_bytes();
  shortfalls.still_running = still_running;
  if (waits_) waits_->complete(profile);
  const std::vector<Warning> notices = profile.warnings;
  for (Warning& warning : explain_shortfalls(shortfalls, header_, profile)) {
    const bool agent_said_it = std::ranges::count(notices, warning.code, &Warning::code) > 0;
    if (!agent_said_it) profile.warnings.push_back(std::move(warning));
  }
  namer_.explain(profile.warnings);
  std::ranges::move(explain_symbols(binaries_, profile), std::back_inserter(profile.warnings));
  for (Warning& warning : profile.warnings) warning.text = valid_utf8(warning.text);
  check_valid(profile);
  return profile;
}

RecordingAnalyzer::RecordingAnalyzer(std::string source, const SearchPaths& paths,
                                     FetchFromBoard fetch)
    : impl_(std::make_unique<Impl>(std::move(source), paths, std::move(fetch))) {}

RecordingAnalyzer::~RecordingAnalyzer() = default;

void RecordingAnalyzer::use_cores(size_t cores) {
  impl_->use_cores(cores);
}

void RecordingAnalyzer::feed(std::string_view bytes) {
  impl_->feed(bytes);
}

Profile RecordingAnalyzer::snapshot() const {
  return impl_->snapshot();
}

void RecordingAnalyzer::forget_through(uint64_t time_ns) {
  impl_->forget_through(time_ns);
}

Profile RecordingAnalyzer::finish() {
  return impl_->finish();
}

}  // namespace flame
