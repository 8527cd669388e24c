#include "host/formats/folded.h"

#include <algorithm>
#include <map>
#include <ostream>

#include "host/profile/bare_stacks.h"
#include "host/support/text.h"

namespace flame {
namespace {

std::string folded_name(const std::string& text) {
  std::string name = text.empty() ? "[unknown]" : printable(text);
  std::ranges::replace(name, ';', ':');
  return name;
}

std::vector<std::string> frame_names(const Profile& profile) {
  std::vector<std::string> names;
  names.reserve(profile.frames.size());
  for (const Frame& frame : profile.frames) {
    names.push_back(folded_name(profile.strings[frame.function]) + (frame.kernel ? "_[k]" : ""));
  }
  return names;
}

}  // namespace

void write_folded(std::ostream& out, const Profile& profile, const Measure& measure) {
  std::map<std::pair<StringId, StackId>, uint64_t> by_stack;
  for (size_t i = 0; i < measure.size(); ++i) {
    by_stack[{profile.threads[measure.thread[i]].name, measure.stack[i]}] += measure.weight[i];
  }

  const std::vector<std::string> names = frame_names(profile);
  std::map<std::string, uint64_t> by_text;
  std::vector<FrameId> path;
  for (const auto& [key, weight] : by_stack) {
    const auto [comm, leaf] = key;
    path.clear();
    for (StackId stack = leaf; stack != kEmptyStack; stack = profile.stacks[stack].parent) {
      path.push_back(profile.stacks[stack].frame);
    }
    std::string text = has_bare_stacks(profile) ? "" : folded_name(profile.strings[comm]);
    std::reverse(path.begin(), path.end());
    for (const FrameId frame : path) {
      text.append(text.empty() ? "" : ";").append(names[frame]);
    }
    by_text[std::move(text)] += weight;
  }

  for (const auto& [text, weight] : by_text) out << text << ' ' << weight << '\n';
}

}  // namespace flame
