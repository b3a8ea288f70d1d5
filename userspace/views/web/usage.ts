import type { Recording } from "./recording";
import { Flag } from "./samples";

const [APPLICATION, GC, KERNEL] = [0, 1, 3];

export interface Usage {
  process: number;
  total: number;
  parts: number[]; // By ThreadRole, then what application threads spend in the kernel.
  samples: number;
  cut: number;
}

/** Of the processes with selected samples, the busiest first. */
export function usageByProcess(recording: Recording, event: number, idle?: boolean): Usage[] {
  const usages = new Map<number, Usage>();
  for (const track of recording.selection(event, { idle, follow: false })) {
    const { flags } = track.rows;
    const { process, role } = recording.header.threads[track.thread];
    const usage = usages.get(process) ?? {
      process,
      total: 0,
      parts: [0, 0, 0, 0],
      samples: 0,
      cut: 0,
    };
    recording.forEach(track, (i, weight, samples) => {
      const inKernel = role === APPLICATION && flags[i] & Flag.inKernel;
      usage.parts[flags[i] & Flag.inCollection ? GC : inKernel ? KERNEL : role] += weight;
      usage.total += weight;
      usage.samples += samples;
      usage.cut += (flags[i] & Flag.cut) * samples;
    });
    if (usage.samples > 0) usages.set(process, usage);
  }
  return [...usages.values()].sort((a, b) => b.total - a.total);
}
