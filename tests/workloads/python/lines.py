"""Prints each code object of argparse: its first line, its line table, and offsets with lines."""

import argparse
import dis


def show(code):
    if hasattr(code, "co_lines"):
        table = code.co_linetable
        lines = [
            (offset, line or 0)
            for start, end, line in code.co_lines()
            for offset in range(start, end, 2)
        ]
    else:
        table = code.co_lnotab
        lines = dis.findlinestarts(code)
    print(code.co_firstlineno, "x" + table.hex(), *(number for pair in lines for number in pair))
    for constant in code.co_consts:
        if hasattr(constant, "co_code"):
            show(constant)


with open(argparse.__file__, encoding="utf-8") as source:
    show(compile(source.read(), "argparse.py", "exec"))
