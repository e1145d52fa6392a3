"""Attention, with its masks, grouped heads, caches and rotary embedding."""

from collections.abc import Callable
from functools import partial

import numpy as np

from harness.cases import Draw, Fill
from harness.cases.graphs.blocks.block import Block, BlockNet, Size, is_coarse, layer_inputs, thinned
from harness.model import Array, Shape, Tensor


def _centred(draw: Draw) -> Array:
    return np.asarray(draw.rng.uniform(-2, 2, draw.shape))


def _for_queries(draw: Draw) -> Array:
    """In a coarse format all are of about one size, so that few steps are spent on rare scores."""
    x = _centred(draw)
    return np.sign(x) * draw.rng.uniform(1, 1.25, draw.shape) if is_coarse(draw) else x


def _for_keys(draw: Draw) -> Array:
    """In a coarse format a score has two terms, which are larger to make up for the others."""
    if not is_coarse(draw):
        return _centred(draw)
    return thinned(_for_queries(draw), 2, draw) * (0.6 * draw.shape[-1]) ** 0.5


def _for_values(draw: Draw) -> Array:
    """In a coarse format a result has about one term."""
    return thinned(_for_queries(draw), 1, draw, -2) if is_coarse(draw) else _centred(draw)


def _visible(draw: Draw) -> Array:
    """Each query sees about two thirds of the keys, and always one."""
    return np.asarray(draw.rng.rand(*draw.shape).argsort(-1) % 3 > 0)


def _causal(draw: Draw) -> Array:
    return np.broadcast_to(np.tri(*draw.shape[-2:], dtype=np.bool_), draw.shape)


def _hidden_score(draw: Draw) -> Array:
    """A larger one would leave the other scores no precision in a coarse format."""
    return np.full(draw.shape, -6.0 if is_coarse(draw) else -1e4)


def _additive(visible: Callable[[Draw], Array], draw: Draw) -> Array:
    return np.where(visible(draw), 0, _hidden_score(draw))


def _heads(g: BlockNet, s: Size, heads: int = 0, tokens: int = 0, fill: Fill = _for_queries) -> Tensor:
    return g.fed(s.batch, heads or s.heads, tokens or s.tokens, s.depth, fill=fill)


_keys, _values = partial(_heads, fill=_for_keys), partial(_heads, fill=_for_values)


def _scores(g: BlockNet, q: Tensor, k: Tensor) -> Tensor:
    return g.op("BATCH_MATMUL", q, k, adj_y=True)


def _scaled_scores(g: BlockNet, q: Tensor, k: Tensor) -> Tensor:
    return g.mul(_scores(g, q, k), q.shape[-1] ** -0.5)


def _attended(g: BlockNet, scores: Tensor, v: Tensor, beta: float = 1.0) -> Tensor:
    return g.op("BATCH_MATMUL", g.op("SOFTMAX", scores, beta=beta), v)


def _multi_head(g: BlockNet, s: Size) -> Tensor:
    """The heads are moved in front of the tokens and back."""
    q, k, v = (
        g.fed(s.batch, s.tokens, s.heads, s.depth, fill=f) for f in (_for_queries, _for_keys, _for_values)
    )
    q, k, v = g.transposed(q, 0, 2, 1, 3), g.transposed(k, 0, 2, 3, 1), g.transposed(v, 0, 2, 1, 3)
    y = _attended(g, g.mul(g.op("BATCH_MATMUL", q, k), s.depth**-0.5), v)
    return g.reshaped(g.transposed(y, 0, 2, 1, 3), s.batch, s.tokens, -1)


def _masked(mask: Callable[[BlockNet, Size], Tensor], g: BlockNet, s: Size) -> Tensor:
    """The queries are scaled first, so the mask is added straight to the product."""
    scores = _scores(g, g.mul(_heads(g, s), s.depth**-0.5), _keys(g, s))
    return _attended(g, g.add(scores, mask(g, s)), _values(g, s))


def _fed_mask(g: BlockNet, *shape: int) -> Tensor:
    return g.fed(*shape, fill=partial(_additive, _visible))


_MASKS: dict[str, Callable[[BlockNet, Size], Tensor]] = {
    "shared_mask": lambda g, s: _fed_mask(g, 1, 1, s.tokens, s.tokens),
    "batch_mask": lambda g, s: _fed_mask(g, s.batch, 1, s.tokens, s.tokens),
    "padding_mask": lambda g, s: _fed_mask(g, s.batch, 1, 1, s.tokens),
    "causal_mask": lambda g, s: g.table(s.tokens, s.tokens, fill=partial(_additive, _causal)),
    "position_bias": lambda g, s: g.table(1, s.heads, s.tokens, s.tokens, fill=_centred),
}


