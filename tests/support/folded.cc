#include "tests/support/folded.h"

#include <fnmatch.h>

#include <algorithm>
#include <charconv>
#include <ostream>
#include <span>
#include <sstream>

#include "common/base/error.h"

namespace flame::test {
namespace {

using Frames = std::span<const std::string>;

constexpr size_t kPrintedStacks = 20;

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream{std::string(text)};
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

bool starts_with(Frames frames, Frames chain);

bool contains(Frames frames, Frames chain) {
  for (size_t skipped = 0; skipped <= frames.size(); ++skipped) {
    if (starts_with(frames.subspan(skipped), chain)) return true;
  }
  return false;
}

bool starts_with(Frames frames, Frames chain) {
  if (chain.empty()) return true;
  if (chain[0] == "...") return contains(frames, chain.subspan(1));
  if (frames.empty()) return false;
  // Equality first, so that "[truncated]" and "operator[]" need no escaping.
  const bool same = frames[0] == chain[0] || fnmatch(chain[0].c_str(), frames[0].c_str(), 0) == 0;
  return same && starts_with(frames.subspan(1), chain.subspan(1));
}

}  // namespace

FoldedStacks::FoldedStacks(std::string_view text) {
  for (const std::string& line : split(text, '\n')) {
    const size_t space = line.rfind(' ');
    const char* end = line.data() + line.size();
    Stack stack{split(line.substr(0, space), ';')};
    const auto parsed = std::from_chars(line.data() + (space + 1), end, stack.weight);
    if (space == std::string::npos || parsed.ec != std::errc() || parsed.ptr != end) {
      throw base::Error("not a folded stack: " + line);
    }
    stacks_.push_back(std::move(stack));
  }
}

void FoldedStacks::add(const FoldedStacks& more) {
  stacks_.insert(stacks_.end(), more.stacks_.begin(), more.stacks_.end());
}

uint64_t FoldedStacks::total() const {
  uint64_t sum = 0;
  for (const Stack& stack : stacks_) sum += stack.weight;
  return sum;
}

FoldedStacks FoldedStacks::with(std::string_view chain) const {
  return select(chain, true);
}

FoldedStacks FoldedStacks::without(std::string_view chain) const {
  return select(chain, false);
}

double FoldedStacks::percent(std::string_view chain) const {
  if (total() == 0) return 0;
  return 100.0 * static_cast<double>(with(chain).total()) / static_cast<double>(total());
}

FoldedStacks FoldedStacks::select(std::string_view chain, bool wanted) const {
  // A literal "[truncated]" would otherwise also match, as a glob, a frame of one letter.
  std::vector<std::string> patterns = split(chain, ';');
  std::replace(patterns.begin(), patterns.end(), std::string("[truncated]"),
               std::string("[[]truncated]"));
  FoldedStacks selected;
  for (const Stack& stack : stacks_) {
    if (contains(stack.frames, patterns) == wanted) selected.stacks_.push_back(stack);
  }
  return selected;
}

std::ostream& operator<<(std::ostream& stream, const FoldedStacks& folded) {
  std::vector<FoldedStacks::Stack> stacks = folded.stacks();
  std::ranges::sort(stacks, std::greater(), &FoldedStacks::Stack::weight);
  stacks.resize(std::min(stacks.size(), kPrintedStacks));
  stream << "the heaviest stacks, of a total of " << folded.total() << ":\n";
  for (auto& [frames, weight] : stacks) {
    stream << "  " << weight << ' ';
    for (auto frame = frames.begin(); frame != frames.end();) {
      const auto next = std::find_if(frame, frames.end(), [&](auto& f) { return f != *frame; });
      stream << *frame;
      if (next - frame > 1) stream << " (x" << next - frame << ')';
      stream << (next == frames.end() ? '\n' : ';');
      frame = next;
    }
  }
  return stream;
}

}  // namespace flame::test
