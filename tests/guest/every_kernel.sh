#!/usr/bin/env bash
# Usage: every_kernel.sh RESULTS JVMBPF WORKLOADS JAVA PODMAN_ROOT WAY...
# Makes the recordings that every_kernel_test.cpp judges. Only for a guest of tools/guest
# that has booted with maxcpus=1.
# A WAY is `usual`, or `copied` to force perf's stack copy.
source "$(dirname "$0")/guest_parts.sh"
podman_root=$5 ways=("${@:6}")

# keep NAME COMMAND...: its output and status go to NAME.txt, and a failure is for the test to judge.
keep() {
  local status=0
  "${@:2}" >"$1.txt" 2>&1 || status=$?
  echo "status $status" >>"$1.txt"
  echo "$1: status $status after $SECONDS s" >&2
}

# record_as WAY NAME OPTION...
record_as() (
  [[ $1 == usual ]] || export JVMBPF_PERF_COPY=1
  keep "$1_$2" record "$1_$2" "${@:3}"
)

# The container's root is empty, but for the guest's own folders.
start_container() {
  find "$podman_root" -name '*.so.*' -exec ln -sft /lib {} +
  PATH=$podman_root/usr/bin:$PATH
  mkdir /tmp/root
  ln -s usr/lib usr/lib64 /tmp/root
  mkdir -m 1777 /tmp/root/tmp
  mkfifo /tmp/ready
  podman --cgroup-manager=cgroupfs --events-backend=none --storage-driver=vfs \
    --network-config-dir=/tmp/networks --runtime="$(command -v crun)" \
    run --name=shop --network=none --no-hosts --volume=/usr:/usr:ro --volume=/etc:/etc:ro \
    --volume=/opt:/opt:ro --volume="$workloads:/app:ro" --rootfs /tmp/root \
    "$java" -cp /app/classes workloads.Main split,inflate 3600 >/tmp/ready &
  read -r </tmp/ready
}

lock_down() {
  mount -t securityfs securityfs /sys/kernel/security
  echo "$1" >/sys/kernel/security/lockdown
  umount /sys/kernel/security
}

# The workloads run only meanwhile, since they would slow everything else down.
work_for() {
  kill -CONT "$jvm" "$native"
  sleep "$1"
  kill -STOP "$jvm" "$native"
}

work_and_send_for() {
  echo start >/proc/net/pktgen/pgctrl &
  work_for "$1"
  echo stop >/proc/net/pktgen/pgctrl
}

stat --file-system --format=%T /sys/fs/cgroup >cgroups.txt

"$workloads/../../record/record_test" --gtest_filter='KernelFreeze.TheRunning*' >freeze.txt
keep http "$workloads/../../requests/requests_test" --gtest_filter='HttpCalls.*/USUAL'
keep rss "$workloads/../../memory/memory_test" --gtest_filter='Rss.OfAnyProgram*'
keep wakers env JVMBPF_JDKS=/usr/lib/jvm "$workloads/../../waiting/waiting_test" --gtest_filter='Waker.APipe*:Holders.*AReentrantLock/jdk17'

"$jvmbpf" agent --dir /tmp/agent >/dev/null
mkfifo /tmp/started
"$java" -cp "$workloads/classes" workloads.Everything /tmp/agent/jvmbpf.jar >/tmp/started &
everything=$!
read -r </tmp/started
for way in "${ways[@]}"; do
  record_as "$way" events -p $everything -d 5 -e wall -e lock -e alloc -e malloc -e exceptions
done
keep threads "$jvmbpf" threads -p $everything
kill $everything
/usr/bin/python3 -B "$workloads/python/jobs.py" threads >/tmp/started &
python=$!
read -r </tmp/started
record_as usual python -p $python -e wall --delay 1 -d 2
kill $python
record_as usual calls -e io -e sched:sched_switch -e kprobe:pipe_read -e page-faults -- sh -c 'sleep 1 | cat; exit'
keep warnings dmesg --level=emerg,alert,crit,err,warn

start_container
jvm=$(pgrep --newest --exact java)
"$workloads/native_workload" spin 3600 >/dev/null &
native=$!
work_for 0
prepare_packets
export jvm native
export -f work_for work_and_send_for

for way in "${ways[@]}"; do record_as "$way" all -a -- bash -c 'work_and_send_for 7'; done

lock_down integrity
record_as usual container --container shop -- bash -c 'work_for 6'

# CPU 1 is offline at the start, comes online for one workload, and is gone for the next.
for way in "${ways[@]}"; do
  # shellcheck disable=SC2016
  record_as "$way" hotplug -- bash -ec 'echo 1 >$0; sleep 2; taskset -c 1 "$1" spin 0.5
    echo 0 >$0; "$1" deep 0.5' /sys/devices/system/cpu/cpu1/online "$workloads/native_workload"
done

echo 2 >/proc/sys/kernel/kptr_restrict
record_as "${ways[-1]}" hidden -- dd if=/dev/zero of=/dev/null bs=1M count=200
keep doctor "$jvmbpf" doctor

lock_down confidentiality
record_as usual locked -a -d 1
keep locked_doctor "$jvmbpf" doctor
kill -CONT "$jvm"
record_as usual locked_jvm -p workloads.Main -d 2
