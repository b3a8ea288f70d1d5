#!/usr/bin/env bash
# Usage: sample_rate_limit.sh RESULTS JVMBPF WORKLOADS JAVA
# The kernel's limit is under the frequency from the start, and is then lowered. Only for a guest.
source "$(dirname "$0")/guest_parts.sh"

limit=/proc/sys/kernel/perf_event_max_sample_rate
echo 600 >$limit
# shellcheck disable=SC2016
record limited -F 999 -- bash -c '"$1" spin 1; echo 250 >$0; "$1" deep 2' $limit "$workloads/native_workload"
