"""Does object code load where Numba's helpers are missing, and get only arrays that it can read?"""

import llvmlite.binding as llvm
import numpy as np
import pytest

from cubevec.engine.code_loader import ENTRY_NAME, LoadedCode, pointer_table, target_machine
from cubevec.engine.compiler import trap_calls_into_numba

LENGTH_OR_RAISE = f"""
declare void @numba_helper_that_no_process_has(i64)

define i64 @{ENTRY_NAME}(i64* %table, i64 %turns) {{
  %bad = icmp slt i64 %turns, 0
  br i1 %bad, label %raise, label %answer
raise:
  call void @numba_helper_that_no_process_has(i64 %turns)
  ret i64 0
answer:
  %at = getelementptr i64, i64* %table, i64 3
  %length = load i64, i64* %at
  ret i64 %length
}}
"""


def test_code_with_an_error_path_loads_without_numbas_helpers():
    module = llvm.parse_assembly(LENGTH_OR_RAISE)
    module.triple = llvm.get_process_triple()
    trap_calls_into_numba(module)
    assert not module.get_function("numba_helper_that_no_process_has").is_declaration
    code = LoadedCode(target_machine().emit_object(module))
    assert code.run_streams(pointer_table([np.zeros(2), np.zeros(7)]), 1) == 7


@pytest.mark.parametrize("array", [np.zeros(4)[::2], np.zeros((2, 2))])
def test_an_array_that_would_be_misread_is_refused(array):
    with pytest.raises(ValueError, match="flat, contiguous"):
        pointer_table([array])


def test_arrays_may_touch_but_not_overlap():
    whole = np.zeros(4)
    assert pointer_table([whole[2:], whole[:2], whole[1:1]])[1::2] == [2, 2, 0]
    with pytest.raises(ValueError, match="share no memory"):
        pointer_table([whole[2:], whole[:3]])
