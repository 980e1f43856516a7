"""The JSON that the command line prints and the API returns. Users' scripts depend on it: only add to it."""

from msgspec import Struct

from scheduling.engine.diagnosis import Diagnosis
from scheduling.engine.findings.base import Finding
from scheduling.engine.taint_changes import ChangeRecord


class Explanation(Struct):
    diagnoses: list[Diagnosis]


class History(Struct):
    changes: list[ChangeRecord]


class Audit(Struct):
    findings: list[Finding]
