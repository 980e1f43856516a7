"""The JSON that the command line prints and the API returns. Users' scripts depend on it: only add to it."""

from msgspec import Struct

from scheduling.engine.explaining.diagnosis import Diagnosis
from scheduling.engine.findings.base import Finding
from scheduling.store.history_records import ChangeRecord, Harm


class Explanation(Struct):
    diagnoses: list[Diagnosis]


class History(Struct):
    changes: list[ChangeRecord]


class StoredHistory(History):
    harm: list[Harm]


class Audit(Struct):
    findings: list[Finding]
