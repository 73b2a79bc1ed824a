"""The default method: find the pose cheaply, then compare fine detail under a smooth warp."""

from dataclasses import replace

import numpy as np

from tread.analysis.kinds.contract import Comparison, Method, Prepared, pair_by_pair
from tread.analysis.kinds.shoe import detail, pose, warp
from tread.analysis.kinds.shoe.reading import Print, Scan, print_of

SAME_DESIGN = 0.33  # thumbnails of different designs stay below this, and mates reach 0.6
SAME_PART = 0.5  # different parts of one design, with its repeating elements, stay below this
LEAST_OVERLAP_CM2 = 2
# With little overlap the score is drawn to what two different shoes of one class reach.
NEUTRAL_SCORE, DOUBT_CM2 = 0.07, 5
SHARED_DETAIL = 0.15  # a left shoe and a mirrored right one stay below half of this


def describe_pattern(found: Print) -> Prepared:
    """All that aligning needs."""
    return {**pose.describe(found), **warp.describe(found)}


def describe(found: Print) -> Prepared:
    return {**describe_pattern(found), **detail.describe(found)}


def prepare(scan: Scan) -> Prepared:
    return describe(print_of(scan))


def is_whole(prepared: Prepared) -> bool:
    return bool(prepared["extent"][0] > pose.WHOLE_LENGTH_MM)


def in_order(a: Prepared, b: Prepared) -> tuple[Prepared, Prepared]:
    """The probe, which shows less, and the reference. Their content decides, not their order."""
    rank_a, rank_b = ((is_whole(one), *one["extent"][::-1].tolist()) for one in (a, b))
    return (a, b) if rank_a <= rank_b else (b, a)


def compare_pair(a: Prepared, b: Prepared) -> Comparison:
    probe, reference = in_order(a, b)
    placed = pose.find_pose(probe, reference)
    if not is_whole(reference) and placed.similarity < SAME_PART:
        # The toe and the heel of one shoe differ too, so this is no evidence of two shoes.
        return Comparison(np.nan, reason="Both prints are partial and show no common part.")
    if placed.similarity < SAME_DESIGN:
        return Comparison(placed.similarity - SAME_DESIGN)

    found = detail.agreement(probe, reference, warp.fit_warp(probe, reference, placed.matrix))
    if found.overlap_cm2 < LEAST_OVERLAP_CM2:
        return Comparison(np.nan, reason=f"The prints share less than {LEAST_OVERLAP_CM2} cm².")
    trust = found.overlap_cm2 / (found.overlap_cm2 + DOUBT_CM2)
    return Comparison(
        NEUTRAL_SCORE + trust * (found.typical - NEUTRAL_SCORE),
        {
            "detail_correlation": found.overall,
            "design_correlation": placed.similarity,
            "overlap_cm2": found.overlap_cm2,
            "quality": min(probe["quality"][0], reference["quality"][0]),
        },
    )


def doubt(a: Scan, b: Scan, score: float) -> tuple[str, bool]:
    """A film lift that is not marked as mirrored passes for the other foot."""
    if score >= 0:
        return "", False
    turned = compare_pair(prepare(a), prepare(replace(b, mirrored=not b.mirrored))).score
    if not turned >= 0:
        return "", False
    cure = "Film lifts and photos of a sole are mirror images: check --mirrored."
    if turned > SHARED_DETAIL:
        return f"The prints share detail once one is mirrored (score {turned:.2f}). {cure}", True
    return f"The patterns are each other's mirror image, as of a left and a right. {cure}", False


METHOD = Method(
    version=1,
    prepare=prepare,
    compare=pair_by_pair(compare_pair),
    features={
        "detail_correlation": "correlation of fine detail over all that both prints show",
        "design_correlation": "correlation of the two tread patterns, at 2 mm",
        "overlap_cm2": "area that touched the ground in both prints",
        "quality": "sharpness of the poorer print's edges, from 0 to 1",
    },
    doubt=doubt,
)
