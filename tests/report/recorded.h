#pragma once

#include <string>
#include <vector>

#include "tests/support/must.h"
#include "userspace/profile/profile.h"
#include "userspace/profile/recording_writer.h"

namespace jvmbpf::test {

// The bytes of a recording with a profile's samples.
inline std::string recording_of(const Profile& profile) {
  std::string bytes;
  auto writer =
      must(RecordingWriter::create(profile.info, profile.frames, [&](std::string_view more) {
        bytes += more;
        return Result<void>{};
      }));
  for (const Event& event : profile.events) writer.add_event(event);
  for (const Process& process : profile.processes) writer.add_process(process);
  for (const Thread& thread : profile.threads) writer.add_thread(thread);
  for (const Sample& sample : profile.samples) {
    std::vector<FrameId> frames;
    for (StackId id = sample.stack; id != kEmptyStack; id = profile.stacks[raw(id)].parent) {
      frames.push_back(profile.stacks[raw(id)].frame);
    }
    writer.add_sample({sample.event, sample.thread, sample.time, sample.weight, sample.cpu,
                       sample.state, profile.cut_reasons[sample.cut], frames});
  }
  must(writer.finish(profile.duration));
  return bytes;
}

}  // namespace jvmbpf::test
