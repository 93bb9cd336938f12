"""The first import of Brian2, without its hold on the whole process. `spiking` imports this module before any other.

Left to itself, Brian2 sets a handler for Ctrl-C, which fails outside the main thread; reroutes all warnings; and
answers every uncaught error with a request for a bug report, keeping a log file and a copy of the script for it.
"""

import logging
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any


@contextmanager
def _hooks_kept() -> Iterator[None]:
    set_handler, excepthook, showwarning = signal.signal, sys.excepthook, warnings.showwarning

    def set_unless_brians(number: Any, handler: Any) -> Any:
        return signal.getsignal(number) if type(handler).__module__ == "brian2" else set_handler(number, handler)

    signal.signal = set_unless_brians  # type: ignore[assignment]
    try:
        yield
    finally:
        signal.signal, sys.excepthook = set_handler, excepthook
        if warnings.showwarning is not showwarning:
            logging.captureWarnings(False)


def _drop_debug_files(brian2: Any) -> None:
    """Brian2 deletes them only at an orderly exit, which a sweep's workers do not have."""
    log = brian2.BrianLogger
    if log.file_handler is not None:
        logging.getLogger("brian2").removeHandler(log.file_handler)
        log.file_handler.close()
    for path in filter(None, (log.tmp_log, log.tmp_script)):
        os.remove(path)
    log.tmp_log = log.tmp_script = None


def _import_brian2() -> None:
    if "brian2" in sys.modules:
        # The program imported it first, and keeps it as it is, but for the blame.
        if sys.excepthook is import_module("brian2.utils.logger").brian_excepthook:
            sys.excepthook = sys.__excepthook__
        return
    with _hooks_kept():
        brian2 = import_module("brian2")
    logging.getLogger("py.warnings").removeHandler(brian2.BrianLogger.console_handler)
    if brian2.prefs["logging.delete_log_on_exit"]:
        _drop_debug_files(brian2)


_import_brian2()
