"""The details of patients and specimens, as a patients table gives them."""
