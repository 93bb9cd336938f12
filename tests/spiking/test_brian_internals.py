"""What spiking/brian/runtime.py assumes of Brian2 beyond its public names. A failure means that this changed."""

from importlib import import_module
from inspect import signature

import brian2
import numpy as np
import pytest
from brian2 import DimensionMismatchError, Hz, Network, NeuronGroup, ms, volt
from brian2.codegen.generators.numpy_generator import NumpyCodeGenerator

from spiking import SpikingClassifier
from spiking.brian import runtime

CHANGED = f"Brian2 {brian2.__version__} has changed this; adapt spiking/brian/runtime.py"


@pytest.mark.parametrize(
    ("owner", "names"),
    [
        ("brian2.devices.device", "active_device runtime_device get_device"),
        ("brian2.utils.logger", "brian_excepthook"),
        (brian2.BrianLogger, "file_handler console_handler tmp_log tmp_script"),
        (brian2.NumpyCodeObject, "generator_class variables_to_namespace compile_block"),
        (NumpyCodeGenerator, "arrays_helper read_arrays translate_statement translate_expression get_array_name"),
    ],
)
def test_the_names_exist(owner, names):
    owner = import_module(owner) if isinstance(owner, str) else owner
    assert [name for name in names.split() if not hasattr(owner, name)] == [], CHANGED


def test_the_methods_that_we_override_take_the_same_arguments():
    for theirs, ours, name in (
        (NumpyCodeGenerator, runtime.NumpyTarget.generator_class, "vectorise_code"),
        (brian2.NumpyCodeObject, runtime.NumpyTarget, "compile_block"),
    ):
        assert list(signature(getattr(theirs, name)).parameters) == list(signature(getattr(ours, name)).parameters), (
            CHANGED
        )


def test_the_generated_code_has_the_places_that_we_speed_up(wine, monkeypatch):
    monkeypatch.setitem(brian2.prefs, "codegen.target", "numpy")
    network = SpikingClassifier().fit(*wine).build_network(wine[0][:1])
    network.run(1 * ms)
    assert "_add_weights(" in network["weights"].excite.codeobj.code.run, CHANGED
    assert "minimum.at(" in network["race"].keep_earliest.codeobj.code.run, CHANGED
    assert "_timebin, side=" in network["input"].codeobj.code.run, CHANGED


def test_a_live_array_is_the_variable_itself():
    group = NeuronGroup(2, "v : 1", codeobj_class=runtime.NumpyTarget)
    v, step = runtime.live_array(group, "v"), runtime.live_array(group.clock, "timestep")
    v[:] = 3
    Network(group).run(5 * group.clock.dt)
    assert (group.v[:].tolist(), step[0]) == ([3, 3], 5), CHANGED


def test_a_seeded_target_draws_from_its_own_generator():
    target = runtime.seeded_target(np.random.RandomState(0))
    group = NeuronGroup(3, "v : 1", codeobj_class=target)
    group.run_regularly("v = rand()", codeobj_class=target)
    Network(group).run(group.clock.dt)
    np.testing.assert_array_equal(group.v[:], np.random.RandomState(0).random_sample(3), CHANGED)


def test_units_are_checked_and_rebuilt():
    runtime.check_expression("x / ms", Hz.dim, {"x": runtime.dimension([0] * 7)})
    with pytest.raises(DimensionMismatchError):
        runtime.check_expression("x / ms", Hz.dim, {"x": volt.dim})
    assert runtime.dimension([0, 0, 1, 0, 0, 0, 0]) is ms.dim, CHANGED
