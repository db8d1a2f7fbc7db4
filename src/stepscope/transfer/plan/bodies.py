"""The main graph and the functions that it runs, each with the sizes of its tensors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

from stepscope.errors import UsageError
from stepscope.graph.inputs import CONTROL, parse_input
from stepscope.graph.model import Model
from stepscope.graph.ops import Ops
from stepscope.graph.wiring import End, Graph, wire_function, wire_graph
from stepscope.placement.wording import did_you_mean
from stepscope.proto import AttrValue, NodeDef, SignatureDef, TensorInfo
from stepscope.proto.dtypes import base_dtype, dtype_name
from stepscope.transfer.attributes import sizes_of
from stepscope.transfer.dry_run import DryRun, Outputs
from stepscope.transfer.plan.targets import CALLS
from stepscope.transfer.tensors import Shape, Tensor, split_port
from stepscope.transfer.terminals import Feeds, contradiction, declared, fed_nodes

Site: TypeAlias = tuple[str | None, int]
"""A node: its function, or None for the main graph, and its position there."""

_DEEPEST_CALL = 50
_BRANCHING = ("If", "StatelessIf", "Case", "StatelessCase")
_LOOPS = ("While", "StatelessWhile")
_SHAPED_LIKE_FIRST_INPUT = frozenset(
    """
    Abs Acos AddN Asin Atan Cast Ceil CheckNumerics ClipByValue Cos Cosh Cumprod Cumsum Digamma Elu
    EnsureShape Erf Erfc Expm1 FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars Floor FusedBatchNorm
    FusedBatchNormV2 FusedBatchNormV3 IsFinite IsInf IsNan LRN LeakyRelu Lgamma Log Log1p LogSoftmax
    LogicalNot OnesLike ReadVariableOp Reciprocal ReverseV2 Rint Round Selu Sign Sin Sinh Softplus
    Softsign Square StopGradient Tan ZerosLike AsString StringToHashBucketFast StringToNumber
    """.split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Body:
    """`callees` are by position, and `results` are what a signature returns of the main graph."""

    run: DryRun
    callees: Mapping[int, Sequence[str]]
    results: frozenset[End] = frozenset()

    @property
    def graph(self) -> Graph:
        return self.run.graph

    @cached_property
    def producers(self) -> list[list[int]]:
        return [[producer for producer, _ in ends] for ends in self.graph.inputs]

    def is_terminal(self, at: int) -> bool:
        """True of what is handed in or out, rather than run."""
        return self.graph.op_types[at] in ("Placeholder", "_Arg", "_Retval")


def bodies_of(model: Model, ops: Ops, feeds: Feeds) -> dict[str | None, Body]:
    """A library without a graph is taken whole."""
    names = model.reachable_functions() if model.graph.node else list(model.functions)
    graphs: dict[str | None, Graph] = {None: wire_graph(model.entry_nodes, model.source)}
    graphs |= {name: wire_function(model.functions[name], ops, model.source) for name in names}
    _check_feeds(graphs[None], feeds, model.graph.versions.producer)
    fed = {at: [tensor] for at, tensor in fed_nodes(graphs[None], feeds).items()}
    runs = _Sizing(model, ops, graphs).runs_given(fed)
    returned = (
        parse_input(output.name)
        for signature in model.signatures.values()
        for output in signature.outputs.values()
    )
    positions = graphs[None].positions
    results = frozenset(
        (positions[end.node], end.port) for end in returned if end.node in positions
    )
    return {
        name: Body(
            runs[name],
            {at: called for at, node in enumerate(graph.nodes) if (called := model.callees(node))},
            results if name is None else frozenset(),
        )
        for name, graph in graphs.items()
    }


def narrowed_to(model: Model, outputs: Sequence[str]) -> Model:
    names = {node.name for node in model.graph.node}
    for name, _ in map(split_port, outputs):
        if name not in names:
            raise UsageError(f"{model.source} has no node {name!r}{did_you_mean(name, names)}")
    signature = SignatureDef(outputs={name: TensorInfo(name=name) for name in outputs})
    return replace(model, signatures={"asked": signature})


def _check_feeds(graph: Graph, feeds: Feeds, producer_version: int) -> None:
    inputs = [node.name for node in graph.nodes if node.op.startswith("Placeholder")]
    for text, tensor in feeds:
        name = split_port(text)[0]
        if name not in graph.positions:
            raise UsageError(f"{graph.source} has no input {name!r}{did_you_mean(name, inputs)}")
        if problem := contradiction(graph.nodes[graph.positions[name]], tensor, producer_version):
            raise UsageError(f"--input {name}: {problem}")


class _Sizing:
    """Carries shapes into and out of functions, and falls back on those saved in the graph."""

    def __init__(self, model: Model, ops: Ops, graphs: Mapping[str | None, Graph]) -> None:
        self._model, self._ops, self._graphs = model, ops, graphs
        self._runs: dict[str | None, DryRun] = {}
        self._arguments: dict[str, list[str]] = {}
        self._varying: set[str] = set()
        self._depth = 0

    def runs_given(self, fed: Mapping[int, Outputs]) -> dict[str | None, DryRun]:
        self._run(None, fed)
        for name in self._graphs:
            if name not in self._runs:
                self._run(name, {})
        # A function that is called with several shapes has no one size, nor has what it calls.
        self._depth = _DEEPEST_CALL
        nodes = [node for name in self._varying for node in self._graphs[name].nodes]
        for name in {*self._varying, *self._model.reachable_functions(nodes)}:
            self._run(name, {})
        return self._runs

    def _run(self, name: str | None, given: Mapping[int, Outputs]) -> None:
        self._runs[name] = DryRun(self._graphs[name], self._ops, given, otherwise=self._outputs)

    def _outputs(self, run: DryRun, at: int) -> Outputs:
        node = run.graph.nodes[at]
        slots = self._ops.slots(node)
        dtypes = [dtype_name(base_dtype(slot.dtype)) for slot in slots.outputs] if slots else []
        inputs = [run.tensor(end) for end in run.graph.inputs[at] if end[1] != CONTROL]
        shapes = dict(enumerate(self._saved_shapes(run.graph, at)))
        if node.op in ("Placeholder", "VarHandleOp", "VariableV2"):
            # A handle is given its variable's shape, for ReadVariableOp to pass on.
            shapes[0] = declared(node, self._model.graph.versions.producer)[1]
        elif node.op in _SHAPED_LIKE_FIRST_INPUT and inputs and inputs[0]:
            shapes[0] = inputs[0].shape
        elif callees := self._model.callees(node):
            shapes |= self._returned(node, callees, inputs)
        if node.op in ("Placeholder", "_Arg") and dtypes == ["resource"]:
            return [None]
        return [_definite(dtype, shapes.get(port)) for port, dtype in enumerate(dtypes)]

    def _saved_shapes(self, graph: Graph, at: int) -> list[Shape | None]:
        attrs: Mapping[str, AttrValue] = graph.nodes[at].attr
        if graph.function is not None and graph.op_types[at] == "_Arg":
            arguments = self._model.functions[graph.function].arg_attr
            attrs = arguments[at].attr if at in arguments else {}
        saved = attrs["_output_shapes"].list.shape if "_output_shapes" in attrs else ()
        return list(map(sizes_of, saved))

    def _returned(self, node: NodeDef, callees: Sequence[str], inputs: Outputs) -> dict[int, Shape]:
        """The shapes that are certain, whichever branch is taken and however often a loop runs."""
        if node.op not in (*CALLS, *_BRANCHING, *_LOOPS, *callees):
            return {}
        arguments = inputs[1:] if node.op in _BRANCHING else inputs
        results = {name: _shapes(self._call(name, arguments)) for name in callees}
        if node.op not in _LOOPS:
            return dict(set.intersection(*(set(shapes.items()) for shapes in results.values())))
        looped = results.get(node.attr["body"].func.name, {}) if "body" in node.attr else {}
        if _shapes(inputs).items() <= looped.items():
            return _shapes(inputs)
        self._varying.update(callees)
        return {}

    def _call(self, name: str, inputs: Outputs) -> Outputs:
        if self._depth >= _DEEPEST_CALL:
            self._varying.add(name)
            return []
        arguments = list(map(str, inputs))
        graph = self._graphs[name]
        if name not in self._arguments and name not in self._runs:
            self._arguments[name] = arguments
            slots = zip(range(graph.op_types.count("_Arg")), inputs, strict=False)
            self._depth += 1
            self._run(name, {at: [Tensor(x.dtype, x.shape)] for at, x in slots if x})
            self._depth -= 1
        if self._arguments.get(name, arguments) != arguments or name not in self._runs:
            self._varying.add(name)
            return []
        returns = (at for at, op_type in enumerate(graph.op_types) if op_type == "_Retval")
        return [
            self._runs[name].tensor(ends[0]) if (ends := graph.inputs[at]) else None
            for at in returns
        ]


def _shapes(tensors: Outputs) -> dict[int, Shape]:
    return {port: tensor.shape for port, tensor in enumerate(tensors) if tensor}


def _definite(dtype: str, shape: Shape | None) -> Tensor | None:
    return None if shape is None or -1 in shape else Tensor(dtype, shape)
