# shellcheck shell=bash disable=SC2034
# What the scripts in this folder share. Their arguments start with RESULTS JVMBPF WORKLOADS JAVA.
set -euo pipefail
cd "$1"
jvmbpf=$2 workloads=$3 java=$4

if [[ ! -d /run/job ]]; then
  echo "This changes the machine's settings, so run it with tools/guest." >&2
  exit 1
fi

# Reading libc's DWARF would take most of the time on emulated CPUs.
[[ ! -d /usr/lib/debug ]] || mount -t tmpfs none /usr/lib/debug

# record NAME OPTION...: the recorder keeps off CPU 1, so that it can be idle.
record() { taskset -c 0 "$jvmbpf" record -o "$1.data" "${@:2}"; }

# Between a start and a stop in pgctrl, a kernel thread on CPU 0 sends packets over loopback.
prepare_packets() {
  modprobe pktgen
  echo add_device lo >/proc/net/pktgen/kpktgend_0
  for setting in "count 0" "delay 90000" "dst 127.0.0.1"; do echo "$setting" >/proc/net/pktgen/lo; done
}
