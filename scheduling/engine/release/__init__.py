"""Judges workloads that have not been applied yet."""

from scheduling.engine.release.judging import diagnose_manifest
from scheduling.engine.release.manifest import Judgement, Manifest, first_mistakes

__all__ = ["Judgement", "Manifest", "diagnose_manifest", "first_mistakes"]
