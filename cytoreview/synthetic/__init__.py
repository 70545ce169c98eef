"""Drawn Papanicolaou-stained urine fields, for the demo and for tests. No pixel comes from a patient."""

from cytoreview.synthetic.field import SyntheticCell, SyntheticField, make_field
from cytoreview.synthetic.patients import Stain, SyntheticPatient, make_patients

__all__ = ["Stain", "SyntheticCell", "SyntheticField", "SyntheticPatient", "make_field", "make_patients"]
