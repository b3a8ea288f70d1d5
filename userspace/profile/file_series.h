#pragma once

// Makes the files of a `watch`, read into one Profile, look like one recording.

#include <optional>
#include <vector>

#include "userspace/profile/profile.h"

namespace jvmbpf {

// Whether each file gives all that is outstanding at its end, rather than what happened in it.
bool is_outstanding(const Event& event);

// Where one file's entries lie in the Profile.
struct SeriesFile {
  std::size_t first_sample, end_sample;
  std::size_t first_process, end_process;
  Nanos end;   // Unix time.
  bool whole;  // A file that was cut short has no list of what is outstanding.
};

// Of the lists of what is outstanding, keeps the one nearest to `end`, and for a process that ended
// before that, its last one. Returns that list's time. It removes samples, so `files` is spent.
std::optional<Nanos> keep_one_outstanding_list(std::vector<SeriesFile> files, Nanos end,
                                               Profile& profile);

// Gives a process or a thread that is in several files one id, and drops repeated notes.
void join_files(Profile& profile);

}  // namespace jvmbpf
