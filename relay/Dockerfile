# The build context is the directory that .ci/relay writes:
#
#   docker build --platform linux/amd64 --file relay/Dockerfile target/package-relay
#
# There is no USER, because a task's bind volume starts out writable by root alone.
FROM scratch
COPY gatepost-relay /gatepost-relay
ENTRYPOINT ["/gatepost-relay"]
