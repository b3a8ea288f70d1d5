#include "symbolizer/python/interpreter_file.h"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "base/file.h"
#include "symbolizer/elf/cfi_section.h"
#include "symbolizer/jit/record_reader.h"
#include "symbolizer/machine_code/instruction.h"

namespace jvmbpf {
namespace {

constexpr std::string_view kRuntimeSection = ".PyRuntime", kEvaluator = "_PyEval_EvalFrameDefault";
constexpr std::size_t kMostSymbolBytes = 64 << 20, kMostEvaluatorBytes = 1 << 20;

std::string bytes_at(const ElfFile& file, ElfAddr address, std::size_t size) {
  std::string bytes(size, '\0');
  const auto offset = file.to_file_offset(address);
  return offset && file.read(*offset, bytes.data(), size) ? bytes : "";
}

// A program names its loader, and a library what it needs.
bool is_built_for_musl(const ElfFile& file) {
  return std::ranges::any_of(std::array{".interp", ".dynstr"}, [&](const char* name) {
    const ElfFile::Section* section = file.section(name);
    const auto text = section != nullptr ? file.contents(*section, kMostEvaluatorBytes) : "";
    return text &&
           (text->find("/ld-musl-") != text->npos || text->find("libc.musl-") != text->npos);
  });
}

// `name` has no suffix of the compiler's, such as `.cold`.
std::optional<NativeRole> role_by_name(std::string_view name, bool is_dedicated) {
  // No line of Python asks for a collection, so its time would be a riddle there.
  constexpr std::array kCollector{"collect", "gc_collect_main", "_PyGC_Collect"};
  if (name == kEvaluator) return NativeRole::kEvaluator;
  if (is_dedicated) {
    const bool is_shown = name == "_start" || std::ranges::count(kCollector, name) != 0;
    return is_shown ? std::optional{NativeRole::kShown} : std::nullopt;
  }
  const auto is_part = [&](std::string_view part) { return name.find(part) != name.npos; };
  const bool is_pythons =
      name.starts_with("Py") || name.starts_with("_Py") ||
      std::ranges::any_of(std::array{"vectorcall", "fastcall", "cfunction_", "slot_tp_", "gen_send",
                                     "_gil", "_TAIL_CALL_"},
                          is_part);
  return is_pythons && name != kCollector.back() ? std::optional{NativeRole::kInterpreter}
                                                 : std::nullopt;
}

}  // namespace

bool is_named_like_python(std::string_view path) {
  std::string_view name = base_name(path);
  if (name.starts_with("lib")) name.remove_prefix(3);
  return name == "python" || name.starts_with("python2") || name.starts_with("python3");
}

bool embeds_python(const ElfFile& program) { return program.section(kRuntimeSection) != nullptr; }

std::optional<InterpreterFile> InterpreterFile::read(const ElfFile& file, bool is_dedicated) {
  constexpr std::array<std::string_view, 8> kNames{
      "_PyRuntime",    "PyEval_EvalCode", "Py_Version",  "_Py_next_func_version",
      "PyCMethod_New", "_PyGen_Send",     "PyIter_Send", "PyFrame_BlockSetup"};
  std::array<std::optional<ElfAddr>, kNames.size()> found;
  std::ranges::copy(file.find_symbols(kNames), found.begin());
  const auto [state, eval_code, exported_version, code_counter, from_9, until_9, from_10,
              until_10] = found;
  const ElfFile::Section* section = file.section(kRuntimeSection);
  if (!eval_code && section == nullptr) return std::nullopt;
  const auto runtime = state.value_or(ElfAddr{section != nullptr ? section->header.sh_addr : 0});
  const std::string start = bytes_at(file, runtime, kDebugOffsetsBytes);
  // Until 3.11 no version is exported. A linker may drop any symbol, so only those that are there
  // tell.
  std::uint32_t version = from_10 && until_10 ? 0x030a00f0 : from_9 && until_9 ? 0x030900f0 : 0;
  if (exported_version)
    version = RecordReader{bytes_at(file, *exported_version, 4)}.take<std::uint32_t>();
  if (start.starts_with(kDebugOffsetsCookie))
    version = RecordReader{start.substr(kDebugOffsetsCookie.size())}.take<std::uint32_t>();

  InterpreterFile interpreter{
      file,
      file.is_64_bit() ? python_release(version, start)
                       : Error{"its Python is a 32-bit one"}.with_hint("use a 64-bit build"),
      runtime};
  for (const Elf64_Phdr& segment : file.segments()) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    interpreter.code_begin_ = std::min(interpreter.code_begin_, ElfAddr{segment.p_vaddr});
    interpreter.code_end_ =
        std::max(interpreter.code_end_, ElfAddr{segment.p_vaddr + segment.p_memsz});
  }
  if (!interpreter.release_) return interpreter;
  if (interpreter.release_->minor == 12) interpreter.code_counter_ = code_counter;
  interpreter.has_musl_ = is_built_for_musl(file);
  interpreter.other_code_ = is_dedicated ? NativeRole::kInterpreter : NativeRole::kShown;
  interpreter.read_symbols(file, is_dedicated);
  interpreter.read_evaluator(file);
  interpreter.roles_.sort();
  return interpreter;
}