# Constant masks that resemble the causal one. Each says whether query q of n sees key k.
_NEARLY_CAUSAL: dict[str, Callable[[Array, Array, int], Array]] = {
    "window": lambda q, k, n: (k <= q) & (k > q - n // 2),
    "prefix": lambda q, k, n: (k <= q) | (k < n // 2),
    "lookahead": lambda q, k, n: k <= q + 1,
    "earlier": lambda q, k, n: (k < q) | (k == 0),
    "reversed": lambda q, k, n: k >= q,
    "packed": lambda q, k, n: (k <= q) & (2 * k // n == 2 * q // n),
    "one_hidden": lambda q, k, n: (k <= q) & ((q != n - 2) | (k != 1)),
}


def _by_position(sees: Callable[[Array, Array, int], Array], draw: Draw) -> Array:
    queries, keys = np.indices(draw.shape[-2:])
    return np.broadcast_to(sees(queries, keys, draw.shape[-1]), draw.shape)


def _constant_mask(visible: Fill, g: BlockNet, s: Size) -> Tensor:
    return g.table(1, 1, s.tokens, s.tokens, fill=partial(_additive, visible))


def _biased_causal(draw: Draw) -> Array:
    return np.where(_causal(draw), _centred(draw), _hidden_score(draw))


_SELECTING: dict[str, Fill] = {"causal": _causal}
_SELECTING |= {label: partial(_by_position, sees) for label, sees in _NEARLY_CAUSAL.items()}
_RARER_MASKS: dict[str, Callable[[BlockNet, Size], Tensor]] = {
    **{label: partial(_constant_mask, partial(_by_position, sees)) for label, sees in _NEARLY_CAUSAL.items()},
    "biased_causal": lambda g, s: g.table(1, s.heads, s.tokens, s.tokens, fill=_biased_causal),
}


def _chunked(g: BlockNet, s: Size) -> Tensor:
    """The queries are the last of the tokens, so the causal mask's diagonal ends in the last key."""
    count = s.tokens // 2
    fill = partial(_additive, partial(_by_position, lambda q, k, n: k <= q + n - count))
    scores = _scaled_scores(g, _heads(g, s, tokens=count), _keys(g, s))
    return _attended(g, g.add(scores, g.table(count, s.tokens, fill=fill)), _values(g, s))


def _selected(g: BlockNet, s: Size, constant: Fill | None = None) -> Tensor:
    if constant:
        visible = g.table(s.tokens, s.tokens, fill=constant, type_name="bool")
    else:
        visible = g.fed(s.batch, 1, s.tokens, s.tokens, fill=_visible, type_name="bool")
    scores = _scaled_scores(g, _heads(g, s), _keys(g, s))
    return _attended(g, g.op("SELECT_V2", visible, scores, g.table(fill=_hidden_score)), _values(g, s))


def _capped(g: BlockNet, s: Size) -> Tensor:
    scores = g.mul(_scores(g, _heads(g, s), _keys(g, s)), s.depth**-0.5 / 3)
    return _attended(g, g.mul(g.op("TANH", scores), 3.0), _values(g, s))


def _grouped(g: BlockNet, s: Size) -> Tensor:
    """Each head of the keys and values is repeated for two of the queries."""

    def repeated(fill: Fill) -> Tensor:
        x = g.fed(s.batch, s.heads // 2, 1, s.tokens, s.depth, fill=fill)
        twice = g.op("BROADCAST_TO", x, g.integers(*x.shape[:2], 2, *x.shape[3:]))
        return g.reshaped(twice, s.batch, s.heads, s.tokens, s.depth)

    return _attended(g, _scaled_scores(g, _heads(g, s), repeated(_for_keys)), repeated(_for_values))


def _grouped_queries(g: BlockNet, s: Size) -> Tensor:
    """The queries of a group are stacked, and the keys and values stay as they are."""
    q = _heads(g, s)
    stacked = g.reshaped(q, s.batch, s.heads // 2, -1, s.depth)
    scores = _scaled_scores(g, stacked, _keys(g, s, s.heads // 2))
    return g.reshaped(_attended(g, scores, _values(g, s, s.heads // 2)), *q.shape)


def _multi_query(g: BlockNet, s: Size) -> Tensor:
    """One head of keys and values is broadcast, and the scale is SOFTMAX's own."""
    return _attended(g, _scores(g, _heads(g, s), _keys(g, s, 1)), _values(g, s, 1), s.depth**-0.5)


def _decoded(g: BlockNet, s: Size, k: Tensor, v: Tensor) -> list[Tensor]:
    """One new token attends to the caches, which are outputs too."""
    scores = g.add(_scaled_scores(g, _heads(g, s, tokens=1), k), _fed_mask(g, 1, 1, 1, s.tokens))
    return [_attended(g, scores, v), k, v]


def _updated_cache(g: BlockNet, s: Size) -> list[Tensor]:
    start = g.fed(4, fill=lambda draw: np.array([0, 0, draw.rng.randint(s.tokens), 0]), type_name="int32")
    k, v = (
        g.op("DYNAMIC_UPDATE_SLICE", each(g, s), each(g, s, tokens=1), start) for each in (_keys, _values)
    )
    return _decoded(g, s, k, v)


def _growing_cache(g: BlockNet, s: Size) -> list[Tensor]:
    k, v = (
        g.joined(each(g, s, tokens=s.tokens - 1), each(g, s, tokens=1), axis=2) for each in (_keys, _values)
    )
    return _decoded(g, s, k, v)


def _shared_operand(g: BlockNet, s: Size) -> Tensor:
    """One sequence comes with its tokens first, and is both the queries and the keys."""
    x = g.transposed(g.fed(s.tokens, 1, s.depth, fill=_for_queries), 1, 0, 2)
    return _attended(g, g.mul(_scores(g, x, x), 2 / s.depth), g.fed(*x.shape, fill=_for_values))


def _projected(g: BlockNet, s: Size) -> Tensor:
    """One layer gives the queries, the keys and the values of one narrow head."""
    x = g.fed(s.batch, s.tokens, s.depth, fill=layer_inputs)
    q, k, v = g.split(g.dense(x, 3 * min(s.depth, 8)), 3)
    return g.add(g.dense(_attended(g, _scaled_scores(g, q, k), v), s.depth), x)


def _rotations(g: BlockNet, *shape: int) -> list[Tensor]:
    """Gives the cosines and the sines of the positions' angles, which a decoder feeds."""
    cos = g.fed(*shape, fill=lambda draw: np.cos(draw.rng.uniform(0, np.pi, draw.shape)))
    return [cos, g.fed(*shape, fill=lambda draw: np.sin(draw.rng.uniform(-np.pi, np.pi, draw.shape)))]


def _rotary_halves(g: BlockNet, s: Size) -> Tensor:
    x, (cos, sin) = _heads(g, s), _rotations(g, 1, 1, s.tokens, s.depth)
    half: Shape = (*x.shape[:3], s.depth // 2)
    first, second = (g.op("SLICE", x, g.integers(0, 0, 0, at), g.integers(*half)) for at in (0, half[3]))
    return g.add(g.mul(x, cos), g.mul(g.joined(g.mul(second, -1.0), first), sin))


def _rotary_pairs(g: BlockNet, s: Size) -> Tensor:
    """Each even element turns with the odd one after it."""
    x = g.fed(s.batch * s.heads, s.tokens, s.depth, fill=_centred)
    cos, sin = _rotations(g, s.tokens, s.depth // 2, 1)
    even, odd = g.split(g.reshaped(x, *x.shape[:2], -1, 2), 2)
    turned = g.op("SUB", g.mul(even, cos), g.mul(odd, sin)), g.add(g.mul(even, sin), g.mul(odd, cos))
    return g.reshaped(g.joined(*turned), *x.shape)


BLOCKS = (
    Block("BATCH_MATMUL", "attention", _multi_head),
    *(
        Block(
            "BATCH_MATMUL",
            f"attention_{label}",
            partial(_masked, mask),
            label == "shared_mask",
            ("clamped_MUL_0",),
        )
        for label, mask in _MASKS.items()
    ),
    *(
        Block("BATCH_MATMUL", f"attention_{label}_mask", partial(_masked, mask), plain_only=True)
        for label, mask in _RARER_MASKS.items()
    ),
    Block("BATCH_MATMUL", "attention_chunked", _chunked, near_misses=False),
    Block("BATCH_MATMUL", "attention_select_mask", _selected),
    *(
        Block("BATCH_MATMUL", f"attention_select_{label}", partial(_selected, constant=fill), plain_only=True)
        for label, fill in _SELECTING.items()
    ),
    Block("BATCH_MATMUL", "attention_capped", _capped),
    Block("BATCH_MATMUL", "attention_grouped", _grouped),
    Block("BATCH_MATMUL", "attention_grouped_queries", _grouped_queries, near_misses=False),
    Block("BATCH_MATMUL", "attention_multi_query", _multi_query),
    Block("BATCH_MATMUL", "attention_updated_cache", _updated_cache),
    Block("BATCH_MATMUL", "attention_growing_cache", _growing_cache, near_misses=False),
    Block("BATCH_MATMUL", "attention_shared_operand", _shared_operand),
    Block("BATCH_MATMUL", "attention_projected", _projected),
    Block("MUL", "rotary_halves", _rotary_halves),
    Block("MUL", "rotary_pairs", _rotary_pairs),
)
