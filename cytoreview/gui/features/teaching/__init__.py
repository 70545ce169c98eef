"""Teaching: starred sets, the quiz, and the atlas beside a cell."""
