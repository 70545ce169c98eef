"""Takes over another copy's regions, pinned notes and stars."""

from collections.abc import Mapping
from dataclasses import replace

from cytoreview.project.edit import Edit
from cytoreview.project.storage.notebook_rows import stored_entries
from cytoreview.project.store import Project


def merge_notebook(
    project: Project, other: Project, edit: Edit, image_ids: Mapping[int, int], cell_ids: Mapping[int, int]
) -> int:
    """For each entry, the later adding or removing stands. Returns how many were added.

    The mappings give this copy's id for each of the other's images and cells that it has.
    """
    ours = stored_entries(project.database)
    added = 0
    for uid, theirs in stored_entries(other.database).items():
        entry = theirs.entry
        if uid in ours:
            if theirs.changed_at <= ours[uid].changed_at:
                continue
            edit.set_entry_removed(uid, theirs.is_removed, theirs.changed_at)
        elif entry.image_id in image_ids and theirs.changed_at:
            # A removed one comes too, or a third copy that still has it would bring it back.
            cell_id = None if entry.cell_id is None else cell_ids.get(entry.cell_id)
            edit.copy_entry(replace(entry, image_id=image_ids[entry.image_id], cell_id=cell_id))
            edit.set_entry_removed(uid, theirs.is_removed, theirs.changed_at)
        else:
            continue
        if not theirs.is_removed:
            added += 1
    return added
