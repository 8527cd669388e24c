#include "host/board/cpuinfo.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>
#include <utility>

#include "common/base/error.h"
#include "common/base/strings.h"
#include "host/support/text.h"
#include "host/support/words.h"

namespace flame::host::board {
namespace {

// Only /proc/cpuinfo prints these.
constexpr std::string_view kOwnKeys =
    "hart isa mmu uarch mvendorid marchid mimpid cpuimplementer cpuarchitecture cpuvariant cpupart "
    "cpurevision cpuicache cpudcache cpul2cache cputlb cpucacheline cpuvector vectorversion";
// These could as well be lscpu's or a benchmark's, so they count only inside an entry.
constexpr std::string_view kCommonKeys =
    "modelname features flags vendorid cpumhz cachesize clflushsize freq cpufreq icache dcache "
    "l2cache tlb cacheline";
// No terminal wraps a shorter line.
constexpr size_t kNarrowestWrap = 60;
// The longest, an x86's flags, is under 3 KiB.
constexpr size_t kMaxFieldBytes = 16 << 10;
// Linux has 8,192 CPUs at most, and a log may repeat a dump.
constexpr size_t kMaxEntries = 65'536;
// The kernels that print one description for all ran on no board with more.
constexpr size_t kMaxSharingCpus = 256;

bool has_word(std::string_view words, std::string_view word) {
  return std::ranges::count(base::split(words, " "), word) != 0;
}

std::optional<uint64_t> parse_number(std::string_view text) {
  return text.starts_with("0x") ? support::whole_number(text.substr(2), 16)
                                : support::whole_number(text);
}

bool is_word_character(unsigned char c) {
  return std::isalnum(c) != 0 || c == '_' || c == ' ' || c == '-';
}

// The length of what a web page has for a blank, if that opens `text`.
size_t blank_length(std::string_view text) {
  for (const std::string_view blank :
       {"\u00a0", "\u2007", "\u2009", "\u202f", "\u3000", "\u200b", "\ufeff", "\ufffd"}) {
    if (text.front() == blank.front() && text.starts_with(blank)) return blank.size();
  }
  return 0;
}

// Single spaces, and none of what a terminal, an editor or a mail program adds to a line.
std::string cleaned(std::string_view raw) {
  std::string text = support::valid_utf8(raw);
  std::erase(text, '\0');  // Serial consoles pad with it.
  std::string line;
  for (std::string_view rest = text; !rest.empty();) {
    size_t length = blank_length(rest);
    if (rest.starts_with("\x1b[")) {
      length = std::min(rest.find_first_not_of("0123456789;?", 2), rest.size() - 1);
      if (static_cast<unsigned char>(rest[length]) < 0x80) ++length;
    } else {
      line += length > 0 ? ' ' : rest.front();
    }
    rest.remove_prefix(std::max<size_t>(length, 1));
  }
  line.erase(0, line.find_first_not_of("> \t"));
  if (line.starts_with('[')) line.erase(0, line.find(']') + 1);  // A serial log's time stamp.
  return fmt::format("{}", fmt::join(base::split(line, " \t"), " "));
}

// Empty unless the line has the form "key : value".
std::string key_of(std::string_view line) {
  const std::string_view name = line.substr(0, line.find(':'));
  if (name.size() == line.size() || !std::ranges::all_of(name, is_word_character)) return "";
  std::string key = support::ascii_lower(name);
  std::erase_if(key, [](unsigned char c) { return std::isalnum(c) == 0; });
  return key;
}

// The value of "Processor", with a capital: "ARMv7 Processor rev 2 (v7l)", "AArch64 Processor rev 4
// (aarch64)", "Feroceon 88FR131 rev 1 (v5l)".
bool is_arm_heading(std::string_view name) {
  return name.starts_with("armv") || name.starts_with("aarch64") ||
         (name.find(" rev ") != std::string_view::npos &&
          name.find("(v") != std::string_view::npos);
}

class Parser {
 public:
  explicit Parser(const std::string& source) : source_(source) {}

  void read_line(std::string_view raw) {
    const std::string line = cleaned(raw);
    if (line.empty()) return;
    const std::string key = key_of(line);
    const std::string wrapped = std::exchange(wrapped_key_, "");
    if (!key.empty()) {
      read_field(key,
                 std::string(base::trimmed(std::string_view(line).substr(line.find(':') + 1))));
    } else if (!wrapped.empty() && std::ranges::all_of(line, is_word_character)) {
      std::string& value = entries_.back().fields[wrapped];
      value += (wrapped == "isa" ? "" : " ") + support::ascii_lower(line);
      check_limit(value.size(), kMaxFieldBytes, "bytes in one field");
      wrapped_key_ = wrapped;
    } else {
      inside_ = false;
    }
    if (raw.size() < kNarrowestWrap) wrapped_key_.clear();
  }

