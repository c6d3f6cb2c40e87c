import time


def wait_for(condition, seconds=60, state=None):
    """Return the condition's first true value, or fail with what `state` shows."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s; state: {state() if state else value}"
        time.sleep(0.02)
    return value
