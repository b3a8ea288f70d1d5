#!/usr/bin/env bash
# Usage: whole_machine.sh RESULTS JVMBPF WORKLOADS JAVA
# Makes the recordings that whole_machine_test.cpp judges. Only for a guest of tools/guest.
source "$(dirname "$0")/guest_parts.sh"

record quiet -a -d 2

# As the systemd unit and the DaemonSet run it, and then without what Debian's kernels ask for.
deploy=$(dirname "$0")/../../deploy
with_only() {
  local granted=${1,,}
  granted=${granted//cap_/}
  setpriv --bounding-set="-all,+${granted// /,+}" "$jvmbpf" record -a -d 0.2 -o /tmp/unit.data
}
unit=$(sed -n 's/^CapabilityBoundingSet=//p' "$deploy/jvmbpf.service")
with_only "$unit" >/dev/null
with_only "$(sed -n 's/.* add: \[\(.*\)\]/\1/p' "$deploy/daemonset.yaml" | tr -d ,)" >/dev/null
with_only "${unit/ CAP_SYS_ADMIN/}" 2>refusal || true

# Too briefly for the recorder to see it gone.
# shellcheck disable=SC2016
replug='for state in 0 1; do echo $state >/sys/devices/system/cpu/cpu1/online; done'
record replugged -a -- bash -c "$replug; sleep 2; taskset -c 1 ${workloads@Q}/native_workload spin 2"

# The idle CPU 1 receives the packets.
echo 2 >/sys/class/net/lo/queues/rx-0/rps_cpus
prepare_packets
echo start >/proc/net/pktgen/pgctrl &
record kernel -a -d 3
echo stop >/proc/net/pktgen/pgctrl
wait

clock=/sys/devices/system/clocksource/clocksource0/current_clocksource
usual_clock=$(<$clock)
echo hpet >$clock
record slow_clock -F 199 -- "$workloads/native_workload" vdso 1
echo "$usual_clock" >$clock

# The JVM keeps to one CPU, for the reason in docs/internals/development.md.
mkdir -p /sys/fs/cgroup/shop/jvm
mkfifo /tmp/ready
(
  echo $BASHPID >/sys/fs/cgroup/shop/jvm/cgroup.procs
  exec taskset -c 1 "$java" -XX:ActiveProcessorCount=2 -cp "$workloads/classes" workloads.Main split,inflate 600 >/tmp/ready
) &
taskset -c 0 "$workloads/native_workload" spin 600 >/dev/null &
read -r </tmp/ready
record busy -a -d 8
# As in a pod, whose cgroup namespace has neither the target nor its name.
mkdir /sys/fs/cgroup/pod
echo $$ >/sys/fs/cgroup/pod/cgroup.procs
unshare --cgroup "$jvmbpf" record -o cgroup.data --cgroup /shop -d 7 >/dev/null
