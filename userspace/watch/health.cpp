#include "userspace/watch/health.h"

#include <fmt/core.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/output_file.h"
#include "base/own_cost.h"
#include "base/text.h"
#include "base/units.h"
#include "userspace/system/procfs.h"

namespace jvmbpf {
namespace {

std::string health_text(const Health& health) {
  std::string text;
  const auto declare = [&](std::string_view name, std::string_view help) {
    text += fmt::format("# HELP jvmbpf_{0} {1}\n# TYPE jvmbpf_{0} {2}\n", name, help,
                        name.ends_with("_total") ? "counter" : "gauge");
  };
  const auto add = [&](std::string_view name, auto value, std::string_view help) {
    declare(name, help);
    text += fmt::format("jvmbpf_{} {}\n", name, value);
  };
  add("samples_total", health.samples, "Samples written.");
  add("cut_stacks_total", health.cut_stacks, "Samples written whose stack is not whole.");
  declare("lost_samples_total", "Samples lost, by cause.");
  for (const auto& [cause, count] : health.lost) {
    text += fmt::format("jvmbpf_lost_samples_total{{cause=\"{}\"}} {}\n", cause, count);
  }
  add("frequency_hertz", health.frequency, "Samples a second on each CPU, within the CPU budget.");
  add("writing_paused", health.paused ? 1 : 0, "1 while the directory can't be written.");
  add("directory_files", health.files, "Finished files.");
  add("directory_bytes", health.directory_bytes, "The size of all files.");
  add("deleted_for_room_files_total", health.deleted_for_room, "Deleted early for a full disk.");
  if (const auto& uploads = health.uploads) {
    add("upload_backlog_files", uploads->backlog_files, "Finished files not yet uploaded.");
    add("upload_lost_files_total", uploads->lost_files, "Deleted or unreadable before upload.");
    add("upload_refused_requests_total", uploads->refused_requests, "Refused, and not retried.");
    add("upload_bytes_total", uploads->bytes, "The bodies of accepted requests.");
  }
  add("cpu_seconds_total", to_seconds(own_cpu_time()), "The recorder's CPU time.");
  const auto status = read_file("/proc/self/status");
  add("resident_memory_bytes", status ? number_after(*status, "VmRSS:").value_or(0) * 1024 : 0,
      "The recorder's resident memory.");
  add("bpf_map_bytes", health.bpf_map_bytes, "Its BPF maps, when the last file ended.");
  add("known_frames", health.frames, "Distinct frames in its memory, when the last file ended.");
  add("health_timestamp_seconds", now(CLOCK_REALTIME) / kSecond, "When this was written.");
  return text;
}

Result<void> replace_file(const std::string& path, std::string_view text) {
  TRY_VALUE(file, OutputFile::create(path, 0644));
  TRY(file.write(text));
  return file.commit();
}

}  // namespace

Result<void> write_health(const Health& health, const std::string& path) {
  const auto written = replace_file(path, health_text(health));
  return written ? written : written.error().with_hint("check the folder of --metrics");
}

}  // namespace jvmbpf
