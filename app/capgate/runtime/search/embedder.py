"""Texts as vectors, by a sentence model in ONNX form. Nothing heavy is imported or fetched before the first use."""

import asyncio
import hashlib
import threading
import time
from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import structlog
from numpy.typing import NDArray

log = structlog.get_logger()

Vector = NDArray[np.float32]

NO_MODEL = "none"
MOST_TOKENS = 96
RETRY_SECONDS = 600
_RECENT = 256
_FILES = ("onnx/model.onnx", "tokenizer.json")
_STORED_AS = np.dtype("<f2")


def packed(vector: Vector) -> bytes:
    return vector.astype(_STORED_AS).tobytes()


def unpacked(stored: bytes) -> Vector:
    return np.frombuffer(stored, _STORED_AS).astype(np.float32)


def digest_of(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:16]


class Embedder:
    def __init__(self, source: str) -> None:
        """`source` is a repository on the Hugging Face hub, a folder, or `NO_MODEL`."""
        self.source = source
        self.lack: str | None = "CAPGATE_EMBEDDING_MODEL is none" if source == NO_MODEL else None
        """Why there is no model, once that is known."""
        self._loading: Future[_Model | None] | None = None
        self._began_at = 0.0
        self._recent: OrderedDict[bytes, Vector] = OrderedDict()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="embedder")

    async def is_ready(self, patience: float | None = None) -> bool:
        """Starts to load the model, and waits until `patience` seconds after that start."""
        if self.source == NO_MODEL:
            return False
        if self._loading is None or (self.lack and self._loading.done() and self._age() > RETRY_SECONDS):
            self._loading, self._began_at = Future(), time.monotonic()
            # A daemon, so that a slow download does not hold up a shutdown.
            threading.Thread(target=self._load, args=[self._loading], daemon=True).start()
        if not self._loading.done() and not self.lack:
            left = None if patience is None else max(0, patience - self._age())
            await asyncio.wait([asyncio.wrap_future(self._loading)], timeout=left)
        return self._loading.done() and self._loading.result() is not None

    async def embed(self, texts: Sequence[str]) -> list[Vector]:
        """Once it is ready. Each vector has length 1."""
        model = self._loading and self._loading.result(0)
        assert model
        # One at a time: a batch is no faster on one core, and would keep a query waiting.
        return [await asyncio.get_running_loop().run_in_executor(self._thread, model.embed, text) for text in texts]

    async def embed_query(self, tenant_id: str, text: str) -> Vector:
        """The last few are kept, for a query comes again with each page of its results."""
        if (vector := self._recent.get(key := digest_of(f"{tenant_id} {text}"))) is None:
            (vector,) = await self.embed([text])
            self._recent[key] = vector
            if len(self._recent) > _RECENT:
                self._recent.popitem(last=False)
        return vector

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _age(self) -> float:
        return time.monotonic() - self._began_at

    def _load(self, loading: "Future[_Model | None]") -> None:
        try:
            model, self.lack = _Model(*map(self._locate, _FILES)), None
        except Exception as error:  # the hub's client and the two runtimes share no narrower base
            why = str(error).partition("\n")[0] or type(error).__name__
            model, self.lack = None, f"{self.source} cannot be loaded: {why}"
            log.warning("search goes by keywords alone", reason=self.lack)
        loading.set_result(model)

    def _locate(self, file: str) -> str:
        if (folder := Path(self.source)).is_absolute():
            if found := next((path for path in (folder / file, folder / Path(file).name) if path.exists()), None):
                return str(found)
            raise FileNotFoundError(f"it has no {file}")
        from huggingface_hub import hf_hub_download

        with suppress(OSError):
            return hf_hub_download(self.source, file, local_files_only=True)
        return hf_hub_download(self.source, file)


class _Model:
    def __init__(self, weights: str, vocabulary: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(vocabulary)
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MOST_TOKENS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3  # the other cores are for everyone's calls
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._takes = [each.name for each in self._session.get_inputs()]

    def embed(self, text: str) -> Vector:
        ids = np.array([self._tokenizer.encode(text[: MOST_TOKENS * 20]).ids], np.int64)
        given: dict[str, Any] = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        mean = self._session.run(None, {name: given[name] for name in self._takes})[0][0].mean(axis=0)
        return unpacked(packed(mean / np.linalg.norm(mean)))
