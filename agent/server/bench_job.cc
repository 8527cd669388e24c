#include "agent/server/bench_job.h"

#include "agent/probes/registry.h"
#include "agent/probes/resources.h"
#include "agent/server/session.h"
#include "proto/error.h"

namespace flame {

BenchJob::~BenchJob() {
  stop();
  if (is_running()) thread_.join();
}

void BenchJob::start(const wire::StartBench& request) {
  const std::vector<Probe> probes = choose_probes(request);
  const BenchContext context{request.quick(), parse_probe_settings(request)};
  if (is_running())
    throw Error("the board is busy with this connection's benchmark; stop it first");
  UniqueFd claim = claim_board_for_bench();
  stop_ = false;
  thread_ = std::thread([this, probes, context] { run(probes, context); });
  claim_ = std::move(claim);
  alive_ = link_.keep_alive();
}

// The last reply goes out only now, so that a host that has it can start again at once.
void BenchJob::finish(const wire::Reply& last) {
  thread_.join();
  claim_.reset();
  alive_.reset();
  link_.send(control_frame(last.SerializeAsString()));
}

void BenchJob::run(const std::vector<Probe>& probes, const BenchContext& context) {
  wire::Reply last;
  try {
    *last.mutable_bench_record() = run_bench(probes, context, stop_, *this);
  } catch (const std::exception& error) {
    last.mutable_failure()->set_text(std::string("the benchmark broke off: ") + error.what());
  }
  link_.post([this, last] { finish(last); });
}

void BenchJob::on_record(const wire::BenchRecord& record) {
  wire::Reply reply;
  *reply.mutable_bench_record() = record;
  post(reply);
}

void BenchJob::on_progress(const wire::BenchProgress& progress) {
  wire::Reply reply;
  *reply.mutable_bench_progress() = progress;
  post(reply);
}

void BenchJob::post(const wire::Reply& reply) {
  link_.post([this, frame = control_frame(reply.SerializeAsString())] { link_.send(frame); });
}

}  // namespace flame
