# Points the targets of Dependencies.cmake at archives, so that the program needs no library.

function(find_archive variable name)
  find_library(archive NAMES lib${name}.a NO_CACHE)
  if(NOT archive)
    message(FATAL_ERROR "There is no lib${name}.a. Install it, or pass -DJVMBPF_STATIC=OFF.")
  endif()
  set(${variable} ${archive} PARENT_SCOPE)
endfunction()

# use_archives(TARGET NAME...): the library, then those that it calls.
function(use_archives target)
  foreach(name ${ARGN})
    find_archive(path ${name})
    list(APPEND archives ${path})
  endforeach()
  set_target_properties(${target} PROPERTIES INTERFACE_LINK_LIBRARIES "${archives}")
endfunction()

use_archives(PkgConfig::libbpf bpf elf zstd z)
use_archives(PkgConfig::libdw dw elf bz2 lzma zstd z)
use_archives(PkgConfig::libelf elf zstd z)
use_archives(PkgConfig::libzstd zstd)
use_archives(PkgConfig::liblzma lzma)
use_archives(PkgConfig::zlib z)
use_archives(PkgConfig::minizip minizip z)
use_archives(PkgConfig::re2 re2)
use_archives(PkgConfig::ncursesw ncursesw tinfo)

get_directory_property(abseil_targets IMPORTED_TARGETS)
list(FILTER abseil_targets INCLUDE REGEX "^absl::")
foreach(target ${abseil_targets})
  get_target_property(configuration ${target} IMPORTED_CONFIGURATIONS)
  if(configuration)
    string(REPLACE "::" "_" name ${target})
    find_archive(path ${name})
    set_target_properties(${target} PROPERTIES IMPORTED_LOCATION_${configuration} ${path})
  endif()
endforeach()

# Debian has no archive of {fmt}, and as headers alone it would be compiled into every source.
add_library(fmt_archive STATIC cmake/fmt_archive.cpp)
set(fmt_library fmt_archive)
