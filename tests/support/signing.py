"""Signs cases, for the tests of what a signature covers."""

from cytoreview.project.cases import Notes
from cytoreview.project.store import Project


def sign(folder, patient, specimen="", category="nhguc", reader="Sam", report=None):
    """A signed case is amended first."""
    key = (patient, specimen)
    notes = Notes(adequacy="adequate", category=category, chosen_by=reader, amendment="A second look")
    with Project(folder) as project:
        project.cases.set_role(reader, may_sign=True)
        if project.cases.record(key).signings:
            project.cases.add(key, "amend", reader, notes)
        project.cases.add(key, "sign", reader, notes, report or f"%PDF {patient} {category}".encode())


def password_of(reader):
    return f"secret of {reader}"


def add_signers(project, *readers):
    """Each with a password, which the first of them allows. Returns their recovery codes."""
    allowed = {"by": readers[0], "password": password_of(readers[0])}
    codes = {}
    for reader in readers:
        project.signers.set_role(reader, may_sign=True, **allowed)
        codes[reader] = project.signers.set_password(reader, password_of(reader), **allowed)
    return codes


def step(project, key, action, reader, category="nhguc"):
    """With that reader's password."""
    notes = Notes(adequacy="adequate", category=category, amendment="A second look")
    report = f"%PDF {key} {category}".encode()
    project.cases.add(key, action, reader, notes, report, '{"category": "é"}', password=password_of(reader))
