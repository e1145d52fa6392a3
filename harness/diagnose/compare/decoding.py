"""Makes the inputs of a language model's decode steps, by letting the backend prefill and then decode."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from harness.cases import seeded
from harness.diagnose.compare.reference import with_fallback
from harness.diagnose.compare.roles import Ids, Positions, Role, roles_of, token_positions
from harness.diagnose.compare.signatures import FileSignature, Outline
from harness.diagnose.compare.tokens import with_tokens
from harness.diagnose.model_with_inputs import ModelWithInputs
from harness.diagnose.target import Target
from harness.model import Array, Graph
from harness.process.spill import Spill
from harness.runner.wording import counted

_STEPS = 3


@dataclass(frozen=True)
class Start:
    """The state before the first decode step."""

    source: str = "seeded caches"  # completes "it starts from"
    caches: Mapping[str, Array] = field(default_factory=dict)
    position: int | None = None


def is_decode(outline: Outline) -> bool:
    """Tells whether a signature takes one token, and has caches to feed back."""
    return bool(outline.caches) and outline.tokens == 1


def prefill_for(decode: FileSignature, signatures: Sequence[FileSignature]) -> FileSignature | None:
    """Returns the shortest signature of the same model that writes several tokens into the same caches."""
    others = [each for each in signatures if each.member is decode.member and each is not decode]
    fitting = [each for each in others if each.outline.caches.keys() == decode.outline.caches.keys()]
    prefills = (each for each in fitting if each.outline.tokens > 1 or "prefill" in each.signature.name)
    return min(prefills, key=lambda each: each.outline.tokens, default=None)


def prefilled(prefill: FileSignature, model: ModelWithInputs, target: Target) -> Start:
    """Lets the backend make the model's first run."""
    caches = _caches_after(model, model.feeds[0], prefill.outline, target)
    if caches is None:
        return Start(f"seeded caches, since {target.name} gives no usable ones for {prefill.name}")
    first = _position(model.graph, roles_of(model.graph), model.feeds[0])
    source = f"the caches that {target.name} gives for {prefill.name}"
    return Start(source, caches, first + max(prefill.outline.tokens, 1))


def decode_steps(
    outline: Outline, model: ModelWithInputs, given: Collection[int], start: Start, target: Target, seed: int
) -> tuple[ModelWithInputs, str]:
    """Returns the model with one run for each step, and a sentence that says how these were made.

    The user's inputs, which are `given`, hold for the first step.
    """
    graph, roles = model.graph, roles_of(model.graph)
    steady = [index for index in given if isinstance(roles.get(index), Ids)]
    caches, position, feeds, taken, fed_back = start.caches, start.position, [], list[int](), True
    for step in range(_STEPS):
        feed = dict(zip(graph.inputs, model.feeds[step % len(model.feeds)], strict=True))
        if not step and position is not None:  # so that every step has a place of its own
            lengths = (role.length for role in roles.values() if isinstance(role, Positions) and role.length)
            position = min([position, *(max(length - _STEPS, 0) for length in lengths)])
        rng = seeded(f"decode {seed} {step}")
        feed = with_tokens(graph, roles, feed, steady if step else given, step, target.profile, rng, position)
        for name, cache in caches.items():
            index = graph.inputs[outline.caches[name][0]]
            if (step or index not in given) and (cache.shape, cache.dtype) == (
                feed[index].shape,
                feed[index].dtype,
            ):
                feed[index] = cache
        feeds.append(tuple(feed[index] for index in graph.inputs))
        taken.append(_position(graph, roles, feeds[-1]))
        if step + 1 < _STEPS:
            after = _caches_after(model, feeds[-1], outline, target) if fed_back else None
            caches, position, fed_back = after or {}, taken[-1] + 1, after is not None
    later = "Each step gets the caches of the one before"
    if not fed_back:
        later = f"{target.name} gives no usable caches to feed back, so later steps get seeded ones"
    words = f"{counted(_STEPS, 'decode step')}, at the positions {', '.join(map(str, taken))}"
    return replace(model, feeds=tuple(feeds)), f"The runs are {words}, from {start.source}. {later}."


def _position(graph: Graph, roles: Mapping[int, Role], feed: Sequence[Array]) -> int:
    """Returns the position of the run's first token."""
    index = token_positions(graph, roles)
    return 0 if index is None else int(next(feed[graph.inputs.index(index)].flat, 0))


def _caches_after(
    model: ModelWithInputs, feed: tuple[Array, ...], outline: Outline, target: Target
) -> dict[str, Array] | None:
    """Returns None if the backend does not get through the run, or gives what no model could be fed."""
    execution = target.handle.execute(with_fallback(replace(model, feeds=(feed,))).job())
    if execution.verdict or len(outputs := execution.outputs[0]) != len(model.graph.outputs):
        return None
    for fed, returned in outline.caches.values():
        x, y = feed[fed], outputs[returned]
        if (y.shape, y.dtype) != (x.shape, x.dtype) or not np.isfinite(y).all():
            return None
    spill = Spill()
    return {name: spill.keep(outputs[returned]) for name, (_, returned) in outline.caches.items()}
