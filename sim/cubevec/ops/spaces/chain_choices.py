"""The dequant chains that a search may try in place of the one in use."""

from cubevec.hardware.chains import dequant_chains
from cubevec.ops.dequant.op import DequantCase
from cubevec.ops.matmul.case import ProductCase
from cubevec.ops.matmul.operand_types import operand_types
from cubevec.ops.settings import Job, Settings


def other_chains(job: Job, used: Settings) -> list[Settings]:
    """Each as a schedule's key. There are none where the schedule in use reports no chain."""
    case = job.case
    if "dequant_chain" not in used:
        return []
    if isinstance(case, ProductCase):
        source, target, _ = operand_types(case, job.chip, case.schedule)[1]
    elif isinstance(case, DequantCase):
        source, target = case.w_dtype, case.out_dtype
    else:
        return []
    chains = map(list, dequant_chains(job.chip.vector_unit, source, target.element))
    return [{"dequant_chain": chain} for chain in chains if chain != used["dequant_chain"]]
