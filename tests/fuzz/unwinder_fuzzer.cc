// An input is an ELF image, as a board could send it, whose last bytes are also read as the
// registers and stacks of samples. So the code, the unwind tables and the debug data all vary.

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "common/base/error.h"
#include "host/profiling/binaries/packed_sections.h"
#include "host/profiling/symbolize/symbolizer.h"
#include "host/profiling/unwind/rule_cache.h"

namespace flame {
namespace {

constexpr size_t kSamples = 4;
constexpr size_t kRegisters = 33;
constexpr size_t kStackWords = 64;
constexpr size_t kChainWords = 8;
constexpr uint64_t kStack = 0x7ef00000;
constexpr uint64_t kLoadBias = 0x10000;

void require(bool holds) {
  if (!holds) std::abort();
}

// Random words would lead nowhere, so most become addresses in the code or on the stack.
class Words {
 public:
  Words(std::string_view bytes, const host::unwind::CodeRegion& code) : rest_(bytes), code_(code) {}

  uint64_t take(size_t bytes) {
    bytes = std::min(bytes, rest_.size());
    uint64_t value = 0;
    std::memcpy(&value, rest_.data() + rest_.size() - bytes, bytes);
    rest_.remove_suffix(bytes);
    return value;
  }

  uint64_t in_code() { return code_.start + take(2) % (code_.end - code_.start); }

  uint64_t next() {
    const uint64_t kind = take(1);
    if (kind < 128) return in_code();
    return kind < 240 ? kStack + 4 * (kind - 128) : take(8);
  }

  std::string next(size_t count, size_t word_bytes) {
    std::string bytes;
    for (; count > 0; --count) {
      const uint64_t word = next();
      bytes.append(reinterpret_cast<const char*>(&word), word_bytes);
    }
    return bytes;
  }

 private:
  std::string_view rest_;
  const host::unwind::CodeRegion& code_;
};

void check(const std::vector<host::unwind::UnwoundFrame>& frames, host::unwind::StackEnd end) {
  require(frames.size() <= host::unwind::kMaxUnwoundFrames);
  require(frames.empty() == (end == host::unwind::StackEnd::kNoRegisters));
  for (size_t i = 0; i < frames.size(); ++i) {
    require((frames[i].found_by == host::unwind::FoundBy::kSample) == (i == 0));
    require(i == 0 || frames[i].region != nullptr);
  }
}

void unwind_one(arch::Arch arch, Words& words, const host::unwind::CodeRegion& code,
                host::symbolize::Symbolizer& symbolizer) {
  std::string registers = words.next(kRegisters, sizeof(uint64_t));
  const arch::ArchInfo& info = arch::arch_info(arch);
  const auto regions = host::unwind::RegionTree().with(code);
  const uint64_t address = words.in_code();
  std::memcpy(&registers[8 * info.perf_number(arch::kRegPc)], &address, sizeof address);
  if (words.take(1) < 240)
    std::memcpy(&registers[8 * info.perf_number(info.sp)], &kStack, sizeof kStack);
  const std::string stack = words.next(kStackWords, info.word_bytes);
  const host::unwind::StackPiece outer[] = {{kStack + stack.size() + 4, stack},
                                            {UINT64_MAX - 8, stack}};
  const host::unwind::UserState state{words.take(1) < 240 ? UINT64_MAX : words.take(8), registers,
                                      stack, outer, static_cast<uint32_t>(words.take(1))};
  std::vector<uint64_t> chain(kChainWords);
  for (uint64_t& word : chain) word = words.next();

  std::vector<host::unwind::UnwoundFrame> frames;
  check(frames, host::unwind::repair_callchain(arch, chain, state, regions, frames));
  const host::unwind::StackEnd end = host::unwind::unwind(arch, state, regions, frames);
  check(frames, end);

  // A reading thread, with only the rules that are known by now, must agree or give up.
  std::vector<host::unwind::UnwoundFrame> again;
  if (host::unwind::RuleCache().unwind_to_root(arch, state, regions, again)) {
    require(end == host::unwind::StackEnd::kRoot);
    require(std::ranges::equal(frames, again, {}, &host::unwind::UnwoundFrame::lookup_address,
                               &host::unwind::UnwoundFrame::lookup_address));
  }
  require(host::unwind::function_start(*code.rules, address - kLoadBias).value_or(0) <=
          address - kLoadBias);

  frames.resize(std::min(frames.size(), kChainWords));
  for (const host::unwind::UnwoundFrame& frame : frames) {
    for (const host::symbolize::SourceFrame& source :
         symbolizer.symbolize(frame.lookup_address - kLoadBias)) {
      require(!source.function.empty());
    }
  }
}

void explore(std::string_view input) {
  const std::shared_ptr<host::binaries::ElfFile> file =
      host::binaries::ElfFile::from_memory(std::string(input), "input");
  const base::ElfIdentity& identity = file->identity();
  const auto text = std::ranges::find(identity.segments, true, &base::LoadSegment::executable);
  if (text == identity.segments.end()) return;
  host::binaries::BinaryFiles files{file->has_code() ? file : nullptr, {file}};
  if (auto mini = host::binaries::open_mini_debug_info(*file)) files.all.push_back(std::move(mini));

  host::unwind::RuleSource rules(identity.arch, [&] { return files; });
  const uint64_t start = text->link_address + kLoadBias;
  const host::unwind::CodeRegion code{start, start + text->file_bytes, kLoadBias, &rules};
  if (code.end <= code.start) return;
  host::symbolize::Symbolizer symbolizer(files);
  Words words(input, code);
  for (size_t i = 0; i < kSamples; ++i) unwind_one(identity.arch, words, code, symbolizer);
}

}  // namespace
}  // namespace flame

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  flame::explore({reinterpret_cast<const char*>(data), size});
  return 0;
} catch (const flame::base::Error&) {
  return 0;
}
