#include "host/profiling/import/flame/analysis_tables.h"

#include <algorithm>
#include <numeric>

#include "host/profiling/model/profile.h"
#include "proto/analysis.pb.h"

namespace flame::host::flame_file {
namespace {

using Column = google::protobuf::RepeatedField<uint32_t>;

bool all_below(const Column& indexes, int limit) {
  return std::ranges::all_of(indexes, [&](int64_t index) { return index < limit; });
}

bool all_equal(std::initializer_list<int> sizes) {
  return std::min(sizes) == std::max(sizes);
}

int64_t sum_of(const Column& counts) {
  return std::accumulate(counts.begin(), counts.end(), int64_t{0});
}

bool has_sound_columns(const wire::Analysis& a) {
  const auto has_sound_names = [&](const wire::AnalyzedFunction& function) {
    return int64_t{std::max({function.name(), function.parameters(), function.file()})} <
           a.strings_size();
  };
  const int frames = a.frame_function_size();
  return std::ranges::all_of(a.functions(), has_sound_names) &&
         all_equal({frames, a.frame_file_size(), a.frame_line_size(), a.frame_inlined_in_size()}) &&
         all_below(a.frame_function(), a.functions_size()) &&
         all_below(a.frame_file(), a.strings_size()) &&
         all_equal(
             {a.location_binary_size(), a.location_address_size(), a.location_frame_size()}) &&
         all_below(a.location_binary(), a.binaries_size()) &&
         all_below(a.location_frame(), frames) &&
         all_below(a.node_location(), a.location_frame_size()) &&
         all_equal({a.stack_base_node_size(), a.stack_new_nodes_size(), a.stack_truncation_size(),
                    a.stack_guessed_size()}) &&
         sum_of(a.stack_new_nodes()) == a.node_location_size() &&
         all_equal({a.kernel_address_size(), a.kernel_symbol_size(), a.kernel_link_address_size(),
                    a.kernel_frame_size()}) &&
         all_below(a.kernel_symbol(), a.strings_size()) && all_below(a.kernel_frame(), frames) &&
         a.packet_checksum_size() == a.packet_samples_size() &&
         sum_of(a.packet_samples()) == a.sample_stack_size();
}

// Every parent comes before its child, and no chain is deeper than a profile allows.
bool has_sound_chains(const wire::Analysis& analysis) {
  // Compilers stop inlining at a few hundred.
  constexpr uint32_t kMaxInlineDepth = 4096;
  std::vector<uint32_t> frame_depths;
  for (const uint32_t back : analysis.frame_inlined_in()) {
    if (back > frame_depths.size()) return false;
    frame_depths.push_back(1 + (back == 0 ? 0 : frame_depths[frame_depths.size() - back]));
    if (frame_depths.back() > kMaxInlineDepth) return false;
  }
  std::vector<uint32_t> node_depths(kFirstNode);
  auto location = analysis.node_location().begin();
  for (int stack = 0; stack < analysis.stack_base_node_size(); ++stack) {
    if (analysis.stack_base_node(stack) >= node_depths.size()) return false;
    uint32_t depth = node_depths[analysis.stack_base_node(stack)];
    for (uint32_t left = analysis.stack_new_nodes(stack); left > 0; --left) {
      depth += frame_depths[analysis.location_frame(static_cast<int>(*location++))];
      if (depth > model::kMaxStackDepth) return false;
      node_depths.push_back(depth);
    }
  }
  return true;
}

}  // namespace

bool is_consistent(const wire::Analysis& analysis) {
  return has_sound_columns(analysis) && has_sound_chains(analysis);
}

StackTree::StackTree(const wire::Analysis& analysis)
    : follows_base_(kFirstNode + analysis.node_location_size()) {
  for (int index = 0; index < analysis.stack_base_node_size(); ++index) {
    const NodeId base = analysis.stack_base_node(index);
    const NodeId first = stacks_.back().end;
    const NodeId end = first + analysis.stack_new_nodes(index);
    Stack stack{base, end, end > first ? end - 1 : base, base, end > first ? first : base};
    if (base >= kFirstNode) {
      stack.root = owner(base).root;
      stack.outermost = owner(base).outermost;
    }
    if (end > first) follows_base_[first] = true;
    stacks_.push_back(stack);
  }
}

const StackTree::Stack& StackTree::owner(NodeId node) const {
  return *std::ranges::upper_bound(stacks_, node, {}, &Stack::end);
}

}  // namespace flame::host::flame_file
