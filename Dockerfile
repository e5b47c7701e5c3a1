FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/toolsnode \
    && /opt/toolsnode/bin/pip install --no-cache-dir --constraint constraints.txt .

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
