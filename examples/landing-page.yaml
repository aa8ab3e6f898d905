# Make a picture, deploy a draft, look at it on a phone, and publish it only if nothing is wrong.
inputs:
  site: launch
  title: Heat pumps
  pitch: Three units of warmth for each unit of power.
  picture: A snowy house with warm windows, as a calm illustration
steps:
  - id: hero
    capability: image.generate
    input:
      prompt: ${{ inputs.picture }}
      aspect_ratio: "16:9"
  - id: draft
    capability: page.deploy
    input:
      site: ${{ inputs.site }}
      publish: false
      files:
        - path: index.html
          text: |
            <!doctype html>
            <meta charset="utf-8">
            <meta name="viewport" content="width=device-width">
            <title>${{ html(inputs.title) }}</title>
            <body style="max-width: 60rem; margin: auto; padding: 1rem; font-family: system-ui">
            <h1>${{ html(inputs.title) }}</h1>
            <img src="${{ html(steps.hero.images[0].url) }}" alt="" width="100%">
            <p>${{ html(inputs.pitch) }}</p>
    check: "!warnings"
  - id: look
    capability: web.screenshot
    input:
      site: ${{ inputs.site }}
      version: ${{ steps.draft.version }}
      width: 390
    check: "!problems"
  - id: publish
    capability: page.publish
    after: [look]
    input:
      site: ${{ inputs.site }}
      version: ${{ steps.draft.version }}
on_failure: undo
output: "{url: steps.publish.url, screenshot: steps.look.images[0].id}"
