"""A subject as a record holds it."""

import os

from workbook.host import machine
from workbook.records.model import SubjectEntry
from workbook.subjects import devices
from workbook.subjects.usage import Use


def subject_entry(use: Use) -> SubjectEntry:
    subject, device = use.subject, devices.named(use.subject.device)
    spec, hardware = device.adapt(subject.spec), device.probe()
    shared_env = subject.shared_env
    entry: SubjectEntry = {
        "label": subject.label,
        "pip": list(spec.pip),
        "conda": list(spec.conda),
        "python": subject.environment.python_version,
        "as_of": subject.environment.as_of,
        "packages": subject.packages,
        "env": shared_env,
        "variables": machine.relevant_variables(subject.variables()) | shared_env,
        "device": {"kind": subject.device, "name": hardware.name, "driver": hardware.driver},
        "built": subject.environment.key,
        "interpreter": str(spec.interpreter) if spec.interpreter else None,
        "workloads": sorted(use.workloads),
        "facts": use.facts,
        "libraries": sorted(use.libraries),
    }
    if subject.files and subject.files.commit:
        entry["files"] = f"{os.path.relpath(subject.files.folder)}@{subject.files.commit}"
    return entry
