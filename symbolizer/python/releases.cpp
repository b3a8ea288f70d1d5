// The offsets are those of each release's Include/cpython and Include/internal, on a 64-bit
// machine. tests/python compares them with the headers.

#include "symbolizer/python/releases.h"

#include <fmt/core.h>

#include <array>
#include <cstring>
#include <limits>

namespace jvmbpf {
namespace {

constexpr int kFirstPython = 9, kLastPython = 14, kFirstWithDebugOffsets = 13;

PythonRelease python_3_9() {
  return {.walk = {.interpreters = 32,
                   .shared_gil = 352,
                   .interpreter = {.next = 0, .threads = 8},
                   .thread = {.next = 8, .interpreter = 16, .id = 176, .frame = 24},
                   .frame = {.previous = 24, .code = 32, .globals = 48, .instruction = 104},
                   .code = {.first_line = 40, .file = 104, .name = 112, .line_table = 120},
                   .text = {.length = 16, .ascii_data = 48, .other_data = 72, .kind_shift = 2},
                   .gil_holder = 8,
                   .calls = PYTHON_CALL_PER_FRAME,
                   .prints_names = 1},
          .modules = 856,
          .cached_keys = 848,
          .unqualified = {36, 56, 16, 104, 72}};
}

// Each release is the one before, with these changes.
PythonRelease release_by_headers(int minor) {
  PythonRelease release = python_3_9();
  python_layout& walk = release.walk;
  if (minor >= 10) {
    walk.frame.instruction = 96;
    release.cached_keys = 856;
    release.unqualified = {36, 56, 48, 40, 88};
  }
  if (minor >= 11) {
    walk.interpreters = 40;
    walk.shared_gil = 360;
    walk.interpreter.threads = 16;
    walk.thread = {.next = 8, .interpreter = 16, .id = 152, .frame = 56};
    walk.cframe = {.frame = 8, .previous = 16};
    walk.frame = {.previous = 48, .code = 32, .globals = 8, .instruction = 56, .owner = 68};
    walk.code = {.first_line = 72, .file = 112, .name = 128, .line_table = 136, .bytecode = 184};
    walk.calls = PYTHON_ENTRY_IS_FLAGGED;
    release.modules = 888;
    release.unqualified = {};
  }
  if (minor >= 12) {
    walk.shared_gil = 0;
    walk.interpreter = {.next = 0, .threads = 72, .gil = 384};
    walk.thread.id = 136;
    walk.cframe = {.frame = 0, .previous = 8};
    walk.frame = {.previous = 8, .code = 0, .globals = 24, .instruction = 56, .owner = 70};
    walk.code.first_line = 68;
    walk.code.bytecode = 192;
    walk.text = {.length = 16, .ascii_data = 40, .other_data = 56, .kind_shift = 2};
    walk.calls = PYTHON_ENTRY_IS_OWN_FRAME;
    walk.prints_names = 0;
    release.modules = 944;
    release.cached_keys = 864;
  }
  if (minor >= 13) walk.cframe = {};
  release.minor = minor;
  return release;
}

// Takes words of _Py_DebugOffsets, which the profiled program controls.
class DebugOffsets {
 public:
  using Places = std::array<std::size_t, 2>;  // In 3.13 and 3.14. 0 where it has none.

  DebugOffsets(std::string_view bytes, int minor) : bytes_(bytes), minor_(minor) {}

  [[nodiscard]] std::uint64_t at(Places places) const {
    const std::size_t place = places.at(minor_ - kFirstWithDebugOffsets);
    std::uint64_t word = 0;
    if (place != 0) std::memcpy(&word, &bytes_[place], sizeof(word));
    return word;
  }

  template <typename Field>
  void set(Field& field, std::uint64_t value) {
    constexpr std::uint64_t kRoomForValue = 16;
    are_plausible_ &= value <= std::numeric_limits<Field>::max() - kRoomForValue;
    field = static_cast<Field>(value);
  }
  template <typename Field>
  void take(Field& field, Places places) {
    set(field, at(places));
  }
  [[nodiscard]] bool are_plausible() const { return are_plausible_; }

