"""Measures cost in steps, which are the same on a busy machine."""

import sys


def steps_in(function):
    """Return how many lines of Python, and turns of its loops, a call runs."""
    count = 0

    def trace(frame, event, value):
        nonlocal count
        count += 1
        return trace

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        function()
    finally:
        sys.settrace(earlier)
    return count
