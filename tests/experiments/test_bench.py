import numpy as np
import pandas as pd
import pytest

from classifier import ExactClassifier, KappaNuClassifier
from experiments.benchmarks import harness, networks, peers
from experiments.benchmarks.harness import Benchmark
from spiking import LatencyCode, SpikingClassifier


def test_the_peers_solve_our_problems(digits):
    X, y = digits[0][:40], digits[1][:40]
    optimum = ExactClassifier(np.inf).fit(X, y).criterion_
    assert peers.whole_quadratic_program(X, y) == pytest.approx(optimum, rel=1e-6)
    by_newton = KappaNuClassifier().fit(X[:20], y[:20]).criterion_
    assert peers.kappa_nu_by_dichotomy(X[:20], y[:20], True) == pytest.approx(by_newton, rel=0.05)


def test_the_plain_brian2_script_names_our_winners(digits, monkeypatch):
    monkeypatch.setitem(peers.b2.prefs, "codegen.target", "numpy")
    X, y = digits[0] / digits[0].max(), digits[1]
    model = SpikingClassifier(LatencyCode(bounds=(0, 1)), engine="analytic").fit(X[:100], y[:100])
    script = peers.Script(model, None)
    script.run(X[100:130])
    assert script.winners().tolist() == model.simulate(X[100:130]).winners.tolist()


def test_bench_reports_ratios_skips_and_disagreement(run, monkeypatch, tmp_path, capsys):
    def equal(ours, theirs):
        return ours == theirs, f"{ours} and {theirs}"

    benchmarks = [
        Benchmark("sum", lambda: 2, equal, "abacus", lambda: 2, peer_share=0.5),
        Benchmark("absent", lambda: 2, equal, "nobody", lambda: __import__("no_such_peer")),
        Benchmark("wrong", lambda: 2, equal, "abacus", lambda: 3),
    ]
    monkeypatch.setattr(networks, "plasticity", lambda data: benchmarks)
    monkeypatch.setattr(harness, "timed", lambda job: harness.Timing(job(), 3.0, 2.0, 1.0))
    assert "did not agree in: wrong" in run("bench", "plasticity", "distances", "--out", "bench.csv")
    printed = capsys.readouterr().out
    assert "needs the package no_such_peer" in printed
    assert "needs nist" in printed
    assert pd.read_csv(tmp_path / "bench.csv").ratio.dropna().tolist() == [2, 1]


def test_timing_sets_the_first_run_apart(monkeypatch):
    runs = iter([("answer", 9.0, 5.0), (None, 1.0, 7.0), (None, 4.0, 0.0), (None, 2.0, 0.0)])
    monkeypatch.setattr(harness, "_run", lambda job: next(runs))
    assert harness.timed(print) == ("answer", 9.0, 2.0, 7.0)
