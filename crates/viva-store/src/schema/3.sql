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
    complete   INTEGER NOT NULL DEFAULT 0,
    max_cost   REAL,
    reads_cache INTEGER NOT NULL DEFAULT 1,
    changes    INTEGER NOT NULL DEFAULT 0  -- grows with every write, so that a stale index is known at once
) STRICT;

CREATE TABLE records (
    run         TEXT NOT NULL REFERENCES runs (id),
    stage       INTEGER NOT NULL,
    position    INTEGER NOT NULL,
    id          TEXT NOT NULL,
    subject     TEXT NOT NULL,
    measurement INTEGER NOT NULL,
    unscored    TEXT,              -- JSON
    outcome     TEXT NOT NULL,     -- JSON
    PRIMARY KEY (run, stage, position)
) STRICT;

CREATE INDEX measurements ON records (run, unscored) WHERE measurement;

CREATE TABLE plan_parts (
    run   TEXT NOT NULL REFERENCES runs (id),
    part  INTEGER NOT NULL,
    bytes BLOB NOT NULL,              -- in order, they are JSON compressed with Zstandard
    PRIMARY KEY (run, part)
) STRICT;

-- Every request of a run. One is `sent` until its outcome is known.
CREATE TABLE calls (
    number        INTEGER PRIMARY KEY,
    run           TEXT NOT NULL REFERENCES runs (id),
    stage         INTEGER NOT NULL,
    turn          INTEGER NOT NULL,   -- the item's place in the order of running
    position      INTEGER NOT NULL,   -- its record's
    request       BLOB NOT NULL,      -- a digest
    model         TEXT NOT NULL,
    role          TEXT NOT NULL,
    kind          TEXT NOT NULL CHECK (kind IN ('sent', 'answered', 'cached', 'failed')),
    input_tokens  INTEGER,
    output_tokens INTEGER,
    cost          INTEGER,            -- billionths of a dollar
    charge        INTEGER NOT NULL,   -- the same, counted against max_cost: the most it can be
    microseconds  INTEGER,
    reply         TEXT                -- JSON
) STRICT;

-- By turn and not by position, so that the index grows at its end.
CREATE INDEX calls_by_item ON calls (run, stage, turn);

-- Copies of replies that other runs may reuse.
CREATE TABLE cache (
    key     BLOB NOT NULL UNIQUE,     -- a digest of the model and the request
    run     TEXT NOT NULL,
    model   TEXT NOT NULL,
    created INTEGER NOT NULL,         -- Unix seconds
    reply   TEXT NOT NULL             -- JSON
) STRICT;

-- Chunks that are with other machines, and those that were lost there with money to spend.
CREATE TABLE chunks (
    id    TEXT PRIMARY KEY,
    run   TEXT NOT NULL REFERENCES runs (id),
    queue TEXT,                       -- NULL once it is lost
    lease INTEGER NOT NULL            -- billionths of a dollar, which count against the budget
) STRICT;
