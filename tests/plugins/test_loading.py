from dataclasses import replace
from types import SimpleNamespace

import pytest

from capgate.capabilities.image.upscale import UPSCALE
from capgate.plugins import Effect, loading


@pytest.mark.parametrize("effect", Effect)
def test_a_plugin_may_only_read_create_or_act_elsewhere(effect, monkeypatch):
    declared = replace(UPSCALE, name="own.upscale", effect=effect)
    entry = SimpleNamespace(name=declared.name, value="own:UPSCALE", load=lambda: declared)
    monkeypatch.setattr(loading, "entry_points", lambda group: [entry] if group == "capgate.capabilities" else [])
    assert bool(loading.load((), ()).capabilities) == (effect in ("read", "create", "external"))
