"""Searching one of a tenant's shelves."""

import asyncio
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from capgate.runtime.context import Runtime
from capgate.runtime.search import words
from capgate.runtime.search.embedder import Vector
from capgate.runtime.search.loading import index_of
from capgate.runtime.search.ranking import Document, Index

PATIENCE = 20
"""For the model, from when a process first needs it. Until it is there, search goes by keywords."""
LONGEST_QUERY = 1000
SIMILAR_COSINE, SIMILAR_OVERLAP = 0.4, 0.5
_FIRST_SORTED = 256
_OFF_THE_LOOP = 5000


class Hit(NamedTuple):
    document: Document
    score: float


async def everything(rt: Runtime, tenant_id: str, shelf: str) -> Iterator[Hit]:
    index = await index_of(rt, tenant_id, shelf, has_model=False)
    return (Hit(document, 0) for document in index.documents)


async def search(rt: Runtime, tenant_id: str, shelf: str, query: str) -> Iterator[Hit]:
    """All that match, best first."""
    query = query[:LONGEST_QUERY]
    vector = await vector_of(rt, tenant_id, query)
    index = await index_of(rt, tenant_id, shelf, has_model=vector is not None)
    if len(index.documents) > _OFF_THE_LOOP:
        return _best_first(index, await asyncio.to_thread(index.scores, query, vector))
    return _best_first(index, index.scores(query, vector))


async def vector_of(rt: Runtime, tenant_id: str, text: str) -> Vector | None:
    return await rt.embedder.embed_query(tenant_id, text) if await rt.embedder.is_ready(PATIENCE) else None


async def similar(
    rt: Runtime, tenant_id: str, shelf: str, text: str, vector: Vector | None, most: int
) -> list[Document]:
    """Only those that say much the same: in meaning, or in half of their words."""
    index = await index_of(rt, tenant_id, shelf, has_model=vector is not None)
    scores, terms = await asyncio.to_thread(index.scores, text, vector), set(words.of(text))

    def is_close(other: Document) -> bool:
        if vector is not None and other.vector is not None and vector @ other.vector >= SIMILAR_COSINE:
            return True
        return bool(terms) and len(terms & set(other.terms)) >= SIMILAR_OVERLAP * len(terms | set(other.terms))

    nearest = (hit.document for hit, _ in zip(_best_first(index, scores), range(4 * most), strict=False))
    return list(filter(is_close, nearest))[:most]


def _best_first(index: Index, scores: Vector) -> Iterator[Hit]:
    """Most callers take a few, so the rest are sorted only if they are asked for."""
    bar = np.partition(scores, -_FIRST_SORTED)[-_FIRST_SORTED] if len(scores) > _FIRST_SORTED else 0
    for part in (scores > bar, scores <= bar):
        places = np.flatnonzero(part & (scores > 0))
        for place in places[np.argsort(-scores[places], kind="stable")]:
            yield Hit(index.documents[place], float(scores[place]))
