import base64
import gzip
import json

import pytest

from stepscope.proto import GraphDef


@pytest.fixture(scope="session")
def samples(fixtures):
    return fixtures / "placement"


@pytest.fixture(scope="session")
def placer_runs(corpus):
    """Every stored verdict of TensorFlow's Placer: a label, the runtime, the graph and the run."""
    folder, runs = corpus / "placement/placer", []
    for path in sorted(folder.glob("*/expected.json")):
        case = json.loads(path.read_text())
        graph = GraphDef.FromString(gzip.decompress(path.with_name("graph.pb.gz").read_bytes()))
        runs += [(path.parent.name, case["registry"], graph, run) for run in case["runs"]]
    with gzip.open(folder / "tf2.22-random.jsonl.gz") as lines:
        for number, run in enumerate(map(json.loads, lines)):
            graph = GraphDef.FromString(base64.b64decode(run["graph"]))
            runs.append((f"random {number}", "tf2.22", graph, run))
    return runs
