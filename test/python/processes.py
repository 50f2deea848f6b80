"""Runs a check in a child process, so that a crash or a hang fails one test only."""

import multiprocessing

PATIENCE_SECONDS = 120


def run_in_children(*checks):
    """Runs the functions at once, each in a forked child, and asserts that all of them return."""
    children = [multiprocessing.get_context("fork").Process(target=check) for check in checks]
    for child in children:
        child.start()
    for child in children:
        child.join(PATIENCE_SECONDS)
    statuses = [child.exitcode for child in children]
    for child in children:
        child.kill()
    assert statuses == [0] * len(checks), "None is a hang, and a negative status is a signal"
