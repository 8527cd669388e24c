#include "host/profiling/import/flame/recording_analyzer.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>

#include "common/base/error.h"
#include "common/wire/shareable.h"
#include "common/wire/stack_table.h"
#include "host/board/description.h"
#include "host/profiling/import/flame/from_wire.h"
#include "host/profiling/import/flame/record_reader.h"
#include "host/profiling/import/flame/resource_limits.h"
#include "host/profiling/import/flame/sample_resolver.h"
#include "host/profiling/import/flame/span_importer.h"
#include "host/profiling/import/flame/trigger_importer.h"
#include "host/profiling/import/flame/waits.h"
#include "host/profiling/import/heap/heap_importer.h"
#include "host/profiling/import/tracks/track_importer.h"
#include "host/profiling/stacks/resolver.h"
#include "host/support/text.h"
#include "host/support/units.h"
#include "proto/analysis.pb.h"

namespace flame::host::flame_file {
namespace {

// Each process can earn one, and nobody reads so many.
constexpr size_t kMaxNoticesShown = 16 << 10;

void explain_command(const wire::End& end, std::vector<model::Warning>& warnings) {
  if (end.exit_code() != 0) {
    warnings.push_back(
        {"command-failed", fmt::format("the command exited with status {}", end.exit_code())});
  } else if (end.has_signal() && end.reason() == wire::End::REASON_TARGET_EXITED) {
    warnings.push_back(
        {"command-failed", fmt::format("the command was ended by signal {}", end.signal())});
  }
}

}  // namespace

class RecordingAnalyzer::Impl : private RecordReader::Handler {
 public:
  Impl(std::string source, const binaries::SearchPaths& paths, FetchFromBoard fetch)
      : source_(std::move(source)),
        fetch_(std::move(fetch)),
        resolver_(paths, builder_),
        reader_(source_, *this) {
    // A pause later on would cost the board samples.
    if (fetch_) resolver_.binaries().finder().scan_trees();
  }

  void use_cores(size_t cores) { reader_.use_cores(cores); }
  void use_stored(FoundAnalysis found) { stored_ = std::move(found); }
  void keep_with(AnalysisKeeper& keeper) {
    keeper_ = &keeper;
    samples_.keep_with(keeper);
  }
  void feed(std::string_view bytes) { reader_.feed(bytes); }
  model::Profile snapshot() { return with_warnings(builder_.profile(), true); }
  void forget_through(uint64_t time_ns) {
    const auto renumber = [&] { resolver_.forget_through(time_ns); };
    heap_ ? heap_->forget_through(time_ns, renumber) : renumber();
    allocator_frames_.forget_stacks();
    reader_.forget_spaces();
    if (waits_) waits_->forget_through(time_ns);
    tracks_.forget_through(time_ns);
  }
  model::Profile finish();

 private:
  model::Profile with_warnings(model::Profile profile, bool still_running);
  void apply(const wire::Record& record, uint64_t time_ns) override;
  void apply_unwound(const wire::Sample& sample, uint64_t time_ns,
                     std::span<const unwind::UnwoundFrame> frames) override;
  const stacks::AddressSpace* space_for(const wire::Sample& sample) override;
  arch::Arch arch() const override { return config_.arch; }
  void on_packet(uint64_t bytes, uint64_t unpacked_bytes) override {
    limits_.add_packet(bytes, unpacked_bytes);
  }
  void on_cache_mark(const std::string& board_id) override {
    resolver_.binaries().finder().use_board(board_id);
  }
  void begin_records(uint32_t checksum) override { samples_.begin_packet(checksum); }
  void begin_gap() override { open_gap(builder_.profile().origin.duration_ns); }
  void end_gap(Gap::Metadata metadata) override;
  void open_gap(uint64_t from_ns);
  void add_damage(const wire::Damage& damage, uint64_t time_ns);
  void add_join(const wire::Join& join, uint64_t elapsed_ns);
  void begin_stored();
  void take_effect(const wire::Record& record, uint64_t time_ns);
  void check_size() {
    limits_.check_size(builder_.profile(), (waits_ ? waits_->extra_bytes() : 0) +
                                               (heap_ ? heap_->extra_bytes() : 0) +
                                               tracks_.extra_bytes());
  }
  uint64_t advance_to(uint64_t time_ns);
  void add_binary(const wire::Binary& binary, std::optional<stacks::FilesQuality> stored = {});
  void add_content(const wire::BinaryContent& content);
  void add_mapping(const wire::Mapping& mapping);
  void add_kernel_layout(const wire::KernelLayout& layout);
  void begin(const wire::Header& header);
  void add_sample(const wire::Sample& sample, uint64_t elapsed_ns);
  const wire::BoardStack* decode_board_stack(const wire::Sample& sample);
  void add_row(const wire::Sample& sample, uint64_t elapsed_ns, model::StackId stack);
  void add_lost(const wire::Lost& lost);

