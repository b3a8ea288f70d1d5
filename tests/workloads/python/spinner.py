"""As Spinner.java, under 30 frames of different functions in three modules."""

import sys
import time

SHORTEST_GAP = 1500
LONGEST_GAP = 500_000  # A longer one is another task's time slice.


def spin(nanoseconds):
    gaps = spun = 0
    clock = time.perf_counter_ns
    last = clock()
    while spun < nanoseconds:
        gap = clock() - last
        last += gap
        if gap <= LONGEST_GAP:
            spun += gap
            if gap >= SHORTEST_GAP:
                gaps += gap
    return gaps, spun


top = spin
for level in range(28):
    module = f"ladder{level // 10}"
    if level % 10 == 0:
        names = {"__name__": module}
    names[f"next{level}"] = top
    source = f"def level{level}(nanoseconds): return next{level}(nanoseconds)"
    exec(compile(source, f"/srv/shop/lib/{module}.py", "exec"), names)
    top = names[f"level{level}"]

print("ready", flush=True)
for number, line in enumerate(sys.stdin, 1):
    print(f"{number}:", *top(float(line) * 1e9), flush=True)
