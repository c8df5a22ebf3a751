"""What a blend costs on the line, counted in operations so that a seed gives the same blend on any machine.

An operation is a float32 multiply-add within a matrix product. Other work is priced in those, by measurement.
"""

from collections.abc import Sequence

from ...chain import Chain
from ...kernels import Op
from .members import Member

OPERATIONS_PER_US = 60_000
PER_CENTRE = 60  # the root, the exponential and the passes between them
PER_BAND_AND_STEP = 15
PER_BAND_AND_FILTER_TAP = 2
PER_BAND_OF_ABSORBANCE = 150
LEAST_COLUMNS = 8  # a narrower product takes as long
LEAST_CENTRES = 32


def operations(members: Sequence[Member], guarded: Sequence[Chain]) -> int:
    """For one spectrum in a block. Members share the steps that cannot be folded into their weights."""
    views = list(guarded)
    for member in members:
        head = member.chain.split_linear_tail()[0]
        if head not in views:
            views.append(head)
    return sum(map(_of_view, views)) + sum(map(of_member, members))


def of_member(member: Member) -> int:
    width, outputs = member.weights.shape
    count: int = width * max(outputs, LEAST_COLUMNS)
    if member.bumps:
        centres, columns = member.bumps.centres.shape
        count += width * columns + centres * (columns + outputs + PER_CENTRE)
    return count


def most_centres(budget_us: float, columns: int) -> int:
    """So many that two such members fit the budget, with room for the rest."""
    return max(LEAST_CENTRES, int(budget_us * OPERATIONS_PER_US / 3 / (columns + PER_CENTRE)))


def _of_view(chain: Chain) -> int:
    each_band = 2 * PER_BAND_AND_STEP  # screening and centring
    for step in chain.after_crop:
        each_band += PER_BAND_OF_ABSORBANCE if step.op == Op.ABSORBANCE else PER_BAND_AND_STEP
        each_band += PER_BAND_AND_FILTER_TAP * len(step.array) * (step.op == Op.FILTER)
    return chain.width * each_band
