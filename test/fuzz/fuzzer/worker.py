"""Checks cases in another process, so that a crash or a hang in native code is one more failure."""

import faulthandler
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

from .script import Failure, check

PATIENCE_SECONDS = 120


def _check_or_exit(case, outcomes):
    faulthandler.enable()
    faulthandler.dump_traceback_later(PATIENCE_SECONDS, exit=True)
    failure = check(case, outcomes)
    faulthandler.cancel_dump_traceback_later()
    return failure


class Worker:
    def __init__(self):
        self.pool = ProcessPoolExecutor(1)

    def check(self, case, outcomes):
        try:
            return self.pool.submit(_check_or_exit, case, outcomes).result()
        except BrokenExecutor:
            self.close()
            self.pool = ProcessPoolExecutor(1)
            return Failure("the process crashed or hung", "Its traceback went to standard error.\n")

    def close(self):
        self.pool.shutdown()
