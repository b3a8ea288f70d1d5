#include "userspace/runtimes/python/python.h"

#include <map>

#include "base/clock.h"
#include "symbolizer/python/code_counter.h"
#include "symbolizer/python/frame_placer.h"
#include "symbolizer/python/thread_names.h"

namespace jvmbpf {
namespace {

// Names can be read only while their code and their process live. So each sample is read at once
// while a process is young, and for a while after it has freed code or renamed a thread
// faster than we read it.
constexpr Nanos kPythonEagerFor = 3 * kSecond;

class Python final : public Runtime {
 public:
  Python(const FoundRuntime& found, std::shared_ptr<const InterpreterFile> file,
         std::uint64_t load_bias, FrameTable& frames)
      : file_(std::move(file)),
        layout_(file_->layout(load_bias)),
        memory_(ProcessMemory::open(found.pid)),
        eager_until_(found.started == 0 ? 0 : found.started + kPythonEagerFor) {
    if (!file_->release()) {
      explain(file_->release().error());
    } else if (memory_) {
      readers_.emplace(*file_, layout_, load_bias, *memory_, frames);
    } else if (memory_.error().is_denied()) {
      explain(memory_.error());
    }
    if (!readers_) layout_.interpreters = 0;
  }

  bool begin_round(std::uint64_t /*round*/) override {
    if (readers_ && layout_.interpreter.code_counter == 0) look_for_code_counter();
    return std::exchange(entry_outdated_, false);
  }
  void fill(process_entry& entry) const override {
    entry.has_python = 1;
    entry.python = layout_;
  }
  [[nodiscard]] std::uint32_t generated_code_directory() const override {
    return DIRECTORY_TRAMPOLINES;
  }
  [[nodiscard]] Nanos eager_until() const override { return eager_until_; }
  [[nodiscard]] const Memory* open_memory() const override { return memory_ ? &*memory_ : nullptr; }
  std::optional<FrameId> prepare_walk(walk_position& /*start*/, WalkInput& input) override {
    input.python = &layout_;
    return std::nullopt;
  }

  void meet(const RawSample& sample) override {
    const sample_record& header = *sample.header;
    const std::uint64_t thread_pointer =
        !sample.heap_frames.empty()  ? sample.heap_frames.back().address
        : sample.position != nullptr ? sample.position->thread_pointer
                                     : 0;
    if (!readers_ || thread_pointer == 0) return;
    // Finishing the native walk can take longer than the body of an imported module lives.
    if (sample.position != nullptr) readers_->placer.read_names(sample.heap_frames);
    readers_->threads.meet(Pid{header.inner_tid}, thread_pointer, header.tid == header.pid,
                           static_cast<Nanos>(header.time));
  }

  void place_frames(const RawSample& sample, WalkedStack& walked) override {
    if (!readers_) return;
    if (sample.has(SAMPLE_COPIED_BY_PERF)) {
      return explain(
          Error{"BPF can't read memory here, which they need while a thread runs"}.with_hint(
              "run jvmbpf doctor to see why"));
    }
    const auto time = static_cast<Nanos>(sample.header->time);
    readers_->placer.place(walked.heap_frames, walked.frames, walked.stop, [&](VirtAddr code) {
      const Mapping* mapping = walked.space->find(code, time);
      return mapping != nullptr ? std::string_view{mapping->path} : "";
    });
    const bool was_late = readers_->namer.take_missed() || readers_->threads.take_renamed();
    if (was_late && time > eager_until_ - kSecond) {
      eager_until_ = time + 10 * kPythonEagerFor;
      entry_outdated_ = true;
    }
  }

  std::optional<std::string> thread_name(Pid inner_tid, std::string_view /*comm*/) override {
    return readers_ ? readers_->threads.name(inner_tid) : std::nullopt;
  }

  [[nodiscard]] std::optional<RuntimeLock> awaited_lock(const RawSample& sample) const override {
    if (!readers_ || sample.heap_frames.empty()) return std::nullopt;
    const raw_frame& thread = sample.heap_frames.back();
    if ((thread.flags & PYTHON_AT_GIL) == 0) return std::nullopt;
    return RuntimeLock{readers_->threads.thread_with(thread.detail)};
  }

  bool take_news() override { return std::exchange(has_news_, false); }
  void describe(Process& process) const override {
    if (!note_.empty()) process.notes.push_back(note_);
  }

 private:
  struct Readers {
    Readers(const InterpreterFile& file, const python_layout& layout, std::uint64_t load_bias,
            const Memory& memory, FrameTable& frames)
        : objects(*file.release(), memory),
          namer(objects, frames),
          placer(file, load_bias, namer, frames),
          threads(objects, layout) {}

    PythonObjects objects;
    PythonNamer namer;
    FramePlacer placer;
    PythonThreadNames threads;
  };

  void look_for_code_counter() {
    const PythonObjects& objects = readers_->objects;
    const std::uint16_t place = objects.release().likely_code_counter;
    if (place == 0 || now() < next_look_for_counter_) return;
    next_look_for_counter_ = now() + kSecond;
    if (!counts_code_where_expected(objects, objects.word(layout_.interpreters))) return;
    layout_.interpreter.code_counter = place;
    entry_outdated_ = true;
  }

  void explain(const Error& why) {
    if (!note_.empty()) return;
    note_ = "it has no Python frames, because " + why.text();
    has_news_ = true;
  }

  const std::shared_ptr<const InterpreterFile> file_;
  python_layout layout_;
  const Result<ProcessMemory> memory_;
  std::optional<Readers> readers_;
  Nanos eager_until_;
  Nanos next_look_for_counter_ = 0;
  bool entry_outdated_ = false;
  std::string note_;
  bool has_news_ = false;
};

// Reads each file once, for all of the processes that map it.
class PythonOpener {
 public:
  explicit PythonOpener(FrameTable& frames) : frames_(frames) {}

  std::unique_ptr<Runtime> operator()(const FoundRuntime& found) {
    const auto elf = found.file.shared_elf();
    const auto bias = elf ? (*elf)->load_bias(found.code.start, found.code.offset) : std::nullopt;
    if (!bias) return nullptr;
    const auto [entry, is_new] = files_.try_emplace(found.file.weak_from_this());
    if (is_new) {
      std::erase_if(files_, [](const auto& each) { return each.first.expired(); });
      if (auto file = InterpreterFile::read(**elf, is_named_like_python(found.code.path)))
        entry->second = std::make_shared<const InterpreterFile>(std::move(*file));
    }
    return entry->second ? std::make_unique<Python>(found, entry->second, *bias, frames_) : nullptr;
  }

 private:
  FrameTable& frames_;
  std::map<std::weak_ptr<MappedFile>, std::shared_ptr<const InterpreterFile>, std::owner_less<>>
      files_;
};

}  // namespace

RuntimeKind python_runtime(FrameTable& frames) {
  return {.is_its_file = is_named_like_python,
          .open = PythonOpener{frames},
          .is_linked_into = embeds_python,
          .unopened_code = DIRECTORY_TRAMPOLINES,
          .has_heap_frames = true};
}

}  // namespace jvmbpf
