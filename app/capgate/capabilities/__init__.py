"""What an agent can do. Each capability is one declaration."""

from capgate.capabilities import artifact, describe, drive, page, undo, workflow
from capgate.capabilities.audio import music, speak, transcribe
from capgate.capabilities.feedback import feature as feedback
from capgate.capabilities.image import edit, transform, upscale
from capgate.capabilities.image import generate as image
from capgate.capabilities.memory import feature as memory
from capgate.capabilities.mounted import feature as mounted
from capgate.capabilities.skill import feature as skill
from capgate.capabilities.video import compose
from capgate.capabilities.video import generate as video
from capgate.capabilities.web import answer, crawl, read, screenshot, search
from capgate.runtime.catalog.feature import Feature

FEATURES = (
    Feature(capabilities=[image.GENERATE, edit.EDIT, upscale.UPSCALE]),
    transform.FEATURE,
    Feature(capabilities=[video.GENERATE]),
    compose.FEATURE,
    Feature(capabilities=[speak.SPEAK, music.GENERATE, transcribe.TRANSCRIBE, describe.DESCRIBE]),
    Feature(capabilities=[search.SEARCH]),
    read.FEATURE,
    answer.FEATURE,
    crawl.FEATURE,
    screenshot.FEATURE,
    artifact.FEATURE,
    drive.FEATURE,
    page.FEATURE,
    undo.FEATURE,
    workflow.FEATURE,
    memory.FEATURE,
    skill.FEATURE,
    feedback.FEATURE,
    mounted.FEATURE,
)
BUILT_IN = tuple(capability for feature in FEATURES for capability in feature.capabilities)
