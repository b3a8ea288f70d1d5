#include "userspace/tracker/process_table.h"

#include <algorithm>
#include <cerrno>

#include "base/clock.h"

namespace jvmbpf {
namespace {

// They are read from /proc at the next sample.
void forget_mappings(ProcessImage& image) {
  image.space = {};
  image.mappings_known = false;
  image.code_replaced = true;  // It may be by then, unseen.
}

}  // namespace

ProcessImage* ProcessTable::latest(Pid pid) {
  const auto found = images_.find(pid);
  return found == images_.end() ? nullptr : found->second.back().get();
}

ProcessImage& ProcessTable::start_image(Pid pid, Nanos time) {
  if (ProcessImage* previous = latest(pid); previous != nullptr && !previous->ended) {
    previous->ended = time;
  }
  ProcessImage& image = *images_[pid].emplace_back(std::make_unique<ProcessImage>());
  image.pid = pid;
  image.started = time;
  return image;
}

void ProcessTable::snapshot(ProcessImage& image, Pid task) {
  image.mappings_known = true;
  if (image.ended && task == image.pid) return;  // The pid may be another program's by now.
  if (auto name = read_program_name(image.pid)) image.name = std::move(*name);
  auto ranges = read_executable_maps(task);
  if (!ranges || ranges->empty()) {
    // The thread may have ended, or the process may hang. A later sample tries again.
    const int cause = ranges ? 0 : ranges.error().code();
    const bool may_pass = cause == ENOENT || cause == ESRCH || cause == ETIMEDOUT;
    if (task != image.pid && !image.ended && cause != ETIMEDOUT)
      ranges = read_executable_maps(image.pid);
    if (!ranges || ranges->empty()) image.mappings_known = image.ended || !may_pass;
    if (!ranges) return;
  }
  for (MappedRange& range : *ranges) {
    // What an event has told us comes with its time, so it stands.
    if (image.space.find(range.start, now()) == nullptr) image.space.add(std::move(range), 0);
  }
  image.mappings_at_snapshot = ranges->size();
  image.snapshot_time = now();
  image.changed = true;
}

void ProcessTable::on_fork(Pid pid, Pid parent_pid, Nanos time) {
  ProcessImage& child = start_image(pid, time);
  child.parent = parent_pid;
  if (parent_pid == Pid{}) return;
  // The child may have run another program by its first sample; the parent seldom has.
  ProcessImage* parent = latest(parent_pid);
  if (parent == nullptr) parent = &start_image(parent_pid, 0);
  if (!parent->mappings_known) snapshot(*parent, parent_pid);
  child.name = parent->name;
  child.space = parent->space.inherited();
  child.mappings_known = child.space.size() != 0;
}

void ProcessTable::on_exec(Pid pid, Nanos time) {
  Pid parent{};
  if (ProcessImage* old = latest(pid)) {
    parent = old->parent;
    if (old->snapshot_time > time) old->space = {};  // It shows the new program.
  }
  ProcessImage& image = start_image(pid, time);
  image.parent = parent;
  image.mappings_known = true;
}

void ProcessTable::apply(const SidebandEvent& event) {
  using Event = SidebandEvent;
  if (const auto* fork = std::get_if<Event::Forked>(&event.what)) {
    on_fork(event.pid, fork->parent, event.time);
  } else if (const auto* renamed = std::get_if<Event::Renamed>(&event.what)) {
    if (renamed->by_exec) on_exec(event.pid, event.time);
    if (ProcessImage* image = latest(event.pid)) {
      image->name = renamed->name;
      image->changed = true;
    }
  } else if (const auto* range = std::get_if<MappedRange>(&event.what)) {
    if (ProcessImage* image = latest(event.pid)) {
      if (image->space.size() >= 2 * image->mappings_at_snapshot + kSpareMappings) {
        forget_mappings(*image);
      }
      image->code_replaced |= image->space.add(*range, event.time);
      image->changed = true;
    }
  } else if (std::holds_alternative<Event::Exited>(event.what)) {
    if (ProcessImage* image = latest(event.pid)) image->ended = event.time;
  } else if (std::holds_alternative<Event::EventsLost>(event.what)) {
    for (auto& [pid, images] : images_) {
      if (!images.back()->ended) forget_mappings(*images.back());
    }
  }
}

ProcessImage& ProcessTable::image_at(Pid pid, Nanos time, std::uint64_t identity) {
  auto& images = images_[pid];
  const auto after = std::ranges::upper_bound(images, time, {}, &ProcessImage::started);
  ProcessImage* image = after == images.begin() ? nullptr : std::prev(after)->get();
  if (image == nullptr) {
    // It was running before its first event, which ended it.
    image = images.insert(after, std::make_unique<ProcessImage>())->get();
    image->pid = pid;
    if (images.size() > 1) image->ended = images[1]->started;
  } else if (identity != 0 && image->identity != 0 && image->identity != identity &&
             after == images.end()) {
    image = &start_image(pid, time);  // The event of its exec or fork was lost.
  }
  if (image->identity == 0) image->identity = identity;
  return *image;
}

void ProcessTable::sweep(const std::function<bool(ProcessImage&)>& keep) {
  absl::erase_if(images_, [&](auto& entry) {
    std::erase_if(entry.second, [&](const auto& image) { return !keep(*image); });
    return entry.second.empty();
  });
}

}  // namespace jvmbpf
