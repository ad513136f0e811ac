import argparse
import tempfile
from pathlib import Path

from benchmarks.speed.drift import compare_drift
from benchmarks.speed.mapping import compare_mapping
from benchmarks.speed.measure import HEADING
from benchmarks.speed.reads import compare_reads
from benchmarks.speed.signin import compare_sign_in
from benchmarks.speed.sync import compare_sync
from benchmarks.speed.validation import compare_validation
from registry.dev.ports import free_port
from registry.dev.stack import running_stack
from registry.settings import Settings


def main() -> None:
    parser = argparse.ArgumentParser(description="Times reads and the validator beside their floors.")
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory(prefix="schemalog-benchmark-") as name:
        folder = Path(name)
        settings = Settings(kafka=None, data_dir=folder, port=free_port(), kafka_port=free_port())
        with running_stack(settings, print) as stack:
            print(HEADING)
            for compare in (compare_reads, compare_sign_in, compare_validation, compare_drift, compare_sync):
                for comparison in compare(stack, folder, rounds):
                    print(comparison, flush=True)
    print(*compare_mapping(rounds))


if __name__ == "__main__":
    main()
