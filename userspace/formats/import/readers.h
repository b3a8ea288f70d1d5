#pragma once

// Each reader gives what ImportBuilder::finish() does, or throws ImportRefused.

#include "userspace/formats/import/import.h"
#include "userspace/formats/import/import_builder.h"

namespace jvmbpf {

// As ReadBlock, but a failure is thrown.
using NextBlock = std::function<std::string_view()>;

bool is_jfr(std::string_view head);
TimeRange read_jfr(const NextBlock& next_block, ImportBuilder& builder);

bool is_pprof(std::string_view head);
TimeRange read_pprof(const NextBlock& next_block, ImportBuilder& builder);

bool is_perf_script(std::string_view head);
TimeRange read_perf_script(const NextBlock& next_block, ImportBuilder& builder);

}  // namespace jvmbpf
