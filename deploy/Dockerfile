# One image for the site, the scheduler and the workers. From the project's root:
#   docker build -f deploy/Dockerfile -t project-tread .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY tread tread
RUN python -m venv /opt/tread \
    && /opt/tread/bin/pip install --no-cache-dir -c constraints.txt ".[postgres]"

FROM python:3.11-slim
COPY --from=build /opt/tread /opt/tread
RUN useradd --uid 10001 --home-dir /tmp tread && install -d -o tread -m 700 /study /backup
# HOME holds the caches, also where a cluster runs the image as a user of its own choice.
ENV PATH=/opt/tread/bin:$PATH \
    HOME=/tmp \
    TREAD_STUDY=/study \
    NUMBA_CACHE_DIR=/tmp/numba \
    DASK_DISTRIBUTED__ADMIN__LOW_LEVEL_LOG_LENGTH=0 \
    OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 OPENCV_FOR_THREADS_NUM=1
USER 10001
WORKDIR /tmp
EXPOSE 8000
CMD ["tread", "serve", "--host", "0.0.0.0", "--behind-proxy"]
