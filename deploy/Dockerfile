# One image for every process. From the repository's root: docker build -f deploy/Dockerfile -t capgate .
# With --build-arg BROWSER=true it also has Chromium, for web.screenshot and web.read's render: see docs/browser.md.
# With --build-arg ENGINES=true it has ffmpeg, Piper (GPL) and Whisper: see docs/audio.md and docs/video.md.
ARG BROWSER=false
ARG ENGINES=false

FROM python:3.13-slim AS build
WORKDIR /source
COPY constraints.txt ./
RUN pip install --no-cache-dir --constraint constraints.txt uv && uv venv /opt/capgate
ENV VIRTUAL_ENV=/opt/capgate UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
# The dependencies first, so that a change to the source does not install them again.
COPY pyproject.toml ./
ARG BROWSER
ARG ENGINES
RUN uv pip install --constraint constraints.txt --requirement pyproject.toml \
    $(if [ "$BROWSER" = true ]; then echo --extra browser; fi) \
    $(if [ "$ENGINES" = true ]; then echo --extra speak --extra transcribe; fi)
COPY README.md LICENSE ./
COPY app app
COPY workers workers
COPY migrations migrations
RUN uv pip install --no-deps .

FROM python:3.13-slim
ARG BROWSER
ARG ENGINES
RUN if [ "$BROWSER" = true ]; then \
      apt-get update \
      && apt-get install --yes --no-install-recommends \
        chromium-headless-shell fonts-liberation fonts-noto-core fonts-noto-cjk fonts-noto-color-emoji \
      && rm -rf /var/lib/apt/lists/*; \
    fi
RUN if [ "$ENGINES" = true ]; then \
      apt-get update && apt-get install --yes --no-install-recommends ffmpeg && rm -rf /var/lib/apt/lists/*; \
    fi
# The home is where the engines' models are cached.
RUN useradd --uid 10001 --create-home --shell /usr/sbin/nologin capgate
COPY --from=build /opt/capgate /opt/capgate
ENV PATH=/opt/capgate/bin:$PATH
USER 10001
EXPOSE 8000
ENTRYPOINT ["capgate"]
CMD ["serve", "--host", "0.0.0.0"]
