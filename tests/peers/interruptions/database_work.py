"""Work on the database: importing one chat or a whole history, and migrating the first release's file."""

import json
import shutil
import zipfile
from pathlib import Path

from tests.peers.interruptions.work import Work, saved_chats
from tests.storage.samples import DATA, query
from tokenglass.cli.main import main
from tokenglass.storage import schema
from tokenglass.storage.archive import Archive

ROLES = ("user", "assistant")


class Import(Work):
    """It is larger than SQLite's cache, so the database is half rewritten for much of the time."""

    TEXTS = tuple(" ".join(f"w{number}x{word}" for word in range(400)) for number in range(400))

    def __init__(self, home, models):
        super().__init__(home, models)
        self.file = models.small.with_name("import")

    def prepare(self):
        self.write_file()
        with Archive() as archive:
            archive.mark(deleted={chat.id: True for chat in archive.search("w0x0")}, pinned={})
            archive.purge()
        return "-m", "tokenglass", "chats", "import", self.file

    def write_file(self):
        self.file.write_text(json.dumps([{"role": ROLES[n % 2], "content": t} for n, t in enumerate(self.TEXTS)]))

    def begun(self):
        return (self.home / "chats.db-journal").exists()

    def done(self):
        return not self.begun()

    def check(self):
        assert self.arrived() in ([], [self.TEXTS])

    def arrived(self):
        chats = [chat for chat in saved_chats().values() if chat.title.startswith("w0x0")]
        return [tuple(node.text for node in chat.path()) for chat in chats]


class History(Import):
    """A ChatGPT export that takes several transactions. Importing it again must bring each chat once."""

    CHATS = tuple(zip(Import.TEXTS, reversed(Import.TEXTS), strict=True))

    def write_file(self):
        chats = []
        for number, texts in enumerate(self.CHATS):
            messages = [
                {"author": {"role": role}, "content": {"content_type": "text", "parts": [text]}}
                for role, text in zip(ROLES, texts, strict=True)
            ]
            mapping = {
                "a": {"id": "a", "parent": None, "children": ["b"], "message": messages[0]},
                "b": {"id": "b", "parent": "a", "children": [], "message": messages[1]},
            }
            chats.append({"id": f"chat-{number}", "title": f"w0x0 {number}", "mapping": mapping, "current_node": "b"})
        with zipfile.ZipFile(self.file, "w") as archive:
            archive.writestr("conversations.json", json.dumps(chats))

    def done(self):
        return self.said("Imported")

    def check(self):
        arrived = self.arrived()
        assert len(set(arrived) & set(self.CHATS)) == len(arrived)

    def try_again(self, app):
        assert main(["chats", "import", str(self.file)]) == 0
        assert sorted(self.arrived()) == sorted(self.CHATS)


class Migration(Work):
    """The first release's database, grown so that copying it takes a while. An import is the write that needs it."""

    TABLES = ("details", "messages", "prompts", "batches")

    def __init__(self, home, models):
        super().__init__(home, models)
        self._database, self._copy = home / "chats.db", home / "chats-version-1.db"
        self._old = shutil.copyfile(DATA / "chats-v1.db", models.small.with_name("old.db"))
        query(self._old, "CREATE TABLE padding AS SELECT randomblob(8000000)")
        self._rows = self._rows_in(self._old)

    def prepare(self):
        shutil.copyfile(self._old, self._database)
        return "-m", "tokenglass", "chats", "import", DATA / "histories" / "import_openwebui.json"

    def begun(self):
        return any(self.home.glob("chats-version-1.*"))

    def writing(self):
        return (self.home / "chats.db-journal").exists()

    def done(self):
        return not self.begun()

    def check(self):
        """The copy is whole, and it is there for as long as the file is neither the old one nor the new."""
        # A look at the file itself would finish with its journal, which is the app's job.
        seen = self._old.with_name("seen.db")
        for file in self.home.glob("chats.db*"):
            shutil.copyfile(file, seen.with_suffix(file.suffix))
        if self._copy.exists():
            assert self._rows_in(self._copy) == self._rows
        elif seen.read_bytes() != self._old.read_bytes():
            assert query(seen, "PRAGMA user_version") == [(len(schema.MIGRATIONS),)]
        assert self._rows <= self._rows_in(seen)
        Path(f"{seen}-journal").unlink(missing_ok=True)

    def try_again(self, app):
        assert query(self._database, "PRAGMA user_version") == [(len(schema.MIGRATIONS),)]
        assert list(self.home.glob("chats-*")) == []

    def _rows_in(self, path):
        return {row for table in (*self.TABLES, "padding") for row in query(path, f"SELECT * FROM {table}")}
