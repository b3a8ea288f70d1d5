"""Decodes requests with the reference protobuf library, and holds them to the receivers' rules.

Each sample becomes a line of its profile's time, type, labels, folded stack and value, with tabs
between. Run as a program, it prints those of an OTLP file.
"""

import gzip
import os
import re
import subprocess
import sys
import tempfile
import time

with tempfile.TemporaryDirectory() as generated:
    subprocess.run(
        [
            "protoc",
            "-I",
            os.path.dirname(os.path.abspath(__file__)),
            "--python_out",
            generated,
            "receivers.proto",
        ],
        check=True,
    )
    sys.path.append(generated)
    import receivers_pb2 as proto

# Pyroscope's defaults, which it applies to OTLP too.
BURST_BYTES = 2 << 20
MOST_SAMPLES = 16000
MOST_LABELS = 30
DEEPEST_STACK = 1000


def require(condition, rule):
    if not condition:
        raise ValueError(rule)


def parse(kind, data):
    message = kind.FromString(data)
    size = message.ByteSize()
    message.DiscardUnknownFields()
    require(message.ByteSize() == size, "a field is unknown, or of the wrong type")
    return message


def check_limits(profile, pairs, size):
    require(size + sum(len(key + value) for key, value in pairs) <= BURST_BYTES, "over the burst")
    require(0 < len(profile.samples) <= MOST_SAMPLES, "no samples, or too many")
    require(-3600 < profile.time / 1e9 - time.time() < 600, "outside the ingestion window")
    require(profile.duration > 0 and profile.period > 0, "no duration or period")
    require(len(dict(pairs)) == len(pairs) <= MOST_LABELS, "labels repeat, or are too many")
    for key, value in pairs:
        require(re.fullmatch(r"[A-Za-z_][\w.]{0,1023}", key), "a bad label name")
        require(0 < len(value.encode()) <= 2048, "a label is empty or too long")


def type_name(strings, *types):
    names = [strings[index] for each in types for index in (each.type, each.unit)]
    require(all(re.fullmatch(r"\w+", name) for name in names), "a type can't be queried")
    return ":".join(names)


def line(profile, kind, labels, leaf_first, values):
    require(len(values) == 1, "a sample needs one value")
    pairs = ",".join(f"{key}={value}" for key, value in sorted(labels.items()))
    return f"{profile.time}\t{kind}\t{pairs}\t{';'.join(reversed(leaf_first))}\t{values[0]}"


def pyroscope_samples(body):
    """Returns the lines, and the uncompressed size."""
    request = parse(proto.Push, body)
    require(len(request.series) == 1, "a 429 would leave some of several series stored")
    pairs = [(label.name, label.value) for label in request.series[0].labels]
    labels = dict(pairs)
    require(labels.pop("__delta__") == "false" and labels["service_name"], "a label is missing")
    (raw,) = request.series[0].samples
    data = gzip.decompress(raw.raw_profile)
    profile = parse(proto.Pprof, data)
    check_limits(profile, pairs, len(data))
    strings = list(profile.strings)
    require(strings[0] == "", "string 0 is not empty")
    kind = (
        labels.pop("__name__")
        + ":"
        + type_name(strings, *profile.sample_types, profile.period_type)
    )
    functions = {each.id: strings[each.name] for each in profile.functions}
    names = {each.id: functions[each.lines[0].function] for each in profile.locations}
    require(0 not in functions and 0 not in names, "an id is 0")
    return [
        line(
            profile,
            kind,
            labels,
            [names[id] for id in sample.locations[-DEEPEST_STACK:]],
            sample.values,
        )
        for sample in profile.samples
    ], len(data)


def otlp_frame_names(tables):
    for table in (
        tables.mappings,
        tables.locations,
        tables.functions,
        tables.attributes,
        tables.stacks,
    ):
        entries = [entry.SerializeToString() for entry in table]
        require(entries[0] == b"", "entry 0 is not the zero value")
        require(len(set(entries)) == len(entries), "a table has duplicates")
    strings = list(tables.strings)
    require(strings[0] == "" and len(set(strings)) == len(strings), "a bad string table")
    require(tables.links[0] == proto.Otlp.Link(trace_id=bytes(16), span_id=bytes(8)), "link 0")
    names = [None]
    for location in tables.locations[1:]:
        require(location.mapping < len(tables.mappings), "no such mapping")
        names.append(strings[tables.functions[location.lines[0].function].name])
    return names


def otlp_samples(data):
    """Returns the lines, and the uncompressed size."""
    request = parse(proto.Otlp, data)
    tables = request.dictionary
    names = otlp_frame_names(tables)
    lines, ids = [], set()
    for resource in request.resources:
        pairs = [(each.key, each.value.string_value) for each in resource.resource.attributes]
        for profile in (profile for scope in resource.scopes for profile in scope.profiles):
            check_limits(profile, pairs, len(data))
            require(len(profile.id) == 16 and profile.id not in ids, "a bad profile id")
            ids.add(profile.id)
            kind = type_name(tables.strings, profile.sample_type, profile.period_type)
            scale = 1
            if kind == "samples:count:cpu:nanoseconds":  # As Pyroscope converts it.
                kind, scale = "process_cpu:cpu:nanoseconds:cpu:nanoseconds", profile.period
            lines += [
                line(
                    profile,
                    kind,
                    dict(pairs),
                    [names[index] for index in tables.stacks[sample.stack].locations],
                    [value * scale for value in sample.values],
                )
                for sample in profile.samples
            ]
    return lines, len(data)


if __name__ == "__main__":
    with open(sys.argv[1], "rb") as file:
        print("\n".join(otlp_samples(file.read())[0]))
