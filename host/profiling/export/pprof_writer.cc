#include "host/profiling/export/pprof_writer.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <map>
#include <new>
#include <ostream>
#include <tuple>
#include <unordered_map>

#include "common/base/error.h"
#include "host/profiling/binaries/elf_file.h"
#include "host/profiling/import/pprof/comments.h"
#include "host/profiling/import/pprof/conventions.h"
#include "host/profiling/import/pprof/profile.pb.h"
#include "host/profiling/model/call_site.h"
#include "host/profiling/model/known_fields.h"

namespace flame::host::exporter {
namespace {

struct Column {
  std::string type;
  support::Unit unit;
  uint64_t per_weight = 1;                  // 0 counts objects instead.
  const model::Measure* measure = nullptr;  // Null for the one that is exported.
};

constexpr size_t kMostColumns = 4;

struct Layout {
  std::vector<Column> columns;  // The first is the measure's own.
  Column period;                // Its per_weight is the period.
};

// A heap profile has both what was allocated and what is in use, whichever of them is asked for.
std::vector<Column> heap_columns(const model::Profile& profile, const model::Measure& measure) {
  const model::MeasureKind other_kind = measure.kind == model::MeasureKind::kAlloc
                                            ? model::MeasureKind::kHeap
                                            : model::MeasureKind::kAlloc;
  std::vector<const model::Measure*> measures{&measure};
  const auto other = std::ranges::find(profile.measures, other_kind, &model::Measure::kind);
  if (other != profile.measures.end()) measures.push_back(&*other);
  std::vector<Column> columns;
  for (const model::Measure* each : measures) {
    const model::MeasureInfo& info = model::info_of(each->kind);
    columns.push_back({std::string(info.pprof_type), support::Unit::kBytes, 1, each});
    columns.push_back(
        {std::string(info.pprof_row_type), support::Unit::named(pprof::kCount), 0, each});
  }
  return columns;
}

// The names are those of Go's profiles, by which stores sort what they are sent.
Layout layout_of(const model::Profile& profile, const model::Measure& measure) {
  const support::Unit count = support::Unit::named(pprof::kCount);
  // By name, so that a measure that was imported again keeps its type.
  const model::MeasureInfo* known = model::find_measure_info(measure.name);
  std::string type = known ? std::string(known->pprof_type) : measure.name;
  const uint64_t tick_ns = measure.frequency_hz > 0 ? base::kNsPerSecond / measure.frequency_hz : 1;
  if (measure.unit == support::Unit::kMicroseconds || measure.unit == support::Unit::kNanoseconds) {
    if (model::samples_a_clock(measure)) type = "cpu";
    return {{{type, support::Unit::kNanoseconds, measure.unit.nanoseconds()}},
            {type, support::Unit::kNanoseconds, tick_ns}};
  }
  if (measure.unit == support::Unit::kBytes) {
    Layout layout{{{type, support::Unit::kBytes}}, {"space", support::Unit::kBytes}};
    if (!model::info_of(measure.kind).pprof_row_type.empty())
      layout.columns = heap_columns(profile, measure);
    return layout;
  }
  if (measure.unit != support::Unit::kSamples) {
    // Any other input names its counts after their event.
    const bool has_own_unit =
        profile.origin.format == model::SourceFormat::kPprof && measure.unit.name() != measure.name;
    const Column own{measure.name, has_own_unit ? measure.unit : count};
    return {{own}, own};
  }

  const Column samples{"samples", count};
  Column worth{measure.name, count, measure.period};
  if (model::samples_a_clock(measure)) worth = {"cpu", support::Unit::kNanoseconds, measure.period};
  if (model::samples_cpu_time_evenly(measure))
    worth = {"cpu", support::Unit::kNanoseconds, tick_ns};
  return worth.per_weight == 0 ? Layout{{samples}, samples} : Layout{{samples, worth}, worth};
}

std::string gzipped(const std::string& bytes) {
  constexpr int kGzipWindowBits = MAX_WBITS + 16;
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindowBits, MAX_MEM_LEVEL,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

class Encoder {
 public:
  Encoder(const model::Profile& profile, const model::Measure& measure)
      : profile_(profile), measure_(measure), layout_(layout_of(profile, measure)) {}

  std::string encode() {
    text("");
    describe();
    add_program_mapping();
    add_samples();
    std::string bytes;
    if (!file_.SerializeToString(&bytes)) {
      throw base::Error(
          "the profile exceeds pprof's limit of 2 GiB; export a part, as with --time");
    }
    return bytes;
  }

 private:
  int64_t text(std::string_view value) {
    const auto [entry, added] = strings_.try_emplace(std::string(value), strings_.size());
    if (added) file_.add_strings(entry->first);
    return entry->second;
  }

  void set(pprof::ValueType& type, const Column& column) {
    type.set_type(text(column.type));
    type.set_unit(text(column.unit.name()));
  }

  void describe() {
    for (const Column& column : layout_.columns) set(*file_.add_sample_types(), column);
    file_.set_default_sample_type(file_.sample_types(0).type());
    set(*file_.mutable_period_type(), layout_.period);
    file_.set_period(static_cast<int64_t>(layout_.period.per_weight));
    if (int64_t start_ns = 0; !__builtin_mul_overflow(profile_.origin.start_unix_s.value_or(0),
                                                      base::kNsPerSecond, &start_ns)) {
      file_.set_start_unix_ns(start_ns);
    }
    file_.set_duration_ns(static_cast<int64_t>(profile_.origin.duration_ns));
    for (const std::string& comment : pprof::comments_for(profile_, measure_)) {
      file_.add_comments(text(comment));
    }
  }

  // pprof takes the first mapping for the program.
  void add_program_mapping() {
    const auto program = std::ranges::find_if(profile_.frames, [&](const model::Frame& frame) {
      if (frame.kernel || frame.module == model::kNoModule) return false;
      const std::string& path = profile_.modules[frame.module].path;
      return !path.starts_with('[') && path.find(".so") == std::string::npos;
    });
    if (program != profile_.frames.end()) mapping_of(*program);
  }

  // A value for each column, by thread, CPU and stack.
  using Tallies = std::map<std::tuple<model::ThreadId, uint32_t, model::StackId>,
                           std::array<int64_t, kMostColumns>>;

  void tally_column(size_t index, Tallies& tallies) const {
    const Column& column = layout_.columns[index];
    const model::Measure& measure = column.measure ? *column.measure : measure_;
    int64_t sum = 0;
    for (size_t row = 0; row < measure.size(); ++row) {
      const uint64_t objects = measure.objects.empty() ? 1 : measure.objects[row];
      const uint64_t amount = column.per_weight ? measure.weight[row] : objects;
      int64_t value = 0;
      if (__builtin_mul_overflow(amount, std::max<uint64_t>(column.per_weight, 1), &value) ||
          __builtin_add_overflow(sum, value, &sum)) {
        throw base::Error("the weights add up to more than pprof's 63 bits; use -f folded");
      }
      const uint32_t cpu = measure.has_duration() ? model::kUnknownCpu : measure.cpu[row];
      // As in Go, a heap's stacks end before the allocator, which would have every byte to itself.
      const model::StackId stack =
          column.measure ? model::call_site_of(profile_, measure.stack[row]) : measure.stack[row];
      tallies[{measure.thread[row], cpu, stack}][index] += value;
    }
  }

  void add_samples() {
    const size_t columns = layout_.columns.size();
    Tallies tallies;
    for (size_t index = 0; index < columns; ++index) tally_column(index, tallies);
    for (const auto& [key, values] : tallies) {
      const auto [thread, cpu, stack] = key;
      pprof::Sample& sample = *file_.add_samples();
      for (size_t index = 0; index < columns; ++index) sample.add_values(values[index]);
      for (model::StackId rest = stack; rest != model::kEmptyStack;)
        sample.add_location_ids(pop_location(rest));
      if (stack == model::kEmptyStack) sample.add_location_ids(no_stack_location());
      if (model::has_bare_stacks(profile_)) continue;
      add_thread_labels(sample, profile_.threads[thread]);
      // As text, since pprof drops a numeric label of 0.
      if (cpu != model::kUnknownCpu) add_label(sample, pprof::kCpuLabel, std::to_string(cpu));
      if (measure_.has_duration())
        add_label(sample, "state", model::info_of(model::state_of(profile_, stack)).name);
    }
  }

  void add_label(pprof::Sample& sample, std::string_view key, std::string_view value,
                 uint32_t number = 0) {
    if (value.empty() && number == 0) return;
    pprof::Label& label = *sample.add_labels();
    label.set_key(text(key));
    label.set_text(text(value));
    label.set_number(number);
  }

  void add_thread_labels(pprof::Sample& sample, const model::Thread& thread) {
    add_label(sample, pprof::kThreadLabel, profile_.strings[thread.name]);
    add_label(sample, pprof::kProcessLabel, profile_.strings[thread.process_name]);
    add_label(sample, pprof::kPidLabel, "", thread.pid);
    add_label(sample, pprof::kTidLabel, "", thread.tid);
  }

  // Takes the leaf off the stack, and the frames that it is inlined into.
  uint64_t pop_location(model::StackId& stack) {
    std::vector<model::FrameId> frames;
    const model::Frame& leaf = profile_.frames[profile_.stacks[stack].frame];
    const auto is_at_leaf = [&](const model::Frame& frame) {
      return frame.module == leaf.module && frame.link_address == leaf.link_address &&
             frame.kernel == leaf.kernel && frame.kind != model::FunctionKind::kTruncated;
    };
    do {
      frames.push_back(profile_.stacks[stack].frame);
      stack = profile_.stacks[stack].parent;
    } while (profile_.frames[frames.back()].inlined && stack != model::kEmptyStack &&
             is_at_leaf(profile_.frames[profile_.stacks[stack].frame]));

    const auto [entry, added] = locations_.try_emplace(frames, locations_.size() + 1);
    if (!added) return entry->second;
    pprof::Location& location = *file_.add_locations();
    location.set_id(entry->second);
    location.set_address(leaf.link_address);
    for (const model::FrameId id : frames) {
      pprof::Line& line = *location.add_lines();
      const model::Frame& frame = profile_.frames[id];
      line.set_function_id(
          function_id(profile_.strings[frame.function], profile_.strings[frame.file]));
      line.set_line(frame.line);
    }
    if (leaf.module != model::kNoModule || leaf.kernel) location.set_mapping_id(cover(leaf));
    return entry->second;
  }

  uint64_t no_stack_location() {
    const auto [entry, added] = locations_.try_emplace({}, locations_.size() + 1);
    if (added) {
      pprof::Location& location = *file_.add_locations();
      location.set_id(entry->second);
      location.add_lines()->set_function_id(function_id(pprof::kNoStack, ""));
    }
    return entry->second;
  }

  // With no symbol beside the name, pprof leaves the name as it is.
  uint64_t function_id(std::string_view name, std::string_view file) {
    const auto [entry, added] =
        functions_.try_emplace({text(name), text(file)}, functions_.size() + 1);
    if (added) {
      pprof::Function& function = *file_.add_functions();
      function.set_id(entry->second);
      function.set_name(entry->first.first);
      function.set_file(entry->first.second);
    }
    return entry->second;
  }

  // Returns the id of the frame's mapping, having made it reach that far.
  uint64_t cover(const model::Frame& frame) {
    pprof::Mapping& mapping = mapping_of(frame);
    mapping.set_limit(std::max(mapping.limit(), frame.link_address + 1));
    if (frame.kind != model::FunctionKind::kUnnamed) mapping.set_has_functions(true);
    if (frame.line > 0) {
      mapping.set_has_files(true);
      mapping.set_has_lines(true);
      mapping.set_has_inlined_frames(true);
    }
    return mapping.id();
  }

  // Each binary is mapped at its link addresses, so that all processes share its locations.
  pprof::Mapping& mapping_of(const model::Frame& frame) {
    const auto [entry, added] = mappings_.try_emplace({frame.module, frame.kernel});
    if (!added) return *entry->second;
    pprof::Mapping& mapping = *(entry->second = file_.add_mappings());
    mapping.set_id(mappings_.size());
    model::Module module =
        frame.module == model::kNoModule ? model::Module{} : profile_.modules[frame.module];
    // Its addresses may be of either kind, so looking them up later could give wrong names.
    const bool is_unplaced = module.status == model::SymbolStatus::kMissing ||
                             module.status == model::SymbolStatus::kMismatched;
    if (is_unplaced && profile_.origin.format == model::SourceFormat::kPprof)
      module.build_id.clear();
    std::string file = module.path;
    if (frame.kernel && !file.starts_with(pprof::kKernelFile)) {
      file = std::string(pprof::kKernelFile) + (file == pprof::kKernelModule ? "" : file);
    }
    mapping.set_file(text(file));
    mapping.set_build_id(text(module.build_id));
    // Or pprof would take names from whatever file has that path on the workstation.
    mapping.set_has_functions(module.build_id.empty());
    if (frame.kernel || !module.files || !module.files->code) return mapping;
    const std::vector<base::LoadSegment>& segments = module.files->code->identity().segments;
    const auto code = std::ranges::find_if(segments, &base::LoadSegment::executable);
    if (code == segments.end()) return mapping;
    mapping.set_start(code->link_address);
    mapping.set_limit(code->link_address + code->file_bytes);
    mapping.set_file_offset(code->file_offset);
    return mapping;
  }

  const model::Profile& profile_;
  const model::Measure& measure_;
  Layout layout_;
  pprof::Profile file_;
  std::unordered_map<std::string, int64_t> strings_;
  std::map<std::vector<model::FrameId>, uint64_t> locations_;
  std::map<std::pair<int64_t, int64_t>, uint64_t> functions_;
  std::map<std::pair<model::ModuleId, bool>, pprof::Mapping*> mappings_;
};

}  // namespace

void write_pprof(std::ostream& out, const model::Profile& profile, const model::Measure& measure) {
  out << gzipped(Encoder(profile, measure).encode());
}

}  // namespace flame::host::exporter
