#include "host/profiling/unwind/region_tree.h"

#include <algorithm>
#include <atomic>

namespace flame::host::unwind {
namespace {

// A shared pointer's counts, and the allocator's header.
constexpr uint64_t kNodeOverheadBytes = 32;

std::atomic<uint64_t> living_region_nodes;

}  // namespace

RegionTree::Node::Node(Link below, const CodeRegion& own, Link above)
    : region(own),
      lower(std::move(below)),
      higher(std::move(above)),
      height(1 + std::max(RegionTree::height(lower), RegionTree::height(higher))) {
  living_region_nodes.fetch_add(1, std::memory_order_relaxed);
}

RegionTree::Node::~Node() {
  living_region_nodes.fetch_sub(1, std::memory_order_relaxed);
}

uint64_t RegionTree::bytes_in_use() {
  return living_region_nodes.load(std::memory_order_relaxed) * (sizeof(Node) + kNodeOverheadBytes);
}

// An AVL tree's rotations, for sides whose heights differ by at most two.
RegionTree::Link RegionTree::balanced(const Link& lower, const CodeRegion& region,
                                      const Link& higher) {
  const auto node = [](const Link& below, const CodeRegion& own, const Link& above) {
    return std::make_shared<Node>(below, own, above);
  };
  if (height(lower) > height(higher) + 1) {
    const Link& inner = lower->higher;
    if (height(lower->lower) >= height(inner)) {
      return node(lower->lower, lower->region, node(inner, region, higher));
    }
    return node(node(lower->lower, lower->region, inner->lower), inner->region,
                node(inner->higher, region, higher));
  }
  if (height(higher) > height(lower) + 1) {
    const Link& inner = higher->lower;
    if (height(higher->higher) >= height(inner)) {
      return node(node(lower, region, inner), higher->region, higher->higher);
    }
    return node(node(lower, region, inner->lower), inner->region,
                node(inner->higher, higher->region, higher->higher));
  }
  return node(lower, region, higher);
}

// For sides of any heights.
RegionTree::Link RegionTree::joined(const Link& lower, const CodeRegion& region,
                                    const Link& higher) {
  if (height(lower) > height(higher) + 2) {
    return balanced(lower->lower, lower->region, joined(lower->higher, region, higher));
  }
  if (height(higher) > height(lower) + 2) {
    return balanced(joined(lower, region, higher->lower), higher->region, higher->higher);
  }
  return balanced(lower, region, higher);
}

RegionTree::Link RegionTree::part_below(const Link& tree, uint64_t address) {
  if (!tree) return nullptr;
  CodeRegion region = tree->region;
  if (region.start >= address) return part_below(tree->lower, address);
  const Link higher = part_below(tree->higher, address);
  if (higher == tree->higher && region.end <= address) return tree;
  region.end = std::min(region.end, address);
  return joined(tree->lower, region, higher);
}

RegionTree::Link RegionTree::part_from(const Link& tree, uint64_t address) {
  if (!tree) return nullptr;
  CodeRegion region = tree->region;
  if (region.end <= address) return part_from(tree->higher, address);
  const Link lower = part_from(tree->lower, address);
  if (lower == tree->lower && region.start >= address) return tree;
  region.start = std::max(region.start, address);
  return joined(lower, region, tree->higher);
}

RegionTree::Link RegionTree::inserted(const Link& tree, const CodeRegion& region) {
  if (tree && region.end <= tree->region.start) {
    return joined(inserted(tree->lower, region), tree->region, tree->higher);
  }
  if (tree && region.start >= tree->region.end) {
    return joined(tree->lower, tree->region, inserted(tree->higher, region));
  }
  return joined(part_below(tree, region.start), region, part_from(tree, region.end));
}

void RegionTree::complete_under(const Link& tree,
                                const std::function<void(CodeRegion&)>& complete) {
  if (!tree || tree->is_complete) return;
  complete_under(tree->lower, complete);
  complete(tree->region);
  complete_under(tree->higher, complete);
  tree->is_complete = true;
}

RegionTree RegionTree::with(const CodeRegion& region) const {
  if (region.start >= region.end) return *this;
  RegionTree changed;
  changed.root_ = inserted(root_, region);
  changed.end_ = std::max(end_, region.end);
  return changed;
}

void RegionTree::complete_new(const std::function<void(CodeRegion&)>& complete) const {
  complete_under(root_, complete);
}

}  // namespace flame::host::unwind
