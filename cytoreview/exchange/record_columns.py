"""The headings under which lab systems and people put the details of patients and specimens."""

import re
from collections.abc import Sequence

from cytoreview.exchange.dates import DateOrder

# Each list has the documented heading first, and then the others, the likeliest first. Headings such as "date", "type"
# and "diagnosis" are absent on purpose: they may be of anything.
ACCESSION_HEADINGS = (
    "accession accession_number accession_no accession_nr accession_num accession_id acc_no acc_number lab_number "
    "lab_no laboratory_number"
)
# These name a patient only in a table that has other details too. Elsewhere they were never read.
PATIENT_HEADINGS = "mrn medical_record_number patient_number patient_no patient_nr hospital_number hospital_no"
DETAIL_HEADINGS = {
    "name": "name patient_name patients_name full_name patient_full_name",
    "family_name": "last_name surname family_name patient_last_name patient_surname",
    "given_name": "first_name forename forenames given_name given_names patient_first_name patient_forename",
    "birth_date": "birth_date date_of_birth dob birthday born patient_dob patient_birth_date patient_date_of_birth",
    "collected": (
        "collected collection_date date_collected date_of_collection collected_date collected_on collected_at "
        "collection_date_time collected_date_time specimen_date sample_date date_taken"
    ),
    "specimen_type": "specimen_type sample_type type_of_specimen specimen_source collection_method urine_type",
    "volume_ml": "volume volume_ml volume_in_ml volume_cc vol vol_ml specimen_volume specimen_volume_ml",
    "preparation": "preparation prep preparation_method preparation_type prep_method prep_type",
    "history": (
        "history clinical_history clinical_details clinical_information clinical_info clinical_notes clinical_data "
        "indication"
    ),
    "is_urgent": "urgency urgent is_urgent priority stat",
    "outcome": "outcome follow_up follow_up_result follow_up_outcome outcome_result",
    "outcome_source": "outcome_source outcome_kind outcome_type outcome_by follow_up_kind follow_up_type follow_up_by",
    "outcome_date": "outcome_date follow_up_date date_of_follow_up date_of_outcome",
    "reported": (
        "reported reported_category reported_as reported_diagnosis reported_result paris_category paris tps "
        "tps_category cytology_result"
    ),
}
# A row with one of these needs no image: it tells of an earlier specimen.
RESULTS = frozenset({"reported", "outcome", "outcome_source", "outcome_date"})

_DATE_FORMATS: dict[DateOrder, str] = {"day-first": "ddmm(yy)+", "month-first": "mmdd(yy)+", "year-first": "(yy)+mmdd"}
_DATE_FORMAT = re.compile(f"({'|'.join(_DATE_FORMATS.values())})$")


def find_details(packed: Sequence[str]) -> dict[str, int]:
    """The place of each detail among headings that are in small letters, with nothing between their words."""
    bare = [_DATE_FORMAT.sub("", heading) for heading in packed]
    places = {}
    for detail, headings in DETAIL_HEADINGS.items():
        known = [heading for heading in headings.replace("_", "").split() if heading in bare]
        if known:
            places[detail] = bare.index(known[0])
    return places


def order_in_heading(heading: str) -> DateOrder | None:
    """As in "Collected (dd/mm/yyyy)"."""
    packed = re.sub(r"[\W_]", "", heading.casefold())
    return next((order for order, pattern in _DATE_FORMATS.items() if re.search(f"{pattern}$", packed)), None)
