"""How well each entry answers a query: by meaning, by keywords, and by how near its source's name is.

    score = cosine + KEYWORDS · bm25 / (best bm25 + KEYWORD_DOUBT) + SOURCE · (source's cosine - the mean of those)

Dividing by more than the best keeps a query whose only matches are weak ones from trusting them.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from capgate.runtime.search import words
from capgate.runtime.search.embedder import Vector
from capgate.runtime.search.entry import Entry

KEYWORDS, KEYWORD_DOUBT, SOURCE = 0.4, 5.0, 0.3
LEAST_COSINE = 0.15
"""Below this, an entry that shares no word with the query does not match at all."""
_BYTES_PER_TERM, _BYTES_PER_DOCUMENT = 40, 1500


@dataclass(frozen=True, slots=True)
class Document:
    """An entry, ready to be indexed."""

    id: str
    source: str
    card: dict[str, Any]
    terms: list[str]
    lesser_terms: list[str]
    vector: Vector | None
    source_vector: Vector | None

    @classmethod
    def of(cls, entry: Entry, vector: Vector | None = None, source_vector: Vector | None = None) -> "Document":
        main = f"{words.spaced(entry.source)} {words.spaced(entry.title)} {entry.text}"
        terms, lesser = ([sys.intern(term) for term in words.of(text)] for text in (main, entry.details))
        return cls(entry.id, entry.source, entry.card, terms, lesser, vector, source_vector)


class Index:
    def __init__(self, documents: Sequence[Document]) -> None:
        self.documents = documents
        self._keywords = [_Bm25([each.terms for each in documents])]
        if any(each.lesser_terms for each in documents):
            self._keywords.append(_Bm25([each.terms + each.lesser_terms for each in documents]))
        self._vectors = _matrix([each.vector for each in documents])
        self._is_embedded = np.array([each.vector is not None for each in documents], bool)
        sources = {each.source: each.source_vector for each in documents if each.source_vector is not None}
        numbers = {source: number for number, source in enumerate(sources, start=1)}
        self._sources = _matrix(list(sources.values()))
        self._source_of = np.array([numbers.get(each.source, 0) for each in documents], np.intp)
        terms = sum(len(each.terms) + len(each.lesser_terms) for each in documents)
        self.size = 2 * self._vectors.nbytes + _BYTES_PER_TERM * terms + _BYTES_PER_DOCUMENT * len(documents)
        """About how many bytes it holds, its documents included."""

    @property
    def has_vectors(self) -> bool:
        return self._vectors.size > 0

    def scores(self, query: str, vector: Vector | None) -> Vector:
        """Above 0 for each document that matches."""
        terms = words.of(query)
        keywords: Vector = np.mean([each.scores(terms) for each in self._keywords], axis=0)
        keywords = keywords / (keywords.max(initial=0) + KEYWORD_DOUBT)
        scores, matches = 1 + KEYWORDS * keywords, keywords > 0
        if vector is not None and self.has_vectors:
            # For one that is not embedded yet, its keywords stand in for its meaning.
            cosines = np.where(self._is_embedded, _times(self._vectors, vector), keywords)
            scores, matches = scores + cosines, matches | (cosines >= LEAST_COSINE)
            if self._sources.size:
                near = _times(self._sources, vector)
                scores += SOURCE * np.concatenate([[0], near - near.mean()])[self._source_of]
        return np.where(matches, scores, 0).astype(np.float32)


class _Bm25:
    def __init__(self, documents: Sequence[list[str]]) -> None:
        import bm25s

        self._count, self._index = len(documents), bm25s.BM25(k1=1.2)
        self._is_empty = not any(documents)
        if not self._is_empty:
            self._index.index(list(documents), show_progress=False)

    def scores(self, terms: list[str]) -> Vector:
        if self._is_empty or not (known := self._index.get_tokens_ids(terms)):
            return np.zeros(self._count, np.float32)
        scores: Vector = self._index.get_scores_from_ids(known)
        return scores


def _matrix(vectors: Sequence[Vector | None]) -> Vector:
    width = next((len(vector) for vector in vectors if vector is not None), 0)
    matrix = np.zeros((len(vectors), width), np.float32)
    for row, vector in enumerate(vectors):
        if vector is not None:
            matrix[row] = vector
    return matrix


def _times(matrix: Vector, vector: Vector) -> Vector:
    # Not `@`: that wakes a pool of threads, which then spin on every core.
    product: Vector = np.einsum("ij,j->i", matrix, vector)
    return product
