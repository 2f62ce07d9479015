-- Chunks that are with other machines, and those that were lost there with money to spend.
CREATE TABLE chunks (
    id    TEXT PRIMARY KEY,
    run   TEXT NOT NULL REFERENCES runs (id),
    queue TEXT,                       -- NULL once it is lost
    lease INTEGER NOT NULL            -- billionths of a dollar, which count against the budget
) STRICT;
