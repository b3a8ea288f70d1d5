#include "jvm-agent/import_table.h"

#include <dlfcn.h>
#include <link.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>

#include "bpf/unwind/architecture.h"

namespace jvmbpf::agent {
namespace {

template <typename T>
T* pointer_to(std::uintptr_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr): ELF gives numbers.
}

// Has the kernel add zero to the word, which fails where a store would fault.
bool is_writable(void** slot) {
  constexpr int kAddZero = FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0);
  int unused = 0;
  return ::syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, 0, slot, kAddZero) >= 0;
}

struct Import {
  const ImportHook& hook;
  void** slot;
  void* value;
  bool defined_here;
  bool unbound;  // The loader binds it at its first call.
};

class LoadedLibrary {
 public:
  explicit LoadedLibrary(const dl_phdr_info& info)
      : base_(info.dlpi_addr), segments_(info.dlpi_phdr, info.dlpi_phnum) {}

  [[nodiscard]] bool holds(const void* pointer, std::uint32_t type = PT_LOAD) const {
    const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(pointer) - base_;
    for (const Elf64_Phdr& segment : segments_) {
      if (segment.p_type == type && address - segment.p_vaddr < segment.p_memsz) return true;
    }
    return false;
  }

  template <typename Visit>
  void for_each_import(std::span<const ImportHook> hooks, Visit visit) const {
    const auto* symbols = table<Elf64_Sym>(DT_SYMTAB);
    const auto* names = table<char>(DT_STRTAB);
    if (symbols == nullptr || names == nullptr) return;
    const auto scan = [&](const Elf64_Rela* entries, std::uint64_t first, std::uint64_t bytes) {
      for (std::uint64_t i = first; entries != nullptr && i < bytes / sizeof(Elf64_Rela); ++i) {
        const auto type = ELF64_R_TYPE(entries[i].r_info);
        if (type != JUMP_SLOT_RELOCATION && type != GLOB_DAT_RELOCATION) continue;
        const Elf64_Sym& symbol = symbols[ELF64_R_SYM(entries[i].r_info)];
        const char* name = names + symbol.st_name;
        for (const ImportHook& hook : hooks) {
          if (*name != *hook.name || std::strcmp(name, hook.name) != 0) continue;
          void** slot = pointer_to<void*>(base_ + entries[i].r_offset);
          void* value = __atomic_load_n(slot, __ATOMIC_RELAXED);
          const bool unbound = holds(value) && value != pointer_to<void>(base_ + symbol.st_value);
          visit(Import{hook, slot, value, symbol.st_shndx != SHN_UNDEF, unbound});
        }
      }
    };
    scan(table<Elf64_Rela>(DT_RELA), dynamic(DT_RELACOUNT), dynamic(DT_RELASZ));
    scan(table<Elf64_Rela>(DT_JMPREL), 0, dynamic(DT_PLTRELSZ));
  }

  // Leaves the page as protected as it was, which need not be as the loader left it.
  void redirect(void** slot, void* value, void* target) const {
    const auto page_size = static_cast<std::uintptr_t>(::getpagesize());
    void* page = pointer_to<void>(reinterpret_cast<std::uintptr_t>(slot) & -page_size);
    const bool is_protected = !is_writable(slot);
    if (is_protected &&
        (!holds(slot, PT_GNU_RELRO) || ::mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0)) {
      return;
    }
    __sync_bool_compare_and_swap(slot, value, target);
    // The segment's last page is shared with variables, so the loader never protects it.
    if (is_protected && holds(static_cast<char*>(page) + page_size - 1, PT_GNU_RELRO)) {
      ::mprotect(page, page_size, PROT_READ);
    }
  }

