#include "userspace/system/kernel_names.h"

#include <bpf/bpf.h>

#include <cstring>
#include <memory>

#include "skeletons/kernel_names_bpf.h"
#include "userspace/system/bpf_programs.h"
#include "userspace/system/kernel_support.h"

namespace jvmbpf {

std::function<std::string(std::uint64_t)> open_kernel_names() {
  if (!check_privileges() || !has_task_helpers()) return nullptr;
  auto opened = BpfPrograms<kernel_names_bpf>::open();
  if (!opened || !opened->load()) return nullptr;
  const auto shared = std::make_shared<BpfPrograms<kernel_names_bpf>>(std::move(*opened));
  return [shared](std::uint64_t address) {
    const BpfPrograms<kernel_names_bpf>& programs = *shared;
    bpf_test_run_opts run{.sz = sizeof(run), .ctx_in = &address, .ctx_size_in = sizeof(address)};
    if (bpf_prog_test_run_opts(bpf_program__fd(programs->progs.name_address), &run) != 0 ||
        run.retval != 0) {
      return std::string{};
    }
    const auto& name = programs->bss->name;
    return std::string{name, ::strnlen(name, sizeof(name))};
  };
}

}  // namespace jvmbpf
