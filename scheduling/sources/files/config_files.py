"""Small YAML or JSON files that configure podfit, read by the same rules and limits as a dump."""

from pathlib import Path

import msgspec

from scheduling.engine.errors import InputError
from scheduling.sources.files.streams import blaming, read_bytes
from scheduling.sources.files.yaml_documents import yaml_documents
from scheduling.sources.limits import LARGEST_CONFIG
from scheduling.sources.wire.decoding import UNDECODABLE, decode_parsed, describe


def read_config[T](path: Path, shape: type[T], title: str, advice: str) -> list[T]:
    """Each document that is not empty."""
    with blaming(f"the {title} {path}", advice), path.open("rb") as stream:
        try:
            documents = yaml_documents(read_bytes(stream, LARGEST_CONFIG))
            return [decode_parsed(shape, msgspec.json.decode(text)) for _, text in documents]
        except UNDECODABLE as error:
            raise InputError(describe(error)) from None
