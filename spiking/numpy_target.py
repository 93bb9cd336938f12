"""Brian2's NumPy target, with faster code where our circuits spend their time."""

from __future__ import annotations

import logging
import re
from typing import Any

import numpy as np
from brian2 import NumpyCodeObject
from brian2.codegen.generators.numpy_generator import NumpyCodeGenerator
from numba import uint32

from classifier.arrays import Floats, Integers, compiled


@compiled()
def _add_weights(sums: Floats, targets: Integers, synapses: Integers, weights: Floats, factor: float) -> None:
    for signed in synapses:
        # Unsigned indices need no check for wrapping round.
        synapse = uint32(signed)
        sums[uint32(targets[synapse])] += weights[synapse] * factor


class _Generator(NumpyCodeGenerator):
    def vectorise_code(self, statements: Any, variables: Any, variable_indices: Any, index: str = "_idx") -> Any:
        *earlier, last = statements
        array, targets = self.get_array_name(variables[last.var]), variable_indices[last.var]
        if re.fullmatch(rf"clip\(.*, {last.var}\)", last.expr) and all(s.op == ":=" for s in earlier):
            # A running minimum, which Brian2 would loop over in Python.
            read, write, indices, _ = self.arrays_helper(statements)
            return [
                *self.read_arrays(read, write, indices, variables, variable_indices),
                *map(self.translate_statement, earlier),
                f"_numpy.minimum.at({array}, {targets}, {self.translate_expression(last.expr)})",
            ]
        if not earlier and last.op == "+=" and last.expr in ("w * per_window", "per_window * w"):
            # One compiled pass in place of NumPy's four.
            wiring, weights = (self.get_array_name(variables[name]) for name in (targets, "w"))
            return [f"_add_weights({array}, {wiring}, {index}, {weights}, per_window)"]
        return super().vectorise_code(statements, variables, variable_indices, index)


class NumpyTarget(NumpyCodeObject):
    generator_class = _Generator

    def variables_to_namespace(self) -> None:
        super().variables_to_namespace()
        self.namespace["_add_weights"] = _add_weights

    def compile_block(self, block: str) -> Any:
        # A spike generator searches its 32-bit times for a 64-bit one, and NumPy would widen them all at every step.
        code = getattr(self.code, block, "").replace("_timebin, side=", "_numpy.int32(_timebin), side=").strip()
        return compile(code, "(string)", "exec") if code and "EMPTY_CODE_BLOCK" not in code else None


def seeded_target(rng: np.random.RandomState) -> type[NumpyTarget]:
    """A target whose `xi`, `rand`, `randn` and `poisson` draw from `rng`. Brian2's draw from NumPy's global one."""

    def shape(neurons: Any) -> Any:
        return np.shape(neurons) or None  # shared code asks for one number

    draws = {
        "rand": lambda neurons: rng.random_sample(shape(neurons)),
        "randn": lambda neurons: rng.standard_normal(shape(neurons)),
        "poisson": lambda mean, neurons: rng.poisson(mean, shape(neurons)),
    }

    class SeededTarget(NumpyTarget):
        def variables_to_namespace(self) -> None:
            super().variables_to_namespace()
            self.namespace |= {name: draw for name, draw in draws.items() if name in self.namespace}

    return SeededTarget


def _is_not_about_our_minimum(record: logging.LogRecord) -> bool:
    """Brian2 cannot prove that a running minimum is the same in any order, and would warn on every run."""
    message = record.getMessage()
    return not re.search(r"order of execution.*(earliest_crossing|winning_index|least_\w*class)_post", message, re.S)


logging.getLogger("brian2.codegen.generators.base").addFilter(_is_not_about_our_minimum)
