"""L2's contents: an LRU list of cells, each counting its valid and dirty bytes.

These functions say what a transfer hits, fetches and evicts. `memory` turns that into time.
"""

from cubevec.arithmetic import WHOLE
from cubevec.engine.state import Machine, Row
from cubevec.program.format import LOAD, NOTHING


def locate(access: Row, tensor: Row, op: Row, row: int, col: int) -> None:
    """Start an access to the part of the instruction's region that lies inside its tensor."""
    if tensor.wraps:
        pitch = tensor.pitch_bytes * 8 // op.col_bits
        row, col = row + col // pitch, col % pitch
    matrix_end = access.matrix_end = tensor.batch_rows
    if not 0 <= row < tensor.batch_stride:  # divisions are most of a transfer's cost, so each is guarded
        matrix_end = access.matrix_end = row - row % tensor.batch_stride + tensor.batch_rows
    access.first_row = max(0, row)
    access.end_row = min(row + op.rows, matrix_end, tensor.rows)
    access.first_byte = max(0, col * op.col_bits // 8)
    access.end_byte = min(access.first_byte + op.row_bytes, tensor.pitch_bytes)
    if access.end_byte <= access.first_byte or access.end_row < access.first_row:
        access.end_row = access.first_row
    access.moved_bytes = (access.end_row - access.first_row) * (access.end_byte - access.first_byte)
    access.missed_bytes = access.fetched_bytes = access.repeated_bytes = access.late_bytes = 0
    access.same_line_bytes = access.written_back_bytes = access.ready = 0
    access.first_down, access.end_down = _cells_under(access.first_row, access.end_row, tensor.cell_rows)
    access.first_across, access.end_across = _cells_under(
        access.first_byte, access.end_byte, tensor.cell_bytes
    )


def _cells_under(start: int, end: int, cell_size: int) -> tuple[int, int]:
    first = start // cell_size if start >= cell_size else 0
    return first, first + 1 if end <= (first + 1) * cell_size else (end - 1) // cell_size + 1


def touch(machine: Machine, stream: Row, op: Row, access: Row, tensor: Row) -> None:
    """Read or write every cell under the access, then evict what no longer fits."""
    shared = machine.shared[0]
    if access.moved_bytes == 0:
        return
    first_line, end_line = access.first_byte, access.end_byte
    if first_line != access.first_across * tensor.cell_bytes:  # a cell is whole fetches
        first_line -= first_line % op.fetch_bytes
    if end_line != access.end_across * tensor.cell_bytes:
        end_line = min(end_line + (-end_line) % op.fetch_bytes, tensor.pitch_bytes)
    for down in range(access.first_down, access.end_down):
        top = down * tensor.cell_rows
        bottom = min(top + tensor.cell_rows, access.matrix_end)
        rows = min(access.end_row, bottom) - max(access.first_row, top)
        for across in range(access.first_across, access.end_across):
            left = across * tensor.cell_bytes
            right = min(left + tensor.cell_bytes, tensor.pitch_bytes)
            wanted = rows * (min(access.end_byte, right) - max(access.first_byte, left))
            in_lines = rows * (min(end_line, right) - max(first_line, left))
            number = tensor.first_cell + down * tensor.cells_across + across
            cell = machine.cells[number]
            if tensor.bypass:
                _pass_by(stream, op, access, cell, wanted)
                continue
            _make_newest(machine, shared, number)
            absent = (bottom - top) * (right - left) - cell.valid_bytes
            if op.opcode == LOAD:
                added = _read(stream, access, cell, wanted, in_lines, absent)
                if added > 0:
                    cell.joinable_until = stream.clock + shared.merge_ps
            else:
                added = _write(op, access, cell, in_lines, absent)
            cell.valid_bytes += added
            shared.used_bytes += added
    if shared.stale_bytes:
        dropped_bytes = min(
            shared.stale_bytes, max(0, shared.used_bytes + shared.stale_bytes - shared.capacity_bytes)
        )
        shared.stale_bytes -= dropped_bytes
        access.written_back_bytes += dropped_bytes * shared.stale_dirty_share // WHOLE
    while shared.used_bytes > shared.capacity_bytes:
        _evict_oldest(machine, shared, access)


def mark_read(machine: Machine, stream: Row, access: Row, tensor: Row, until: int, ready: int) -> None:
    """Note who is reading the cells until when, and when the bytes that were fetched arrive."""
    if access.moved_bytes == 0:
        return
    for down in range(access.first_down, access.end_down):
        for across in range(access.first_across, access.end_across):
            cell = machine.cells[tensor.first_cell + down * tensor.cells_across + across]
            if cell.read_until <= stream.clock:
                cell.neighbourhoods = 0
            cell.neighbourhoods |= stream.neighbourhood
            cell.reader = stream.group
            cell.read_until = until
            if cell.ready == NOTHING:
                cell.ready = ready


def _read(stream: Row, access: Row, cell: Row, wanted: int, in_lines: int, absent: int) -> int:
    # A count cannot say which bytes are there. What was written is taken to be what is read back;
    # otherwise reads miss until the cell is whole, which fetches each of its bytes once.
    fetched = max(0, in_lines - cell.valid_bytes) if cell.dirty_bytes > 0 else min(in_lines, absent)
    missed = min(wanted, fetched)
    access.fetched_bytes += fetched
    access.missed_bytes += missed
    access.ready = max(access.ready, cell.ready)
    # Cores that read different parts of a line do not get in each other's way.
    asked_before = max(0, wanted - missed - cell.unasked_bytes)
    cell.unasked_bytes += fetched - wanted + asked_before
    if cell.joinable_until < stream.clock:
        access.late_bytes += wanted - missed - asked_before
    if cell.reader != stream.group:
        if cell.ready > stream.clock:
            access.repeated_bytes += asked_before
        if cell.read_until > stream.clock and cell.neighbourhoods & stream.neighbourhood:
            access.same_line_bytes += asked_before
    if fetched > 0:
        cell.ready = NOTHING  # until `mark_read` knows
    return fetched


def _write(op: Row, access: Row, cell: Row, in_lines: int, absent: int) -> int:
    added = min(in_lines, absent)
    access.fetched_bytes += added * op.fill_share // WHOLE
    cell.dirty_bytes = min(cell.dirty_bytes + in_lines, cell.valid_bytes + added)
    return added


def _pass_by(stream: Row, op: Row, access: Row, cell: Row, wanted: int) -> None:
    if op.opcode != LOAD:
        access.written_back_bytes += wanted
        return
    access.fetched_bytes += wanted
    access.missed_bytes += wanted
    if cell.reader != stream.group and cell.read_until > stream.clock:
        access.repeated_bytes += wanted


def _make_newest(machine: Machine, shared: Row, number: int) -> None:
    cell = machine.cells[number]
    if cell.valid_bytes > 0:
        _unlink(machine, shared, cell)
    cell.newer, cell.older = NOTHING, shared.newest
    if shared.newest == NOTHING:
        shared.oldest = number
    else:
        machine.cells[shared.newest].newer = number
    shared.newest = number


def _unlink(machine: Machine, shared: Row, cell: Row) -> None:
    if cell.newer == NOTHING:
        shared.newest = cell.older
    else:
        machine.cells[cell.newer].older = cell.older
    if cell.older == NOTHING:
        shared.oldest = cell.newer
    else:
        machine.cells[cell.older].newer = cell.newer


def _evict_oldest(machine: Machine, shared: Row, access: Row) -> None:
    cell = machine.cells[shared.oldest]
    _unlink(machine, shared, cell)
    access.written_back_bytes += cell.dirty_bytes
    shared.used_bytes -= cell.valid_bytes
    cell.valid_bytes = cell.dirty_bytes = cell.unasked_bytes = 0
