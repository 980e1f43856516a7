# podfit with the program that a kubeconfig's exec entry runs. This one is for EKS: `aws eks get-token`.
#   docker build --tag podfit .
#   docker build --tag podfit-aws --build-arg BASE=podfit deploy/cloud-cli
ARG BASE=podfit
FROM ${BASE}
USER root
RUN apt-get update \
    && apt-get install --yes --no-install-recommends awscli \
    && rm -rf /var/lib/apt/lists/*
USER 10001:10001
