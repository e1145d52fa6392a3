"""The signatures of a user's file, each as a model that a backend can load.

A backend runs a model's first subgraph. For another signature it gets the user's file with a new list of
subgraphs in front, in which that one comes first. The weights, the other signatures and the metadata stay,
except for `model_control_dependencies`, which goes by the old order.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from harness.diagnose.compare.inputs import Inputs
from harness.diagnose.compare.roles import roles_of, token_count
from harness.errors import InvalidModel, Unsupported, UsageError
from harness.model import Graph, Signature, read_model
from harness.model.bundles import Member, Opener, models_in
from harness.model.editing import with_first_subgraph
from harness.model.reader import read_signature_graph, read_signatures

_FIRST_SUBGRAPH = Signature("", 0, {}, {})


@dataclass(frozen=True)
class Outline:
    """What is kept of a signature while others are checked. It holds no weights."""

    inputs: Inputs = field(default_factory=lambda: Inputs({}, {}))
    node_count: int = 0
    caches: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # places among inputs and outputs
    tokens: int = 0  # the number of tokens that one run takes
    refusal: str = ""  # why the harness cannot read it


@dataclass(frozen=True, eq=False)
class FileSignature:
    """A signature, or a model's first subgraph if no signature names that."""

    member: Member
    signature: Signature
    name: str  # unique in its file. It is empty only for a lone model without signatures

    def read(self) -> tuple[Graph, bytes]:
        """Returns a model that has it first, whose constants are views of the bytes."""
        content = with_first_subgraph(self.member.read(), self.signature.subgraph)
        return read_model(content, keep_foreign=True), content

    @cached_property
    def outline(self) -> Outline:
        """Raises InvalidModel."""
        try:
            graph = read_signature_graph(self.member.read(), self.signature)
        except Unsupported as reason:
            return Outline(refusal=str(reason))
        tensors = {index: replace(graph.tensors[index], data=None) for index in graph.inputs}
        aliases = {name: index for name, index in self.signature.inputs.items() if index in tensors}
        tokens = token_count(graph, roles_of(graph))
        return Outline(Inputs(tensors, aliases), len(graph.nodes), dict(self._caches(graph)), tokens)

    def _caches(self, graph: Graph) -> Iterator[tuple[str, tuple[int, int]]]:
        """A cache is an input that comes out again, under the same name or with a slice written into it."""
        updates = (node for node in graph.nodes if node.op.endswith("DYNAMIC_UPDATE_SLICE"))
        updated = {node.inputs[0]: node.outputs[0] for node in updates if node.inputs and node.outputs}
        for name, index in self.signature.inputs.items():
            output = self.signature.outputs.get(name, updated.get(index))
            if index in graph.inputs and output in graph.outputs:
                old, new = graph.tensors[index], graph.tensors[output]
                if (old.shape, old.dtype, old.quantization) == (new.shape, new.dtype, new.quantization):
                    yield name, (graph.inputs.index(index), graph.outputs.index(output))


def signatures_in(opener: Opener) -> list[FileSignature]:
    """Lists those of every model in the file. Raises InvalidModel."""
    members, found = models_in(opener), []
    for member in members:
        try:
            signatures = list(read_signatures(member.read()))
        except InvalidModel as error:
            raise InvalidModel(f"its model {member.name!r}: {error}" if member.name else str(error)) from None
        if all(each.subgraph for each in signatures):  # an interpreter runs it all the same
            signatures.insert(0, _FIRST_SUBGRAPH)
        for each in signatures:
            own = each.name or (f"subgraph_{each.subgraph}" if len(signatures) > 1 else "")
            name = "/".join(filter(None, [member.name if len(members) > 1 else "", own]))
            found.append(FileSignature(member, each, name))
    return found


def chosen(signatures: Sequence[FileSignature], name: str | None, file: str) -> list[FileSignature]:
    """In a bundle, `name` may also be that of a model, or of a signature that several models have."""
    if name is None:
        return list(signatures)
    found = [
        each for each in signatures if name and name in (each.name, each.signature.name, each.member.name)
    ]
    if not found:
        own = ", ".join(each.name for each in signatures) or "none, so leave out --signature"
        raise UsageError(f"{file} has no signature {name!r}; it has {own}")
    return found
