import _thread
import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

from pyitree import RRandom, getOOBLoss, itree, rpart
from tests.r_reference.problems import generate_problem


def assert_same_run(one, other):
    assert_frame_equal(one.holdout_predictions, other.holdout_predictions, check_exact=True)
    assert_series_equal(one.avgOOBloss, other.avgOOBloss, check_exact=True)
    assert_series_equal(one.bagpred, other.bagpred, check_exact=True)


@pytest.mark.parametrize("seed", range(60))
def test_each_replicate_is_a_fresh_fit_to_its_sample(seed):
    formula, data, _, arguments = generate_problem(seed, ["anova", "class", "poisson"][seed % 3])
    oob, stream = getOOBLoss(rpart(formula, data, **arguments), data, 2, seed=5), RRandom(5)
    for column in oob.holdout_predictions:
        drawn = stream.sample(len(data), replace=True) - 1
        actual = oob.holdout_predictions[column]
        assert actual.notna().tolist() == (~np.isin(np.arange(len(data)), drawn)).tolist()
        if seed % 3 == 1 and data["y"].iloc[drawn].nunique() < data["y"].nunique():
            continue  # a separate fit would not take the whole data's prior or loss
        refit = rpart(formula, data.iloc[drawn], **arguments)
        expected = refit.predict(data[actual.notna()], type="class" if seed % 3 == 1 else "vector")
        assert actual.dropna().tolist() == expected.tolist()


def test_custom_sample_and_loss_functions(kyphosis):
    arguments = []

    def select_alternate_half(numbers):
        arguments.append(numbers)
        return numbers[:40] if len(arguments) == 1 else np.tile(numbers[40:], 3)

    def compute_asymmetric_loss(truth, prediction):
        return (truth != prediction) * np.where(truth == "present", 5, 1)

    fit = itree("Kyphosis ~ .", kyphosis)
    oob = getOOBLoss(fit, kyphosis, 2, select_alternate_half, lossfcn=compute_asymmetric_loss)
    assert [numbers.tolist() for numbers in arguments] == [list(range(1, 82))] * 2
    assert oob.holdout_predictions["xval1"].isna().tolist() == [True] * 40 + [False] * 41
    expected = compute_asymmetric_loss(kyphosis["Kyphosis"], oob.bagpred)
    assert oob.avgOOBloss.tolist() == expected.tolist()


def test_node_sizes_accept_fractions_counts_and_functions(boston):
    fit = itree("medv ~ .", boston)
    size_arguments = [(0.1, 0.05), (50.6, 25.3), (lambda n: round(n / 10), lambda n: 25)]
    first, *others = (getOOBLoss(fit, boston, 3, None, *sizes, seed=1) for sizes in size_arguments)
    for other in others:
        assert_same_run(first, other)
    assert not first.avgOOBloss.equals(getOOBLoss(fit, boston, 3, seed=1).avgOOBloss)


def test_array_weights_follow_their_rows_even_outside_the_subset(boston):
    subset, formula = boston["crim"] < 5, "medv ~ lstat + crim"
    by_array = rpart(formula, boston, weights=boston["rm"].to_numpy(), subset=subset)
    by_name = rpart(formula, boston, weights="rm")
    assert_same_run(*(getOOBLoss(fit, boston, 3, seed=1) for fit in (by_array, by_name)))
    with pytest.raises(ValueError, match="weights were an array"):
        getOOBLoss(by_array, boston[:100])


def test_survival_trees_are_scored_by_deviance(stagec):
    fit = rpart("Surv(pgtime, pgstat) ~ age + g2 + grade", stagec)
    oob = getOOBLoss(fit, stagec, 1, seed=1)
    events, expected = fit.y["events"], oob.bagpred * fit.y["time"]
    deviance = 2 * (expected - events - events * np.log(expected))
    np.testing.assert_allclose(oob.avgOOBloss, deviance)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"nboot": 0}, "nboot"),
        ({"sampleFcn": lambda numbers: numbers - 1}, "from 1 to 81"),
        ({"sampleFcn": 3}, "sampleFcn must be a function"),
        ({"lossfcn": lambda truth, prediction: 1.0}, "a number for each"),
        ({"minsplit": -1}, "minsplit"),
        ({"executor": 4}, "executor"),
    ],
)
def test_invalid_arguments_raise_errors_that_name_them(kyphosis, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        getOOBLoss(itree("Kyphosis ~ .", kyphosis), kyphosis, **arguments)


def test_progress_bar_is_hidden_in_a_short_run_unless_requested(kyphosis, capsys):
    fit = itree("Kyphosis ~ .", kyphosis)
    getOOBLoss(fit, kyphosis, 3, progress=True)
    assert "0/3" in capsys.readouterr().err
    getOOBLoss(fit, kyphosis, 3)
    assert not capsys.readouterr().err


def test_an_interrupt_ends_the_run_and_its_threads(boston):
    calls, threads = [], threading.active_count()

    def interrupt_on_call_20(numbers):
        calls.append(1)
        if len(calls) == 20:
            _thread.interrupt_main()
        return numbers[::2]

    if threading.current_thread() is not threading.main_thread():
        pytest.skip("only the main thread can be interrupted")
    with pytest.raises(KeyboardInterrupt):
        getOOBLoss(
            itree("medv ~ .", boston), boston, 10**5, interrupt_on_call_20, n_jobs=2, progress=False
        )
    assert len(calls) == 20
    assert threading.active_count() <= threads


@pytest.fixture
def local_run(boston):
    fit = itree("medv ~ .", boston, cp=0)
    return fit, getOOBLoss(fit, boston, 48, seed=1, n_jobs=1)


def test_results_are_independent_of_threads_and_processes(boston, local_run):
    fit, expected = local_run
    assert_same_run(getOOBLoss(fit, boston, 48, seed=1, n_jobs=3), expected)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert_same_run(getOOBLoss(fit, boston, 48, seed=1, executor=pool), expected)


def test_a_failed_batch_is_retried_once(boston, local_run):
    fit, expected = local_run
    submitted = []

    class FailingExecutor(ThreadPoolExecutor):
        def submit(self, *task):
            submitted.append(task)
            return super().submit(*((int, "lost") if len(submitted) == 5 else task))

    with FailingExecutor(1) as pool:
        assert_same_run(getOOBLoss(fit, boston, 48, seed=1, executor=pool), expected)
    assert len(submitted) == 17


def test_results_survive_a_killed_dask_worker(boston, local_run):
    import dask
    from distributed import Client, LocalCluster

    fit, expected = local_run
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "5s"}),  # for the dead worker
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        process_ids, calls = list(client.run(os.getpid).values())[:1], []

        def kill_worker_once(truth, prediction):
            calls.append(1)
            if process_ids:
                os.kill(process_ids.pop(), signal.SIGKILL)
            return (truth - prediction) ** 2

        oob = getOOBLoss(
            fit, boston, 48, lossfcn=kill_worker_once, seed=1, executor=client.get_executor()
        )
    assert not process_ids
    assert_same_run(oob, expected)


def test_results_keep_the_index_of_data(boston):
    boston.index = pd.Index(["a", "b"] * 253)
    oob = getOOBLoss(itree("medv ~ .", boston), boston, 2, seed=1)
    assert oob.avgOOBloss.index.equals(boston.index)
    assert oob.holdout_predictions.index.equals(boston.index)
