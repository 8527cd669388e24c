// Allocates heavily, for the comparison with heaptrack.
//
//   allocating messages N   parses N messages into trees of strings, keeps the newest, and replies
//   allocating bare N       N times calls malloc and free, and does nothing else
//   allocating leak N       leaks N small blocks, about a million a minute

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

namespace {

struct Node {
  std::map<std::string, std::string> fields;
  std::vector<std::unique_ptr<Node>> children;
};

std::unique_ptr<Node> parse_node(std::minstd_rand& random, int depth) {
  auto node = std::make_unique<Node>();
  for (auto fields = 1 + random() % 5; fields > 0; --fields) {
    node->fields["attribute-of-node-" + std::to_string(random() % 100)].assign(random() % 200, 'v');
  }
  for (auto children = depth < 3 ? random() % 4 : 0; children > 0; --children) {
    node->children.push_back(parse_node(random, depth + 1));
  }
  return node;
}

std::string format_node(const Node& node) {
  std::string text;
  for (const auto& [name, value] : node.fields) text += name + '=' + value + ';';
  for (const auto& child : node.children) text += '{' + format_node(*child) + '}';
  return text;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const bool is_bare = std::string(argv[1]) == "bare";
  const bool is_leaking = std::string(argv[1]) == "leak";
  std::minstd_rand random;
  std::vector<std::unique_ptr<Node>> recent(1000);
  size_t bytes = 0;
  for (long left = std::atol(argv[2]); left > 0; --left) {
    if (is_bare) {
      void* volatile block = std::malloc(16 + left % 256);
      std::free(block);
    } else if (is_leaking) {
      [[maybe_unused]] void* volatile block = std::malloc(24);
      if (left % 18 == 0) ::usleep(1000);
    } else {
      bytes += format_node(*(recent[left % recent.size()] = parse_node(random, 0))).size();
    }
  }
  std::printf("%zu\n", bytes);
}
