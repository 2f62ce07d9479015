ALTER TABLE runs ADD COLUMN max_cost REAL;
ALTER TABLE runs ADD COLUMN reads_cache INTEGER NOT NULL DEFAULT 1;
-- Grows with every write to the run, so that a stale digest is known at once.
ALTER TABLE runs ADD COLUMN changes INTEGER NOT NULL DEFAULT 0;

CREATE TABLE plan_parts (
    run   TEXT NOT NULL REFERENCES runs (id),
    part  INTEGER NOT NULL,
    bytes BLOB NOT NULL,              -- in order, they are JSON compressed with Zstandard
    PRIMARY KEY (run, part)
) STRICT;

INSERT INTO plan_parts SELECT run, 0, evaluation FROM plans;
DROP TABLE plans;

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

-- In format 1 each record held the usage of its one call.
INSERT INTO calls (run, stage, turn, position, request, model, role, kind, input_tokens, output_tokens, charge)
SELECT run, stage, -1, position, x'', value ->> 'model', value ->> 'role', 'answered',
       value ->> 'input_tokens', value ->> 'output_tokens', 0
FROM records, json_each(records.usage);

ALTER TABLE records DROP COLUMN usage;
