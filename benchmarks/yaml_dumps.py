"""A dump as kubectl writes it in YAML, against the same in JSON: python -m benchmarks.yaml_dumps"""

import os
import tempfile
from pathlib import Path

import click
import msgspec
import yamlrocks

from benchmarks.measuring import report, run
from benchmarks.shapes import Generator
from tests.support.processes import PODFIT

_AS_KUBECTL = yamlrocks.OPT_INDENTLESS_SEQUENCES | yamlrocks.OPT_SORT_KEYS


@click.command(help=__doc__)
@click.option("--nodes", type=click.IntRange(10), default=1000, show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(nodes: int, seed: int) -> None:
    items = list(Generator("mixed", nodes, seed).objects())
    for item in items:
        item["metadata"].pop("managedFields", None)  # kubectl leaves them out
    dump = {"apiVersion": "v1", "items": items, "kind": "List"}
    with tempfile.TemporaryDirectory() as folder:
        as_json, as_yaml = Path(folder, "dump.json"), Path(folder, "dump.yaml")
        as_json.write_bytes(msgspec.json.format(msgspec.json.encode(dump), indent=4))
        as_yaml.write_bytes(yamlrocks.dumps(dump, option=_AS_KUBECTL))
        of_json, of_yaml = (run([*PODFIT, "explain", "-A", "--from", path], os.environ) for path in (as_json, as_yaml))
    report("explain -A --from, YAML", of_yaml, f"JSON: {of_json} ({of_yaml.seconds / of_json.seconds:.1f}×)")


if __name__ == "__main__":
    main()
