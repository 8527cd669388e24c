#include "tests/end_to_end/stand_alone.h"

#include "common/base/error.h"

namespace flame::test {

void StandAlone::SetUp() {
  shell("S='" + source_path("tests/workloads") + R"('; mkdir build
    gcc -O2 -g -shared -fPIC -o build/libplugin.so "$S/plugin.c"
    gcc -O2 -g -DPLUGIN_IS_LINKED -o build/app "$S/shares.c" -Lbuild -lplugin -Wl,-rpath,'$ORIGIN'
    strip -o app build/app; strip -o libplugin.so build/libplugin.so)");
}

void StandAlone::shell(const std::string& script) const {
  output_of({"sh", "-ec", script}, user.options());
}

RunResult StandAlone::flamehost(const Arguments& arguments, const RunOptions& options) const {
  RunResult result = user.flamehost(arguments, options);
  if (result.status != 0) throw base::Error("flamehost " + arguments[0] + " failed: " + result.err);
  return result;
}

void StandAlone::connect(Arguments flags, const std::string& output) const {
  flags.insert(flags.begin(), {"connect", "local", "-F", "999", "-o", output});
  flags.insert(flags.end(), {"--", user.home() / "app", "0.4"});
  flamehost(flags);
}

void StandAlone::record_on_board(Arguments flags, const std::string& output) const {
  flags.insert(flags.begin(), {flameagent_path(), "record", "-F", "999", "-o", output});
  flags.insert(flags.end(), {"--", user.home() / "app", "0.4"});
  output_of(flags, user.options());
}

void StandAlone::leave_only_recordings() const {
  shell("rm -rf app libplugin.so build cache");
}

std::string StandAlone::exported(const std::string& input, Arguments more) const {
  more.insert(more.begin(), {"export", input});
  return flamehost(more).out;
}

FoldedStacks StandAlone::folded(const std::string& input, const Arguments& more) const {
  return FoldedStacks(exported(input, more));
}

std::vector<PacketPlace> packets_of(const std::string& file, wire::PacketKind kind) {
  wire::PacketSplitter splitter("the file");
  splitter.feed(file);
  std::vector<PacketPlace> places;
  size_t at = wire::kPreambleBytes;
  while (const std::optional<wire::Packet> packet = splitter.next()) {
    if (packet->kind == kind) places.push_back({at, at + packet->whole.size()});
    at += packet->whole.size();
  }
  return places;
}

}  // namespace flame::test
