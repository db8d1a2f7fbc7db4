"""Runs and fleets made up for a test, whose truth is known."""

from tests.support.traces import CPU, MS, Node, Profile, event_file, executed, saved


def traced_run(path, steps, device=CPU, op="Work"):
    """An event file. Each step maps op names to milliseconds; its ops run one after another."""
    runs = {}
    for number, times in enumerate(steps):
        names = list(times)
        nodes = [
            Node(name, round(times[name] * MS), names[:index][-1:], op, device)
            for index, name in enumerate(names)
        ]
        runs[f"step{number}"] = executed(nodes, offset_ns=number * 10_000 * MS)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(event_file(runs))
    return path


def jittered(random, times, count, spread=0.03, stalls=0.0):
    """Steps of a machine on which each op stalls for some milliseconds with the chance `stalls`."""
    drift = random.lognormvariate(0, 0.02)
    return [
        {
            name: ms * drift * random.lognormvariate(0, spread)
            + (random.random() < stalls) * random.uniform(2, 8)
            for name, ms in times.items()
        }
        for _ in range(count)
    ]


def host_profile(path, work=10, *, step=None, wait="CollectiveReduceV2", steps=6, op="MatMul"):
    """Each step works for `work` ms, a number or one a step, then waits until `step` ms are up."""
    profile, start = Profile(), 0
    for ms in work if isinstance(work, list) else [work] * steps:
        busy = round(ms * MS)
        length = round(step * MS) if step else busy
        profile.call("train_step", start, length)
        profile.op("layer", op, start, busy)
        if step and wait:
            profile.op("sync", wait, start + busy, length - busy, line="collective_ops/1")
        start += length
    return saved(profile.space, path)


def statuses(result):
    return {host["name"]: host["status"] for host in result["hosts"]}


def stragglers(result):
    return [entry["host"] for entry in result["stragglers"]]
