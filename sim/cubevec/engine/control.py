"""The instructions that steer a stream: loops, counters and the dealing of blocks."""

from cubevec.engine.accounting import copy_path, move_clock
from cubevec.engine.state import FINISHED, Machine, Row
from cubevec.program import format as fmt


def evaluate(machine: Machine, stream: Row, number: int) -> int:
    """An expression's value in the stream's registers."""
    expression = machine.expressions[number]
    value: int = expression.constant
    for at in range(expression.first_term, expression.end_term):
        term = machine.terms[at]
        held = stream.registers[term.register]
        value += term.factor * (held if term.table == fmt.NOTHING else machine.lookups[term.table + held])
    if expression.divisor > 1:
        value //= expression.divisor
    return value


def steer(machine: Machine, stream: Row, op: Row) -> None:
    """Run any opcode from LOOP on."""
    stream.pc += 1
    if op.opcode == fmt.REPEAT:
        _repeat(stream, op)
    elif op.opcode == fmt.PAUSE:
        if op.hold_ps:  # or it only carries a Meaning
            stream.path[op.resource] += op.hold_ps
            move_clock(stream, stream.clock + op.hold_ps, fmt.OVERHEAD)
    elif op.opcode == fmt.LOOP:
        _start_loop(machine, stream, op)
    elif op.opcode == fmt.ADVANCE:
        stream.registers[op.register] = (stream.registers[op.register] + 1) % op.target
    elif op.opcode == fmt.LOOK_UP:
        stream.registers[fmt.LOOKUP_REGISTER] = machine.lookups[op.target + evaluate(machine, stream, op.row)]
    elif op.opcode == fmt.JUMP:
        stream.pc = op.target
    elif op.opcode == fmt.NEXT_BLOCK:
        if stream.block != fmt.NOTHING:
            stream.block = machine.following_block[stream.block]
        else:
            stream.block = machine.worker_blocks[stream.worker]
    elif op.opcode == fmt.TAKE_BLOCK:
        _take_block(machine, stream, op)
    else:
        _enter_block(machine, stream, op)


def _start_loop(machine: Machine, stream: Row, op: Row) -> None:
    count = evaluate(machine, stream, op.row)
    if count <= 0:
        stream.pc = op.target
        return
    depth = op.register - fmt.FIRST_LOOP
    first = evaluate(machine, stream, op.col)
    stream.loop_left[depth], stream.loop_count[depth] = count, fmt.NOTHING if op.counts_on else count
    stream.registers[op.register] = first if op.counts_on else first % count


def _repeat(stream: Row, op: Row) -> None:
    depth = op.register - fmt.FIRST_LOOP
    stream.loop_left[depth] -= 1
    if stream.loop_left[depth] > 0:
        index = stream.registers[op.register] + 1
        stream.registers[op.register] = 0 if index == stream.loop_count[depth] else index
        stream.pc = op.target


def _take_block(machine: Machine, stream: Row, op: Row) -> None:
    launch = machine.launches[stream.launch]
    delay_ps = 1  # as everything on shared state, it takes at least a tick
    machine.worker_blocks[stream.worker] = fmt.NOTHING
    if launch.next_block < launch.end_block:
        machine.worker_blocks[stream.worker] = launch.next_block
        launch.next_block += 1
        if stream.block != fmt.NOTHING:  # the launch has paid for the first
            delay_ps = op.hold_ps
    stream.path[fmt.BY_LAUNCH] += delay_ps
    move_clock(stream, stream.clock + delay_ps, fmt.LAUNCH)


def _enter_block(machine: Machine, stream: Row, op: Row) -> None:
    launch = machine.launches[stream.launch]
    if op.target:  # dealt dynamically
        stream.block = machine.worker_blocks[stream.worker]
    if stream.block == fmt.NOTHING:
        stream.status = FINISHED
        if stream.landed > stream.clock:
            stream.clock = stream.landed
            copy_path(stream.path, stream.landed_path)
        return
    first_field = launch.first_field + (stream.block - launch.first_block) * launch.block_fields
    for field in range(launch.block_fields):
        stream.registers[fmt.FIRST_FIELD + field] = machine.block_fields[first_field + field]
    stream.pc = machine.entries[stream.first_entry + machine.block_bodies[stream.block] * launch.roles]
