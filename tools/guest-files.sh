# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # It is sourced after common.sh.
# Fetches Debian's kernels, and its arm64 packages, into a cache. Nothing is installed from them.

cache=${JVMBPF_GUEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/jvmbpf/guest}
arm64_root=$cache/arm64-root

# once FOLDER FUNCTION ARGUMENT...: unless FOLDER exists, FUNCTION fills it, as its current folder.
once() {
  local folder=$1
  shift
  mkdir -p "$cache"
  {
    flock 9
    [[ ! -d $folder ]] || return 0
    rm -rf "$folder.part"
    mkdir "$folder.part"
    (cd "$folder.part" && "$@")
    mv "$folder.part" "$folder"
  } 9>"$folder.lock"
}

# apt_for ARCHITECTURE get|cache ARGUMENT...: arm64 has lists of its own, and nothing installed.
apt_for() {
  local state=$cache/arm64-apt options=(-o APT::Sandbox::User=root)
  if [[ $1 == arm64 ]]; then
    options+=(-o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::Cache=$state"
      -o "Dir::State::Lists=$state/lists" -o Dir::State::status=/dev/null)
    mkdir -p "$state"/{lists,archives}/partial
    compgen -G "$state/lists/*Packages*" >/dev/null || apt-get -qq "${options[@]}" update >&2
  fi
  "apt-$2" "${options[@]}" "${@:3}"
}

# apt_of_suite SUITE ARCHITECTURE get|cache ARGUMENT...: from the archive that apt uses for Debian 12.
apt_of_suite() {
  local suite=$1 state=$cache/$2-$1-apt archive
  shift
  local options=(-o APT::Sandbox::User=root -o "APT::Architecture=$1" -o "APT::Architectures=$1"
    -o "Dir::Cache=$state" -o "Dir::State::Lists=$state/lists" -o Dir::State::status=/dev/null
    -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=/dev/null)
  if ! compgen -G "$state/lists/*Packages*" >/dev/null; then
    mkdir -p "$state"/{lists,archives}/partial
    # shellcheck disable=SC2016 # A field of apt's.
    archive=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' 'Label: Debian')
    echo "deb ${archive%%$'\n'*} $suite main" >"$state/sources.list"
    apt-get -qq "${options[@]}" update >&2
  fi
  "apt-$2" "${options[@]}" "${@:3}"
}

apt_of_debian_11() { apt_of_suite bullseye "$@"; }

# fetch_kernel ARCHITECTURE SERIES: with the modules that reach the host's files as early/NN.ko.
fetch_kernel() {
  local meta=linux-image-$2-$1 apt=apt_for package release
  [[ $2 != 6.1 && $2 != 5.10 ]] || meta=linux-image-$1
  [[ $2 != 5.10 ]] || apt=apt_of_debian_11
  package=$($apt "$1" cache depends "$meta" 2>/dev/null |
    awk '$1 == "Depends:" { print $2; exit }') || true
  [[ $package == linux-image-$2.* ]] ||
    fail "apt knows no kernel $2; Debian 12 has 6.1 and 6.12 after apt-get update"
  release=${package#linux-image-}
  echo "Fetching $package into $cache" >&2
  $apt "$1" get -qq download "$package" >&2
  dpkg-deb --extract ./*.deb files
  mv files/boot/vmlinuz-* vmlinuz
  depmod --basedir files "$release"
  mkdir early
  modprobe --dirname files --set-version "$release" --show-depends --all virtio_pci 9pnet_virtio 9p |
    awk '$1 == "insmod" && !seen[$2]++ { print 10 + count++, $2 }' |
    while read -r order module; do xzcat --force "$module" >"early/$order.ko"; done
  rm ./*.deb
}

# The compiler's sysroot and the guest's /usr and /etc: the build's libraries, a JDK and a shell.
fetch_arm64_root() {
  local libraries archives=$cache/arm64-apt/archives package link
  mapfile -t libraries < <(sed -n '/^\[build\]/,/^$/p' "$root/tools/packages" | grep -- '^[^ ]*-dev$')
  echo "Fetching arm64 packages into $cache" >&2
  apt_for arm64 get -qq install --download-only --no-install-recommends "${libraries[@]}" \
    libstdc++-12-dev libgmock-dev openjdk-17-jdk-headless base-files bash busybox-static coreutils \
    grep mawk sed util-linux >&2
  mkdir -p usr/{bin,sbin,lib}
  # Ninja shortens lib/gcc/../../include as text; without that link it rebuilds everything each time.
  ln -s usr/{bin,sbin,lib,include} .
  for package in "$archives"/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar --extract --keep-directory-symlink --no-same-owner
  done
  rm "$archives"/*.deb
  # An absolute link would lead the linker to the host's files.
  find usr/lib/aarch64-linux-gnu -lname '/*' |
    while read -r link; do ln -sfnr ".$(readlink "$link")" "$link"; done
  # What the packages' scripts would have made.
  ln -s mawk usr/bin/awk
  ln -s bash usr/bin/sh
  ln -s ../lib/jvm/java-17-openjdk-arm64/bin/java usr/bin/java
  echo root:x:0:0::/root:/bin/bash >etc/passwd
  echo root:x:0: >etc/group
}
