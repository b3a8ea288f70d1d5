#!/usr/bin/env bash
# Usage: whole_machine.sh RESULTS JVMBPF WORKLOADS JAVA
# Makes the recordings that whole_machine_test.cpp judges. Only for a guest of tools/guest.
source "$(dirname "$0")/guest_parts.sh"

record quiet -a -d 2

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

mkdir -p /sys/fs/cgroup/shop/jvm
mkfifo /tmp/ready
(
  echo $BASHPID >/sys/fs/cgroup/shop/jvm/cgroup.procs
  exec "$java" -cp "$workloads/classes" workloads.Main split,inflate 600 >/tmp/ready
) &
"$workloads/native_workload" spin 600 >/dev/null &
read -r </tmp/ready
record busy -a -d 8
record cgroup --cgroup /shop -d 7
