"""Compares admitted and refused pods with server-side dry runs, and quotas' use with the real quota controller."""

import argparse

from tests.support.random_admission import PODS_PER_NAMESPACE, admission_plane, compare, prepare


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--namespaces", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    with admission_plane() as plane:
        prepare(plane)
        disagreements, outcomes = compare(
            plane, range(arguments.first_seed, arguments.first_seed + arguments.namespaces)
        )
    for disagreement in disagreements:
        print(disagreement)
    print(f"{len(disagreements)} disagreements in {arguments.namespaces * PODS_PER_NAMESPACE} pods: {dict(outcomes)}")
    return 1 if disagreements else 0


if __name__ == "__main__":
    raise SystemExit(main())