 private:
  std::string_view bytes_;
  int minor_;
  bool are_plausible_ = true;
};

bool apply_debug_offsets(std::string_view bytes, PythonRelease& release) {
  if (bytes.size() < kDebugOffsetsBytes || !bytes.starts_with(kDebugOffsetsCookie)) return false;
  DebugOffsets offsets{bytes, release.minor};
  python_layout& walk = release.walk;
  offsets.take(walk.interpreters, {40, 40});
  offsets.take(walk.interpreter.next, {64, 64});
  offsets.take(walk.interpreter.threads, {72, 72});
  offsets.take(release.modules, {88, 96});
  offsets.take(walk.interpreter.gil, {112, 120});
  offsets.take(walk.interpreter.code_counter, {0, 160});  // Of those that have been freed.
  offsets.set(walk.gil_holder, offsets.at({144, 152}) - offsets.at({120, 128}));
  offsets.take(walk.thread.next, {168, 192});
  offsets.take(walk.thread.interpreter, {176, 200});
  offsets.take(walk.thread.frame, {184, 208});
  offsets.take(walk.thread.id, {192, 216});
  offsets.take(walk.frame.previous, {232, 256});
  offsets.take(walk.frame.code, {240, 264});
  offsets.take(walk.frame.instruction, {248, 272});
  offsets.take(walk.frame.owner, {264, 288});
  offsets.take(walk.frame.bytecode_copy, {0, 304});
  offsets.take(walk.code.file, {280, 320});
  offsets.take(walk.code.name, {296, 336});
  offsets.take(walk.code.line_table, {304, 344});
  offsets.take(walk.code.first_line, {312, 352});
  offsets.take(walk.code.bytecode, {344, 384});
  offsets.take(walk.code.bytecode_copies, {0, 392});
  offsets.take(walk.text.length, {352, 400});  // It follows the object's header.
  offsets.take(walk.text.ascii_data, {560, 640});
  offsets.set(walk.text.other_data, walk.text.ascii_data + 16);
  release.object_header = walk.text.length;
  if (release.minor == 13 && !release.is_free_threaded())
    offsets.set(release.likely_code_counter, offsets.at({120, 0}) + 9248);
  // Such a build counts references in another way, by which freed code can't be told.
  walk.prints_names = release.is_free_threaded();
  if (release.is_free_threaded() && release.minor >= 14) walk.text.kind_shift = 8;
  return offsets.are_plausible() && (release.object_header == 16 || release.object_header == 32);
}

}  // namespace

Result<PythonRelease> python_release(std::uint32_t version, std::string_view runtime) {
  constexpr std::uint32_t kReleaseCandidate = 0xc;  // From then on, nothing moves.
  const auto minor = static_cast<int>(version >> 16 & 0xff);
  const std::string known =
      fmt::format("jvmbpf knows the releases from 3.{} to 3.{}", kFirstPython, kLastPython);
  if (version >> 24 != 3 || minor < kFirstPython) {
    return Error{"its Python is too old, or does not tell its version"}.with_hint(known);
  }
  if (minor > kLastPython || (version >> 4 & 0xf) < kReleaseCandidate) {
    return Error{
        fmt::format("it runs {}Python 3.{}", minor > kLastPython ? "" : "a preview of ", minor)}
        .with_hint(known);
  }
  PythonRelease release = release_by_headers(minor);
  if (minor >= kFirstWithDebugOffsets && !apply_debug_offsets(runtime, release)) {
    return Error{fmt::format("its Python 3.{} has an unusual layout", minor)}.with_hint(
        "use a standard build");
  }
  auto& frame = release.walk.frame;
  frame.size = static_cast<__u8>(std::max(frame.instruction + 8, frame.owner + 8) & ~7);
  return release;
}

}  // namespace jvmbpf
