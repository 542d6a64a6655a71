"""How a library with a published rule for it shares out attention's keys."""

from cubevec.arithmetic import ceil_div
from cubevec.hardware.library import KeySplits
from cubevec.hardware.schedule import Schedule
from cubevec.ops.attention.queries import Queries
from cubevec.ops.attention.schedule import Scores


def with_short_tile(rule: KeySplits, queries: Queries, scores: Scores, cores: int) -> Schedule:
    """The case's schedule, on the rule's short tile where it takes that."""
    blocks = queries.matrices * queries.rows // scores.rows * ceil_div(scores.rows, rule.short_rows)
    keys_a_block = ceil_div(scores.cols, parts_in_one_wave(rule, scores, blocks, cores))
    if scores.rows > rule.short_up_to_rows and (blocks > cores or keys_a_block > rule.short_up_to_keys):
        return queries.case.schedule
    return queries.case.schedule.with_defaults(tile_m=min(rule.short_rows, scores.rows), swap_operands=True)


def parts_in_one_wave(rule: KeySplits, scores: Scores, blocks: int, cores: int) -> int:
    """Into how many parts the keys of so many blocks are cut."""
    return min(ceil_div(scores.cols, rule.least_keys), max(1, cores // blocks))
