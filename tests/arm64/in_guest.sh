#!/usr/bin/env bash
# Usage: in_guest.sh BUILD [native|java|events|steps]...
# What tools/arm64 runs in its guest. It prints each share, and fails if one falls short.
set -euo pipefail
build=$1
shift
(($#)) || set -- native java events steps
jvmbpf=$build/jvmbpf
workloads=$build/tests/workloads/out
cd "$(mktemp -d)"
status=0

# share NAME PERCENT AMONG RIGHT: of the samples in `stacks` that match AMONG, those that match RIGHT.
share() {
  awk -v name="$1" -v least="$2" -v among="$3" -v right="$4" '
    $0 ~ among { all += $NF; if ($0 ~ right) good += $NF; else if (others++ < 5) text = text "\n  " $0 }
    END {
      ok = all > 0 && 100 * good >= least * all
      printf "%s %s: %d of %d%s\n", ok ? "ok" : "FAILED", name, good, all, text
      exit !ok
    }' stacks | cut -c -600 || status=1
}

fold() { "$jvmbpf" report out.data -f folded --count --by thread "$@" >stacks; }
whole='^[^;]*;[^[]' # No [cut: ...] follows the thread's name.

check_native() {
  grep -qw paca /proc/cpuinfo || {
    echo "FAILED: this CPU has no pointer authentication"
    status=1
  }
  local script="for mode in spin plt vdso signal; do $workloads/native_workload \$mode 0.25; done"
  "$jvmbpf" record -F 997 -o out.data -- bash -c "$script" >/dev/null
  fold
  local main='^native_workload;_start;__libc_start_main[^;]*;[^;]*;main;'
  share "native stacks are whole" 99 '^native_workload;' "$whole"
  share "calls" 100 ';middle[; ]' "${main}run_spin;middle[; ]"
  share "the PLT" 100 'labs@plt' "${main}run_plt;labs@plt"
  share "the vDSO" 100 'clock_gettime' ';main;(run_vdso;|clock;)?[^;]*clock_gettime'
  share "a signal frame" 100 ';on_signal' "${main}run_signal;raise;.*rt_sigreturn[^;]*;on_signal"
}

check_java() {
  local agent runner=';java.lang.Thread.run;(java.lang.Thread.runWith;)?workloads.Runner.run;workloads.'
  agent=$("$jvmbpf" agent --dir "$PWD" | sed -n 1p)
  "$jvmbpf" record -F 499 -o out.data -- "${JAVA_HOME:-/usr}/bin/java" "-agentpath:$agent" \
    -cp "$workloads/classes" workloads.Main dispatch,arraycopy,jni,callback 3 >/dev/null
  fold
  share "the JVM's stacks are whole" 99 '^(dispatch|arraycopy|jni|callback|C[12] Comp[^;]*);' "$whole"
  share "dispatch" 99 'Dispatch.Ops[^;]*apply' "${runner}Dispatch.step;workloads.Dispatch.applyAll;workloads.Dispatch.Ops"
  share "copy stubs" 99 'ArrayCopy.copy' "${runner}ArrayCopy.step;workloads.ArrayCopy.copy[; ]"
  share "JNI" 99 'Java_workloads_JniCalls' "${runner}JniCalls.step;workloads.JniCalls.mix;Java_"
  share "calls back from C" 99 'Callback.inner' \
    "${runner}Callback.step;workloads.Callback.viaC;Java_[^;]*;call_back_into_java;.*Callback.inner"
  "$jvmbpf" info out.data | sed -nE 's/.* ([0-9]+) of ([0-9]+) audits agreed.*/\1 \2/p' |
    awk '{ print "agreed", $1; print "differed", $2 - $1 }' >stacks
  share "audits" 97 . agreed
}

# These have BPF programs of their own, which read registers and system call numbers.
check_events() {
  "$jvmbpf" record -e io,min=0 -e offcpu -e syscalls:sys_enter_getppid -o out.data -- \
    bash -c "{ sleep 0.5; echo syscalls 20; sleep 0.5; } | $workloads/probed_workload" >/dev/null
  fold -e syscalls:sys_enter_getppid
  share "a tracepoint" 100 '^probed_workload;' "$whole.*;ask_for_parent;"
  fold -e io
  share "io" 100 '^probed_workload;' "$whole.*;(main|_dl_catch_exception);"
  fold -e offcpu
  share "offcpu" 100 '^sleep;.*nanosleep' ';__libc_start_main'
}

check_steps() { "$build/tests/walker/walker_test" --gtest_filter='-*Javac*' --gtest_brief=1 || status=1; }

for part; do "check_$part"; done
((status == 0))
