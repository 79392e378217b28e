"""Compares a recording whose short stops were sampled with an exact one of the same time."""

from .outputs import Folded


def record_both(gilscope, target, directory, *flags):
    """Starts a sampled and an exact recording. Returns each one's tracer and file."""
    paths = [directory / "sampled.gilscope", directory / "exact.gilscope"]
    return [
        (gilscope.start("record", target, "-o", path, *flags, *extra), path)
        for path, extra in zip(paths, [[], ["--exact"]], strict=True)
    ]


def view_of(gilscope, path, view, within):
    """The stacks that have the function `within`, which leaves out the time around the job."""
    return gilscope.run("report", path, "--view", view, "-o", "-").folded().matching(within)


def largest_error(sampled: Folded, exact: Folded):
    """In points, among the stacks that have 5% or more of either."""
    shares = [
        (100 * sampled[stack] / sampled.total(), 100 * exact[stack] / exact.total())
        for stack in sampled.keys() | exact.keys()
    ]
    return max(abs(ours - theirs) for ours, theirs in shares if max(ours, theirs) >= 5)