 private:
  [[nodiscard]] std::uint64_t dynamic(std::int64_t tag) const {
    for (const Elf64_Phdr& segment : segments_) {
      if (segment.p_type != PT_DYNAMIC) continue;
      for (auto* entry = pointer_to<Elf64_Dyn>(base_ + segment.p_vaddr); entry->d_tag; ++entry) {
        if (entry->d_tag == tag) return entry->d_un.d_val;
      }
    }
    return 0;
  }

  // glibc adds the base to these addresses, and musl does not.
  template <typename T>
  [[nodiscard]] const T* table(std::int64_t tag) const {
    const std::uint64_t address = dynamic(tag);
    return address == 0 ? nullptr : pointer_to<T>(address < base_ ? base_ + address : address);
  }

  std::uintptr_t base_;
  std::span<const Elf64_Phdr> segments_;
};

void hook_library(const LoadedLibrary& library, std::span<const ImportHook> hooks, bool is_glibc) {
  if (library.holds(hooks.front().replacement)) return;
  bool bound_here = false;
  bool bound_elsewhere = false;
  bool has_work = false;
  library.for_each_import(hooks, [&](const Import& import) {
    has_work |= import.value != import.hook.replacement;
    if (import.unbound) return;
    const bool is_usual =
        import.value == import.hook.original || import.value == import.hook.replacement;
    (is_usual ? bound_here : bound_elsewhere) = true;
  });
  // Only a bound import shows where the loader would bind the others.
  if (!has_work || !bound_here || bound_elsewhere) return;
  library.for_each_import(hooks, [&](const Import& import) {
    if (import.defined_here && !is_glibc && !import.hook.also_in_definer) return;
    // A program's own stub can be a function's official address, and would call the hook again.
    if (!import.defined_here && library.holds(import.hook.original)) return;
    if (import.unbound || import.value == import.hook.original) {
      library.redirect(import.slot, import.value, import.hook.replacement);
    }
  });
}

void unhook_library(const LoadedLibrary& library, std::span<const ImportHook> hooks,
                    bool /*is_glibc*/) {
  library.for_each_import(hooks, [&](const Import& import) {
    if (import.value == import.hook.replacement)
      library.redirect(import.slot, import.value, import.hook.original);
  });
}

// glibc lists a library while another thread is still relocating and protecting it. dlsym waits for
// that thread, so all are whole if no more were added since. False if some were.
bool visit_whole_libraries(std::span<const ImportHook> hooks, decltype(hook_library)* visit) {
  struct Pass {
    std::span<const ImportHook> hooks;
    decltype(hook_library)* visit;
    std::uint64_t additions;
    const void* in_glibc;
  } pass{hooks, visit, 0, nullptr};
  ::dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* data) {
        static_cast<Pass*>(data)->additions = info->dlpi_adds;
        return 1;
      },
      &pass);
  pass.in_glibc = ::dlsym(RTLD_DEFAULT, "gnu_get_libc_version");
  const auto visit_one = [](dl_phdr_info* info, std::size_t, void* data) {
    const Pass& current = *static_cast<Pass*>(data);
    if (info->dlpi_adds != current.additions) return 1;
    const LoadedLibrary library{*info};
    current.visit(library, current.hooks, library.holds(current.in_glibc));
    return 0;
  };
  return ::dl_iterate_phdr(visit_one, &pass) == 0;
}

}  // namespace

void install_hooks(std::span<const ImportHook> hooks) {
  visit_whole_libraries(hooks, hook_library);
}

void remove_hooks(std::span<const ImportHook> hooks) {
  while (!visit_whole_libraries(hooks, unhook_library)) {
  }
}

void replace_pointer(void** slot, void* value, void* target) {
  struct Change {
    void** slot;
    void* value;
    void* target;
  } change{slot, value, target};
  ::dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* data) {
        const Change& wanted = *static_cast<Change*>(data);
        const LoadedLibrary library{*info};
        if (library.holds(wanted.slot)) library.redirect(wanted.slot, wanted.value, wanted.target);
        return 0;
      },
      &change);
}

}  // namespace jvmbpf::agent