void InterpreterFile::read_symbols(const ElfFile& file, bool is_dedicated) {
  const ElfFile::Section* symbols = file.section(".symtab");
  if (symbols == nullptr) symbols = file.section(".dynsym");
  const ElfFile::Section* strings = symbols != nullptr ? file.linked_to(*symbols) : nullptr;
  if (strings == nullptr || symbols->header.sh_size > kMostSymbolBytes) return;
  const std::string names = file.contents(*strings, kMostSymbolBytes).value_or("");
  file.for_each_symbol(*symbols, [&](const Elf64_Sym& symbol) {
    constexpr std::size_t kLongestName = 64;
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_name >= names.size()) return;
    std::string_view name = std::string_view{names}.substr(symbol.st_name, kLongestName);
    name = name.substr(0, name.find('\0'));
    if (const auto role = role_by_name(name.substr(0, name.find('.')), is_dedicated))
      roles_.add(symbol.st_value, symbol.st_size, raw(*role));
    if (!name.starts_with(kEvaluator) || symbol.st_size > kMostEvaluatorBytes) return;
    const std::pair place{ElfAddr{symbol.st_value}, static_cast<std::uint32_t>(symbol.st_size)};
    if (name == kEvaluator) std::tie(evaluator_, evaluator_size_) = place;
    if (name.ends_with(".cold")) std::tie(cold_part_, cold_part_size_) = place;
  });
}

// The prologue ends where the first jump leads. The cold part, which a stripped file doesn't name,
// is the other function to which most branches lead.
void InterpreterFile::read_evaluator(const ElfFile& file) {
  constexpr std::size_t kLeastBranchesToColdPart = 16;
  const std::uint64_t size = evaluator_size_;
  std::uint64_t prologue = size;
  std::vector<ElfAddr> outside;
  for (const Instruction& each : kNativeInstructions.decode(bytes_at(file, evaluator_, size))) {
    if (!each.falls_through() || each.kind == Instruction::Kind::kCall)
      prologue = std::min<std::uint64_t>(prologue, each.offset);
    if (each.kind != Instruction::Kind::kBranch && each.kind != Instruction::Kind::kJump) continue;
    const auto target = static_cast<std::uint64_t>(std::int64_t{each.operand});
    prologue = std::min(prologue, target);
    if (target >= size) outside.push_back(ElfAddr{raw(evaluator_) + target});
  }
  prologue_size_ = static_cast<std::uint32_t>(prologue);
  if (cold_part_size_ != 0 || outside.size() < kLeastBranchesToColdPart) return;
  const RangeIndex functions = CfiSection::eh_frame(file).index_functions();
  std::map<const RangeIndex::Range*, std::size_t> branches;
  for (const ElfAddr target : outside) ++branches[functions.find(target)];
  const auto [cold, count] =
      *std::ranges::max_element(branches, {}, [](const auto& each) { return each.second; });
  if (cold == nullptr || count < kLeastBranchesToColdPart) return;
  cold_part_ = functions.start_of(*cold);
  cold_part_size_ = cold->size;
  roles_.add(raw(cold_part_), cold_part_size_, raw(NativeRole::kEvaluator));
}

python_layout InterpreterFile::layout(std::uint64_t load_bias) const {
  python_layout layout{};
  if (release_) {
    layout = release_->walk;
    layout.interpreters += load_bias + raw(runtime_);
    if (layout.shared_gil != 0) layout.shared_gil += load_bias + raw(runtime_);
  }
  if (code_counter_) layout.shared_code_counter = load_bias + raw(*code_counter_);
  layout.has_musl = has_musl_;
  layout.code_begin = load_bias + raw(code_begin_);
  layout.evaluator = load_bias + raw(evaluator_);
  layout.evaluator_size = evaluator_size_;
  layout.cold_part = load_bias + raw(cold_part_);
  layout.cold_part_size = cold_part_size_;
  layout.prologue_size = prologue_size_;
  layout.code_size = raw(code_end_) - raw(code_begin_);
  return layout;
}

NativeRole InterpreterFile::role_at(ElfAddr address) const {
  if (!contains(address)) return NativeRole::kShown;
  const RangeIndex::Range* range = roles_.find(address);
  return range != nullptr ? static_cast<NativeRole>(range->value) : other_code_;
}

}  // namespace jvmbpf
