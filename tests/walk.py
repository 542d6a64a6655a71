"""A Program's copies, unrolled without an engine."""

from cubevec.program import format as fmt


def copies_of(launch, block):
    """(opcode, tensor, matrix, row, col, rows, cols) for each of a block's loads and stores."""
    registers = [0] * fmt.FIRST_FIELD + launch.block_fields[block].tolist()
    for entry in launch.entries[launch.block_bodies[block]]:
        yield from _walk(launch, int(entry), registers)


def _walk(launch, pc, registers):
    while (op := launch.code[pc])["opcode"] not in (fmt.JUMP, fmt.REPEAT):
        if op["opcode"] == fmt.LOOP:
            for index in range(launch.expressions[op["row"]]["constant"]):
                registers[op["register"]] = index
                yield from _walk(launch, pc + 1, registers)
            pc = op["target"] - 1
        elif op["opcode"] in (fmt.LOAD, fmt.STORE):
            meaning = launch.meanings[pc]
            region = meaning.inputs[0] if op["opcode"] == fmt.LOAD else meaning.output
            place = [index.evaluate(registers) for index in (region.batch, region.row, region.col)]
            yield op["opcode"], region.tensor, *place, region.rows, region.cols
        pc += 1


def all_copies(launch):
    for block in range(len(launch.block_bodies)):
        yield from copies_of(launch, block)
