"""Simulated vendors on loopback. Each module has a vendor's routes, and a fault for each way it is known to fail."""

from tests.support.loopback import LoopbackServer
from tests.support.vendors import brave, elevenlabs, exa, fal, firecrawl, gemini, openai, replicate, searxng, tavily
from tests.support.vendors.script import Scripts

MEDIA_VENDORS = {"fal": fal, "openai": openai, "replicate": replicate, "gemini": gemini, "elevenlabs": elevenlabs}
KEYS = {f"SIMULATED_{name.upper()}_KEY": vendor.KEY for name, vendor in MEDIA_VENDORS.items()}
FLUX, GPT = "fal-ai/flux/schnell", "gpt-image-2.6-flare"
VEO, KLING = "fal-ai/veo3.1/fast", "fal-ai/kling-video/v3/pro/image-to-video"

# For each capability, the first model is the cheaper, and the second its fallback.
MODELS = f"""
models = [
    {{ name = "fal-image", capability = "image.generate", provider = "studio", upstream = "{FLUX}", credits = 10 }},
    {{ name = "openai-image", capability = "image.generate", provider = "lab", upstream = "{GPT}", credits = 20 }},
    {{ name = "veo", capability = "video.generate", provider = "studio", upstream = "{VEO}", credits = 5 }},
    {{ name = "kling", capability = "video.generate", provider = "studio", upstream = "{KLING}", credits = 6 }},
    {{ name = "search", capability = "web.search", provider = "finder", credits = 1 }},
    {{ name = "backup-search", capability = "web.search", provider = "backup", credits = 2 }},
    {{ name = "editor", like = "gpt-image-2.6-flare-edit", provider = "lab", credits = 20 }},
    {{ name = "enlarger", like = "esrgan", provider = "studio", credits = 5 }},
    {{ name = "speaker", like = "eleven-multilingual-v2", provider = "booth", credits = 10 }},
    {{ name = "composer", like = "minimax-music-2.6", provider = "studio", credits = 10 }},
    {{ name = "scribe", like = "gpt-transcribe", provider = "lab", credits = 1 }},
    {{ name = "viewer", like = "gpt-6-luna-describe", provider = "lab", credits = 5 }},
    {{ name = "writer", like = "gpt-6-luna-answer", provider = "lab", credits = 5 }},
    {{ name = "piper", enabled = false }},
    {{ name = "whisper", enabled = false }},
]
"""


class Vendors:
    def __init__(self, server=LoopbackServer):
        self._scripts = Scripts()
        self.script = self._scripts.new
        simulated = (*MEDIA_VENDORS.values(), searxng, brave, tavily, exa, firecrawl)
        self._servers = [server(each.routes(self._scripts)) for each in simulated]
        self.fal, self.openai, self.replicate, self.gemini, self.elevenlabs = self._servers[:5]
        self.searxng, self.brave, self.tavily, self.exa, self.firecrawl = self._servers[5:]

    def providers(self):
        return f"""
[providers]
studio = {{ kind = "fal", base_url = "{self.fal.url}", api_key_env = "SIMULATED_FAL_KEY" }}
lab = {{ kind = "openai", base_url = "{self.openai.url}/v1", api_key_env = "SIMULATED_OPENAI_KEY" }}
forge = {{ kind = "replicate", base_url = "{self.replicate.url}/v1", api_key_env = "SIMULATED_REPLICATE_KEY" }}
twins = {{ kind = "gemini", base_url = "{self.gemini.url}", api_key_env = "SIMULATED_GEMINI_KEY" }}
booth = {{ kind = "elevenlabs", base_url = "{self.elevenlabs.url}", api_key_env = "SIMULATED_ELEVENLABS_KEY" }}
finder = {{ kind = "searxng", base_url = "{self.searxng.url}/searxng" }}
backup = {{ kind = "searxng", base_url = "{self.searxng.url}/backup" }}
"""

    def config(self):
        """The gateway's TOML file."""
        return MODELS + self.providers()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for server in self._servers:
            server.close()