  std::string source_;
  ResourceLimits limits_{source_};
  FetchFromBoard fetch_;
  model::ProfileBuilder builder_;
  stacks::Resolver resolver_;
  SampleResolver samples_{resolver_, builder_};
  FoundAnalysis stored_;
  AnalysisKeeper* keeper_ = nullptr;
  stacks::ProcessTable& processes_ = resolver_.processes();
  stacks::DataLossStats& losses_ = resolver_.losses();
  std::map<uint32_t, stacks::BinaryId> binary_ids_;  // By the recording's own number.
  wire::StackDecoder stack_decoder_;
  wire::BoardStack board_stack_;     // Of the sample in hand.
  uint64_t damaged_bytes_seen_ = 0;  // By stack_decoder_.
  uint64_t damaged_bytes_kept_ = 0;  // Of which keeper_ was told.
  uint64_t damaged_before_packing_ = 0;
  bool has_header_ = false;
  wire::Header header_;
  stacks::SampleConfig config_;
  wire::End end_;
  TriggerImporter triggers_;
  SpanImporter spans_{processes_, builder_};
  tracks::TrackImporter tracks_;
  std::optional<Waits> waits_;  // With --off-cpu.
  heap::AllocatorFrames allocator_frames_{builder_};
  std::optional<heap::HeapImporter> heap_;  // With --alloc.
  bool gap_is_open_ = false;                // No record has come since the last gap.
  RecordReader reader_;
};

void RecordingAnalyzer::Impl::begin(const wire::Header& header) {
  header_ = header;
  wire::make_shareable(header_);
  has_header_ = true;
  if (header.generation() == 0 && !header.packed()) {
    resolver_.binaries().finder().use_unattributed_files();
  }
  config_ = config_from_wire(header);
  const wire::Board& board = header.board();
  model::Profile& profile = builder_.profile();
  profile.origin = {.hostname = support::valid_utf8(board.hostname()),
                    .model = support::valid_utf8(board.model()),
                    .arch = std::string(arch::arch_name(arch_from_wire(board.arch()))),
                    .kernel_release = support::valid_utf8(board.kernel_release()),
                    .target = support::valid_utf8(header_.target()),
                    .start_unix_s = header.start_unix_s(),
                    .cores = board::summarize_cores(board::describe_board(board)),
                    .extent = model::Extent::kWindow};
  if (!support::is_printable_date(header.start_unix_s())) profile.origin.start_unix_s.reset();
  for (const wire::Event& event : header.events()) {
    profile.measures.push_back(
        {.name = event.name(), .frequency_hz = event.frequency_hz(), .period = event.period()});
    if (event.role() == wire::Event::ROLE_ALLOC || event.role() == wire::Event::ROLE_HEAP) {
      profile.measures.back() = model::make_measure(model::MeasureKind::kAlloc);
    }
    if (event.role() == wire::Event::ROLE_HEAP && !heap_) {
      heap_.emplace(profile.measures.size() - 1, processes_, builder_, header.has_piece());
      samples_.trim_with(allocator_frames_);
    }
  }
  const auto& events = header.events();
  const auto off_cpu = std::ranges::find(events, wire::Event::ROLE_OFF_CPU, &wire::Event::role);
  if (off_cpu != events.end()) {
    waits_.emplace(off_cpu - events.begin(), header_, resolver_, samples_, builder_);
  }
  begin_stored();
}

void RecordingAnalyzer::Impl::begin_stored() {
  const std::shared_ptr<const wire::Analysis> analysis = std::move(stored_.analysis);
  if (!analysis || analysis->start_ns() != header_.start_ns() ||
      analysis->start_unix_s() != header_.start_unix_s()) {
    if (!analysis && !stored_.is_damaged && !header_.packed()) return;
    return builder_.profile().warnings.push_back(
        {std::string(kAnalysisDamagedCode),
         header_.packed() ? "the recording's stacks and names are damaged; copy the file again"
                          : "the names stored in the recording are incomplete, so its samples were "
                            "analysed again with the files here; copy the file again, or give -s"});
  }
  std::vector<stacks::BinaryId> binaries;
  for (const wire::AnalyzedBinary& analyzed : analysis->binaries()) {
    wire::Record record;
    const wire::Binary& binary = *record.mutable_binary() = analyzed.binary();
    limits_.add_record(record);
    check_size();
    const bool is_file = analyzed.kind() == wire::AnalyzedBinary::KIND_FILE && binary.id() != 0;
    if (is_file) add_binary(binary, quality_from_wire(analyzed));
    binaries.push_back(is_file ? binary_ids_.at(binary.id())
                               : resolver_.binaries().fileless(binary.path()));
  }
  samples_.use_stored(analysis, std::move(binaries));
}

void RecordingAnalyzer::Impl::add_sample(const wire::Sample& sample, uint64_t elapsed_ns) {
  const std::vector<unwind::StackPiece> outer_stack = outer_stack_of(sample);
  stacks::SampleRecord record = sample_from_wire(sample);
  record.user.outer_stack = outer_stack;
  record.board_stack = decode_board_stack(sample);
  if (sample.event() >= static_cast<uint32_t>(header_.events_size())) return;
  const stacks::AddressSpace& space = processes_.address_space(sample.pid());
  if (header_.events(static_cast<int>(sample.event())).role() == wire::Event::ROLE_OFF_CPU) {
    waits_->add_stack(sample.wait_stack(), record, space);
  } else {
    add_row(sample, elapsed_ns, samples_.resolve(record, config_, space));
  }
  limits_.add_stack(samples_.unwound_frames());
}

// Takes every sample, since a stack from the board builds on those before it.
const wire::BoardStack* RecordingAnalyzer::Impl::decode_board_stack(const wire::Sample& sample) {
  if (sample.unwound_stack().empty()) return nullptr;
  const uint64_t damaged_bytes = reader_.damaged_bytes();
  if (std::exchange(damaged_bytes_seen_, damaged_bytes) != damaged_bytes) {
    stack_decoder_.lose_step();
  }
  stack_decoder_.decode(span_of(sample.unwound_stack()), board_stack_);
  limits_.add_stack(1 + board_stack_.frames.size() / 2);
  return &board_stack_;
}

void RecordingAnalyzer::Impl::add_binary(const wire::Binary& binary,
                                         std::optional<stacks::FilesQuality> stored) {
  if (binary.id() == 0 || binary_ids_.contains(binary.id())) return;
  stacks::BinaryRecord record{board_binary_from_wire(binary), binary.unreadable_reason()};
  record.stored = stored;
  if (fetch_) record.fetch = std::bind_front(std::cref(fetch_), binary.id());
  binary_ids_[binary.id()] = resolver_.binaries().add(std::move(record));
}

void RecordingAnalyzer::Impl::add_content(const wire::BinaryContent& content) {
  const auto known = binary_ids_.find(content.binary_id());
  if (known == binary_ids_.end()) return;
  resolver_.binaries().add_content(known->second, content.offset(), content.data());
}

void RecordingAnalyzer::Impl::add_kernel_layout(const wire::KernelLayout& layout) {
  if (const wire::KernelImage& image = layout.image(); layout.has_image()) {
    resolver_.apply(
        stacks::KernelImageRecord{image.build_id(), image.anchor_name(), image.anchor_address()});
  }
  if (layout.has_module()) resolver_.apply(module_from_wire(layout.module()));
  if (layout.modules_changed()) resolver_.forget_kernel_modules();
}

void RecordingAnalyzer::Impl::add_mapping(const wire::Mapping& mapping) {
  const auto known = binary_ids_.find(mapping.binary_id());
  const stacks::BinaryId binary =
      known != binary_ids_.end() ? known->second : resolver_.binaries().fileless(mapping.name());
  resolver_.apply(stacks::MmapRecord{mapping.pid(), mapping.start(), mapping.length(),
                                     mapping.file_offset(), binary});
}

void RecordingAnalyzer::Impl::open_gap(uint64_t from_ns) {
  if (std::exchange(gap_is_open_, false)) return;  // It only makes the last one longer.
  losses_.lost_spans.push_back({from_ns});
}

void RecordingAnalyzer::Impl::add_damage(const wire::Damage& damage, uint64_t time_ns) {
  damaged_before_packing_ += damage.bytes();
  open_gap(std::min(std::max(time_ns, header_.start_ns()) - header_.start_ns(),
                    builder_.profile().origin.duration_ns));
  end_gap(wire::Damage::Metadata_IsValid(damage.metadata())
              ? static_cast<Gap::Metadata>(damage.metadata())
              : Gap::Metadata::kUnknown);
}

void RecordingAnalyzer::Impl::add_join(const wire::Join& join, uint64_t elapsed_ns) {
  if (!header_.has_piece()) builder_.profile().origin.extent = model::Extent::kUnknown;
  if (join.pause_ns() > 0) {
    builder_.profile().gaps.push_back({elapsed_ns - std::min(join.pause_ns(), elapsed_ns),
                                       elapsed_ns, model::MissingSamples::Cause::kNotRecorded});
  }
  resolver_.forget_processes();
  resolver_.kernel().forget_kernel();
  if (waits_) waits_->begin_part();
  tracks_.begin_part(elapsed_ns);
  // The pieces of one run that touch each other share their blocks.
  if (join.pause_ns() == 0 && header_.piece().recording_start_ns() != 0) return;
  if (heap_) heap_->begin_part(elapsed_ns - std::min(join.pause_ns(), elapsed_ns), elapsed_ns);
}

void RecordingAnalyzer::Impl::end_gap(Gap::Metadata metadata) {
  gap_is_open_ = true;
  if (keeper_ && has_header_) {
    wire::Record record;
    const uint64_t bytes = reader_.damaged_bytes() + damaged_before_packing_;
    record.mutable_damage()->set_bytes(bytes - std::exchange(damaged_bytes_kept_, bytes));
    record.mutable_damage()->set_metadata(static_cast<wire::Damage::Metadata>(metadata));
    keeper_->on_record(record, header_.start_ns() + losses_.lost_spans.back().from_ns);
  }
  if (metadata == Gap::Metadata::kKept) return;
  if (!losses_.sideband_loss) {
    losses_.sideband_loss = {losses_.lost_spans.back().from_ns, losses_.samples,
                             metadata == Gap::Metadata::kLost};
  }
  if (metadata != Gap::Metadata::kLost) return;
  resolver_.forget_processes();
  wire::Record change;
  change.mutable_kernel_layout()->set_modules_changed(true);
  limits_.add_record(change);
  resolver_.forget_kernel_modules();
}

const stacks::AddressSpace* RecordingAnalyzer::Impl::space_for(const wire::Sample& sample) {
  const bool is_plain_copy =
      !samples_.has_stored() && header_.call_graph() == wire::CALL_GRAPH_DWARF &&
      header_.unwind() == wire::UNWIND_HOST &&
      sample.event() < static_cast<uint32_t>(header_.events_size()) &&
      header_.events(static_cast<int>(sample.event())).role() != wire::Event::ROLE_OFF_CPU;
  return is_plain_copy ? &processes_.address_space(sample.pid()) : nullptr;
}

void RecordingAnalyzer::Impl::apply_unwound(const wire::Sample& sample, uint64_t time_ns,
                                            std::span<const unwind::UnwoundFrame> frames) {
  limits_.add_sample(sample);
  samples_.begin_sample(sample);
  add_row(sample, advance_to(time_ns),
          samples_.symbolize(sample_from_wire(sample), config_, {frames}));
  limits_.add_stack(frames.size() + samples_.unwound_frames());
  samples_.end_sample(sample, time_ns);
  check_size();
}

// Returns the time since the recording began.
uint64_t RecordingAnalyzer::Impl::advance_to(uint64_t time_ns) {
  const uint64_t elapsed_ns = std::max(time_ns, header_.start_ns()) - header_.start_ns();
  limits_.check_time(elapsed_ns);
  uint64_t& duration_ns = builder_.profile().origin.duration_ns;
  duration_ns = std::max(duration_ns, elapsed_ns);
  if (std::exchange(gap_is_open_, false)) losses_.lost_spans.back().to_ns = duration_ns;
  return elapsed_ns;
}

void RecordingAnalyzer::Impl::add_row(const wire::Sample& sample, uint64_t elapsed_ns,
                                      model::StackId stack) {
  const model::ThreadId thread = processes_.thread(sample.pid(), sample.tid());
  if (header_.events(static_cast<int>(sample.event())).role() == wire::Event::ROLE_HEAP) {
    ++losses_.heap_stacks;
    return heap_->add_stack(sample.heap_stack(), stack, thread, elapsed_ns);
  }
  model::Measure& measure = builder_.profile().measures[sample.event()];
  const uint64_t weight = measure.kind == model::MeasureKind::kAlloc ? sample.alloc_bytes() : 1;
  measure.add({elapsed_ns, thread, sample.cpu(), stack, weight});
}

void RecordingAnalyzer::Impl::add_lost(const wire::Lost& lost) {
  const bool on_link = lost.cause() == wire::Lost::CAUSE_LINK_SLOW;
  (on_link ? losses_.lost_on_link : losses_.lost_in_ring) += lost.count();
  builder_.profile().lost += lost.count();
  if (!on_link || lost.first_ns() == 0 || lost.last_ns() < lost.first_ns()) return;
  builder_.profile().gaps.push_back({.from_ns = advance_to(lost.first_ns()),
                                     .to_ns = advance_to(lost.last_ns()),
                                     .count = lost.count()});
}

void RecordingAnalyzer::Impl::apply(const wire::Record& record, uint64_t time_ns) {
  limits_.add_record(record);
  take_effect(record, time_ns);
  check_size();
}

void RecordingAnalyzer::Impl::take_effect(const wire::Record& record, uint64_t time_ns) {
  if (!has_header_ && !record.has_header()) return;
  if (record.has_damage()) return add_damage(record.damage(), time_ns);
  if (keeper_ && !record.has_sample()) keeper_->on_record(record, time_ns);
  if (!has_header_) return begin(record.header());
  model::Profile& profile = builder_.profile();
  const uint64_t elapsed_ns = advance_to(time_ns);

  switch (record.kind_case()) {
    case wire::Record::kHeader:
      // Each recording numbers its own binaries, so the first's names would be lent to the second.
      throw base::Error(source_ + " holds several recordings joined together; give one at a time");
    case wire::Record::kSample:
      samples_.begin_sample(record.sample());
      add_sample(record.sample(), elapsed_ns);
      return samples_.end_sample(record.sample(), time_ns);
    case wire::Record::kJoin:
      return add_join(record.join(), elapsed_ns);
    case wire::Record::kOffCpu: {
      const wire::OffCpu& spans = record.off_cpu();
      if (waits_) waits_->add_spans(spans, processes_.thread(spans.pid(), spans.tid()));
      return;
    }
    case wire::Record::kSpans:
      return spans_.add(record.spans(), elapsed_ns, header_.has_piece());
    case wire::Record::kHeapChanges:
      if (heap_) heap_->add(record.heap_changes(), elapsed_ns);
      return;
    case wire::Record::kProcessMemory:
      if (heap_) heap_->add(record.process_memory(), elapsed_ns);
      return;
    case wire::Record::kTracks:
      return tracks_.describe(record.tracks());
    case wire::Record::kTrackReadings:
      return tracks_.add(record.track_readings(), elapsed_ns);
    case wire::Record::kMapping:
      return add_mapping(record.mapping());
    case wire::Record::kThreadName: {
      const wire::ThreadName& comm = record.thread_name();
      return resolver_.apply(stacks::CommRecord{comm.pid(), comm.tid(), comm.name(), comm.exec()});
    }
    case wire::Record::kFork: {
      const wire::Fork& fork = record.fork();
      return resolver_.apply(
          stacks::ForkRecord{fork.pid(), fork.parent_pid(), fork.tid(), fork.parent_tid()});
    }
    case wire::Record::kExit:
      if (heap_ && record.exit().tid() == record.exit().pid()) {
        heap_->note_exit(record.exit().pid(), elapsed_ns);
      }
      return resolver_.apply(
          stacks::ExitRecord{record.exit().pid(), record.exit().tid(), elapsed_ns});
    case wire::Record::kBinary:
      return add_binary(record.binary());
    case wire::Record::kBinaryContent:
      return add_content(record.binary_content());
    case wire::Record::kKernelSymbol: {
      const wire::KernelSymbol& symbol = record.kernel_symbol();
      return resolver_.apply(
          stacks::KsymbolRecord{symbol.start(), symbol.length(), symbol.name(), symbol.module()});
    }
    case wire::Record::kKernelLayout:
      return add_kernel_layout(record.kernel_layout());
    case wire::Record::kJitSymbol: {
      const wire::JitSymbol& jit = record.jit_symbol();
      return resolver_.apply(
          stacks::JitSymbolRecord{jit.pid(), jit.start(), jit.length(), jit.name(), jit.late()});
    }
    case wire::Record::kLost:
      return add_lost(record.lost());
    case wire::Record::kNotice:
      if (record.notice().code() == wire::kHostTooOldNotice) return;
      if (profile.warnings.size() >= kMaxNoticesShown) return;
      return profile.warnings.push_back(
          {record.notice().code(),
           wire::notice_without_arguments(record.notice().code(), record.notice().text())});
    case wire::Record::kTrigger:
      return triggers_.add(record.trigger(), elapsed_ns);
    case wire::Record::kCpuTime:
      if (header_.has_piece()) return;  // It is that of the whole recording.
      profile.origin.cpu_time = {record.cpu_time().sampled_ns(), record.cpu_time().kernel_ns()};
      return;
    case wire::Record::kEnd:
      losses_.has_end = true;
      end_ = record.end();
      if (profile.origin.extent == model::Extent::kWindow && !header_.has_piece() &&
          end_.reason() == wire::End::REASON_TARGET_EXITED &&
          (end_.has_exit_code() || end_.has_signal())) {
        profile.origin.extent = model::Extent::kWholeCommand;
      }
      return;
    default:  // A kind from a later release.
      return;
  }
}

model::Profile RecordingAnalyzer::Impl::finish() {
  reader_.finish();
  model::Profile& profile = builder_.profile();
  if (profile.measures.empty()) {
    throw base::Error(source_ + " is truncated or damaged at its start, so nothing in it can be " +
                      "read; copy it again, or record again");
  }
  if (keeper_) keeper_->writer().add_names(profile, resolver_, binary_ids_);
  return with_warnings(std::move(profile), false);
}

model::Profile RecordingAnalyzer::Impl::with_warnings(model::Profile profile, bool still_running) {
  losses_.damaged_bytes = reader_.damaged_bytes() + damaged_before_packing_;
  losses_.still_running = still_running;
  for (const auto& span : losses_.lost_spans) {
    profile.gaps.push_back({span.from_ns, span.to_ns.value_or(profile.origin.duration_ns),
                            model::MissingSamples::Cause::kDamage});
  }
  std::ranges::sort(profile.gaps, {}, &model::MissingSamples::from_ns);
  triggers_.complete(profile);
  if (waits_) waits_->complete(profile);
  spans_.complete(header_, profile);
  tracks_.complete(profile);
  if (!still_running) explain_command(end_, profile.warnings);
  const auto library = heap_ ? heap::disown_library(profile) : std::vector<model::ModuleId>();
  resolver_.explain_losses(config_, profile);
  resolver_.explain_names(profile);
  if (heap_) {
    heap::erase_modules(profile, library);
    // Last, or warnings would count the same blocks three times.
    heap_->complete(profile);
  }
  model::check_valid(profile);
  return profile;
}

RecordingAnalyzer::RecordingAnalyzer(std::string source, const binaries::SearchPaths& paths,
                                     FetchFromBoard fetch)
    : impl_(std::make_unique<Impl>(std::move(source), paths, std::move(fetch))) {}

RecordingAnalyzer::~RecordingAnalyzer() = default;

void RecordingAnalyzer::use_cores(size_t cores) {
  impl_->use_cores(cores);
}

void RecordingAnalyzer::use_stored(FoundAnalysis found) {
  impl_->use_stored(std::move(found));
}

void RecordingAnalyzer::keep_with(AnalysisKeeper& keeper) {
  impl_->keep_with(keeper);
}

void RecordingAnalyzer::feed(std::string_view bytes) {
  impl_->feed(bytes);
}

model::Profile RecordingAnalyzer::snapshot() const {
  return impl_->snapshot();
}

void RecordingAnalyzer::forget_through(uint64_t time_ns) {
  impl_->forget_through(time_ns);
}

model::Profile RecordingAnalyzer::finish() {
  return impl_->finish();
}

}  // namespace flame::host::flame_file
