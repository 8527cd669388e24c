#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

namespace flame::test {

// Folded stacks, read without the product's own code so that they can judge it.
//
// A chain is frames joined by ';', caller first, and matches wherever they stand next to each other
// in a stack, the comm included. Each frame is a glob, and "..." stands for any number of frames:
// "main;parse", "main;...;compare", "*_[[]k]".
class FoldedStacks {
 public:
  struct Stack {
    std::vector<std::string> frames;  // the comm first
    uint64_t weight = 0;
  };

  // Throws flame::Error on a line that is not "frames WEIGHT".
  explicit FoldedStacks(std::string_view text = {});

  const std::vector<Stack>& stacks() const { return stacks_; }
  void add(const FoldedStacks& more);
  uint64_t total() const;
  FoldedStacks with(std::string_view chain) const;
  FoldedStacks without(std::string_view chain) const;
  // 0 to 100, and 0 when there are no stacks.
  double percent(std::string_view chain) const;

 private:
  FoldedStacks select(std::string_view chain, bool wanted) const;

  std::vector<Stack> stacks_;
};

// Prints the heaviest stacks, for a failure's message.
std::ostream& operator<<(std::ostream& stream, const FoldedStacks& folded);

}  // namespace flame::test
