#pragma once

#include "userspace/formats/recording/recording_writer.h"
#include "userspace/profile/profile.h"

namespace jvmbpf {

// Makes one of the processes, threads and notes that several recordings have in common.
void join_repeats(Profile& profile);

// Writes all of a profile, such as several merged recordings, as one recording.
Result<void> write_as_recording(const Profile& profile, RecordingWriter::Output output);

}  // namespace jvmbpf
