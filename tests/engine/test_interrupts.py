"""CPython runs signal handlers at a loop's backward jump, and may take that to lie outside the `with` or
`try` around the loop (its issues 108214 and 130279). A Ctrl-C there would leave a lock held for good.

Which loops are affected differs by version. The remedy is a function of its own for the loop.
"""

import ast
import dis
import sys
from pathlib import Path
from types import CodeType

import actorflow


def lines_of_uncovered_jumps(code):
    table = dis.Bytecode(code).exception_entries
    for jump in dis.get_instructions(code):
        if "JUMP_BACKWARD" in jump.opname and "NO_INTERRUPT" not in jump.opname:
            raised_at = jump.offset if sys.version_info >= (3, 13) else jump.argval - 2
            if not any(entry.start <= raised_at < entry.end for entry in table):
                yield jump.positions.lineno
    for constant in code.co_consts:
        if type(constant) is CodeType and not constant.co_name.endswith(("expr>", "comp>")):
            yield from lines_of_uncovered_jumps(constant)


def cleans_up(block):
    if isinstance(block, ast.Try):
        return block.finalbody or any("BaseException" in ast.unparse(each.type) for each in block.handlers)
    return isinstance(block, ast.With | ast.AsyncWith) and "suppress" not in ast.unparse(block.items[0])


def unprotected_loops(source):
    tree = ast.parse(source)
    guarded = {
        line
        for block in ast.walk(tree)
        if cleans_up(block)
        for statement in block.body
        for loop in ast.walk(statement)
        if isinstance(loop, ast.For | ast.While | ast.ListComp | ast.DictComp | ast.SetComp)
        for line in range(loop.lineno, loop.end_lineno + 1)
    }
    return guarded.intersection(lines_of_uncovered_jumps(compile(tree, "", "exec")))


def test_ctrl_c_in_a_loop_skips_no_cleanup():
    root = Path(actorflow.__file__).parent
    paths = [path for path in root.rglob("*.py") if path.name != "steward.py"]  # its thread gets no signals
    assert not [f"{path}:{line}" for path in paths for line in unprotected_loops(path.read_text())]
