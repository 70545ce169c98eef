"""Teaching from the lab's own cells: named sets, a quiz on them, and the atlas of similar cells."""
