# The build image for ClusterFuzzLite. The build context is the repository root.
#
# ClusterFuzzLite's base image is Ubuntu, while scripts/setup.sh needs Debian's LLVM and kernel
# packages. So the image contains a Debian root filesystem, in which build.sh runs.

# A Debian kernel series. build.sh packs this kernel's JIT with the fuzz target.
ARG KERNEL_SERIES=6.12

# The fuzz target runs on Ubuntu 24.04 (glibc 2.39), so this release's glibc must not be newer.
FROM debian:12 AS debian
ARG KERNEL_SERIES
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates
COPY --from=mambaorg/micromamba:2 /bin/micromamba /usr/local/bin/
COPY scripts /src/jitcheck/scripts
RUN bash -ec 'source /src/jitcheck/scripts/setup.sh; install_packages "linux-source-$KERNEL_SERIES"'

# The tag must equal base_os_version in project.yaml.
FROM gcr.io/oss-fuzz-base/base-builder:ubuntu-24-04
ARG KERNEL_SERIES
ENV JITCHECK_KERNEL=$KERNEL_SERIES
ENV DEBIAN_ROOT=/opt/debian
COPY --from=debian / $DEBIAN_ROOT
COPY . $SRC/jitcheck
COPY .clusterfuzzlite/build-in-chroot.sh $SRC/build.sh
WORKDIR $SRC/jitcheck
