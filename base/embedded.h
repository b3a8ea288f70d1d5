#pragma once

#include <string_view>

// Defines `symbol()`, which gives the bytes that CMake's jvmbpf_embed() stored under that name.
#define EMBEDDED_FILE(symbol)                             \
  extern "C" const char symbol##_begin[], symbol##_end[]; \
  inline std::string_view symbol() { return {symbol##_begin, symbol##_end}; }
