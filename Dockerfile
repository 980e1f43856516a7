FROM python:3.15-slim AS build
WORKDIR /source
COPY . .
RUN pip wheel --no-deps --wheel-dir /wheels . \
    && python -m venv /opt/podfit \
    && /opt/podfit/bin/pip install --constraint requirements.txt /wheels/podfit-*.whl

FROM python:3.15-slim
COPY --from=build /opt/podfit /opt/podfit
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/podfit podfit
ENV PATH=/opt/podfit/bin:$PATH \
    DJANGO_SETTINGS_MODULE=dashboard.settings \
    PODFIT_HOME=/var/lib/podfit \
    PYTHONUNBUFFERED=1
# A number, because Kubernetes cannot tell from a name that it is not root.
USER 10001:10001
EXPOSE 8000
CMD ["podfit", "serve", "--host", "*", "--port", "8000"]
