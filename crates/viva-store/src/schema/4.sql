-- Why a reply was incomplete: cut_short, filtered or empty.
ALTER TABLE calls ADD COLUMN incomplete TEXT;
-- The model that answered, as its server names it.
ALTER TABLE calls ADD COLUMN served_model TEXT;
