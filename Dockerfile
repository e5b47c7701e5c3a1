FROM python:3.11-slim AS build
# `documents` adds OCR and S3. For a smaller image without OCR, build with EXTRAS=s3.
ARG EXTRAS=documents
WORKDIR /source
COPY . .
RUN python -m venv /opt/toolsnode \
    && /opt/toolsnode/bin/pip install --no-cache-dir --constraint constraints.txt ".[$EXTRAS]"

FROM python:3.11-slim
COPY --from=build /opt/toolsnode /opt/toolsnode
RUN useradd --uid 10001 --create-home toolsnode && install -d -o toolsnode -m 700 /data
ENV PATH=/opt/toolsnode/bin:$PATH PYTHONUNBUFFERED=1 TOOLSNODE_HOME=/data
USER 10001
# Modules in the working directory can be named in TOOLSNODE_TOOLS.
WORKDIR /home/toolsnode
EXPOSE 8000
ENTRYPOINT ["toolsnode"]
CMD ["serve", "--host", "0.0.0.0"]
