// A JVM can't unload an agent, so it may hold those of several releases. All that one puts there by
// name, be it shared memory or a class, ends in its tag. So a recorder finds only the agent that it
// was built with, and the protocol between the two is free to change.
#pragma once

#include <elf.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstring>

namespace jvmbpf {

// Eight hexadecimal digits and a zero.
using BuildTag = std::array<char, 9>;

// The start of the build id that the linker gave it. `library` is the agent's file or its loaded
// image, whose first pages are the same.
inline BuildTag build_tag_of(const char* library) {
  struct Note {
    Elf64_Nhdr header;
    char owner[4];
    unsigned char id[4];
  };
  BuildTag tag{};
  Elf64_Ehdr file;
  std::memcpy(&file, library, sizeof(file));
  for (std::size_t i = 0; i < file.e_phnum; ++i) {
    Elf64_Phdr segment;
    std::memcpy(&segment, library + file.e_phoff + i * sizeof(segment), sizeof(segment));
    for (std::size_t at = 0; segment.p_type == PT_NOTE && at + sizeof(Note) <= segment.p_filesz;) {
      Note note;
      std::memcpy(&note, library + segment.p_offset + at, sizeof(note));
      if (note.header.n_type == NT_GNU_BUILD_ID) {
        std::snprintf(tag.data(), tag.size(), "%02x%02x%02x%02x", note.id[0], note.id[1],
                      note.id[2], note.id[3]);
      }
      at += sizeof(note.header) + (note.header.n_namesz + 3) / 4 * 4 +
            (note.header.n_descsz + 3) / 4 * 4;
    }
  }
  return tag;
}

}  // namespace jvmbpf
