#include <algorithm>
#include <cstdio>

#include "agent/bench/board_claim.h"
#include "agent/bench/runner.h"
#include "agent/cli/bench_table.h"
#include "agent/cli/commands.h"
#include "agent/os/system.h"
#include "agent/probes/registry.h"
#include "common/base/error.h"
#include "common/base/strings.h"
#include "common/wire/packet.h"
#include "common/wire/recording_file.h"

namespace flame::agent::cli {
namespace {

enum { kProbes = kFirstLongFlag, kQuick, kFirstSetting };

struct BenchFlags {
  wire::StartBench request;
  std::string output;
  bool force = false;
};

BenchFlags parse_bench_flags(int argc, char** argv) {
  BenchFlags flags;
  const auto take = [&](int flag, const char* value) {
    if (flag == 'o') flags.output = value;
    if (flag == 'f') flags.force = true;
    if (flag == kQuick) flags.request.set_quick(true);
    if (flag >= kFirstSetting)
      flame::probes::add_setting(flags.request,
                                 flame::probes::setting_flags()[flag - kFirstSetting], value);
    if (flag != kProbes) return;
    const std::vector<std::string_view> names = base::split(value, ",");
    if (names.empty()) throw base::UsageError("--probes takes names, such as dhrystone,coremark");
    for (const std::string_view name : names) flags.request.add_probes(std::string(name));
  };
  std::vector<option> options = {{"probes", required_argument, nullptr, kProbes},
                                 {"quick", no_argument, nullptr, kQuick},
                                 {"output", required_argument, nullptr, 'o'},
                                 {"force", no_argument, nullptr, 'f'}};
  for (int next = kFirstSetting;
       const flame::probes::SettingFlag& setting : flame::probes::setting_flags()) {
    options.push_back({setting.name, required_argument, nullptr, next++});
  }
  const auto words = parse_flags(argc, argv, "o:f", options, take);
  if (!words.empty())
    throw base::UsageError("unexpected " + words[0] + "; name probes with --probes A,B");
  if (flags.output == "-")
    throw base::UsageError("-o takes a file; for a pipe, use -o /dev/stdout");
  if (flags.output.empty()) flags.output = wire::dated_file_name(".bench");
  return flags;
}

class ConsoleSink : public bench::BenchSink {
 public:
  ConsoleSink(const std::string& path, bool force) : file_(path, force) {
    if (!file_.earlier_moved_to().empty()) {
      os::log_line("the earlier " + path + " is now " + file_.earlier_moved_to());
    }
  }

  void on_record(const wire::BenchRecord& record) override {
    if (record.has_header()) header_ = record.header();
    if (record.has_result()) results_.push_back(record.result());
    if (!saved_) return;
    // A full disk must not cost the results: the table still shows them.
    try {
      file_.append(wire::bench_packet(record.SerializeAsString()));
      file_.sync();  // Now, and not during the next probe.
    } catch (const base::Error& error) {
      os::log_line(error.what());
      saved_ = false;
    }
  }
  void on_progress(const wire::BenchProgress& progress) override {
    if (std::exchange(step_, progress.step()) == progress.step()) return;
    os::log_line("[" + std::to_string(progress.steps_done() + 1) + "/" +
                 std::to_string(progress.steps()) + "] " + step_);
  }

  std::string table() const { return bench_table(header_, results_); }
  bool all_valid() const { return std::ranges::all_of(results_, is_valid); }
  bool saved() const { return saved_; }

 private:
  wire::RecordingFile file_;
  bool saved_ = true;
  wire::BenchHeader header_;
  std::vector<wire::ProbeResult> results_;
  std::string step_;
};

}  // namespace

int bench_command(int argc, char** argv) {
  const BenchFlags flags = parse_bench_flags(argc, argv);
  const std::vector<probes::Probe> probes = probes::choose_probes(flags.request);
  const bench::BenchContext context{flags.request.quick(),
                                    flame::probes::parse_probe_settings(flags.request)};
  wire::check_can_create(flags.output);
  const bench::BoardClaim claim("`flameagent bench`, process " + std::to_string(::getpid()));
  static std::atomic<bool> stop = false;
  on_termination([](int) { stop = true; });

  ConsoleSink sink(flags.output, flags.force);
  const wire::BenchRecord end = bench::run_bench(probes, context, stop, sink);
  sink.on_record(end);
  std::FILE* const out = wire::is_standard_output(flags.output) ? stderr : stdout;
  const bool printed = std::fputs(sink.table().c_str(), out) >= 0 && std::fflush(out) == 0;
  if (!printed) os::log_line(base::errno_error("cannot write to standard output").what());
  if (end.end().interrupted()) os::log_line("interrupted; what had finished is kept");
  if (!sink.saved()) throw base::Error(flags.output + " is incomplete; give another path with -o");
  os::log_line("wrote " + flags.output + "; on the host, run: flamehost compare " +
               std::string(os::base_name(flags.output)));
  return printed && sink.all_valid() ? 0 : 1;
}

}  // namespace flame::agent::cli
