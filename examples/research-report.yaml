# Answer a question from the web, keep the answer with its sources as a page, and share it for a week.
inputs:
  question: How well do heat pumps work in cold weather?
  path: reports/heat-pumps.html
steps:
  - id: answer
    capability: web.answer
    input:
      question: ${{ inputs.question }}
      instructions: Write a short report with headings.
    check: citations
  - id: keep
    capability: drive.upload
    input:
      files:
        - path: ${{ inputs.path }}
          markdown: |
            # ${{ inputs.question }}

            ${{ steps.answer.markdown }}

            ## Sources

            ${{ join(`"\n"`, steps.answer.citations[].join('', [to_string(index), '. <', url, '>'])) }}
  - id: share
    capability: drive.share
    input:
      path: ${{ steps.keep.files[0].path }}
      expires_in: 604800
on_failure: undo
output: "{url: steps.share.url, sources: steps.answer.citations[].url}"
