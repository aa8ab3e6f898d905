"""Every setting, read from `CAPGATE_*` variables. docs/settings.md describes them for operators."""

import re
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from botocore.utils import is_valid_endpoint_url, is_valid_ipv6_endpoint_url
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict
from redis import RedisError
from redis.asyncio import BlockingConnectionPool

from capgate.infra.errors import StartupError

PREFIX = "CAPGATE_"
MB = 1024 * 1024


def url_of(*schemes: str) -> AfterValidator:
    def check(value: str | SecretStr) -> str | SecretStr:
        try:
            url = urlsplit(value.get_secret_value() if isinstance(value, SecretStr) else value)
            fits = url.scheme in schemes and url.port != 0 and bool(url.hostname or isinstance(value, SecretStr))
        except ValueError:  # its message would quote the URL, password and all
            raise ValueError("must be a URL with a valid host and port; percent-encode any password in it") from None
        if not fits:
            raise ValueError(f"must be a URL that starts with {' or '.join(f'{scheme}://' for scheme in schemes)}")
        return value.rstrip("/") if isinstance(value, str) else value

    return AfterValidator(check)


def _secret_of(least: int) -> AfterValidator:
    def check(secret: SecretStr) -> SecretStr:
        text = secret.get_secret_value()
        if len(text) < least or not (text.isascii() and text.isprintable()):
            raise ValueError(f"must be at least {least} printable ASCII characters; `openssl rand -hex 32` makes one")
        return secret

    return AfterValidator(check)


def _fits_redis_client(url: SecretStr) -> SecretStr:
    try:
        BlockingConnectionPool.from_url(url.get_secret_value()).make_connection()  # dials nothing
    except (ValueError, TypeError, RedisError):
        raise ValueError("has an option after '?' that the Redis client does not take") from None
    return url


def _fits_s3_client(url: str) -> str:
    if not (is_valid_endpoint_url(url) or is_valid_ipv6_endpoint_url(url)):
        raise ValueError("must have a host name of letters, digits, hyphens and dots")
    return url


def _can_start_links(url: str) -> str:
    if set(url) & set("?#@") or len(url.split()) > 1:
        raise ValueError("is the start of every link, so it cannot have a space, a user, a query or a fragment")
    return url


