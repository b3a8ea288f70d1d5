// For a character set other than UTF-8, a static glibc would load the host's converter, and with it
// the host's libc, which need not fit. Without that, it falls back to ASCII.
// NOLINTNEXTLINE(*-reserved-identifier,readability-identifier-naming): the linker's --wrap names
// it.
extern "C" void* __wrap___libc_dlopen_mode(const char* /*name*/, int /*mode*/) { return nullptr; }
