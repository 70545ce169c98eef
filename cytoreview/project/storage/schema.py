"""The project format. A released migration is never edited: a change is a new entry in `MIGRATIONS`."""

APPLICATION_ID = 0x43795276  # "CyRv", in the SQLite header

_VERSION_1 = """
CREATE TABLE settings (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    uid TEXT NOT NULL,
    own_classes TEXT NOT NULL,  -- a JSON list; empty for the Paris labels
    crop_um REAL NOT NULL,
    crop_px INTEGER NOT NULL,
    prevalence REAL,            -- the positive class's share of the lab's cells, if stated
    synthetic INTEGER NOT NULL,
    model_id INTEGER REFERENCES models
);
CREATE TABLE readers (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE TABLE patients (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, side TEXT);
CREATE TABLE specimens (
    id INTEGER PRIMARY KEY,
    patient_id INTEGER NOT NULL REFERENCES patients,
    name TEXT NOT NULL,
    UNIQUE (patient_id, name)
);
CREATE TABLE images (
    id INTEGER PRIMARY KEY,
    path TEXT NOT NULL,           -- relative to the project folder
    imported_path TEXT NOT NULL,  -- absolute, for when the project moves without its images
    file_hash TEXT NOT NULL,
    pixel_hash TEXT NOT NULL UNIQUE,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    mpp REAL,
    kind TEXT NOT NULL,
    patient_id INTEGER REFERENCES patients,
    specimen_id INTEGER REFERENCES specimens,
    side TEXT,                    -- where training last put it; outlives a change of patient
    removed INTEGER NOT NULL
);
-- Other files that hold the same picture, so that a table may name any of them.
CREATE TABLE image_copies (path TEXT PRIMARY KEY, image_id INTEGER NOT NULL REFERENCES images);
CREATE TABLE cells (
    id INTEGER PRIMARY KEY,
    uid TEXT NOT NULL UNIQUE,
    image_id INTEGER NOT NULL REFERENCES images,
    x REAL NOT NULL,
    y REAL NOT NULL,
    first_x REAL NOT NULL,        -- recognises a moved cell when its table is imported again
    first_y REAL NOT NULL,
    label_id INTEGER REFERENCES labels,  -- the label that stands
    features TEXT NOT NULL DEFAULT '',
    removed INTEGER NOT NULL
);
CREATE INDEX cells_by_image ON cells (image_id);
CREATE TABLE labels (
    id INTEGER PRIMARY KEY,
    uid TEXT NOT NULL UNIQUE,
    cell_id INTEGER NOT NULL REFERENCES cells,
    name TEXT,                    -- NULL clears the label
    origin TEXT NOT NULL,
    edit_id INTEGER NOT NULL REFERENCES edits  -- who and when
);
CREATE INDEX labels_by_cell ON labels (cell_id);
CREATE TRIGGER labels_never_change BEFORE UPDATE ON labels
    BEGIN SELECT RAISE(ABORT, 'labels are append-only'); END;
CREATE TRIGGER labels_never_vanish BEFORE DELETE ON labels
    BEGIN SELECT RAISE(ABORT, 'labels are append-only'); END;
CREATE TABLE edits (
    id INTEGER PRIMARY KEY,
    description TEXT NOT NULL,
    reader_id INTEGER NOT NULL REFERENCES readers,
    time TEXT NOT NULL,
    state TEXT NOT NULL           -- done, undone, or dropped (undone, and past redoing)
);
CREATE INDEX edits_by_state ON edits (state, id);
CREATE TABLE changes (
    id INTEGER PRIMARY KEY,
    edit_id INTEGER NOT NULL REFERENCES edits,
    field TEXT NOT NULL,          -- table.column
    row_id INTEGER NOT NULL,
    old,
    new
);
CREATE INDEX changes_by_edit ON changes (edit_id);
CREATE TABLE reversals (
    id INTEGER PRIMARY KEY,
    edit_id INTEGER NOT NULL REFERENCES edits,
    action TEXT NOT NULL,         -- undo or redo
    reader_id INTEGER NOT NULL REFERENCES readers,
    time TEXT NOT NULL
);
CREATE INDEX reversals_by_edit ON reversals (edit_id);
CREATE TABLE models (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uid TEXT NOT NULL UNIQUE,
    time TEXT NOT NULL,
    chosen INTEGER NOT NULL DEFAULT 0  -- a person put it in use, so it is never tidied away
);
"""

