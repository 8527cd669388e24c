#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace flame::host::unwind {

class RuleSource;

// Executable memory of the sampled process.
struct CodeRegion {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t load_bias = 0;       // runtime address - link-time address
  RuleSource* rules = nullptr;  // Null for memory with no file behind it.
  uint32_t tag = 0;             // For the caller's use.
};

// Disjoint regions, as a balanced tree that shares its nodes with the trees it was made from. A
// copy costs a pointer, and a change one path from the root. Any thread may read its own copy.
class RegionTree {
 public:
  // The new region replaces whatever it overlaps, as mmap(MAP_FIXED) does.
  [[nodiscard]] RegionTree with(const CodeRegion& region) const;

  // Null if none holds the address. It is valid while some copy of this tree lives.
  const CodeRegion* find(uint64_t address) const {
    for (const Node* node = root_.get(); node != nullptr;) {
      if (address < node->region.start) {
        node = node->lower.get();
      } else if (address < node->region.end) {
        return &node->region;
      } else {
        node = node->higher.get();
      }
    }
    return nullptr;
  }

  bool empty() const { return root_ == nullptr; }
  uint64_t end() const { return end_; }  // Of the highest region.
  // Of two living trees, it is the same only if one is a copy of the other.
  const CodeRegion* identity() const { return empty() ? nullptr : &root_->region; }

  // Lets `complete` fill in all but the bounds of the regions that no earlier call has seen, and of
  // a few that one has. This changes every tree that shares them, so no other thread may have one.
  void complete_new(const std::function<void(CodeRegion&)>& complete) const;

  // Of all the trees in this program, since a shared node belongs to none in particular.
  static uint64_t bytes_in_use();

 private:
  struct Node;
  using Link = std::shared_ptr<Node>;
  struct Node {
    Node(Link below, const CodeRegion& own, Link above);
    Node(const Node&) = delete;
    Node& operator=(const Node&) = delete;
    ~Node();

    CodeRegion region;
    Link lower;
    Link higher;
    int height = 0;
    bool is_complete = false;  // With all under it.
  };

  static int height(const Link& tree) { return tree ? tree->height : 0; }
  static Link balanced(const Link& lower, const CodeRegion& region, const Link& higher);
  static Link joined(const Link& lower, const CodeRegion& region, const Link& higher);
  static Link part_below(const Link& tree, uint64_t address);
  static Link part_from(const Link& tree, uint64_t address);
  static Link inserted(const Link& tree, const CodeRegion& region);
  static void complete_under(const Link& tree, const std::function<void(CodeRegion&)>& complete);

  Link root_;
  uint64_t end_ = 0;
};

}  // namespace flame::host::unwind