def _split(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _networks(value: Any) -> list[IPv4Network | IPv6Network]:
    return [ip_network(part, strict=False) for part in _split(value)]


BaseUrl = Annotated[str, url_of("http", "https")]
Delays = Annotated[list[PositiveFloat], NoDecode, BeforeValidator(_split), Field(min_length=1)]
Networks = Annotated[list[IPv4Network | IPv6Network], NoDecode, BeforeValidator(_networks)]
Size = Annotated[ByteSize, Field(gt=0)]


def _is_a_domain(name: str) -> str:
    if not re.fullmatch(r"([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)*[a-z]([a-z0-9-]*[a-z0-9])?", name):
        raise ValueError("must be a domain such as pages.example.com, with no scheme, port or *")
    return name


class DatabaseSettings(BaseSettings):
    """All that `capgate migrate` needs."""

    model_config = SettingsConfigDict(env_prefix=PREFIX, frozen=True, allow_inf_nan=False)

    database_url: Annotated[SecretStr, url_of("postgresql", "postgres", "postgresql+asyncpg")]
    database_pool_size: PositiveInt = 8
    idle_transaction_seconds: float = Field(15, gt=0, le=24 * 3600)
    overload_seconds: PositiveFloat = 5

    @model_validator(mode="before")
    @classmethod
    def _trimmed(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Secret files and Windows editors leave line ends on values. What is then empty counts as not set."""
        trimmed = {name: value.strip() if isinstance(value, str) else value for name, value in given.items()}
        return {name: value for name, value in trimmed.items() if value != ""}

    @classmethod
    def load(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            lines = [
                f"  {PREFIX}{str(fault['loc'][0]).upper()}: "
                + ("is not set" if fault["type"] == "missing" else fault["msg"].removeprefix("Value error, "))
                for fault in error.errors()
            ]
            raise StartupError("\n".join(["These settings need mending:", *lines])) from None


class Settings(DatabaseSettings):
    redis_url: Annotated[SecretStr, url_of("redis", "rediss", "unix"), AfterValidator(_fits_redis_client)]
    s3_endpoint: Annotated[BaseUrl, AfterValidator(_fits_s3_client)] | None = None
    s3_bucket: str = Field(pattern=r"^[A-Za-z0-9._-]{1,255}$")
    s3_region: str = Field("us-east-1", pattern=r"^[A-Za-z]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?$")
    s3_access_key: SecretStr
    s3_secret_key: SecretStr
    admin_token: Annotated[SecretStr, _secret_of(16)]
    secret_key: Annotated[SecretStr, _secret_of(32)]
    other_secret_key: Annotated[SecretStr, _secret_of(32)] | None = None
    public_url: Annotated[BaseUrl, AfterValidator(_can_start_links)] = "http://127.0.0.1:8000"
    pages_domain: Annotated[str, BeforeValidator(str.lower), AfterValidator(_is_a_domain)] = "pages.localhost"
    outbound_allow: Networks = []
    config: Path | None = None
    sandbox: bool = False

    max_json_bytes: Size = ByteSize(10 * MB)
    max_json_depth: int = Field(64, ge=8, le=190)  # the parser itself stops at 200
    max_workflow_steps: int = Field(100, ge=1)
    max_upload_bytes: Size = ByteSize(2048 * MB)
    max_fetch_bytes: Size = ByteSize(25 * MB)
    max_archive_files: PositiveInt = 10_000
    max_archive_bytes: Size = ByteSize(1024 * MB)
    max_image_pixels: PositiveInt = 100_000_000
    parse_seconds: PositiveFloat = 30
    parse_memory_bytes: Size = ByteSize(1536 * MB)
    retention_days: PositiveInt = 30
    approval_seconds: float = Field(24 * 3600, gt=0, le=30 * 24 * 3600)

    lease_seconds: PositiveFloat = 15
    sweep_seconds: PositiveFloat = 1
    poll_seconds: PositiveFloat = 5
    retry_delays: Delays = [1, 2, 4, 8, 15, 30, 60, 60, 60, 60]
    vendor_timeout_seconds: PositiveFloat = 300
    breaker_failures: int = Field(5, ge=0)
    breaker_seconds: PositiveFloat = 30
    shutdown_seconds: PositiveFloat = 330

    worker_starts: PositiveInt = 64
    worker_polls: PositiveInt = 64
    worker_deliveries: PositiveInt = 128
    worker_port: int | None = Field(None, ge=1, le=65535)
    worker_host: str = "127.0.0.1"

    webhook_timeout_seconds: PositiveFloat = 15
    webhook_retry_delays: Delays = [5, 300, 1800, 7200, 18000, 36000, 50400, 72000, 86400]

    chromium: Path | None = None
    browsers: PositiveInt = 2
    browser_seconds: PositiveFloat = 45
    crawl_delay_seconds: PositiveFloat = 0.5

    ffmpeg: Path | None = None
    engines: PositiveInt = 2
    engine_memory_bytes: Size = ByteSize(4096 * MB)

    embedding_model: str = "Xenova/all-MiniLM-L6-v2"
    index_memory_bytes: Size = ByteSize(512 * MB)
    max_tools: PositiveInt = 50_000
    max_memories: PositiveInt = 10_000

    traces_url: BaseUrl | None = None
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"
    log_format: Literal["json", "text"] = "json"

    @field_validator("pages_domain")
    @classmethod
    def _leaves_out_the_api(cls, domain: str, info: ValidationInfo) -> str:
        if (urlsplit(info.data.get("public_url", "")).hostname or "").endswith(f".{domain}"):
            raise ValueError("must not hold the host of CAPGATE_PUBLIC_URL: every host under it is a tenant's site")
        return domain

    def pages_origin(self, label: str) -> str:
        """The origin of one host under the pages domain. Its scheme and port follow the public URL."""
        public = urlsplit(self.public_url)
        return f"{public.scheme}://{label}.{self.pages_domain}" + (f":{public.port}" if public.port else "")

    def pages_label(self, host: str) -> str | None:
        """What stands before the pages domain in a host name; None for a host that is not under it."""
        label, found, rest = host.lower().rstrip(".").rpartition(f".{self.pages_domain}")
        return label if found and not rest else None

    def retry_delay(self, failures_before: int) -> float:
        return self.retry_delays[min(failures_before, len(self.retry_delays) - 1)]
