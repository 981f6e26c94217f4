"""The operator's settings, from the environment and from what /setup stored."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import AliasChoices, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from bot.errors import BadInput


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="FLAKYBOT_",
        env_ignore_empty=True,
        populate_by_name=True,
        use_attribute_docstrings=True,
    )

    app_id: int | None = None
    """The GitHub App's id."""
    private_key: SecretStr | None = None
    """The App's private key, as PEM text."""
    private_key_file: Path | None = None
    """A file that holds the key instead."""
    webhook_secret: SecretStr | None = None
    """The secret that GitHub signs deliveries with."""
    client_id: str | None = None
    """The App's client id, for signing in to a private repository's pages."""
    client_secret: SecretStr | None = None
    """The App's client secret, for the same."""
    github_api_url: str = "https://api.github.com"
    """GitHub's API. For GitHub Enterprise Server, `https://HOST/api/v3`."""
    github_web_url: str | None = None
    """GitHub's pages, where they do not follow from the API's address."""
    public_url: str | None = None
    """The address at which GitHub and people reach this server."""
    host: str = "127.0.0.1"
    """The address to listen on."""
    port: int = Field(default=8080, ge=0, le=65535, validation_alias=AliasChoices("PORT"))
    """The port to listen on."""
    data_dir: Path = Path("flakybot-data")
    """Holds the SQLite files and the credentials that /setup stores."""
    database_url: str | None = Field(default=None, validation_alias=AliasChoices("DATABASE_URL"))
    """`postgresql://…` or `sqlite:///…`. By default, a SQLite file in the data folder."""
    database_connections: int = Field(default=40, ge=8)
    """The most connections that one process opens to PostgreSQL."""
    write_interval: float = Field(default=1, ge=0)
    """Seconds between two writes to GitHub for one installation."""
    settle_seconds: float = Field(default=60, ge=0)
    """How long a create that GitHub did not confirm has to show up before it is sent again."""
    slack_webhooks: dict[str, SecretStr] = {}
    """JSON: a Slack-compatible webhook for the digest, by `OWNER/REPO`, `OWNER/*` or `*`."""
    jenkins: dict[str, SecretStr] = {}
    """JSON: each Jenkins address that may be read, with its `user:token` or an empty string."""
    metrics_token: SecretStr | None = None
    """A bearer token that unlocks the metrics that name repositories."""
    retention_days: int = Field(default=180, ge=90)
    """How long runs are kept. An open issue's evidence is kept for longer."""
    log_format: Literal["text", "json"] = "text"
    """The form of log lines."""

    @property
    def credentials_file(self) -> Path:
        return self.data_dir / "credentials.json"

    @property
    def registered(self) -> bool:
        return bool(self.app_id and (self.private_key or self.private_key_file))

    @property
    def pem(self) -> str:
        if self.private_key:
            # Many dashboards take a variable on one line only.
            return self.private_key.get_secret_value().replace("\\n", "\n")
        if not self.private_key_file:
            raise BadInput("set FLAKYBOT_PRIVATE_KEY or FLAKYBOT_PRIVATE_KEY_FILE")
        try:
            return self.private_key_file.read_text(encoding="utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise BadInput(f"FLAKYBOT_PRIVATE_KEY_FILE cannot be read: {error}") from None

    @property
    def web_url(self) -> str:
        derived = self.github_api_url.rstrip("/").removesuffix("/api/v3").replace("://api.", "://")
        return (self.github_web_url or derived).rstrip("/")

    @property
    def database(self) -> str:
        """The database's address as SQLAlchemy wants it."""
        url = self.database_url or f"sqlite:///{self.data_dir.resolve() / 'flakybot.db'}"
        scheme, _, rest = url.partition("://")
        if scheme in ("postgres", "postgresql", "postgresql+psycopg"):
            return f"postgresql+psycopg://{rest}"
        if scheme != "sqlite":
            raise BadInput("DATABASE_URL must start with postgresql://, postgres:// or sqlite:///")
        return url


def _stored(file: Path) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(stored := json.loads(file.read_bytes()), dict):
            return stored
    raise BadInput(f"{file} is damaged; restore it, or delete it and register the App again")


def load_settings() -> Settings:
    """The environment wins over what /setup stored."""
    try:
        settings = Settings()
        if settings.app_id or not settings.credentials_file.exists():
            return settings
        stored = _stored(settings.credentials_file)
        return Settings(**{k: v for k, v in stored.items() if k not in settings.model_fields_set})
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0]).upper()
        name = name if name in ("PORT", "DATABASE_URL") else f"FLAKYBOT_{name}"
        raise BadInput(f"{name}: {first['msg']}") from None
    except (OSError, ValueError) as error:
        raise BadInput(f"the settings cannot be read: {error}") from None
