"""The floor for `web.search`: a FastAPI route that calls the same simulator and does nothing else."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
from fastapi import FastAPI, Request
from pydantic import BaseModel


class Search(BaseModel):
    input: dict[str, Any]


@asynccontextmanager
async def lifespan(_app: FastAPI) -> AsyncIterator[dict[str, object]]:
    async with aiohttp.ClientSession(os.environ["SEARCH_URL"]) as session:
        yield {"session": session}


app = FastAPI(lifespan=lifespan, telemetry={"tracing": False, "metrics": False, "logs": False})


@app.post("/v1/run/web.search")
async def search(request: Request, body: Search) -> dict[str, Any]:
    query = {"q": body.input["query"], "format": "json"}
    async with request.state.session.get("/searxng/search", params=query) as answer:
        return {"status": "succeeded", "output": await answer.json()}
