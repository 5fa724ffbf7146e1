"""Finds and reports where two trees differ."""

import html
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from pyitree.array_types import Bools, Floats, Ints
from pyitree.constants import LEFT, RIGHT
from pyitree.r.defects import Defect
from pyitree.tree import tables
from pyitree.tree.importance import compute_primary_gains
from pyitree.tree.model import FittedTree, check_tree
from pyitree.tree.splits import Split, get_node_splits, get_splits
from pyitree.validation import check_number

type Role = Literal["primary", "competitors", "surrogates"]

TOLERANCE = 1e-9
_ROLES: dict[str, Role] = {
    "splits": "primary",
    "competitors": "competitors",
    "surrogates": "surrogates",
}
_NODE_FIELDS = {
    **{"n": "n", "wt": "weight", "dev": "risk", "yval": "prediction", "events": "events"},
    **{"class counts": "class_weights", "probabilities": "class_probs"},
}
_MIN_SCALE_FRACTION = 1e-3  # a value near 0 is scaled by this fraction of its column's maximum


class Difference(NamedTuple):
    """The first location at which one part of two trees differs."""

    part: str  # such as "surrogates", "yval" or "xerror"
    place: str
    a: str
    b: str
    total: int = 1  # the number of locations that differ


class Divergence(NamedTuple):
    """The first node, depth first, that two trees split differently. A leaf has no improvement."""

    node: int
    a: str
    b: str
    a_improve: float | None
    b_improve: float | None
    tied: bool


@dataclass(frozen=True, repr=False)
class Comparison:
    """The report of ``compare`` or ``validate``. It prints itself, and is true if ``equal``.

    Attributes
    ----------
    parting : Divergence or None
        ``node``, both splits (``a``, ``b``), ``a_improve``, ``b_improve`` and ``tied``.
    differences : tuple of Difference
        For each other ``part`` that differs, its first ``place`` and both values.
    checked : tuple of str
        The parts that were compared.
    failure : str or None
        Why nothing could be compared: R crashed, raised an error, or lacks a package.
    defects : tuple of Defect
        R's listed defects whose conditions the fit meets, each with its ``id``.
    versions : dict
        Of R and its package.

    Examples
    --------
    >>> from pyitree import datasets, r, rpart
    >>> fit = rpart("Kyphosis ~ .", datasets.load("kyphosis"), xval=0)
    >>> report = r.compare(fit, fit.snip(5))
    >>> report.equal, report.parting.node
    (False, 5)
    """

    parting: Divergence | None = None
    differences: tuple[Difference, ...] = ()
    checked: tuple[str, ...] = ()
    tolerance: float = 0.0
    names: tuple[str, str] = ("a", "b")
    failure: str | None = None
    defects: tuple[Defect, ...] = ()
    versions: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def equal(self) -> bool:
        """Whether the trees were compared, and agree in every compared part."""
        return self.failure is None and not self._list_differing_parts()

    @property
    def unexplained(self) -> tuple[str, ...]:
        """The parts that differ although no defect in ``defects`` affects them."""
        affected = {part for defect in self.defects for part in defect.affected_parts}
        parts = () if "tree" in affected else self._list_differing_parts()
        return tuple(part for part in parts if part not in affected)

    def _list_differing_parts(self) -> list[str]:
        return ["tree"] * (self.parting is not None) + [d.part for d in self.differences]

    def __bool__(self) -> bool:
        return self.equal

    def __repr__(self) -> str:
        lines = [self._format_conclusion()]
        if self.versions:
            lines.append(format_versions(self.versions))
        if self.checked:
            lines.append(f"Compared within {self.tolerance:g}: {', '.join(self.checked)}.")
        if self.parting is not None:
            lines += self._format_divergence(self.parting)
        for part, location, a, b, total in self.differences:
            others = f", and {total - 1:,} more" * (total > 1)
            lines += ["", f"Difference in {part} at {location}{others}:", *self._format_pair(a, b)]
        if self.notes:
            lines += ["", *self.notes]
        if in_fit := [defect for defect in self.defects if defect.affected_parts]:
            lines += ["", "The fit meets the conditions of these listed defects of R's:"]
            lines += [f"  {defect.id}: {defect.summary}" for defect in in_fit]
        if elsewhere := [f"{d.id} ({d.summary})" for d in self.defects if not d.affected_parts]:
            lines += ["", f"Listed defects of R's in other functions: {', '.join(elsewhere)}."]
        return "\n".join(map(escape_unprintable_characters, lines))

    def _repr_html_(self) -> str:
        return format_preformatted_html(repr(self))

    def _format_conclusion(self) -> str:
        if self.failure is not None:
            return f"Not compared: {self.failure}"
        if self.equal:
            return "The trees are equal."
        if self.unexplained:
            return "The trees differ."
        return "The trees differ, in parts that a listed defect of R's affects."

    def _format_pair(self, a: str, b: str) -> list[str]:
        width = max(map(len, self.names)) + 1
        return [f"  {name + ':':{width}} {x}" for name, x in zip(self.names, (a, b), strict=True)]

    def _format_divergence(self, divergence: Divergence) -> list[str]:
        sides = (divergence.a, divergence.a_improve), (divergence.b, divergence.b_improve)
        a, b = (text if gain is None else f"{text}, improve={gain:.15g}" for text, gain in sides)
        lines = ["", f"They part at node {divergence.node}:", *self._format_pair(a, b)]
        if divergence.tied:
            lines.append("The two splits are tied, so rounding or order decides between them.")
        elif None not in (divergence.a_improve, divergence.b_improve):
            lines.append("The two splits are not tied.")
        return lines


