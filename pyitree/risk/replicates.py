"""Growing the bootstrap trees, on local threads or on an executor."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace
from itertools import batched
from typing import NamedTuple
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from pyitree.array_types import Bools, Floats, Ints
from pyitree.data.schema import Design
from pyitree.engine.resampling.bootstrap import Bootstrap
from pyitree.engine.runtime.threads import wait_until_done
from pyitree.engine.runtime.types import Ids
from pyitree.training.builder import fit_tree
from pyitree.training.task import Task
from pyitree.tree.prune import collapse_to_size
from pyitree.tree.routing import get_required_predictors, route_columns
from pyitree.tree.settings import Settings

_MAX_BATCH_COUNT = 16  # the data are sent to an executor once for each batch


class Replicate(NamedTuple):
    """One tree's predictions of its out-of-bag rows, stored compactly."""

    out_of_bag: NDArray[np.uint8]  # a bit for each row
    node_indices: Ints
    node_predictions: Floats

    def get_row_indices(self, row_count: int) -> Ints:
        return np.flatnonzero(np.unpackbits(self.out_of_bag, count=row_count).view(bool))

    def get_predictions(self) -> Floats:
        return self.node_predictions[self.node_indices]


@dataclass(frozen=True)
class ReplicateBuilder:
    """The picklable inputs from which any process can grow replicates."""

    design: Design
    fittable: Bools
    settings: Settings

    def grow(self, samples: Iterable[Ids], count: int, n_jobs: int | None) -> Generator[Replicate]:
        settings = self.settings
        cp = settings.control.cp if settings.pruned_cp is None else settings.pruned_cp
        task = Task.create(self.design, settings, self.fittable).with_controls(cp=cp, maxcompete=0)
        all_rows, all_fittable = task.dataset.table.identity, self.fittable.all()
        sums_width = task.prepare_fit(all_rows[self.fittable])[1].sums_width

        def grow_replicate(drawn: Ids) -> Replicate:
            rows = drawn if all_fittable else drawn[self.fittable[drawn]]
            is_out = np.full(len(all_rows), task.weights[rows].any())  # no weight, no tree
            is_out[drawn] = False
            if not is_out.any():
                return Replicate(np.packbits(is_out), np.empty(0, np.uint8), np.empty(0))
            node_indices: Ints
            if settings.max_leaves is None:
                _, criterion, rules = task.prepare_fit(rows)
                node_indices, values = bootstrap.predict(
                    criterion, rules, cp, rows, all_rows[is_out]
                )
            else:
                sample_task = task.resample(rows)
                with sample_task.settings.method.propagate_errors():
                    tree = fit_tree(sample_task, None, workers.create_serial())
                tree = collapse_to_size(replace(tree, rows=None), settings.max_leaves)
                columns = [self.design.x[j, is_out] for j in get_required_predictors(tree)]
                node_indices = route_columns(tree, columns, int(is_out.sum()), n_jobs=1)
                values = tree.nodes.prediction
            node_indices = node_indices.astype(np.min_scalar_type(len(values)))
            return Replicate(np.packbits(is_out), node_indices, values)

        with task.create_workers(n_jobs, count) as workers:
            bootstrap = Bootstrap(task.dataset, workers, sums_width)
            yield from workers.map(grow_replicate, samples)

    def grow_on_executor(
        self, executor: Executor, samples: Iterator[Ids], count: int
    ) -> Generator[Replicate]:
        def submit_batch(batch: Sequence[Ids]) -> Future[list[Replicate]]:
            # Dask gives equal calls one task, and would return a failed one again.
            return executor.submit(_grow_batch, self, batch, uuid4().hex)

        batches = list(batched(samples, -(-count // _MAX_BATCH_COUNT), strict=False))
        futures = [submit_batch(batch) for batch in batches]
        try:
            for batch, future in zip(batches, futures, strict=True):
                # Dask reports an error if a worker dies just as its result is being fetched.
                has_failed = wait_until_done(future).exception() is not None
                final_attempt = submit_batch(batch) if has_failed else future
                yield from wait_until_done(final_attempt).result()
        finally:
            for future in futures:
                future.cancel()


def _grow_batch(builder: ReplicateBuilder, samples: Sequence[Ids], task_id: str) -> list[Replicate]:
    return list(builder.grow(samples, len(samples), n_jobs=1))