_VERSION_2 = """
-- What people drew or imported. Append-only, like labels.
CREATE TABLE outlines (
    id INTEGER PRIMARY KEY,
    uid TEXT NOT NULL UNIQUE,
    cell_id INTEGER NOT NULL REFERENCES cells,
    origin TEXT NOT NULL,
    edit_id INTEGER NOT NULL REFERENCES edits,
    mask_left INTEGER NOT NULL,
    mask_top INTEGER NOT NULL,
    mask_width INTEGER NOT NULL,
    measurements TEXT NOT NULL,   -- JSON
    mask BLOB NOT NULL            -- a byte per pixel, row by row, under zlib
);
CREATE TRIGGER outlines_never_change BEFORE UPDATE ON outlines
    BEGIN SELECT RAISE(ABORT, 'outlines are append-only'); END;
CREATE TRIGGER outlines_never_vanish BEFORE DELETE ON outlines
    BEGIN SELECT RAISE(ABORT, 'outlines are append-only'); END;
-- What a detector drew. It holds only while the cell is at x and y, and a person's outline goes before it.
CREATE TABLE model_outlines (
    cell_id INTEGER PRIMARY KEY REFERENCES cells,
    x REAL NOT NULL,
    y REAL NOT NULL,
    detector TEXT NOT NULL,
    mask_left INTEGER NOT NULL,
    mask_top INTEGER NOT NULL,
    mask_width INTEGER NOT NULL,
    measurements TEXT NOT NULL,
    mask BLOB NOT NULL
);
ALTER TABLE cells ADD COLUMN outline_id INTEGER REFERENCES outlines;  -- the person's outline that stands
ALTER TABLE cells ADD COLUMN is_reference INTEGER NOT NULL DEFAULT 0;  -- for hyperchromasia on its slide
ALTER TABLE cells ADD COLUMN found_score REAL;  -- NULL if a person placed it
ALTER TABLE cells ADD COLUMN found_size REAL;   -- the typical nucleus, in pixels, that the detector assumed
ALTER TABLE cells ADD COLUMN dismissed INTEGER NOT NULL DEFAULT 0;  -- found, and deleted by a person
ALTER TABLE settings ADD COLUMN detector TEXT;  -- NULL for the shipped one
"""

_VERSION_3 = """
ALTER TABLE images ADD COLUMN depth INTEGER;  -- focal planes; NULL if they were never counted
ALTER TABLE images ADD COLUMN is_slide INTEGER NOT NULL DEFAULT 0;  -- read by region, and hashed by samples
ALTER TABLE images ADD COLUMN bounds_left INTEGER NOT NULL DEFAULT 0;
ALTER TABLE images ADD COLUMN bounds_top INTEGER NOT NULL DEFAULT 0;
ALTER TABLE cells ADD COLUMN plane INTEGER NOT NULL DEFAULT 0;
CREATE TABLE seen (
    image_id INTEGER NOT NULL REFERENCES images,
    reader_id INTEGER NOT NULL REFERENCES readers,
    squares BLOB NOT NULL,        -- a bit for each square of 256 pixels, row by row, under zlib
    PRIMARY KEY (image_id, reader_id)
);

-- Readers who answered apart from each other disagree, and nobody has settled it. Such a cell never trains.
ALTER TABLE cells ADD COLUMN is_disputed INTEGER NOT NULL DEFAULT 0;
-- For a label that was merged in: its id in the copy where it was given, and who gave it when.
ALTER TABLE labels ADD COLUMN first_uid TEXT;
ALTER TABLE labels ADD COLUMN author_id INTEGER REFERENCES readers;
ALTER TABLE labels ADD COLUMN given TEXT;
ALTER TABLE readers ADD COLUMN may_sign INTEGER NOT NULL DEFAULT 0;
-- Append-only, and outside undo.
CREATE TABLE case_events (
    uid TEXT PRIMARY KEY,
    patient TEXT NOT NULL,
    specimen TEXT NOT NULL,
    action TEXT NOT NULL,         -- screen, note, pass, sign or amend
    reader TEXT NOT NULL,
    time TEXT NOT NULL,
    notes TEXT NOT NULL,          -- JSON: all of the case's, as they then stood
    report BLOB                   -- the PDF that was signed
);
CREATE TRIGGER case_events_never_change BEFORE UPDATE ON case_events
    BEGIN SELECT RAISE(ABORT, 'case events are append-only'); END;
CREATE TRIGGER case_events_never_vanish BEFORE DELETE ON case_events
    BEGIN SELECT RAISE(ABORT, 'case events are append-only'); END;

-- Copies of the cells' rows, by the 1,024, for a quick start. Any of them may be deleted.
CREATE TABLE cell_blocks (block INTEGER PRIMARY KEY, columns BLOB NOT NULL);
CREATE TRIGGER cell_added AFTER INSERT ON cells
    BEGIN DELETE FROM cell_blocks WHERE block = new.id / 1024; END;
CREATE TRIGGER cell_changed AFTER UPDATE ON cells
    BEGIN DELETE FROM cell_blocks WHERE block = new.id / 1024; END;
CREATE TRIGGER cell_outlined AFTER INSERT ON model_outlines
    BEGIN DELETE FROM cell_blocks WHERE block = new.cell_id / 1024; END;
"""

