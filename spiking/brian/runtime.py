"""Running Brian2 from a library: choice of target, the user's device, threads, and interruptions."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from threading import RLock
from typing import Any

import psutil
from brian2 import Clock, Network, NetworkOperation, NumpyCodeObject, prefs

from spiking.numpy_target import NumpyTarget

# `brian2.devices.device`, as an attribute, is a proxy object and not this module.
_devices = import_module("brian2.devices.device")

# Cython's first compilation takes as long as NumPy needs for about this many synaptic events and neuron updates.
_WORK_WORTH_COMPILING = 3e9
_MOST_GARBAGE_BYTES = 200e6
_resident_when_collected = 0
# Brian2's device, parser and caches belong to the process.
_BRIAN2 = RLock()


@contextmanager
def one_thread_at_a_time() -> Iterator[None]:
    """For all work in Brian2. It serves as a decorator too."""
    with _BRIAN2:
        yield


def use_target(target: Any) -> None:
    """Set Brian2's `codegen.target`, in a process that works for another."""
    prefs.codegen.target = target


@one_thread_at_a_time()
def code_object_class(work: float) -> Any:
    """The target in Brian2's `codegen.target` preference; under "auto", NumPy for all but large jobs."""
    device = _devices.get_device()
    if device is not _devices.runtime_device:
        return None
    if prefs.codegen.target == "auto" and work < _WORK_WORTH_COMPILING:
        return NumpyTarget
    chosen = device.code_object_class()
    return NumpyTarget if chosen is NumpyCodeObject else chosen


@contextmanager
def runtime_device() -> Iterator[None]:
    """Simulate here and now, even if the user has set a standalone device."""
    with one_thread_at_a_time():
        # `set_device` would activate the user's device again on the way back, and queue work on it.
        theirs = _devices.get_device()
        vars(_devices)["active_device"] = _devices.runtime_device
        try:
            yield
        finally:
            vars(_devices)["active_device"] = theirs


def run_to_the_end(network: Network, clock: Clock, steps: int, is_done: Callable[[], bool] | None = None) -> None:
    """Run for `steps` or until done. Raise if cut short: Brian2's own handler, if set, swallows the first Ctrl-C."""
    began = network.t
    if is_done is not None:
        network.add(NetworkOperation(lambda: is_done() and network.stop(), clock=clock, when="after_end", name="stop"))
    with _quick_garbage_collection():
        network.run(steps * clock.dt, namespace={})
    reached = round(float((network.t - began) / clock.dt))
    if reached < steps and not (is_done and is_done()):
        raise KeyboardInterrupt(f"The simulation was stopped after {reached} of {steps} steps.")


@contextmanager
def _quick_garbage_collection() -> Iterator[None]:
    """Brian2 starts a run by collecting all garbage, which takes 0.1 s or more, unless the objects are frozen.

    Only that frees earlier networks, so it still happens whenever the process has grown.
    """
    global _resident_when_collected
    process = psutil.Process()
    # What the user has frozen must stay so. Python 3.12 starts with a few hundred objects of its own there.
    if gc.get_freeze_count() > 1000:
        yield
        return
    if process.memory_info().rss > _resident_when_collected + _MOST_GARBAGE_BYTES:
        gc.collect()
        _resident_when_collected = process.memory_info().rss
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
