"""As Spinner.java, under 30 frames of different functions in four modules."""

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
for module, levels in (("model", 10), ("views", 9), ("routes", 9)):
    names = {"__name__": module, "level0": top}
    source = "".join(f"def level{i + 1}(time): return level{i}(time)\n" for i in range(levels))
    exec(compile(source, f"/srv/shop/lib/{module}.py", "exec"), names)
    top = names[f"level{levels}"]

print("ready", flush=True)
for number, line in enumerate(sys.stdin, 1):
    print(f"{number}:", *top(float(line) * 1e9), flush=True)
