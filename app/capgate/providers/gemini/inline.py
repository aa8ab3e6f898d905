"""Files that travel inside a request or an answer."""

import asyncio
import io
import re
import wave

from capgate.runtime.artifacts import data_uri
from capgate.runtime.catalog.provider import VendorFailed

USUAL_RATE = 24_000


async def as_file(media_type: str, digits: str, *, rate: int | None = None, channels: int | None = None) -> str:
    """A data URI. Speech comes as bare samples, which no player opens, so those are put in a WAV file."""
    file = f"data:;base64,{digits}"
    if not media_type.lower().startswith(("audio/l16", "audio/pcm")):
        return file
    stated = {name: int(number) for name, number in re.findall(r"(rate|channels)=(\d{1,6})", media_type)}
    rate, channels = rate or stated.get("rate") or USUAL_RATE, channels or stated.get("channels") or 1
    return await asyncio.to_thread(_in_wav, file, rate, channels)


def _in_wav(file: str, rate: int, channels: int) -> str:
    try:
        samples = data_uri.decode(file).content
    except ValueError:
        raise VendorFailed("its audio is not valid base64") from None
    if samples.startswith(b"RIFF"):
        return file
    wrapped = io.BytesIO()
    with wave.open(wrapped, "wb") as wav:
        wav.setparams((min(channels, 8), 2, rate, 0, "NONE", ""))
        wav.writeframes(samples)
    return data_uri.encode("audio/wav", wrapped.getvalue())
