CREATE TABLE runs (
    number     INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    name       TEXT,
    tags       TEXT NOT NULL,      -- JSON list
    kind       TEXT NOT NULL,
    version    INTEGER NOT NULL,   -- of this kind's plan and outcomes
    created    TEXT NOT NULL,      -- RFC 3339
    items      INTEGER NOT NULL,
    rejected   INTEGER NOT NULL,
    warnings   TEXT NOT NULL,      -- JSON list
    provenance TEXT NOT NULL,      -- JSON
    complete   INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE plans (
    run        TEXT PRIMARY KEY REFERENCES runs (id),
    evaluation BLOB NOT NULL       -- JSON, compressed with Zstandard
) STRICT;

CREATE TABLE records (
    run         TEXT NOT NULL REFERENCES runs (id),
    stage       INTEGER NOT NULL,
    position    INTEGER NOT NULL,
    id          TEXT NOT NULL,
    subject     TEXT NOT NULL,
    measurement INTEGER NOT NULL,
    unscored    TEXT,              -- JSON
    usage       TEXT NOT NULL,     -- JSON list
    outcome     TEXT NOT NULL,     -- JSON
    PRIMARY KEY (run, stage, position)
) STRICT;

CREATE INDEX measurements ON records (run, unscored) WHERE measurement;
