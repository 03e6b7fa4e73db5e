"""Rewrites a program into one that gives the same answers sooner, up to the rounding of floats.

A value that is fetched, watched or sent to another device has a reader, and so is still computed.
"""

from __future__ import annotations

from actorflow._plan.constants import Constants
from actorflow._plan.optimiser import activations, branches, identities, layers, loops, moves
from actorflow._plan.optimiser.rewriter import Rule, rewrite
from actorflow._plan.passes import drop_unused, hoist_invariants
from actorflow._plan.program import Program

_SWEEPS: tuple[tuple[Rule, ...], ...] = (
    (identities.simplify, moves.permute_last),
    (activations.recognise, layers.as_dense, layers.fold_padding, moves.narrow_before_resizing),
    (layers.fuse,),
    (moves.pool_before_finishing, loops.project_all_steps),
)


def optimise(program: Program, constants: Constants) -> None:
    """Run every pass. New weights are folded with `constants`, so that a session's plans share them."""
    program.steps = hoist_invariants(drop_unused(program.steps, program.outputs))
    loops.unroll(program, constants)
    for rules in _SWEEPS:
        rewrite(program, constants, rules)
    branches.sink(program)
