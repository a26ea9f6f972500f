"""Update the metadata that orders stateful operators.

It refers to operators by position, and a rewrite changes their positions. It is a sequence of
varints: a version, the number of subgraphs, and for each subgraph a count and that many pairs of
positions. Positions use zigzag encoding, so each is stored doubled.
"""

from collections.abc import Iterator, Sequence

from tensorpad.models.formats.tflite.graph import Graph, Operator

METADATA = b"model_control_dependencies"


def updated(data: bytes, graphs: Sequence[Graph]) -> bytes:
    stream = _decoded(data)
    version, count = next(stream), next(stream)
    result = [version, count]
    for graph in graphs[:count]:
        positions = {operator: position for position, operator in enumerate(graph.operators())}
        edges = []
        for _ in range(next(stream)):
            first, second = (_successors(graph, next(stream) // 2) for _ in range(2))
            if first and second:
                edges += [2 * positions[first[-1]], 2 * positions[second[0]]]
        result += [len(edges) // 2, *edges]
    return bytes(byte for number in result for byte in _encoded(number))


def _successors(graph: Graph, position: int) -> list[Operator]:
    return list(graph.current([graph.as_read[position]]))


def _decoded(data: bytes) -> Iterator[int]:
    number = shift = 0
    for byte in data:
        number, shift = number | (byte & 127) << shift, shift + 7
        if byte < 128:
            yield number
            number = shift = 0


def _encoded(number: int) -> Iterator[int]:
    while number > 127:
        yield number & 127 | 128
        number >>= 7
    yield number
