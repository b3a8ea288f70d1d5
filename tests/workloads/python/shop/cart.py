"""Functions of every kind, each of which calls `work`."""

import functools


def logged(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments)

    return wrapper


class Cart:
    def __init__(self, work):
        self.work = work
        work()

    @logged
    def total(self):
        def per_item():
            self.work()

        per_item()

    @property
    def weight(self):
        return self.work()

    @staticmethod
    def größe(work):
        work()

    class Line:
        @classmethod
        def parse(cls, work):
            (lambda: work())()
