#include "host/profiling/import/perf_data/description.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/byte_reader.h"
#include "common/base/error.h"
#include "host/profiling/binaries/board_paths.h"
#include "host/profiling/import/perf_data/event_names.h"
#include "host/profiling/model/importer.h"
#include "host/support/text.h"

namespace flame::host::perf_data {
namespace {

// From tools/perf/util/header.h.
enum Feature : uint8_t {
  kTracingData = 1,
  kBuildIds = 2,
  kHostname = 3,
  kOsRelease = 4,
  kArch = 6,
  kCpuDescription = 8,
  kCommandLine = 11,
  kEventNames = 12,
  kStat = 19,
  kDirectoryFormat = 24,
};

struct FileHeader {
  uint64_t magic;
  uint64_t header_bytes;
  uint64_t attr_bytes;  // With the section of its ids.
  Section attrs;
  Section data;
  Section event_types;
  uint64_t features;  // The first 64 of 256 bits.
};

constexpr uint64_t kPipeHeaderBytes = 16;
constexpr uint16_t kMiscBuildIdHasSize = 1 << 15;
constexpr size_t kBuildIdBytes = 20;
// These bound what a damaged size can cost.
constexpr uint64_t kMaxSectionBytes = 32 << 20;
constexpr uint64_t kMaxHeaderBytes = 4096;
constexpr size_t kMaxIds = 1 << 21;  // Each was an open file of perf's.

std::string read_section(const support::Spool& file, Section section) {
  return file.read(section.offset, std::min(section.bytes, kMaxSectionBytes));
}

void add_event(Description& description, std::string_view attr, std::string_view ids,
               const std::string& source) {
  if (description.events.size() == model::kMaxViews) {
    throw base::Error(
        fmt::format("{} is perf.data with over {} events; copy it again, or record fewer", source,
                    model::kMaxViews));
  }
  for (base::ByteReader fields(ids);
       !fields.rest().empty() && description.event_by_id.size() < kMaxIds;) {
    description.event_by_id[fields.u64()] = description.events.size();
  }
  Event& event = description.events.emplace_back();
  attr.copy(reinterpret_cast<char*>(&event.attr), sizeof event.attr);
}

void add_build_id(Description& description, uint16_t misc, std::string_view body) {
  base::ByteReader fields(body);
  fields.u32();  // The machine's pid.
  std::string_view id = fields.bytes(kBuildIdBytes);
  const uint8_t id_bytes = fields.u32() & 0xff;
  const std::string_view path = fields.last_text();
  if ((misc & kMiscBuildIdHasSize) != 0) id = id.substr(0, id_bytes);
  id = binaries::unpadded_build_id(id);
  const int mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
  if (mode == PERF_RECORD_MISC_USER) description.build_ids[std::string(path)] = id;
  // perf names the kernel by its file, where it finds one on the board.
  if (mode == PERF_RECORD_MISC_KERNEL &&
      (path == kKernelName || path.find("vmlinux") != std::string_view::npos)) {
    description.build_ids[std::string(kKernelName)] = id;
  }
}

void read_build_ids(Description& description, base::ByteReader fields) {
  while (true) {
    const auto header = fields.take<perf_event_header>();
    const std::string_view body = fields.bytes(header.size - sizeof header);
    if (fields.overran()) return;
    add_build_id(description, header.misc, body);
  }
}

std::vector<std::string> read_command_line(base::ByteReader fields) {
  std::vector<std::string> words;
  for (uint32_t count = fields.u32(); count > 0 && !fields.overran(); --count) {
    const std::string_view word = fields.counted_text();
    if (!word.empty()) words.emplace_back(word);
  }
  return words;
}

void read_feature(Description& description, EventNames& names, uint64_t feature,
                  std::string_view bytes, const std::string& source) {
  model::Origin& origin = description.origin;
  const auto read_text = [&](std::string& text) {
    text = support::valid_utf8(base::ByteReader(bytes).counted_text());
  };
  switch (feature) {
    case kTracingData:
      return names.read_tracing_data(bytes);
    case kBuildIds:
      return read_build_ids(description, base::ByteReader(bytes));
    case kHostname:
      return read_text(origin.hostname);
    case kOsRelease:
      return read_text(origin.kernel_release);
    case kArch:
      return read_text(origin.arch);
    case kCpuDescription:
      return read_text(origin.model);
    case kCommandLine:
      description.command_line = read_command_line(base::ByteReader(bytes));
      return;
    case kEventNames:
      return names.read_descriptions(bytes);
    case kStat:
      throw base::Error(source + " holds the counts of perf stat, and no samples; use perf record");
    case kDirectoryFormat:
      throw base::Error(source +
                        " is from perf record --threads, which spreads its samples over a " +
                        "directory; record without --threads, or give the output of perf script");
    default:
      return;
  }
}

void describe_pipe(Description& description, EventNames& names, const support::Spool& file,
                   const std::string& source) {
  description.data = {kPipeHeaderBytes, file.size() - kPipeHeaderBytes};
  // perf inject puts a build id long after the mapping that needs it.
  read_records(file, description.data, Compressed::kSkip, [&](const RawRecord& record) {
    base::ByteReader fields(record.body);
    if (record.type == kHeaderAttr) {
      base::ByteReader start = fields;
      start.u32();  // The type, before the size.
      const std::string_view attr = fields.bytes(start.u32());
      if (attr.size() >= PERF_ATTR_SIZE_VER0) add_event(description, attr, fields.rest(), source);
    } else if (record.type == kHeaderFeature) {
      const uint64_t feature = fields.u64();
      // A pipe has no directory. The list ends with the first unused number, which this once was.
      if (feature != kDirectoryFormat)
        read_feature(description, names, feature, fields.rest(), source);
    } else if (record.type == kHeaderBuildId) {
      add_build_id(description, record.misc, record.body);
    } else if (record.type == kHeaderTracingData) {
      names.read_tracing_data(read_section(file, {kPipeHeaderBytes + record.end, fields.u32()}));
    } else if (record.type == kHeaderEventType) {
      names.read_event_type(record.body);
    } else if (record.type == kEventUpdate) {
      names.read_update(record.body);
    }
  });
}

void read_attrs(Description& description, const support::Spool& file, const FileHeader& header,
                const std::string& source) {
  if (header.attr_bytes < PERF_ATTR_SIZE_VER0 + sizeof(Section)) return;
  const std::string attrs = read_section(file, header.attrs);
  base::ByteReader fields(attrs);
  for (uint64_t room_bytes = kMaxIds * sizeof(uint64_t);
       fields.rest().size() >= header.attr_bytes;) {
    const std::string_view attr = fields.bytes(header.attr_bytes - sizeof(Section));
    const auto section = fields.take<Section>();
    const std::string ids = file.read(section.offset, std::min(section.bytes, room_bytes));
    room_bytes -= ids.size();
    add_event(description, attr, ids, source);
  }
}

void describe_file(Description& description, EventNames& names, const support::Spool& file,
                   const FileHeader& header, const std::string& source) {
  read_attrs(description, file, header, source);
  // perf writes the data's size, and the features after it, only as it ends.
  const uint64_t present = file.size() - std::min(header.data.offset, file.size());
  const bool has_all_data = header.data.bytes != 0 && header.data.bytes <= present;
  description.data = {header.data.offset, has_all_data ? header.data.bytes : present};
  description.is_unfinished = !has_all_data;

  const uint64_t table_offset = header.data.offset + header.data.bytes;
  const std::string table = has_all_data ? file.read(table_offset, 64 * sizeof(Section)) : "";
  base::ByteReader sections(table);
  for (int feature = 0; feature < 64; ++feature) {
    if ((header.features >> feature & 1) == 0) continue;
    const auto section = sections.take<Section>();
    if (sections.overran() || section.offset + section.bytes > file.size()) {
      description.is_unfinished = true;
    }
    read_feature(description, names, feature, read_section(file, section), source);
  }
}

// By uname's word or, in a file that has lost it, by the registers that perf asks for there.
arch::Arch arch_of(const Description& description) {
  const std::string& name = description.origin.arch;
  if (!name.empty()) return arch::arch_of_kernel(name);
  constexpr uint64_t kSveGranule = uint64_t{1} << 46;
  for (const Event& event : description.events) {
    for (const auto& [arch, info] : arch::kArchTable) {
      if ((event.attr.sample_regs_user & ~kSveGranule) == info->perf_tool_mask) return arch;
    }
  }
  return arch::Arch::kUnknown;
}

}  // namespace

void check_start(std::string_view start, const std::string& source) {
  if (start.starts_with(kBigEndianMagic)) {
    throw base::Error(source +
                      " is perf.data from a big-endian machine, which is not read; give the " +
                      "output of perf script instead");
  }
  base::ByteReader fields(start);
  fields.u64();  // The magic.
  const uint64_t header_bytes = fields.u64();
  if (!fields.overran() && (header_bytes < kPipeHeaderBytes || header_bytes > kMaxHeaderBytes)) {
    throw base::Error(source +
                      " is perf.data with a damaged header; copy it again, or record again");
  }
}

Description describe(const support::Spool& file, const std::string& source) {
  std::string start = file.read(0, sizeof(FileHeader));
  check_start(start, source);
  start.resize(sizeof(FileHeader));
  const auto header = base::ByteReader(start).take<FileHeader>();
  Description description;
  EventNames names;
  if (header.header_bytes == kPipeHeaderBytes && file.size() >= kPipeHeaderBytes) {
    describe_pipe(description, names, file, source);
  } else {
    describe_file(description, names, file, header, source);
  }
  if (description.events.empty()) {
    throw base::Error(source +
                      " is perf.data that is truncated or damaged before it names its events; " +
                      "copy it again, or record again");
  }
  if (std::ranges::all_of(description.events, &Event::is_dummy)) {
    throw base::Error(source + " was recorded with the dummy event alone, which takes no samples");
  }
  names.name(description);
  description.arch = arch_of(description);
  if (description.arch != arch::Arch::kUnknown)
    description.origin.arch = arch::arch_name(description.arch);
  description.origin.format = model::SourceFormat::kPerfData;
  return description;
}

}  // namespace flame::host::perf_data
