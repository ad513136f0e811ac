import argparse
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.speed.drift import compare_drift
from benchmarks.speed.mapping import compare_mapping
from benchmarks.speed.measure import HEADING, Comparison
from benchmarks.speed.reads import compare_reads
from benchmarks.speed.signin import compare_sign_in
from benchmarks.speed.sync import compare_sync
from benchmarks.speed.validation import compare_validation
from registry.dev.ports import free_port
from registry.dev.stack import running_stack
from registry.settings import Settings

ON_KAFKA = {
    "reads": compare_reads,
    "sign-in": compare_sign_in,
    "validation": compare_validation,
    "drift": compare_drift,
}
ALONE: dict[str, Callable[[Path, int], list[Comparison]]] = {"sync": compare_sync, "mapping": compare_mapping}


def main() -> None:
    parser = argparse.ArgumentParser(description="Times our hot paths beside their floors.")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", action="append", choices=[*ON_KAFKA, *ALONE], help="may be repeated")
    given = parser.parse_args()
    chosen = given.only or [*ON_KAFKA, *ALONE]
    with tempfile.TemporaryDirectory(prefix="schemalog-benchmark-") as temporary:
        folder = Path(temporary)
        print(HEADING)
        if on_kafka := [ON_KAFKA[name] for name in chosen if name in ON_KAFKA]:
            settings = Settings(kafka=None, data_dir=folder, port=free_port(), kafka_port=free_port())
            with running_stack(settings, partial(print, file=sys.stderr)) as stack:
                for compare in on_kafka:
                    print(*compare(stack, folder, given.rounds), sep="\n", flush=True)
        for name in chosen:
            if name in ALONE:
                print(*ALONE[name](folder, given.rounds), sep="\n", flush=True)


if __name__ == "__main__":
    main()
