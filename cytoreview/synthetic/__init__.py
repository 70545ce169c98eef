"""Drawn Papanicolaou-stained urine fields, for the demo and for tests. No pixel comes from a patient."""

from cytoreview.synthetic.field import SyntheticCell, SyntheticField, make_field
from cytoreview.synthetic.patients import Stain, SyntheticPatient, make_patients
from cytoreview.synthetic.sediment import make_urine_field
from cytoreview.synthetic.specimens import Finding, SyntheticSpecimen, make_specimen

__all__ = [
    "Finding",
    "Stain",
    "SyntheticCell",
    "SyntheticField",
    "SyntheticPatient",
    "SyntheticSpecimen",
    "make_field",
    "make_patients",
    "make_specimen",
    "make_urine_field",
]
