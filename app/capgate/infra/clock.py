from datetime import UTC, datetime, timedelta


def now() -> datetime:
    return datetime.now(UTC)


def after(seconds: float) -> datetime:
    return now() + timedelta(seconds=seconds)


def seconds_until(moment: datetime) -> float:
    return (moment - now()).total_seconds()
