from bot.queue.migrate import migrate_queue
from bot.settings import load_settings
from bot.store.database import Database


def command() -> None:
    """Bring the database up to date. `serve` does this too."""
    settings = load_settings()
    database = Database(settings.database)
    database.migrate()
    migrate_queue(settings.database)
    print(f"The database at {database.url} is up to date.")
