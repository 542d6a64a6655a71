"""Run a few hundred varied cases on an earlier commit and on the working tree, and show what differs.

    python benchmarks/replay.py [--commit REV] [--family NAME] [--tolerance PERCENT]

A refactoring changes no tick, so the status is 1 if any time moves by more than the tolerance, or if a
case that ran is now refused.
"""

import argparse
import hashlib
import json
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from released import FIRST_RELEASE, ROOT, environment, tree_of
from replay_cases import Settings, cases

Outcome = dict[str, Any]

# This runs under either tree, so it keeps to the public API.
RUN_CASES = """
import json, sys, cubevec
def outcome(settings):
    try:
        return cubevec.run(settings, engine="compiled").to_dict()
    except cubevec.CubevecError as error:
        return {"refused": str(error)}
json.dump([outcome(settings) for settings in json.load(sys.stdin)], sys.stdout)
"""


def outcomes(tree: Path, settings: list[Settings]) -> list[Outcome]:
    """Those of a commit are kept beside its files, as they cannot change."""
    asked = json.dumps(settings)
    kept = tree / f"replay-{hashlib.sha256(asked.encode()).hexdigest()[:16]}.json"
    if kept.exists():
        return json.loads(kept.read_text())
    text = subprocess.check_output(
        [sys.executable, "-c", RUN_CASES], input=asked, text=True, env=environment(tree)
    )
    if tree != ROOT:
        kept.write_text(text)
    return json.loads(text)


def other_differences(old: Outcome, new: Outcome) -> str:
    counters = ("hbm_read_bytes", "hbm_write_bytes", "flops")
    changed = [f"{key} {old[key]:,} -> {new[key]:,}" for key in counters if old[key] != new[key]]
    was, now = old["schedule"], new["schedule"]
    changed += [f"{key} {was[key]} -> {now[key]}" for key in was if now.get(key, was[key]) != was[key]]
    return "; ".join(changed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--commit", default=FIRST_RELEASE)
    parser.add_argument("--family", action="append")
    parser.add_argument("--tolerance", type=float, default=0, metavar="PERCENT")
    arguments = parser.parse_args()
    chosen = [case for case in cases() if case[0] in (arguments.family or case[:1])]
    before, after = (
        outcomes(tree, [case for _, case in chosen]) for tree in (tree_of(arguments.commit), ROOT)
    )
    changes, failures = defaultdict(list), 0
    for (family, settings), old, new in zip(chosen, before, after, strict=True):
        written = " ".join(f"{key}={value}" for key, value in settings.items())
        if "refused" in old or "refused" in new:
            failures += "refused" not in old
            if ("refused" in old) != ("refused" in new):
                print(f"{old.get('refused', 'ran')} -> {new.get('refused', 'runs')}\n    {written}")
            continue
        changes[family].append(change := 100 * (new["time_us"] / old["time_us"] - 1))
        if abs(change) > arguments.tolerance:
            failures += 1
            print(
                f"{change:+.3f}% from {old['time_us']:.2f} us. {other_differences(old, new)}\n    {written}"
            )
    print(f"\n{'family':<12}{'ran':>5}{'same':>6}{'mean change':>13}{'largest':>10}")
    for family, percents in changes.items():
        mean, largest = statistics.mean(map(abs, percents)), max(percents, key=abs)
        print(f"{family:<12}{len(percents):>5}{percents.count(0):>6}{mean:>12.2f}%{largest:>+9.2f}%")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