_VERSION_4 = """
-- What each signing covers. `early_signatures.py` fills it in for those of format 3.
CREATE TABLE signatures (
    uid TEXT PRIMARY KEY REFERENCES case_events,
    fingerprint TEXT NOT NULL,    -- JSON
    report_checksum TEXT          -- names a file in `reports`; NULL while the PDF is still in `case_events`
);
CREATE INDEX case_events_by_case ON case_events (patient, specimen);
CREATE INDEX images_by_patient ON images (patient_id);
ALTER TABLE cells ADD COLUMN found_type TEXT;  -- what the search took it for. It holds until the cell is moved.
ALTER TABLE cells ADD COLUMN own_type TEXT;    -- a person's correction
ALTER TABLE cells ADD COLUMN typed_at TEXT;    -- when that was last set or cleared, in whichever copy
ALTER TABLE images ADD COLUMN search TEXT;     -- JSON: what the last search saw besides cells; NULL if not known
ALTER TABLE edits ADD COLUMN kind TEXT;  -- 'merge', or NULL
UPDATE edits SET kind = 'merge' WHERE description GLOB 'Merge *';
-- Rises with each restore, so that backups can be put in order without a clock.
ALTER TABLE settings ADD COLUMN restores INTEGER NOT NULL DEFAULT 0;
UPDATE settings SET crop_px = 0 WHERE crop_px = 128;  -- nobody chose it, so it now follows the estimated scale
CREATE INDEX found_cells_by_image ON cells (image_id) WHERE found_size IS NOT NULL;
DELETE FROM cell_blocks;
"""

_VERSION_5 = """
ALTER TABLE settings ADD COLUMN threshold REAL;  -- from which cells are flagged; NULL for the model's own
ALTER TABLE images ADD COLUMN camera_size REAL;  -- a typical nucleus in pixels, judged from all its camera's fields
"""

_VERSION_6 = """
-- Drawn regions, pinned notes and stars. Only the last two columns ever change.
CREATE TABLE notebook (
    id INTEGER PRIMARY KEY,
    uid TEXT NOT NULL UNIQUE,
    image_id INTEGER NOT NULL REFERENCES images,
    cell_id INTEGER REFERENCES cells,
    content TEXT NOT NULL,        -- JSON
    author TEXT NOT NULL,
    time TEXT NOT NULL,
    changed_at TEXT NOT NULL,     -- when it was last added or removed, in whichever copy
    removed INTEGER NOT NULL
);
"""

_VERSION_7 = """
-- Patients' and specimens' details. Only the last column ever changes, and for each field the latest row stands.
CREATE TABLE details (
    id INTEGER PRIMARY KEY,
    uid TEXT NOT NULL UNIQUE,
    patient TEXT NOT NULL,
    specimen TEXT,                -- NULL for the patient's own
    fields TEXT NOT NULL,         -- JSON: those that were changed
    author TEXT NOT NULL,
    time TEXT NOT NULL,
    removed INTEGER NOT NULL
);
CREATE INDEX details_by_patient ON details (patient);
ALTER TABLE settings ADD COLUMN report_style TEXT;  -- JSON; NULL for the standard one
ALTER TABLE signatures ADD COLUMN report_data TEXT;  -- JSON: what the signed report says, for the lab's own system

-- Signers' roles and passwords, and the lab's signing policy. Append-only, and outside undo and restore.
CREATE TABLE signer_events (
    id INTEGER PRIMARY KEY,
    uid TEXT NOT NULL UNIQUE,
    action TEXT NOT NULL,
    subject TEXT NOT NULL,        -- whose role or password it is
    reader TEXT NOT NULL,
    time TEXT NOT NULL,
    facts TEXT NOT NULL,          -- JSON
    is_merged INTEGER NOT NULL    -- it happened in another copy, and has no force in this one
);
CREATE TRIGGER signer_events_never_change BEFORE UPDATE ON signer_events
    BEGIN SELECT RAISE(ABORT, 'signer events are append-only'); END;
CREATE TRIGGER signer_events_never_vanish BEFORE DELETE ON signer_events
    BEGIN SELECT RAISE(ABORT, 'signer events are append-only'); END;
-- Wrong passwords in a row, and when the last was tried.
CREATE TABLE wrong_tries (reader TEXT PRIMARY KEY, count INTEGER NOT NULL, time TEXT NOT NULL);
-- The hash chain over signings, which `chain.py` explains.
CREATE TABLE chain (
    hash TEXT PRIMARY KEY,        -- of `link`
    event TEXT NOT NULL,          -- a uid in `case_events`
    link TEXT NOT NULL            -- JSON
);
CREATE INDEX chain_by_event ON chain (event);
ALTER TABLE settings ADD COLUMN chain_ends TEXT DEFAULT '[]';  -- JSON; NULL until earlier signings are taken in
UPDATE settings SET chain_ends = NULL WHERE EXISTS (SELECT * FROM case_events WHERE action = 'sign');
"""

CHAINED_ACTIONS = ("sign", "amend", "second", "draw", "reread")

CASE_EVENTS_NEVER_CHANGE = """CREATE TRIGGER case_events_never_change BEFORE UPDATE ON case_events
    BEGIN SELECT RAISE(ABORT, 'case events are append-only'); END"""

MIGRATIONS = (_VERSION_1, _VERSION_2, _VERSION_3, _VERSION_4, _VERSION_5, _VERSION_6, _VERSION_7)
FORMAT_VERSION = len(MIGRATIONS)
