#include "symbolizer/python/code_namer.h"

#include "base/file.h"
#include "base/text.h"
#include "bpf/unwind/python_print.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kMostLineTableBytes = 1 << 20, kMostKeptBytes = 8 << 20;
constexpr std::size_t kLongestPythonName = 1024;

constexpr std::string_view kFrozen = "<frozen ";

std::string script_name(std::string_view file) {
  constexpr std::string_view kSuffix = ".py", kOfPackage = "/__main__.py";
  if (file.ends_with(kOfPackage))
    return std::string{base_name(file.substr(0, file.size() - kOfPackage.size()))} + ".__main__";
  file = base_name(file);
  if (file.ends_with(kSuffix)) file.remove_suffix(kSuffix.size());
  return std::string{file};
}

}  // namespace

// A dict that is made for one `exec` may be another's by now, so only a file's globals are asked.
PythonNamer::Module PythonNamer::module_of(std::uint64_t globals, const std::string& file,
                                           bool is_alive) {
  constexpr std::size_t kFirstGlobals = 16;  // A module's `__name__` and `__file__` come early.
  if (file.starts_with(kFrozen) && file.ends_with('>'))
    return {file.substr(kFrozen.size(), file.size() - kFrozen.size() - 1), true};
  const auto items = objects_.items(globals, kFirstGlobals);
  const std::string name = objects_.string(objects_.find(items, "__name__").value);
  const std::string its_file = objects_.string(objects_.find(items, "__file__").value);
  if (name.empty() || (its_file != file && (its_file.empty() || !is_alive)))
    return {script_name(file)};
  // multiprocessing gives the main script the second name in the processes that it spawns.
  if (name != "__main__" && name != "__mp_main__") return {name, its_file == file};
  return {script_name(file.starts_with('<') ? its_file : file), its_file == file};
}

std::optional<PythonNamer::Code> PythonNamer::read_code(const raw_frame& frame,
                                                        std::uint64_t globals) {
  const PythonRelease& release = objects_.release();
  const python_layout& layout = release.walk;
  const std::uint64_t address = frame.address;
  using Fields = std::array<__u64, PYTHON_FIELD_WORDS>;
  const auto read_fields = [&] {
    Fields fields{};
    objects_.memory().read(VirtAddr{address}, fields.data(), layout.code.line_table + 8);
    return fields;
  };
  const Fields fields = read_fields();
  const auto field = [&](std::uint8_t offset) { return python_field(fields.data(), offset); };
  const auto name = objects_.text(field(layout.code.name));
  const auto file = objects_.text(field(layout.code.file));
  if (!name || !file) return std::nullopt;
  const std::uint64_t own_print = print_of_code(&layout, fields.data());
  const std::uint64_t print =
      layout.prints_names ? print_with_names(own_print, name->print, file->print) : own_print;
  if ((print << PYTHON_INSTRUCTION_BITS ^ frame.detail) >> PYTHON_INSTRUCTION_BITS != 0)
    return std::nullopt;

  // What the code points to is its own only while it lives, so that is asked last.
  const auto is_alive = [&] {
    return objects_.is_alive(address) && objects_.type_of(address) == PythonObjects::Type::kCode &&
           print_of_code(&layout, read_fields().data()) == own_print;
  };
  Code code{.lines = {release.minor, static_cast<std::int32_t>(field(layout.code.first_line)),
                      objects_.bytes(field(layout.code.line_table), kMostLineTableBytes)}};
  Module module = module_of(globals, file->utf8, true);
  if (!is_alive()) {
    if (!layout.prints_names) return std::nullopt;
    module = module_of(globals, file->utf8, false);
    code = {.is_final = false};
  }
  // From 3.13 such a frame waits below each `__init__`, to check what that returns.
  if (name->utf8 == "__init__" && file->utf8 == "__init__") return code;
  // Generated methods of different classes can have the same fingerprint.
  const auto qualified = release.minor >= 11 || !module.has_the_file
                             ? name->utf8
                             : qualified_names_.of(address, name->utf8, globals);
  code.is_final &= qualified.has_value();
  const std::string function = module.name + "." + qualified.value_or(name->utf8);
  code.function = frames_.intern({.name = truncate_utf8(function, kLongestPythonName),
                                  .file = file->utf8,
                                  .kind = FrameKind::kPython});
  return code;
}

std::optional<FrameId> PythonNamer::name(const raw_frame& frame, std::uint64_t globals) {
  // A program that generates code has new frames for ever.
  if (kept_bytes_ > kMostKeptBytes) {
    codes_.clear();
    kept_bytes_ = 0;
    frames_ = frames_.lease();
  }
  const std::pair<std::uint64_t, std::uint64_t> key{+frame.address,
                                                    frame.detail >> PYTHON_INSTRUCTION_BITS};
  if (const auto known = codes_.find(key); known != codes_.end())
    return frame_in(known->second, frame);
  if (reading_.is_used_up()) return frames_.intern(kUnreadPythonFrame);
  auto code = reading_.spend_on([&] { return read_code(frame, globals); });
  if (!code) {
    has_missed_ = true;
    return frames_.intern(
        {.name = "[unloaded]", .kind = FrameKind::kPython, .flags = kFrameUnnamed});
  }
  kept_bytes_ += 4 * sizeof(Code) + code->lines.bytes.size();
  return frame_in(code->is_final ? codes_[key] = std::move(*code) : *code, frame);
}

std::optional<FrameId> PythonNamer::frame_in(Code& code, const raw_frame& frame) {
  if (!code.function) return std::nullopt;
  const std::uint32_t instruction = frame.detail & PYTHON_NO_INSTRUCTION;
  const auto known = code.by_instruction.find(instruction);
  if (known != code.by_instruction.end()) return known->second;
  if (instruction == PYTHON_NO_INSTRUCTION || reading_.is_used_up()) return code.function;
  kept_bytes_ += 2 * sizeof(*known);
  const std::uint32_t line = reading_.spend_on([&] { return code.lines.line_of(instruction); });
  return code.by_instruction[instruction] =
             frames_.intern_like(*code.function, line, FrameKind::kPython, 0);
}

}  // namespace jvmbpf
