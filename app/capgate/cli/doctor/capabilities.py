"""What serves each capability, or else what it lacks."""

from collections.abc import Iterator

from capgate.cli.doctor.finding import Finding
from capgate.plugins.loading import Plugins, lack_of
from capgate.providers import config
from capgate.runtime.context import Runtime
from capgate.runtime.media import ffmpeg

MODEL_PATIENCE = 60


async def search(rt: Runtime) -> Finding:
    if await rt.embedder.is_ready(MODEL_PATIENCE):
        return Finding("ok", "Search", f"by keywords and by meaning, with {rt.embedder.source}")
    why = rt.embedder.lack or f"{rt.embedder.source} did not arrive within {MODEL_PATIENCE} seconds"
    remedy = "Set CAPGATE_EMBEDDING_MODEL to a model on the hub, or to a folder with model.onnx and tokenizer.json."
    return Finding("note", "Search", f"by keywords alone: {why.rstrip('.')}. {remedy}")


def findings(rt: Runtime, plugins: Plugins) -> Iterator[Finding]:
    for name, reason in plugins.failures.items():
        yield Finding("FAULT", "Plugins", f"{name} is left out: {reason.rstrip('.')}. Mend or uninstall its package.")
    if lack := ffmpeg.lacks(rt.settings):
        yield Finding("note", "ffmpeg", f"Without it, no audio or video is converted. {lack}")
    for name, capability in rt.catalog.capabilities.items():
        models = ", ".join(model.name for model in rt.catalog.models_for(capability))
        variables = " or ".join(config.variables_for(name))
        if lack := rt.catalog.lacking.get(name):
            yield Finding("note", name, f"{lack} For a vendor's model, set {variables}." if variables else lack)
        elif models:
            lack = lack_of(capability, rt.settings)
            yield Finding("ok", name, f"{models}. To run it here too: {lack}" if lack else models)
        elif capability.unit is not None:
            remedy = f"Set {variables}, or add" if variables else "Add"
            yield Finding("note", name, f"has no model. {remedy} one in CAPGATE_CONFIG.")