def format_versions(versions: dict[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in versions.items())


def format_preformatted_html(text: str) -> str:
    return f'<pre class="tex2jax_ignore mathjax_ignore">{html.escape(text)}</pre>'


def escape_unprintable_characters(line: str) -> str:
    """Escape the line breaks and terminal control codes that names and levels may contain."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)


def compare(a: FittedTree, b: FittedTree, *, tolerance: float = TOLERANCE) -> Comparison:
    """Report whether two trees agree in structure, splits, node values and cp table.

    Predictors and levels are matched by name. ``xerror`` and ``xstd`` are compared if both trees
    have them, so cross-validated fits are equal only if their folds are.

    Parameters
    ----------
    a, b : Tree
    tolerance : float
        The relative difference up to which numbers agree.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from pyitree import datasets, rpart
    >>> cars = datasets.load("car.test.frame")
    >>> a, b = (rpart("Mileage ~ Weight", cars, minbucket=size, xval=0) for size in (7, 16))
    >>> compare(a, b)
    The trees differ.
    ...
    They part at node 1:
      a: Weight < 2567.5 goes right, improve=0.595349...
      b: Weight < ...
    The two splits are not tied.
    ...
    """
    check_tree("a", a)
    check_tree("b", b)
    return compare_trees(a, b, check_number("tolerance", tolerance, 0))


def compare_trees(
    a: FittedTree, b: FittedTree, tolerance: float, excluded: Collection[str] = ()
) -> Comparison:
    """``excluded`` may name competitors, surrogates, improve, xerror and (leaf) complexity."""
    pair = _TreePair(a, b, tolerance)
    differences = [*pair.compare_methods(), *pair.compare_nodes(), *pair.compare_splits(excluded)]
    checked, notes = ["structure", "splits", "node values"], []
    if pair.divergence is None:
        if "complexity" not in excluded:
            differences += pair.compare_complexities("leaf complexity" not in excluded)
        a_table, b_table = tables.build_cptable(a), tables.build_cptable(b)
        if a_table is not None and b_table is not None:
            checked.append("cp table")
            columns = [name for name in a_table if name in b_table]
            columns = columns[:3] if "xerror" in excluded else columns
            differences += _compare_cp_tables(a_table[columns], b_table[columns], tolerance)
            if a_table.shape[1] != b_table.shape[1] and "xerror" not in excluded:
                notes.append("Only one tree was cross-validated, so xerror and xstd are left out.")
        elif a_table is not None or b_table is not None:
            notes.append("Only one tree has a cp table, so it is left out.")
    else:
        notes.append("Nodes after that one, and the cp table, are left out.")
    return Comparison(
        pair.divergence, tuple(differences), tuple(checked), tolerance, notes=tuple(notes)
    )


def _is_close(a: Any, b: Any, tolerance: float, min_scale: float = 0.0) -> Bools:
    with np.errstate(all="ignore"):
        is_near = abs(a - b) <= tolerance * np.maximum(np.maximum(abs(a), abs(b)), min_scale)
        return (is_near & np.isfinite(a - b)) | (a == b) | (np.isnan(a) & np.isnan(b))


def find_differing_rows(a: Floats, b: Floats, tolerance: float) -> Ints:
    """Compare two vectors, or two matrices by row."""
    if a.shape != b.shape:
        return np.arange(min(len(a), len(b)))
    min_scale = _MIN_SCALE_FRACTION * abs(a[np.isfinite(a)]).max(initial=0)
    is_close = _is_close(a, b, tolerance, min_scale)
    return np.flatnonzero(~is_close.all(axis=tuple(range(1, a.ndim))))


def compare_values(
    part: str, a: Any, b: Any, tolerance: float, unit: str, labels: Any
) -> Iterator[Difference]:
    """Yield the first difference, if any, at a location such as "node 5"."""
    a, b = np.asarray(a, float), np.asarray(b, float)
    if len(rows := find_differing_rows(a, b, tolerance)):
        a_text, b_text = (", ".join(f"{x:.15g}" for x in np.ravel(v[rows[0]])) for v in (a, b))
        yield Difference(part, f"{unit} {labels[rows[0]]}", a_text, b_text, len(rows))


def _compare_cp_tables(a: Any, b: Any, tolerance: float) -> Iterator[Difference]:
    if len(a) != len(b):
        yield Difference("cp table", "its length", f"{len(a)} rows", f"{len(b)} rows")
        return
    for name in a:
        yield from compare_values(name, a[name], b[name], tolerance, "row", a.index)


def describe_node_splits(tree: FittedTree, node_index: int, role: Role) -> str:
    return "; ".join(split.describe() for split in get_node_splits(tree, node_index, role))


def _get_split_key(split: Split) -> tuple[Any, ...]:
    """Identify a split, apart from its cut, regardless of the order of predictors and levels."""
    if split.level_sides is None:
        return split.predictor.name, split.below_side
    return split.predictor.name, *(frozenset(split.get_levels(side)) for side in (LEFT, RIGHT))


class _TreePair:
    """Two trees. Both list nodes depth first, so node indices match until the trees diverge."""

    def __init__(self, a: FittedTree, b: FittedTree, tolerance: float) -> None:
        self.a, self.b, self.trees, self.tolerance = a, b, (a, b), tolerance
        self.common_count = min(len(a.nodes), len(b.nodes))
        self.divergence = None
        if len(differing := np.flatnonzero(~self.match_splits("primary"))):
            self.common_count = int(differing[0])
            self.divergence = self.describe_divergence(self.common_count)

    def match_splits(self, role: Role) -> Bools:
        """Mark the common nodes that have the same splits in this role."""
        a_counts, b_counts = (
            tree.nodes.get_split_ranges(role)[1][: self.common_count] for tree in self.trees
        )
        is_same = a_counts == b_counts
        node_indices = np.flatnonzero(is_same)
        a, b = (get_splits(t, t.nodes.get_split_indices(role, node_indices)) for t in self.trees)
        a_cuts, b_cuts = (np.array([split.cut for split in splits]) for splits in (a, b))
        same_key = [_get_split_key(x) == _get_split_key(y) for x, y in zip(a, b, strict=True)]
        same_split = _is_close(a_cuts, b_cuts, self.tolerance) & np.array(same_key, bool)
        is_same[node_indices.repeat(a_counts[node_indices])[~same_split]] = False
        return is_same

    def describe_divergence(self, node_index: int) -> Divergence:
        primaries = (get_node_splits(tree, node_index, "primary") for tree in self.trees)
        a_improve, b_improve = (splits[0].improve if splits else None for splits in primaries)
        scores: Any = a_improve, b_improve
        tied = None not in scores
        if tied and self.a.settings.dialect != self.b.settings.dialect:  # each has its own scale
            scores = [compute_primary_gains(t, np.array([node_index]))[0] for t in self.trees]
        tied = tied and bool(_is_close(scores[0], scores[1], max(self.tolerance, TOLERANCE)))
        a, b = (describe_node_splits(t, node_index, "primary") or "a leaf" for t in self.trees)
        return Divergence(int(self.a.nodes.number[node_index]), a, b, a_improve, b_improve, tied)

    def compare_by_node(
        self, part: str, a: Floats, b: Floats, node_indices: Ints
    ) -> Iterator[Difference]:
        return compare_values(part, a, b, self.tolerance, "node", self.a.nodes.number[node_indices])

    def compare_methods(self) -> Iterator[Difference]:
        for part, a, b in (
            ("method", *(tree.settings.method.name for tree in self.trees)),
            ("classes", *(", ".join(tree.schema.response.levels) for tree in self.trees)),
        ):
            if a != b:
                yield Difference(part, "the root", a or "none", b or "none")

    def compare_nodes(self) -> Iterator[Difference]:
        indices = np.arange(self.common_count + (self.divergence is not None))
        for part, field_name in _NODE_FIELDS.items():
            a, b = (getattr(tree.nodes, field_name) for tree in self.trees)
            if a is not None and b is not None:
                yield from self.compare_by_node(part, a[indices], b[indices], indices)

    def compare_complexities(self, include_leaves: bool) -> Iterator[Difference]:
        indices = np.flatnonzero(~self.a.nodes.is_leaf | include_leaves)
        a, b = (tree.nodes.complexity[indices] for tree in self.trees)
        return self.compare_by_node("complexity", a, b, indices)

    def compare_splits(self, excluded: Collection[str]) -> Iterator[Difference]:
        for part, role in _ROLES.items():
            if part in excluded:
                continue
            is_same = self.match_splits(role)
            if differing := np.flatnonzero(~is_same).tolist():
                a, b = (describe_node_splits(t, differing[0], role) or "none" for t in self.trees)
                location = f"node {self.a.nodes.number[differing[0]]}"
                yield Difference(part, location, a, b, len(differing))
            indices = np.flatnonzero(is_same)
            owners = indices.repeat(self.a.nodes.get_split_ranges(role)[1][indices])
            for field_name in ("count", "improve", "adj"):
                if field_name not in excluded:
                    label = (
                        "agree" if (part, field_name) == ("surrogates", "improve") else field_name
                    )
                    a_values, b_values = (
                        getattr(t.split_list, field_name)[t.nodes.get_split_indices(role, indices)]
                        for t in self.trees
                    )
                    yield from self.compare_by_node(f"{part}' {label}", a_values, b_values, owners)
