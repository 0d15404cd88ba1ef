"""The tables of chats.db. A database's version is the number of migrations that it has had."""

APPLICATION_ID = int.from_bytes(b"TGls")

# Append only: users hold databases made by every entry here, so a released one never changes.
MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        f"PRAGMA application_id = {APPLICATION_ID}",
        # Only what the list shows. `stand_in` is listed while there is no title.
        """CREATE TABLE chats (
            key INTEGER PRIMARY KEY,
            id TEXT NOT NULL UNIQUE,
            title TEXT NOT NULL DEFAULT '',
            stand_in TEXT NOT NULL DEFAULT '',
            raw INTEGER NOT NULL DEFAULT 0,
            created REAL NOT NULL DEFAULT 0,
            updated REAL NOT NULL DEFAULT 0,
            messages INTEGER NOT NULL DEFAULT 0,
            shown TEXT
        )""",
        # A row each, so that a keystroke in the draft does not write its attachments again.
        """CREATE TABLE details (
            chat INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
            name TEXT NOT NULL,
            value TEXT NOT NULL,
            UNIQUE (chat, name)
        )""",
        """CREATE TABLE messages (
            key INTEGER PRIMARY KEY,
            chat INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
            id TEXT NOT NULL,
            parent TEXT,
            place INTEGER NOT NULL,
            shown TEXT,
            role TEXT NOT NULL,
            created REAL NOT NULL,
            tokens INTEGER NOT NULL DEFAULT 0,
            characters INTEGER NOT NULL,
            indexed INTEGER NOT NULL DEFAULT 0,
            reply TEXT,
            text TEXT NOT NULL,
            attachments TEXT NOT NULL,
            UNIQUE (chat, id)
        )""",
        "CREATE INDEX unindexed ON messages (chat) WHERE NOT indexed",
        """CREATE TABLE prompts (
            message INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
            packed BLOB NOT NULL
        )""",
        """CREATE TABLE batches (
            message INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
            first_token INTEGER NOT NULL,
            first_character INTEGER NOT NULL,
            text TEXT NOT NULL,
            ids BLOB NOT NULL,
            packed BLOB NOT NULL,
            UNIQUE (message, first_token)
        )""",
        # The ID outlives the purge, so that a process which still writes to the chat cannot bring it back.
        "CREATE TABLE deleted (id TEXT PRIMARY KEY, purged INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID",
        "CREATE TABLE revision (value INTEGER NOT NULL)",
        "INSERT INTO revision VALUES (random())",
        # Marks (M*) belong to their word, or Indic words would fall apart. So makes emoji searchable.
        """CREATE VIRTUAL TABLE passages USING fts5(
            text, prefix = '1 2 3', columnsize = 0,
            tokenize = "unicode61 remove_diacritics 2 categories 'L* N* M* Co So'"
        )""",
    ),
    (
        "ALTER TABLE chats ADD COLUMN pinned INTEGER NOT NULL DEFAULT 0",
        # Whether the index still holds the words of a deleted message, which the next purge must erase.
        "ALTER TABLE revision ADD COLUMN stale_index INTEGER NOT NULL DEFAULT 0",
    ),
)
