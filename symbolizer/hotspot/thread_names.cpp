#include "symbolizer/hotspot/thread_names.h"

#include <cerrno>
#include <cstring>

#include "bpf/thread_name.h"
#include "jvm-agent/jdk_changes.h"
#include "symbolizer/hotspot/vm_bytes.h"
#include "symbolizer/hotspot/zgc.h"
#include "symbolizer/jit/java_names.h"

namespace jvmbpf {
namespace {

void append_modified_utf8(std::string& text, std::uint16_t unit) {
  if (unit < 0x80) {
    text += static_cast<char>(unit);
    return;
  }
  if (unit < 0x800) {
    text += static_cast<char>(0xc0 | unit >> 6);
  } else {
    text += static_cast<char>(0xe0 | unit >> 12);
    text += static_cast<char>(0x80 | (unit >> 6 & 0x3f));
  }
  text += static_cast<char>(0x80 | (unit & 0x3f));
}

}  // namespace

bool is_short_for(std::string_view comm, std::string_view name) {
  constexpr std::size_t kStart = 7;
  if (comm.size() <= kStart || !comm.substr(kStart).starts_with(".."))
    return name.starts_with(comm);
  return name.starts_with(comm) ||
         (name.starts_with(comm.substr(0, kStart)) && name.ends_with(comm.substr(kStart + 2)));
}

std::uint64_t virtual_id_in(std::span<const std::byte> name) {
  thread_name_header header{};
  if (name.size() >= sizeof(header)) std::memcpy(&header, name.data(), sizeof(header));
  return header.is_known != 0 ? header.virtual_id : 0;
}

std::optional<std::string> decode_thread_name(std::span<const std::byte> name,
                                              std::string_view comm, std::string_view before) {
  thread_name_header header{};
  if (name.size() < sizeof(header)) return std::nullopt;
  std::memcpy(&header, name.data(), sizeof(header));
  if (header.is_known == 0 || name.size() < sizeof(header) + header.size) return std::nullopt;
  const std::size_t width = header.is_wide != 0 ? 2 : 1;
  std::string units;
  for (std::size_t at = 0; at + width <= header.size; at += width) {
    std::uint16_t unit = 0;
    std::memcpy(&unit, &name[sizeof(header) + at], width);
    append_modified_utf8(units, unit);
  }
  std::string text = from_modified_utf8(units);
  // The launcher's thread is the one that the JVM does not name in the kernel.
  comm = comm.substr(0, comm.find('\xed'));  // Modified UTF-8 differs from there on.
  const bool is_trusted = header.may_be_stale == 0 || is_short_for(comm, text) || text == "main" ||
                          (!before.empty() && text == before);
  return is_trusted ? std::optional{std::move(text)} : std::nullopt;
}

Result<JavaThreadNames> JavaThreadNames::create(const VmStructs& vm, const Memory& memory) {
  TRY_VALUE(layout, NameLayout::read(vm, memory));
  const std::uint64_t thread_class = well_known_class(vm, memory, "Thread");
  const auto os_thread = vm.offset(jdk::kOsThread);
  const auto thread_id = vm.offset({"OSThread::_thread_id"});
  const auto thread_object = vm.offset({"JavaThread::_threadObj"});
  const auto name_field = find_java_field(vm, memory, layout, thread_class, "name");
  const auto java_thread_field = find_java_field(vm, memory, layout, thread_class, "eetop");
  const auto strings = JavaHeap{vm, memory, layout}.string_layout();
  if (!strings || !os_thread || !thread_id || !thread_object || !name_field || !java_thread_field) {
    return Error{"this JVM does not publish where its threads' names are", ENOTSUP};
  }
  JavaThreadNames names{vm, memory};
  names.os_thread_ = *os_thread;
  names.thread_id_ = *thread_id;
  names.layout_ = *strings;
  names.layout_.thread_object = *thread_object;
  names.layout_.name = *name_field;
  names.layout_.id = find_java_field(vm, memory, layout, thread_class, "tid").value_or(0);
  names.layout_.running_object = names.layout_.id != 0
                                     ? vm.offset({"JavaThread::_vthread"}).value_or(*thread_object)
                                     : *thread_object;
  if (const auto blocker = find_java_field(vm, memory, layout, thread_class, "parkBlocker")) {
    names.layout_.park_blocker = *blocker;
    names.layout_.pending_monitor = vm.offset(jdk::kPendingMonitor).value_or(0);
  }
  names.layout_.java_thread = *java_thread_field;
  names.layout_.object_is_in_handle = java_release(vm, memory) >= jdk::kObjectsInHandles;
  if (vm.is_on(memory, "UseZGC")) {
    names.layout_.bad_colors = ZgcNames{vm, memory, strings->colored_low_bits != 0}.bad_colors();
    if (names.layout_.bad_colors == 0) return Error{"this JVM's ZGC is unknown", ENOTSUP};
  }
  return names;
}

thread_name JavaThreadNames::running_on(std::uint32_t inner_tid) {
  thread_name name{};
  read_thread_name(&memory_, &layout_, find_thread(inner_tid), &name);
  return name;
}

std::optional<std::string> JavaThreadNames::name(std::uint32_t inner_tid, std::string_view comm) {
  thread_name_layout of_carriers = layout_;
  of_carriers.running_object = layout_.thread_object;
  thread_name name{};
  read_thread_name(&memory_, &of_carriers, find_thread(inner_tid), &name);
  return decode_thread_name(std::as_bytes(std::span{&name, 1}), comm);
}

std::uint32_t JavaThreadNames::tid_of(std::uint64_t thread) const {
  return memory_.get<std::uint32_t>(pointer_at(memory_, thread + os_thread_) + thread_id_)
      .value_or(0);
}

std::uint64_t JavaThreadNames::find_thread(std::uint32_t tid) {
  if (const auto known = threads_.find(tid); known != threads_.end()) {
    if (tid_of(known->second) == tid) return known->second;
    threads_.erase(known);
  }
  read_new_threads();
  const auto found = threads_.find(tid);
  return found == threads_.end() ? 0 : found->second;
}

void JavaThreadNames::read_new_threads() {
  // Not just one: a thread that attaches again can come back with its old address.
  constexpr int kKnownThreadsToStop = 4;
  constexpr std::size_t kSpareEntries = 1024;
  const std::size_t alive =
      vm_.static_value<std::uint16_t>(memory_, {"Threads::_number_of_threads"}).value_or(0);
  if (threads_.size() > 2 * alive + kSpareEntries) threads_.clear();
  int known = 0;
  vm_.visit_java_threads(memory_, [&](std::uint64_t thread) {
    known = std::exchange(threads_[tid_of(thread)], thread) == thread ? known + 1 : 0;
    return known < kKnownThreadsToStop;
  });
}

}  // namespace jvmbpf
