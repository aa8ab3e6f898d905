# Make two pictures and a voice side by side, join them into a video, and keep it on the drive.
inputs:
  opening: A snowy house at dusk
  closing: A warm kitchen in the same house
  narration: Even cold air holds heat. A heat pump carries it indoors.
  path: videos/heat-pumps.mp4
steps:
  - id: opening
    capability: image.generate
    input:
      prompt: ${{ inputs.opening }}
      aspect_ratio: "16:9"
  - id: closing
    capability: image.generate
    input:
      prompt: ${{ inputs.closing }}
      aspect_ratio: "16:9"
  - id: voice
    capability: audio.speak
    input:
      text: ${{ inputs.narration }}
  - id: film
    capability: video.compose
    input:
      clips:
        - source: ${{ steps.opening.images[0].id }}
        - source: ${{ steps.closing.images[0].id }}
      audio: ${{ steps.voice.audio.id }}
  - id: keep
    capability: drive.upload
    input:
      files:
        - path: ${{ inputs.path }}
          source: ${{ steps.film.video.id }}
output: "{path: steps.keep.files[0].path, url: steps.film.video.url, seconds: steps.film.video.seconds}"
