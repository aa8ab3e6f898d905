"""A chain of the three local engines, with no vendor's key."""

import pytest
from playwright.sync_api import sync_playwright

from tests.support import media, needs, speech

PLAY = """async ([content, audio]) => {
    const video = Object.assign(document.createElement('video'), {src: content, muted: true});
    const pixel = new OffscreenCanvas(1, 1).getContext('2d');
    const colour = () => (pixel.drawImage(video, 0, 0, 1, 1), [...pixel.getImageData(0, 0, 1, 1).data].slice(0, 3));
    const event = name => new Promise((done, fail) => {
        video.addEventListener(name, done);
        video.addEventListener('error', () => fail(new Error(video.error.message)));
    });
    document.body.append(video);
    await Promise.all([event('loadeddata'), new Promise(shown => video.requestVideoFrameCallback(shown))]);
    const first = colour();
    await Promise.all([event('ended'), video.play()]);
    const context = new OfflineAudioContext(1, 1, 16000);
    const decode = async uri => context.decodeAudioData(await (await fetch(uri)).arrayBuffer());
    const sound = (await decode(content)).getChannelData(0);
    return {
        played: video.currentTime,
        spoken: (await decode(audio)).duration,
        colours: [first, colour()],
        peak: sound.reduce((most, each) => Math.max(most, each)),
    };
}"""


def test_a_sentence_is_spoken_transcribed_back_and_joined_with_stills_into_a_video_that_plays(launch):
    chromium, _ = needs.chromium(), needs.program("ffmpeg")
    gateway = launch(config=speech.config(), environment=speech.hub_environment())
    tenant = gateway.tenant()

    job = tenant.finish("audio.speak", {"text": speech.SENTENCE})
    assert (job["status"], job["model"], job["provider"]) == ("succeeded", "piper", "local"), job["error"]
    audio = job["output"]["audio"]
    assert audio["media_type"] == "audio/mpeg"

    stills = [{"source": tenant.upload(media.image(320, 180, colour=colour))["id"]} for colour in ("red", "blue")]
    video = tenant.succeed("video.compose", {"clips": stills, "audio": audio["id"]})["video"]
    assert video["media_type"] == "video/mp4"
    for source in (audio, video):
        heard = tenant.succeed("audio.transcribe", {"source": source["id"]})
        assert speech.likeness(heard["text"]) > 0.8, heard
        assert heard["segments"][-1]["end"] == pytest.approx(audio["seconds"], abs=1)

    files = [media.data_uri(gateway.http.get(each["url"]).content, each["media_type"]) for each in (video, audio)]
    with sync_playwright() as playwright:
        seen = playwright.chromium.launch(executable_path=chromium).new_page().evaluate(PLAY, files)
    assert seen["played"] == pytest.approx(seen["spoken"], abs=0.2)
    assert seen["colours"] == [pytest.approx([255, 0, 0], abs=40), pytest.approx([0, 0, 255], abs=40)]
    assert seen["peak"] > 0.3
