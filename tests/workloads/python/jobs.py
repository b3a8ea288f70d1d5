"""Usage: jobs.py JOB [ARGUMENT...]. Prints `ready`, and then runs the job until it is killed."""

import asyncio
import ctypes
import itertools
import mmap
import os
import random
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from shop.cart import Cart

JOBS = {}


def job(function):
    JOBS[function.__name__] = function
    return function


def burn(rounds=20_000):
    total = 0
    for i in range(rounds):
        total += i * i  # hot line
    return total


def spend(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        burn(300)


def seventy():
    spend(0.0217)


def twenty():
    spend(0.0062)


def ten():
    spend(0.0031)


@job
def split():
    seventy()
    twenty()
    ten()


def called_back():
    burn()


@job
def through_c(library):
    ctypes.PyDLL(library).call_python(ctypes.py_object(called_back))


@job
def kinds():
    cart = Cart(burn)
    cart.total()
    cart.weight
    Cart.größe(burn)
    Cart.Line.parse(burn)


def numbers():
    for _ in range(10):
        yield burn()


def relay():
    yield from numbers()


async def fetch():
    await asyncio.sleep(0)
    burn()


async def handle():
    for _ in range(10):
        await fetch()


@job
def suspended():
    sum(relay())
    asyncio.run(handle())


# Each of these does almost nothing, so that samples fall into calls and returns.
def key_a(item):
    return leaf_a(item)


def key_b(item):
    return leaf_b(item)


def leaf_a(item):
    return item


def leaf_b(item):
    return item


def items_c():
    while True:
        yield 1


def caller_a():
    max(1, 2, key=key_a)


def caller_b(items):
    max(1, 2, key=key_b)
    next(items)


@job
def calls():
    items = items_c()
    for _ in range(10_000):
        caller_a()
        caller_b(items)


def head_turn(function, rounds):
    function(rounds)


def tail_turn(function, rounds):
    function(rounds)


TURNS = itertools.count()
COIN = random.Random(1)


@job
def generated():
    """Frees each function before it makes the next, which is like it but for its names."""
    turn = next(TURNS)
    # Taking turns would give each side an address of its own.
    side, call = COIN.choice([("head", head_turn), ("tail", tail_turn)])
    names = {"burn": burn, "__name__": f"{side}_module"}
    exec(compile(f"def {side}_{turn:07}(rounds):\n burn(rounds)", f"{side}.py", "exec"), names)
    # Half of the time goes to functions that live long enough to be named.
    call(names.pop(f"{side}_{turn:07}"), 30_000 if turn % 100 else 3_000_000)


class Path(str):
    """Its text lies apart from its header."""


@job
def odd_path():
    exec(compile("while True: burn()", Path("/srv/rules.py"), "exec"), {"burn": burn})


@job
def long_tables():
    """Calls down through functions that each seem to have a megabyte of lines."""
    table = bytes(1 << 20)

    def link(inner):
        return inner()

    def spin():
        print("deep", flush=True)
        while True:
            burn()

    call = spin
    for _ in range(100):
        code = link.__code__.replace(co_linetable=table)
        call = type(link)(code, globals(), None, (call,))
    call()


def hog():
    while True:
        burn()


def light():
    while True:
        time.sleep(0.001)


def idle():
    threading.Event().wait()


@job
def threads():
    for name, work in (("the hog with a long name", hog), ("light-é", light), ("idler", idle)):
        threading.Thread(target=work, name=name, daemon=True).start()
    time.sleep(1000)


def descend(depth):
    return descend(depth - 1) if depth else burn()


@job
def deep(depth):
    sys.setrecursionlimit(100_000)
    descend(int(depth))


def slow_answer():
    burn(200_000)


def ask(connection):
    connection.send(b"?")
    connection.recv(1)


@job
def worker():
    with socket.create_server(("127.0.0.1", 0)) as server:
        if os.fork() == 0:
            with socket.create_connection(server.getsockname()) as connection:
                server.close()
                while connection.recv(1):
                    slow_answer()
                    connection.send(b"!")
            os._exit(0)
        connection, _ = server.accept()
    while True:
        ask(connection)


def touch_pages():
    return bytearray(b"x") * (64 << 20)


@job
def grows():
    time.sleep(0.5)
    kept = touch_pages()
    time.sleep(len(kept))


def ask_parent():
    os.getppid()


def read_slow_pipe():
    source, sink = os.pipe()
    threading.Timer(0.1, os.write, (sink, b"x")).start()
    os.read(source, 1)
    os.close(source)
    os.close(sink)


@job
def events():
    touch_pages()
    ask_parent()
    read_slow_pipe()


@job
def pool():
    executor = ThreadPoolExecutor(3)
    for seconds in (0.05, 0.05, 1000):
        executor.submit(lambda seconds=seconds: time.sleep(seconds))
    time.sleep(1000)


class Rare:
    """What calls these is in the evaluator's cold part."""

    def __matmul__(self, other):
        burn()

    def __imatmul__(self, other):
        burn()
        return self

    def __pos__(self):
        burn()


@job
def rare_paths():
    rare = Rare()
    rare @ rare
    rare @= rare
    +rare


def in_greenlet():
    while True:
        burn()


@job
def greenlets():
    import greenlet

    list(map(lambda work: greenlet.greenlet(work).switch(), [in_greenlet]))


def fork_and_wait(work):
    if os.fork() == 0:
        work()
        os._exit(0)
    os.wait()


@job
def forks():
    fork_and_wait(lambda: spend(0.03))


def crowd():
    code = [mmap.mmap(-1, 4096, prot=mmap.PROT_EXEC) for _ in range(900)]
    for _ in range(50):
        fork_and_wait(lambda: (ask_parent(), time.sleep(0.02)))
    return code


@job
def crowded():
    """Is quiet while other processes use up the kernel side's room for mappings."""
    time.sleep(0.5)
    ask_parent()
    fork_and_wait(crowd)
    time.sleep(0.5)
    ask_parent()
    time.sleep(0.5)
    sys.exit()


@job
def hides_code():
    """Makes the trampolines of -X perf unreadable. So it can call no Python, and can't return."""
    protect = ctypes.CDLL(None).mprotect
    with open("/proc/self/maps") as maps:
        ranges = [line.split()[0] for line in maps if " r-xp " in line and len(line.split()) == 5]
    for each in ranges:
        start, end = [int(address, 16) for address in each.split("-")]
        protect(ctypes.c_size_t(start), ctypes.c_size_t(end - start), 0)
    end = time.thread_time() + 1
    while time.thread_time() < end:
        sum(range(10_000))
    time.sleep(0.5)
    os._exit(0 if ranges else 1)


SHARED_CODE = compile("def shared(): burn()", "rule.py", "exec")


@job
def contexts():
    """Runs one code object in fresh globals, each with another name and much data."""
    data = {i: [i] for i in range(3000)}
    for turn in range(100):
        names = {"__name__": f"context{turn}", "burn": burn, "data": data}
        exec(SHARED_CODE, names)
        names.pop("shared")()


def enter(interpreters, interpreter):
    interpreters.run_string(interpreter, "while True: pass")


@job
def subinterpreter():
    import _xxsubinterpreters as interpreters

    threading.Thread(target=enter, args=(interpreters, interpreters.create())).start()
    time.sleep(1000)


def sleep_for_good():
    runtime = ctypes.addressof(ctypes.c_char.in_dll(ctypes.pythonapi, "_PyRuntime"))
    print(threading.get_ident(), runtime, "asleep", flush=True)
    time.sleep(100_000)


@job
def sleeps():
    threading.current_thread().name = "sleeper"
    Cart(sleep_for_good)


@job
def java(libjvm):
    """Starts a JVM in this process, and calls it without end."""
    pointer = ctypes.c_void_p
    machine, env = pointer(), ctypes.POINTER(ctypes.POINTER(pointer))()
    options = (ctypes.c_int * 6)(0x10008)
    ctypes.CDLL(libjvm).JNI_CreateJavaVM(ctypes.byref(machine), ctypes.byref(env), options)

    def jni(number, *arguments):
        return pointer(ctypes.CFUNCTYPE(pointer)(env[0][number])(env, *arguments))

    find_class, delete, get_static_method, call_static = 6, 23, 113, 116
    uuid = jni(find_class, b"java/util/UUID")
    method = jni(get_static_method, uuid, b"randomUUID", b"()Ljava/util/UUID;")
    while True:
        jni(delete, jni(call_static, uuid, method, None))


def main():
    run = JOBS[sys.argv[1]]
    print("ready", flush=True)
    while True:
        run(*sys.argv[2:])


main()