  Cpuinfo finish() {
    if (has_arm_heading_) share_last_entry();
    std::erase_if(entries_, [](const CpuinfoEntry& entry) { return entry.fields.empty(); });
    if (entries_.empty()) return {};
    // A lone hart of a higher number is the end of a later kernel's dump.
    if (is_by_harts_ && entries_.size() > 1) stray_key_.clear();
    if (!stray_key_.empty() && entries_.front().id != 0) {
      throw base::Error(fmt::format(
          "{} has a cpuinfo whose beginning is missing: \"{}\" comes before any \"processor\" "
          "line; copy all that `cat /proc/cpuinfo` prints",
          source_, stray_key_));
    }
    std::ranges::stable_sort(entries_, {}, &CpuinfoEntry::id);
    Cpuinfo cpuinfo{.model = model_.empty() ? hardware_ : model_};
    for (CpuinfoEntry& entry : entries_) {
      if (cpuinfo.processors.empty() || cpuinfo.processors.back().id != entry.id) {
        cpuinfo.processors.push_back(std::move(entry));
      } else {
        merge_repeat(cpuinfo.processors.back(), entry);
      }
    }
    return cpuinfo;
  }

 private:
  void check_limit(size_t count, size_t limit, std::string_view what) const {
    if (count <= limit) return;
    throw base::Error(
        fmt::format("{} has a cpuinfo with over {} {}, which is implausible; copy only what `cat "
                    "/proc/cpuinfo` prints",
                    source_, limit, what));
  }

  void read_field(const std::string& key, const std::string& value) {
    if (key == "processor" || (key == "processorname" && !parse_number(value))) {
      // So the first hart was only the middle of an entry.
      if (parse_number(value) && std::exchange(is_by_harts_, false)) entries_.clear();
      return begin_entry(value);
    }
    if (key == "hart" && (is_by_harts_ || (entries_.empty() && stray_key_.empty()))) {
      is_by_harts_ = true;
      stray_key_ = key;
      return begin_entry(value);
    }
    if (has_word(kOwnKeys, key)) {
      inside_ = !entries_.empty();
      if (!inside_ && stray_key_.empty()) stray_key_ = key;
    } else if (!has_word(kCommonKeys, key)) {
      if (inside_ && key == "model" && !parse_number(value)) model_ = value;
      if (inside_ && key == "hardware") hardware_ = value;
      return;
    }
    if (!inside_ || value.empty()) return;
    check_limit(value.size(), kMaxFieldBytes, "bytes in one field");
    const bool is_new =
        entries_.back()
            .fields.emplace(key, key == "modelname" ? value : support::ascii_lower(value))
            .second;
    if (is_new && has_word("isa features flags", key)) wrapped_key_ = key;
  }

  void begin_entry(const std::string& value) {
    if (const auto id = parse_number(value)) {
      inside_ = *id <= UINT32_MAX;
      if (!inside_) return;
      if (!is_numbered_ && !entries_.empty() && entries_.back().fields.empty()) entries_.pop_back();
      entries_.push_back({.id = static_cast<uint32_t>(*id)});
      is_numbered_ = true;
    } else if (is_arm_heading(support::ascii_lower(value))) {
      // It may stand above, in or below the numbered entries. Only without them is it one itself.
      inside_ = has_arm_heading_ = true;
      if (!is_numbered_) entries_.emplace_back();
    }
    check_limit(entries_.size(), kMaxEntries, "entries");
  }

  // Arm kernels before 3.8 print the heading, then the CPUs, then one description for them all.
  void share_last_entry() {
    if (entries_.empty() || !entries_.front().fields.empty()) return;
    std::set<uint32_t> sharing;
    for (CpuinfoEntry& entry : entries_) {
      if (!entry.fields.empty() || !sharing.insert(entry.id).second) continue;
      check_limit(sharing.size(), kMaxSharingCpus, "CPUs that share one entry");
      entry.fields = entries_.back().fields;
    }
  }

  // A log may hold the same dump twice.
  void merge_repeat(CpuinfoEntry& first, const CpuinfoEntry& repeat) const {
    const auto is_shared = [&](const auto& field) { return first.fields.contains(field.first); };
    bool agrees = std::ranges::any_of(repeat.fields, is_shared);
    for (const auto& [key, value] : repeat.fields) {
      agrees &= first.fields.emplace(key, value).first->second == value || key == "cpumhz";
    }
    if (agrees) return;
    throw base::Error(fmt::format(
        "{} has two different cpuinfo entries for CPU {}; keep one board's dump in a file", source_,
        first.id));
  }

  const std::string& source_;
  std::vector<CpuinfoEntry> entries_;
  std::string model_;
  std::string hardware_;
  std::string stray_key_;
  std::string wrapped_key_;   // The field that the next line may continue.
  bool inside_ = false;       // No foreign line has come since the last that was surely a dump's.
  bool is_numbered_ = false;  // The last entry began with a number.
  bool has_arm_heading_ = false;
  bool is_by_harts_ = false;  // Early RISC-V kernels print no "processor" lines.
};

}  // namespace

const std::string& CpuinfoEntry::operator[](std::string_view key) const {
  static const std::string absent;
  const auto field = fields.find(key);
  return field == fields.end() ? absent : field->second;
}

std::optional<uint64_t> CpuinfoEntry::number(std::string_view key) const {
  return parse_number((*this)[key]);
}

bool CpuinfoEntry::lists(std::string_view key, std::string_view word) const {
  return has_word((*this)[key], word);
}

Cpuinfo parse_cpuinfo(std::string_view text, const std::string& source) {
  Parser parser(source);
  for (const std::string_view line : base::split(text, "\r\n")) parser.read_line(line);
  return parser.finish();
}

}  // namespace flame::host::board
