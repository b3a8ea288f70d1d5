# For tools/package, which defines the version and the installed tree.

# The program keeps its symbols, and the rpm of Amazon Linux 2 can't read zstd.
%global __os_install_post %{nil}
%global _build_id_links none
%global _binary_payload w6.gzdio

Name: jvmbpf
Version: %{version}
Release: 1
Summary: Whole-machine profiler that understands the JVM
License: Apache-2.0
AutoReqProv: no

%description
It samples every CPU with BPF, and shows kernel, native and Java frames in one
stack, with no restart, no flags and no frame pointers.

%install
cp -a %{tree}/. %{buildroot}

# The service is never enabled for the user. One that runs goes on with the new program.
%post
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload
  systemctl try-restart jvmbpf.service
fi

%preun
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then
  systemctl disable --now jvmbpf.service
fi

%files
%config(noreplace) /etc/jvmbpf.toml
/usr/bin/jvmbpf
/usr/lib/systemd/system/jvmbpf.service
/usr/share/bash-completion/completions/jvmbpf
/usr/share/doc/jvmbpf
/usr/share/man/man1/jvmbpf.1.gz
/usr/share/zsh/site-functions/_jvmbpf
