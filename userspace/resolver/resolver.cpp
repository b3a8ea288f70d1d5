#include "userspace/resolver/resolver.h"

namespace jvmbpf {

void Resolver::resolve(const RawSample& sample, Batch& batch) {
  const sample_record& header = *sample.header;
  const auto time = static_cast<Nanos>(header.time);
  const ProcessBudgets::Meter meter{processes_.budgets(), Pid{header.pid}};
  if (!meter.admits_sample(batch.lost)) return;
  const bool in_own_program = !sample.has(SAMPLE_IN_EXEC | SAMPLE_KERNEL_ONLY);
  ProcessImage& image = processes_.image_of(header, in_own_program ? header.image : 0, batch);
  SampledProcess& process = *image.sampled;

  StagedSample staged{.time = time,
                      .weight = header.weight,
                      .cpu = header.cpu,
                      .event = EventId{header.event},
                      .on_idle_cpu = header.pid == 0};
  process.runtimes.meet(sample);
  Labeller::label(image, sample, staged, batch);
  stacks_.build(image, sample, staged);
  Labeller::announce(image, batch);
  events_.at(header.event)->take(image, sample, std::move(staged), batch);

  // The kernel side lacked something, though it had all that we had told it.
  if (header.stop == STOP_NEEDS_TABLE && time > process.published_at) {
    process.entry_outdated |= header.version == 0 || ProcessCode::has_mappings_to_publish(image);
  }
  process.entry_outdated |= code_.was_withdrawn(process);
  if (process.entry_outdated && in_own_program && image.identity == header.image) {
    code_.publish(image);
  }
}

void Resolver::resolve(std::span<const RawSample> samples, Batch& batch,
                       const std::function<void()>& after_copy) {
  processes_.begin_round(batch);
  for (const RawSample& sample : samples) {
    resolve(sample, batch);
    if (sample.position != nullptr) after_copy();
  }
}

}  // namespace jvmbpf
