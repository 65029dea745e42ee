# `emodels serve` from the light install, with Chromium. This file has not been built; docs/server.md says how to use it.
FROM python:3.11-slim-bookworm

# LightGBM needs libgomp. tini reaps the processes that Chromium leaves.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends chromium fonts-liberation libgomp1 tini \
    && rm -rf /var/lib/apt/lists/*

COPY . /tmp/source
RUN pip install --no-cache-dir --constraint /tmp/source/requirements.lock "/tmp/source/skinny[render]" \
    && rm -rf /tmp/source

RUN useradd --create-home emodels && install --directory --owner emodels /data
USER emodels
WORKDIR /data
ENV EMODELS_REPOSITORY=/data/repository HF_HOME=/data/huggingface
VOLUME /data

EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/health')"]
# On this address the server starts only with a key: pass EMODELS_API_KEY.
ENTRYPOINT ["tini", "--", "emodels", "serve", "--host", "0.0.0.0"]
CMD ["--render", "auto"]
